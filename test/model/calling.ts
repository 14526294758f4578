import { afterEach, beforeEach, vi } from 'vitest';
import { realClock } from '../../src/runtime/api/clock.ts';

// A developer's own key and server must play no part.
beforeEach(() => void vi.stubEnv('OPENAI_API_KEY', '').stubEnv('OPENAI_BASE_URL', ''));
afterEach(() => void vi.unstubAllEnvs());

/** Calls a model, and records what it tells its listeners. Backoffs take no time; `timers` holds those still armed. */
export function call(model, request = {}, { signal = new AbortController().signal, onText = () => {} } = {}) {
  const texts = [];
  const retries = [];
  const warnings = [];
  const counts = [];
  const timers = new Set();
  let backsOff = false;
  const clock = {
    now: () => Date.UTC(2030, 0, 1),
    setTimeout(callback, ms) {
      const timer = realClock.setTimeout(() => timers.delete(timer) && callback(), backsOff ? 0 : ms);
      backsOff = false;
      timers.add(timer);
      return timer;
    },
    clearTimeout: (timer) => timers.delete(timer) && realClock.clearTimeout(timer),
  };
  const reply = model.call(
    { messages: [{ role: 'user', content: 'Hi' }], label: { role: 'Alice', action: 'Reply' }, ...request },
    {
      signal,
      clock,
      onText: (text) => texts.push(text) && onText(text),
      onWarning: (text) => warnings.push(text),
      onUsage: (usage) => counts.push(usage),
      onRetry(retry) {
        retries.push(retry);
        texts.length = 0;
        backsOff = true;
      },
    },
  );
  const error = reply.then(
    () => undefined,
    (thrown) => thrown,
  );
  return { reply, error, texts, retries, timers, warnings, counts };
}
