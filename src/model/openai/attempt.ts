import type { ModelCallOptions, ModelReply } from '../../runtime/api/model.ts';
import { untilAborted } from '../client/attempts.ts';
import { connectionFault, Fault, type Refusal, refusalFault, type Target } from '../client/faults.ts';
import { DONE, eventsOf } from './events.ts';
import type { Post } from './sdk.ts';

/** Once a reply is finished, only the usage and the end of the body are to come, which are not worth a long wait. */
const USAGE_WAIT_MS = 5000;
const END_WAIT_MS = 100;

/** Builds a reply from the events of one API. */
export interface Reader {
  readonly isFinished: boolean;
  /** Not even the usage is still to come. */
  readonly isDone?: boolean;
  /** Returns the server's error, if the event is one. */
  add(event: unknown): unknown;
  end(): ModelReply;
}

export interface Attempt extends Pick<ModelCallOptions, 'signal' | 'clock'> {
  readonly target: Target;
  readonly post: Post;
  readonly body: object;
  readonly reader: Reader;
  readonly idleTimeoutMs: number;
}

/** Sends one request and reads its reply. Throws a `Fault`, or the signal's reason. */
export async function attempt({
  target,
  post,
  body,
  reader,
  signal,
  clock,
  idleTimeoutMs,
}: Attempt): Promise<ModelReply> {
  const refused = (refusal: Refusal): Fault => refusalFault(target, refusal, clock.now());
  const patience = new AbortController();
  let isDone = false;
  let timer: NodeJS.Timeout | undefined;
  // The real clock: a test's may stand still, and this is no wait that a program can see.
  const waitAtMost = (ms: number): void => {
    clearTimeout(timer);
    const giveUp = (): void => patience.abort(new Fault('incomplete', 'The stream did not end.'));
    timer = setTimeout(giveUp, Math.min(ms, idleTimeoutMs / 2));
  };

  const read = async (): Promise<void> => {
    const response = await post(body, signal).catch((error) => {
      if (error instanceof Fault) throw error;
      const { status, headers } = Object(error);
      throw status ? refused({ status, headers, body: error.error ?? error.message }) : connectionFault(target, error);
    });
    // To the end of the body, or the connection could not be used again.
    for await (const event of eventsOf(response, target)) {
      signal.throwIfAborted();
      if (isDone) continue;
      const failure = event !== DONE && reader.add(event);
      if (failure) throw refused({ body: failure });
      isDone = event === DONE || reader.isDone === true;
      if (isDone) waitAtMost(END_WAIT_MS);
      else if (reader.isFinished && timer === undefined) waitAtMost(USAGE_WAIT_MS);
    }
    if (!isDone && !reader.isFinished) throw new Fault('incomplete', 'The stream ended before the reply was complete.');
  };

  try {
    await untilAborted(read(), patience.signal);
  } catch (error) {
    signal.throwIfAborted();
    const onlyTheEndIsMissing = error instanceof Fault && error.code === 'incomplete';
    if (!isDone && !(reader.isFinished && onlyTheEndIsMissing)) throw error;
  } finally {
    clearTimeout(timer);
  }
  return reader.end();
}
