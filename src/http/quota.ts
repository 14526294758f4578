import { Refusal } from './problems.ts';

export const tooMany = (limit: number, what: string): Refusal =>
  new Refusal('too_many', `The limit of ${limit} ${what} is reached. Try again later.`);

/** How much of one thing each owner holds. */
export class Quota {
  readonly #held = new Map<string, number>();
  readonly #limit: number;
  readonly #what: string;

  constructor(limit: number, what: string) {
    this.#limit = limit;
    this.#what = what;
  }

  refuseIfFull(owner: string): void {
    if ((this.#held.get(owner) ?? 0) >= this.#limit) throw tooMany(this.#limit, this.#what);
  }

  /** Returns how to give it back. */
  take(owner: string): () => void {
    this.#held.set(owner, (this.#held.get(owner) ?? 0) + 1);
    return () => {
      const left = (this.#held.get(owner) as number) - 1;
      if (left > 0) this.#held.set(owner, left);
      else this.#held.delete(owner);
    };
  }
}
