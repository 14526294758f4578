// V8 keeps a WeakMap's values, and the getters of an object literal, until a full collection. Made in each turn, either
// would take the whole turn into the old generation with it. These two do the same jobs, and let it die young.

export interface Attachment<Holder, Value> {
  get(holder: Holder): Value | undefined;
  set(holder: Holder, value: Value): void;
}

/** A constructor that returns another object lets a subclass put its private fields on that one. */
class Holding {
  constructor(holder: object) {
    // biome-ignore lint/correctness/noConstructorReturn: see above
    return holder;
  }
}

/** Like a WeakMap, but the value is a private field of its key. */
export function attachment<Holder extends object, Value>(): Attachment<Holder, Value> {
  return class Attached extends Holding {
    #value: Value | undefined;

    static get(holder: Holder): Value | undefined {
      return #value in holder ? holder.#value : undefined;
    }

    static set(holder: Holder, value: Value): void {
      (#value in holder ? holder : new Attached(holder)).#value = value;
    }
  };
}

/** Returns a function that gives an object these getters. They are its own, so that a spread copies them. */
export function getters<Source, Members extends object>(
  read: { readonly [Name in keyof Members]: (source: Source) => Members[Name] },
): <Target extends object>(source: Source, target: Target) => Target & Readonly<Members> {
  const sources = attachment<object, Source>();
  const descriptors = Object.entries<(source: Source) => unknown>(read).map(([name, from]) => {
    function get(this: object): unknown {
      return from(sources.get(this) as Source);
    }
    return { name, descriptor: { enumerable: true, get } };
  });
  return <Target extends object>(source: Source, target: Target) => {
    sources.set(target, source);
    for (const { name, descriptor } of descriptors) Object.defineProperty(target, name, descriptor);
    return target as Target & Members;
  };
}

/** Passes on a signal that is made only when it is read. */
export const withSignal = getters<{ readonly signal: AbortSignal }, { signal: AbortSignal }>({
  signal: ({ signal }) => signal,
});
