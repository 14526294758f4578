/** The runtime's only source of time, so that tests and the checker can supply their own. */
export interface Clock {
  now(): number;
  setTimeout(callback: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

// Node fires a longer timeout at once, and a chart may well wait for a month.
export const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

interface Timer {
  current?: NodeJS.Timeout;
}

export const realClock: Clock = {
  now: () => Date.now(),
  setTimeout(callback, ms) {
    const timer: Timer = {};
    const arm = (left: number): void => {
      const slice = Math.min(left, LONGEST_TIMEOUT_MS);
      timer.current = setTimeout(slice < left ? () => arm(left - slice) : callback, slice);
    };
    arm(ms);
    return timer;
  },
  clearTimeout: (timer) => clearTimeout((timer as Timer | undefined)?.current),
};

/** Rejects with the signal's reason as soon as it aborts. */
export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => {
      clock.clearTimeout(timer);
      reject(signal.reason);
    };
    const timer = clock.setTimeout(() => {
      signal.removeEventListener('abort', abort);
      resolve();
    }, ms);
    signal.addEventListener('abort', abort, { once: true });
  });
}
