import { setImmediate } from 'node:timers/promises';
import type { Clock } from '../runtime/api/clock.ts';
import { UsageError } from '../runtime/api/errors.ts';

export interface VirtualClock extends Clock {
  /** How many timers have neither fired nor been cleared. */
  readonly pending: number;
  /** Fires the timers that come due, in their order, and lets promises settle before and after each. */
  advance(ms: number): Promise<void>;
}

/** Only timers move virtual time, but an effect takes any time at all. `era` counts the effects before a timer was set. */
export interface Due {
  readonly at: number;
  readonly era: number;
}

export interface Timer extends Due {
  readonly ms: number;
  readonly callback: () => void;
}

/** Of timers in the order in which they were set, those that can be the next to fire. */
export function mayFire<Item extends Due>(timers: readonly Item[]): Item[] {
  const byTime = timers.toSorted((a, b) => a.at - b.at);
  // A timer that was set after an effect may be later than it seems, by as long as that effect took.
  return byTime.filter((timer, place) => byTime.slice(0, place).every(({ era }) => era > timer.era));
}

/** All that tells one set of timers from another. */
export function timersKey(timers: readonly Due[], now: number, era: number): string {
  const eras = [...new Set([...timers.map((timer) => timer.era), era])];
  return timers.map((timer) => `${timer.at - now}:${eras.length - eras.indexOf(timer.era)}`).join();
}

const MAX_FIRINGS_AT_ONE_TIME = 10_000;

export class HeldClock implements VirtualClock {
  readonly timers = new Set<Timer>();
  era = 0;
  #now: number;

  constructor(now = 0) {
    this.#now = now;
  }

  get pending(): number {
    return this.timers.size;
  }

  get first(): Timer | undefined {
    return mayFire([...this.timers])[0];
  }

  now(): number {
    return this.#now;
  }

  setTimeout(callback: () => void, ms: number): Timer {
    const timer = { at: this.#now + Math.max(0, ms), era: this.era, ms, callback };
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

/** A clock for `createSystem({ clock })` that moves only when it is told to. */
export const virtualClock = (now: number | Date = 0): VirtualClock => new HeldClock(Number(now));
