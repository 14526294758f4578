import type { ModelCallOptions, ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { Chunk } from './chunk.ts';
import { Completion } from './completion.ts';
import type { Endpoint } from './endpoint.ts';
import { DONE, eventsOf } from './events.ts';
import { connectionFault, Fault, type Refusal, refusalFault } from './faults.ts';

/** After the finish reason only the usage is still to come, which is not worth a long wait. */
const USAGE_WAIT_MS = 5000;

export interface Attempt extends Omit<ModelCallOptions, 'onRetry'> {
  readonly endpoint: Endpoint;
  readonly request: ModelRequest;
  readonly body: object;
  readonly idleTimeoutMs: number;
}

/** Sends one request and reads its reply. Throws a `Fault`, or the signal's reason. */
export async function attempt({ endpoint, request, body, idleTimeoutMs, ...options }: Attempt): Promise<ModelReply> {
  const { signal, clock } = options;
  signal.throwIfAborted();
  const connection = new AbortController();
  const completion = new Completion(request, options.onText);
  const refused = (refusal: Refusal): Fault => refusalFault(endpoint, refusal, clock.now());

  let timer: unknown;
  const expire = (): void => {
    const message = `${endpoint.url} sent nothing new for ${idleTimeoutMs / 1000} s. If it is just slow, raise idleTimeoutMs.`;
    connection.abort(new Fault('timeout', message));
  };
  const expectMore = (): void => {
    if (timer !== undefined) clock.clearTimeout(timer);
    timer = clock.setTimeout(expire, completion.isFinished ? Math.min(idleTimeoutMs, USAGE_WAIT_MS) : idleTimeoutMs);
  };

  const read = async (): Promise<void> => {
    const response = await endpoint.post(body, connection.signal).catch((error) => {
      if (error instanceof Fault) throw error;
      const { status, headers } = Object(error);
      throw status
        ? refused({ status, headers, body: error.error ?? error.message })
        : connectionFault(endpoint, error);
    });
    for await (const event of eventsOf(response, endpoint)) {
      signal.throwIfAborted();
      connection.signal.throwIfAborted();
      if (event === DONE) return;
      const { error, choices, object } = Object(event);
      const failure = error || choices?.[0]?.error || (object === 'error' && event);
      if (failure) throw refused({ body: failure });
      const chunk = Chunk.safeParse(event);
      if (!chunk.success) throw new Fault('incomplete', 'A part of the reply is cut off or unreadable.');
      if (completion.add(chunk.data) && !connection.signal.aborted) expectMore();
    }
    throw new Fault('incomplete', 'The stream ended before the reply was complete.');
  };

  const abort = (): void => connection.abort(signal.reason);
  signal.addEventListener('abort', abort);
  expectMore();
  try {
    await untilAborted(read(), connection.signal);
  } catch (error) {
    signal.throwIfAborted();
    const onlyTheEndIsMissing = error instanceof Fault && ['incomplete', 'timeout'].includes(error.code);
    if (!(completion.isFinished && onlyTheEndIsMissing)) throw error;
  } finally {
    clock.clearTimeout(timer);
    signal.removeEventListener('abort', abort);
    connection.abort();
  }
  return completion.end();
}

/** Does not wait for work that is slow to heed the signal, or that has not begun. */
export function untilAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work.finally(() => signal.removeEventListener('abort', abort)).then(resolve, reject);
    if (signal.aborted) abort();
  });
}
