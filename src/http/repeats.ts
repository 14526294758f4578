const KEPT = 10_000;

/** The latest keys of commands that leave none in a journal, and that would do harm if they came twice. */
export class Repeats {
  readonly #done = new Map<string, Promise<void>>();

  has(threadId: string, key: string | undefined): boolean {
    return this.#done.has(`${threadId}\n${key}`) && key !== undefined;
  }

  /** With no key, every time. Work that fails may be tried again. */
  once(threadId: string, key: string | undefined, work: () => Promise<void>): Promise<void> {
    if (key === undefined) return work();
    const id = `${threadId}\n${key}`;
    let done = this.#done.get(id);
    if (!done) {
      done = work();
      done.catch(() => this.#done.delete(id));
      if (this.#done.set(id, done).size > KEPT) this.#done.delete(this.#done.keys().next().value as string);
    }
    return done;
  }
}
