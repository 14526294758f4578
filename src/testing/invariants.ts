import { recordError } from '../runtime/api/errors.ts';

/** It is broken if it returns false or throws. */
export type Invariant<View> = (view: View) => unknown;

/** By name. In a list, each goes by the name of its function. */
export type Invariants<View> = Readonly<Record<string, Invariant<View>>> | readonly Invariant<View>[];

export interface Breach {
  readonly key: string;
  readonly message: string;
  readonly cause?: unknown;
}

export async function breachesOf<View>(invariants: Invariants<View>, look: () => View): Promise<Breach[]> {
  const breaches: Breach[] = [];
  let view: View | undefined;
  for (const [key, holds] of Object.entries(invariants)) {
    const name = Array.isArray(invariants) ? holds.name || `number ${Number(key) + 1}` : key;
    const message = `The invariant "${name}" is broken.`;
    view ??= look();
    try {
      if ((await holds(view)) === false) breaches.push({ key, message });
    } catch (cause) {
      breaches.push({ key, message: `${message} ${recordError(cause).message}`, cause });
    }
  }
  return breaches;
}
