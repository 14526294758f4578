import type { Store } from './store.ts';

export type Topic = Parameters<Store['watch']>[1];

/** The listeners of a store's `watch`. */
export class Watchers {
  readonly #listeners = new Map<string, Set<() => void>>();
  readonly #begin: (() => () => void) | undefined;
  #end: (() => void) | undefined;

  /** `begin` is called when the first listener comes, and what it returns when the last has left. */
  constructor(begin?: () => () => void) {
    this.#begin = begin;
  }

  readonly add: Store['watch'] = (runId, what, listener) => {
    const topic = `${what} ${runId}`;
    const listeners = this.#listeners.get(topic) ?? new Set();
    if (this.#listeners.size === 0) this.#end = this.#begin?.();
    this.#listeners.set(topic, listeners.add(listener));
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.#listeners.delete(topic);
      if (this.#listeners.size === 0) this.#end?.();
    };
  };

  get idle(): boolean {
    return this.#listeners.size === 0;
  }

  notify(runId: string, what: Topic): void {
    for (const listener of this.#listeners.get(`${what} ${runId}`) ?? []) listener();
  }

  /** For when it is not known what has changed. */
  notifyAll(): void {
    for (const listeners of this.#listeners.values()) for (const listener of listeners) listener();
  }
}
