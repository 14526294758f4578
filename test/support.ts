import { setImmediate } from 'node:timers/promises';
import { createSystem, role } from 'rolechart';
import { onTestFinished } from 'vitest';

/** A system that is stopped when the test ends, with all its events in `events`. */
export function testSystem(options = {}) {
  const system = createSystem({ supervision: { backoff: { initialMs: 0 } }, ...options });
  const events = [];
  system.events$.subscribe((event) => events.push(event));
  onTestFinished(() => system.stop());
  return Object.assign(system, { events, eventsOf: (type) => events.filter((event) => event.type === type) });
}

/** A role with one action, named Act. */
export const actor = (name, run, { on = [], ...options } = {}) =>
  role({ name, actions: { Act: { on, run } }, ...options });

export const echo = (name, options) => actor(name, ({ message }) => `${name}: ${message.content}`, options);

export function deferred() {
  const parts = {};
  const promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return Object.assign(promise, parts);
}

export const never = () => new Promise(() => {});

/** Lets everything happen that needs no timer and no I/O. */
export async function settle() {
  for (let round = 0; round < 5; round++) await setImmediate();
}

/** The error that the promise rejects with. */
export const failureOf = (promise) =>
  promise.then(
    (value) => Promise.reject(new Error(`Expected a rejection, but got ${JSON.stringify(value)}`)),
    (error) => error,
  );

export const contents = (messages) => messages.map(({ content }) => content);

export function manualClock(now = 0) {
  const timers = new Set();
  return {
    timers,
    now: () => now,
    setTimeout(callback, ms) {
      const timer = { at: now + ms, callback };
      timers.add(timer);
      return timer;
    },
    clearTimeout: (timer) => timers.delete(timer),
    async advance(ms) {
      const end = now + ms;
      for (;;) {
        await settle();
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
        if (!next) break;
        now = Math.max(now, next.at);
        timers.delete(next);
        next.callback();
      }
      now = end;
    },
  };
}
