import type { EventObject } from 'xstate';
import type { Clock } from '../api/clock.ts';
import type { DelayedEvent } from '../xstate/internals.ts';

interface Timer {
  readonly dueAt: number;
  readonly delayed: DelayedEvent;
  handle?: unknown;
}

/**
 * A chart's delayed events. XState's own would be lost in a resume, and each of its finished promises scans them all.
 * Until `arm`, setting one only notes when it is due, which is all that a replay needs.
 */
export class Timers {
  readonly #clock: Clock;
  readonly #fire: (id: string, event: EventObject, to: DelayedEvent['to']) => void;
  readonly #timers = new Map<string, Timer>();
  #unnamed = 0;
  #armed = false;

  constructor(clock: Clock, fire: (id: string, event: EventObject, to: DelayedEvent['to']) => void) {
    this.#clock = clock;
    this.#fire = fire;
  }

  get dueAt(): number {
    return Math.min(...[...this.#timers.values()].map(({ dueAt }) => dueAt));
  }

  get ids(): string[] {
    return [...this.#timers.keys()];
  }

  get events(): EventObject[] {
    return [...this.#timers.values()].map(({ delayed }) => delayed.event);
  }

  set(delayed: DelayedEvent, now: number): void {
    const id = delayed.id ?? `#${this.#unnamed++}`;
    const timer = { dueAt: now + delayed.delay, delayed };
    this.cancel(id);
    this.#timers.set(id, timer);
    if (this.#armed) this.#start(id, timer);
  }

  cancel(id: string): void {
    const handle = this.#timers.get(id)?.handle;
    if (handle !== undefined) this.#clock.clearTimeout(handle);
    this.#timers.delete(id);
  }

  arm(): void {
    if (this.#armed) return;
    this.#armed = true;
    // Those that came due while nobody was driving must still fire in their order.
    for (const [id, timer] of [...this.#timers].sort(([, a], [, b]) => a.dueAt - b.dueAt)) this.#start(id, timer);
  }

  /** Without waiting for the clock. */
  fireDue(by: number): void {
    const [id, timer] = [...this.#timers].find(([, { dueAt }]) => dueAt <= by) ?? [];
    if (id === undefined || !timer) return;
    this.cancel(id);
    this.#fire(id, timer.delayed.event, timer.delayed.to);
  }

  clear(): void {
    for (const id of this.#timers.keys()) this.cancel(id);
  }

  #start(id: string, timer: Timer): void {
    const fire = (): void => {
      this.#timers.delete(id);
      this.#fire(id, timer.delayed.event, timer.delayed.to);
    };
    timer.handle = this.#clock.setTimeout(fire, Math.max(0, timer.dueAt - this.#clock.now()));
  }
}
