/**
 * What is known of when timers are due, where an effect or a caller takes any time at all. It is a difference-bound
 * matrix, as for timed automata: `bounds[a][b]` is the most that `a` can be later than `b`. Row 0 is the present.
 */
export class Timing<Timer> {
  /** In the order in which they were set. */
  readonly timers: readonly Timer[];
  readonly #bounds: readonly (readonly number[])[];

  constructor(timers: readonly Timer[] = [], bounds: readonly (readonly number[])[] = [[0]]) {
    this.timers = timers;
    this.#bounds = bounds;
  }

  /** Those that can be the next to fire. Of two that are due together, the older fires first. */
  get next(): Timer[] {
    return this.timers.filter((_, own) =>
      this.timers.every((_, other) => this.#most(other + 1, own + 1) >= (other < own ? Number.MIN_VALUE : 0)),
    );
  }

  /** The same for two only if the same orders of timers can follow. */
  get key(): string {
    return this.#bounds.join(';');
  }

  set(timer: Timer, ms: number): Timing<Timer> {
    const rows = this.#bounds.map((row, a) => [...row, this.#most(a, 0) - ms]);
    const own = this.#bounds.map((_, b) => this.#most(0, b) + ms);
    return new Timing([...this.timers, timer], [...rows, [...own, 0]]);
  }

  clear(isGone: (timer: Timer) => boolean): Timing<Timer> {
    const stays = (_: unknown, place: number): boolean => place === 0 || !isGone(this.timers[place - 1] as Timer);
    const bounds = this.#bounds.filter(stays).map((row) => row.filter(stays));
    return new Timing(
      this.timers.filter((timer) => !isGone(timer)),
      bounds,
    );
  }

  /** Any time passes in which no timer fires. */
  pass(): Timing<Timer> {
    if (this.timers.length === 0) return this;
    return new Timing(this.timers, this.#bounds.with(0, this.#beforeAll().with(0, 0)));
  }

  fire(timer: Timer): Timing<Timer> {
    const own = this.timers.indexOf(timer) + 1;
    const first = this.#beforeAll();
    // The present becomes the time of this timer, which no other is before.
    const most = (a: number, b: number): number =>
      Math.min(this.#most(a, b), this.#most(a, own) + (first[b] as number));
    const bounds = this.#bounds.map((row, a) => row.map((_, b) => most(a || own, b || own)));
    return new Timing(this.timers, bounds).clear((one) => one === timer);
  }

  /** The row of a time that is no later than any timer. */
  #beforeAll(): number[] {
    return this.#bounds.map((_, b) => Math.min(...this.timers.map((_, timer) => this.#most(timer + 1, b))));
  }

  #most(a: number, b: number): number {
    return this.#bounds[a]?.[b] as number;
  }
}
