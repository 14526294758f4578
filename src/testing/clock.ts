import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../runtime/api/clock.ts';
import { UsageError } from '../runtime/api/errors.ts';
import { Timing } from './timing.ts';

export interface VirtualClock extends Clock {
  /** How many timers have neither fired nor been cleared. */
  readonly pending: number;
  /** Fires the timers that come due, in their order, and lets promises settle before and after each. */
  advance(ms: number): Promise<void>;
}

export interface Timer {
  readonly at: number;
  readonly ms: number;
  readonly callback: () => void;
}

const MAX_FIRINGS_AT_ONE_TIME = 10_000;

export class HeldClock implements VirtualClock {
  readonly timers = new Set<Timer>();
  #now: number;

  constructor(now = 0) {
    this.#now = now;
  }

  get pending(): number {
    return this.timers.size;
  }

  get first(): Timer | undefined {
    let first: Timer | undefined;
    for (const timer of this.timers) if (!first || timer.at < first.at) first = timer;
    return first;
  }

  now(): number {
    return this.#now;
  }

  setTimeout(callback: () => void, ms: number): Timer {
    const timer = { at: this.#now + Math.max(0, ms), ms, callback };
    this.timers.add(timer);
    return timer;
  }

  clearTimeout(timer: unknown): void {
    this.timers.delete(timer as Timer);
  }

  fire(timer: Timer): void {
    this.timers.delete(timer);
    this.#now = Math.max(this.#now, timer.at);
    timer.callback();
  }

  async advance(ms: number): Promise<void> {
    if (!(Number.isFinite(ms) && ms >= 0)) {
      throw new UsageError('invalid_argument', `advance() takes a number of milliseconds, 0 or more, not ${ms}.`);
    }
    const end = this.#now + ms;
    await setImmediate();
    for (let timer = this.first, firings = 0; timer && timer.at <= end; timer = this.first) {
      firings = timer.at > this.#now ? 0 : firings + 1;
      if (firings > MAX_FIRINGS_AT_ONE_TIME) {
        throw new UsageError('invalid_argument', 'Timers with no delay keep setting each other, so no time passes.');
      }
      this.fire(timer);
      await setImmediate();
    }
    this.#now = Math.max(this.#now, end);
  }
}

/** Knows which timers can fire next, if effects and callers take any time. */
export class LooseClock extends HeldClock {
  timing = new Timing<Timer>();

  override setTimeout(callback: () => void, ms: number): Timer {
    const timer = super.setTimeout(callback, ms);
    this.timing = this.timing.set(timer, Math.max(0, ms));
    return timer;
  }

  override clearTimeout(timer: unknown): void {
    super.clearTimeout(timer);
    this.timing = this.timing.clear((one) => one === timer);
  }

  override fire(timer: Timer): void {
    this.timing = this.timing.fire(timer);
    super.fire(timer);
  }

  pass(): void {
    this.timing = this.timing.pass();
  }
}

/** A clock for `createSystem({ clock })` that moves only when it is told to. */
export const virtualClock = (now: number | Date = 0): VirtualClock => new HeldClock(Number(now));
