import { CancelledError } from '../api/errors.ts';

/** A promise that user code drops, or has not awaited yet when it is cancelled, must not end the process. */
export function markHandled<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}

/** For what users' code returns where nothing can wait for it. */
export function synchronous<Value>(result: Value, what: string): Value {
  if (!(result instanceof Promise)) return result;
  void markHandled(result);
  throw new TypeError(`${what} cannot be async.`);
}

export const calledOff = (signal?: AbortSignal): CancelledError =>
  new CancelledError('cancelled', 'The caller cancelled it.', { cause: signal?.reason });

/** Calls `cancel` when the signal aborts. Returns how to stop listening. */
export function onAbort(signal: AbortSignal | undefined, cancel: (error: CancelledError) => void): () => void {
  if (!signal) return () => {};
  const listener = (): void => cancel(calledOff(signal));
  signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}
