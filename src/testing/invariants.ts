import { inspect } from 'node:util';
import { recordError } from '../runtime/api/errors.ts';

/** It is broken if it throws or returns a falsy value. `undefined` passes, so that it can be made of assertions. */
export type Invariant<View> = (view: View) => unknown;

/** By name. In a list, each goes by the name of its function. */
export type Invariants<View> = Readonly<Record<string, Invariant<View>>> | readonly Invariant<View>[];

export interface Breach {
  readonly key: string;
  readonly message: string;
  readonly cause?: unknown;
}

export async function breachesOf<View>(
  invariants: Invariants<View>,
  look: () => View,
  onPass?: (name: string, result: unknown) => void,
): Promise<Breach[]> {
  const breaches: Breach[] = [];
  let view: View | undefined;
  for (const [key, holds] of Object.entries(invariants)) {
    const name = Array.isArray(invariants) ? holds.name || `number ${Number(key) + 1}` : key;
    const message = `The invariant "${name}" is broken.`;
    view ??= look();
    try {
      const result = await holds(view);
      if (result || result === undefined) onPass?.(name, result);
      else breaches.push({ key, message: result === false ? message : `${message} It returned ${inspect(result)}.` });
    } catch (cause) {
      breaches.push({ key, message: `${message} ${recordError(cause).message}`, cause });
    }
  }
  return breaches;
}
