import { RolechartError, storeError } from '../api/errors.ts';

/** One piece of work at a time for each run, so that commands keep their order across the store's delays. */
export class RunLocks {
  readonly #last = new Map<string, Promise<unknown>>();
  readonly #afterEach: () => Promise<void> | undefined;

  constructor(afterEach: () => Promise<void> | undefined) {
    this.#afterEach = afterEach;
  }

  enter<Value>(runId: string, work: () => Promise<Value>): Promise<Value> {
    const done = (this.#last.get(runId) ?? Promise.resolve()).then(work).catch((error) => {
      throw error instanceof RolechartError ? error : storeError(error);
    });
    const leave = async (): Promise<void> => {
      const tidying = this.#afterEach();
      if (tidying) await tidying;
      if (this.#last.get(runId) === lock) this.#last.delete(runId);
    };
    const lock = done.then(leave, leave);
    this.#last.set(runId, lock);
    return done;
  }

  async emptied(): Promise<void> {
    while (this.#last.size > 0) await Promise.all(this.#last.values());
  }
}
