import { nextTick } from 'node:process';

/** Resolves when no microtask is left, and so all code has gone as far as it can without I/O. */
export const microtasksDone = (): Promise<void> =>
  Promise.resolve().then(() => new Promise((resolve) => nextTick(resolve)));

/**
 * Gives a task its results one at a time, in the order of the journal. A replay does the same, so parallel branches
 * ask for things in the same order again.
 */
export class Sequencer {
  /** The cursor of the last result that was given. */
  after = 0;
  readonly #queue: { cursor: number; give: () => Promise<void> }[] = [];
  #busy = false;

  get busy(): boolean {
    return this.#busy;
  }

  /** Resolves when the result of that entry may be given. No later one is while `first` runs. */
  turnOf(cursor: number, first?: () => Promise<void> | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const give = async (): Promise<void> => {
        await first?.();
        this.after = cursor;
      };
      const place = this.#queue.findLastIndex((earlier) => earlier.cursor < cursor) + 1;
      this.#queue.splice(place, 0, { cursor, give: () => give().then(resolve, reject) });
      if (!this.#busy) void this.#run();
    });
  }

  async #run(): Promise<void> {
    this.#busy = true;
    while (this.#queue.length > 0) {
      await microtasksDone();
      await this.#queue.shift()?.give();
    }
    this.#busy = false;
  }
}
