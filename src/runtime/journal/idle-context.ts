// How the journal holds the context of an idle chart: as JSON, and as a patch of the one before.

import type { Json } from '../../../machines/message.ts';

/** Each part is a path and what is there now. With no value, an object loses that key, and a list is cut there. */
export type Patch = readonly (readonly [path: readonly (string | number)[], value?: Json])[];

const TAG = '$';
const MAX_DEPTH = 100;

const isPlain = (value: unknown): value is Record<string, Json> =>
  typeof value === 'object' &&
  value !== null &&
  !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype);

const mapped = <From, To>(fields: Record<string, From>, change: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value)]));

/** Nothing if a part would be lost, such as a function, an actor or an instance of a class. */
export function encode(context: unknown): Json | undefined {
  const copy = (value: unknown, depth: number): Json => {
    const inner = (part: unknown): Json => copy(part, depth + 1);
    if (depth > MAX_DEPTH) throw new RangeError();
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
    if (typeof value === 'number') return Number.isFinite(value) ? value : { [TAG]: 'number', value: String(value) };
    if (value === undefined) return { [TAG]: 'undefined' };
    if (typeof value === 'bigint') return { [TAG]: 'bigint', value: String(value) };
    if (Array.isArray(value)) return Array.from(value, inner);
    if (value instanceof Date) return { [TAG]: 'Date', value: inner(value.getTime()) };
    if (value instanceof Set) return { [TAG]: 'Set', value: inner([...value]) };
    if (value instanceof Map) return { [TAG]: 'Map', value: inner([...value]) };
    if (!isPlain(value)) throw new TypeError();
    return TAG in value ? { [TAG]: 'object', value: inner(Object.entries(value)) } : mapped(value, inner);
  };
  try {
    return copy(context, 0);
  } catch {
    return undefined;
  }
}

const REVIVERS: Record<string, (value: never) => unknown> = {
  undefined: () => undefined,
  number: Number,
  bigint: BigInt,
  Date: (time: number) => new Date(time),
  Set: (items: unknown[]) => new Set(items),
  Map: (entries: [unknown, unknown][]) => new Map(entries),
  object: (entries: [string, unknown][]) => Object.fromEntries(entries),
};

export function decode(json: Json | undefined): unknown {
  if (Array.isArray(json)) return json.map(decode);
  if (!isPlain(json)) return json;
  return TAG in json ? REVIVERS[json[TAG] as string]?.(decode(json.value) as never) : mapped(json, decode);
}

export function patchOf(before: Json | undefined, after: Json, path: (string | number)[] = []): Patch {
  if (Array.isArray(before) && Array.isArray(after)) {
    const changed = after.flatMap((item, index) => patchOf(before[index], item, [...path, index]));
    return before.length > after.length ? [...changed, [[...path, after.length]]] : changed;
  }
  if (!isPlain(before) || !isPlain(after)) return before === after ? [] : [[path, after]];
  const own = (key: string): Json | undefined => (Object.hasOwn(before, key) ? before[key] : undefined);
  const gone = Object.keys(before).filter((key) => !Object.hasOwn(after, key));
  const changed = Object.entries(after).flatMap(([key, value]) => patchOf(own(key), value, [...path, key]));
  return [...gone.map((key) => [[...path, key]] as const), ...changed];
}

/** Leaves `before` as it is. */
export function patched(before: Json | undefined, patch: Patch): Json | undefined {
  type Parent = Record<string | number, Json | undefined>;
  const top: Parent = { value: before };
  const copies = new Set<unknown>();
  const set = (parent: Parent, key: string | number, value: unknown): void =>
    void Object.defineProperty(parent, key, { value, enumerable: true, writable: true, configurable: true });
  for (const [path, ...value] of patch) {
    let [parent, key]: [Parent, string | number] = [top, 'value'];
    for (const next of path) {
      const old = parent[key];
      if (!copies.has(old)) set(parent, key, Array.isArray(old) ? [...old] : { ...(old as object) });
      [parent, key] = [parent[key] as Parent, next];
      copies.add(parent);
    }
    if (value.length > 0) set(parent, key, value[0]);
    else if (Array.isArray(parent)) parent.length = key as number;
    else delete parent[key];
  }
  return top.value;
}
