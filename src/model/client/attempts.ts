import pLimit from 'p-limit';
import { sleep } from '../../runtime/api/clock.ts';
import { ModelError, recordError } from '../../runtime/api/errors.ts';
import type { Model, ModelCallOptions, ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { estimatePrompt } from '../../runtime/base/budget.ts';
import type { Settings } from '../resilient.ts';
import { connectionFault, Fault } from './faults.ts';
import { countWarning, wellFormed } from './prompt.ts';
import { RateLimit } from './rate-limit.ts';
import { published, redact, withoutSecrets } from './redact.ts';
import { sparingFiles } from './refused-files.ts';

export type Send = (request: ModelRequest, options: ModelCallOptions) => Promise<ModelReply>;

/** One way to reach a model. */
export interface Client {
  /** For messages. */
  readonly where: string;
  secrets(): readonly string[] | Promise<readonly string[]>;
  /** Tries once, and throws a `Fault` or a `ModelError`. Any `onText`, even of '', shows that the server is at work. */
  readonly send: Send;
}

const LONGEST_WAIT_MS = 60_000;

/** Puts limits, an idle timeout, retries and redaction around a client. */
export function withAttempts(name: string, client: Client, settings: Settings): Model['call'] {
  const limit = pLimit(settings.concurrency);
  const rate = new RateLimit(name, settings);

  const attempt = sparingFiles(name, async (request, options) => {
    const inputTokens = estimatePrompt(request);
    const use = await rate.take(inputTokens + (request.maxTokens ?? 0), options);
    options.onEstimate?.({ inputTokens, outputTokens: 0 });
    const onUsage: ModelCallOptions['onUsage'] = (usage) => {
      use.tokens = usage.inputTokens + usage.outputTokens;
      options.onUsage?.(usage);
    };
    const reply = await watched(client, settings.idleTimeoutMs, wellFormed(request), { ...options, onUsage });
    if (reply.usage) onUsage(reply.usage);
    const warning = reply.usage && countWarning(name, request, reply.usage.inputTokens);
    if (warning) options.onWarning?.(warning);
    return reply;
  });

  const retrying: Send = async (request, options) => {
    for (let failures = 1; ; failures++) {
      try {
        return await attempt(request, options);
      } catch (fault) {
        if (!(fault instanceof Fault)) throw fault;
        const error = published(fault, await client.secrets());
        if (!error.retryable || failures > settings.retries) throw error;
        const delayMs = backoff(fault, failures);
        options.onRetry({ attempt: failures, delayMs, error: recordError(error) });
        await sleep(options.clock, delayMs, options.signal);
      }
    }
  };

  return ({ maxTokens = settings.maxTokens, temperature = settings.temperature, ...request }, options) => {
    options.onEstimate?.({ inputTokens: 0, outputTokens: 0 });
    // A call keeps its place while it backs off: a server that is struggling gains nothing from the next one.
    return untilAborted(limit(retrying, { ...request, maxTokens, temperature }, options), options.signal);
  };
}

/** Gives a request up when the server has been silent for too long. Whatever it says after its end is not heard. */
async function watched(
  client: Client,
  idleTimeoutMs: number,
  request: ModelRequest,
  options: ModelCallOptions,
): Promise<ModelReply> {
  const { signal, clock } = options;
  signal.throwIfAborted();
  const connection = new AbortController();
  const abort = (): void => connection.abort(signal.reason);
  const expire = (): void => {
    const message = `${client.where} sent nothing new for ${idleTimeoutMs / 1000} s. If it is just slow, raise idleTimeoutMs.`;
    connection.abort(new Fault('timeout', message));
  };
  let timer = clock.setTimeout(expire, idleTimeoutMs);
  const listening: ModelCallOptions = {
    ...options,
    signal: connection.signal,
    onText(text) {
      if (connection.signal.aborted) return;
      clock.clearTimeout(timer);
      timer = clock.setTimeout(expire, idleTimeoutMs);
      if (text) options.onText(text);
    },
    onUsage: (usage) => void (connection.signal.aborted || options.onUsage?.(usage)),
    onEstimate: (usage) => void (connection.signal.aborted || options.onEstimate?.(usage)),
  };
  signal.addEventListener('abort', abort);
  try {
    return await untilAborted(client.send(request, listening), connection.signal);
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof ModelError) {
      throw new Fault(error.code, redact(error.message, await client.secrets()), '', Object(error).retryAfterMs);
    }
    if (error instanceof Fault) throw error;
    // What `fetch` throws when there is no connection, and when it is lost in the body.
    const isLost = error instanceof TypeError && ['fetch failed', 'terminated'].includes(error.message);
    throw isLost ? connectionFault({ url: client.where }, error) : withoutSecrets(error, await client.secrets());
  } finally {
    clock.clearTimeout(timer);
    signal.removeEventListener('abort', abort);
    connection.abort();
  }
}

/** The jitter keeps roles that failed together from coming back together. */
function backoff({ code, retryAfterMs }: Fault, failures: number): number {
  const ceiling = Math.min(LONGEST_WAIT_MS, (code === 'rate_limit' ? 2000 : 500) * 2 ** (failures - 1));
  const wait = retryAfterMs === undefined ? ceiling * (0.5 + Math.random() / 2) : retryAfterMs + Math.random() * 250;
  return Math.ceil(Math.min(wait, LONGEST_WAIT_MS));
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
