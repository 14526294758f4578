import pLimit from 'p-limit';
import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { sleep } from '../../runtime/api/clock.ts';
import { recordError, UsageError } from '../../runtime/api/errors.ts';
import type { Model, ModelCallOptions, ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { attempt, untilAborted } from './attempt.ts';
import { type Dialect, firstDialect, lessonOf } from './dialect.ts';
import { type EndpointOptions, endpointOf } from './endpoint.ts';
import { Fault } from './faults.ts';
import { requestBody } from './request-body.ts';

export interface OpenAIOptions extends EndpointOptions {
  /** How often a passing fault is tried again. Default 3. */
  readonly retries?: number;
  /** How long the server may send nothing new. Default 5 minutes, since some models reason in silence. */
  readonly idleTimeoutMs?: number;
  /** Calls at once, across all roles that share this model. Others wait. Default 16. */
  readonly concurrency?: number;
  /** The price of tokens. A `usd` budget needs it. */
  readonly usdPerMillion?: Model['usdPerMillion'];
  /** For the requests that set none. Default: the server's. */
  readonly maxTokens?: number;
  /** For the requests that set none. Default: the server's. */
  readonly temperature?: number;
  /** More fields for every request, such as `reasoning_effort`. A request's own fields win. */
  readonly body?: { readonly [field: string]: Json };
}

const positive = z.union([z.int().positive(), z.literal(Number.POSITIVE_INFINITY)], 'Expected a whole number above 0');

const Settings = z.strictObject({
  baseURL: z.string().optional(),
  apiKey: z.string().optional(),
  client: z.custom((client) => Object(client).chat?.completions, "Expected the openai package's client").optional(),
  headers: z.record(z.string(), z.string()).optional(),
  body: z.record(z.string(), z.json()).optional(),
  retries: z.int().nonnegative().default(3),
  idleTimeoutMs: positive.default(300_000),
  concurrency: positive.default(16),
  usdPerMillion: z.object({ input: z.number().nonnegative(), output: z.number().nonnegative() }).optional(),
  maxTokens: z.int().positive().optional(),
  temperature: z.number().nonnegative().optional(),
});

const LONGEST_WAIT_MS = 60_000;

/** A model behind OpenAI's chat completions API, or a compatible one. Nothing is loaded or sent before its first call. */
export function openai(name: string, options: OpenAIOptions = {}): Model {
  const settings = checked(name, options);
  const { retries, idleTimeoutMs, usdPerMillion } = settings;
  const endpoint = endpointOf(name, options);
  const limit = pLimit(settings.concurrency);
  let known = firstDialect(endpoint.isOpenAI);
  // Reasoning with no opening tag is only known for what it is at its end. Once seen, text is held until then.
  let holdsText = false;

  async function send(request: ModelRequest, { onRetry, onText, ...context }: ModelCallOptions): Promise<ModelReply> {
    const tried: Partial<Dialect> = {};
    const learned: Partial<Dialect> = {};
    for (let failures = 0; ; ) {
      const dialect = { ...known, ...tried };
      const sent = requestBody(name, request, dialect);
      const held = holdsText;
      let streamed = 0;
      const relay = (text: string): void => {
        streamed += text.length;
        if (!held) onText(text);
      };
      try {
        const body = { ...settings.body, ...sent.body };
        const reply = await attempt({ ...context, endpoint, request, body, idleTimeoutMs, onText: relay });
        // Only now is it certain that the changes were the cure.
        known = { ...known, ...learned };
        holdsText ||= streamed > reply.text.length;
        if (held && reply.text) onText(reply.text);
        return reply;
      } catch (fault) {
        if (!(fault instanceof Fault)) throw fault;
        const lesson = streamed ? undefined : lessonOf(fault, dialect, sent, tried);
        if (lesson) {
          Object.assign(tried, lesson.change);
          if (lesson.lasting) Object.assign(learned, lesson.change);
          continue;
        }
        const error = endpoint.publish(fault);
        if (!error.retryable || ++failures > retries) throw error;
        const delayMs = backoff(fault, failures);
        onRetry({ attempt: failures, delayMs, error: recordError(error) });
        await sleep(context.clock, delayMs, context.signal);
      }
    }
  }

  return {
    name,
    ...(usdPerMillion && { usdPerMillion }),
    call({ maxTokens = settings.maxTokens, temperature = settings.temperature, ...request }, callOptions) {
      // A call keeps its place while it backs off: a server that is struggling gains nothing from the next one.
      const reply = limit(send, { ...request, maxTokens, temperature }, callOptions);
      return untilAborted(reply, callOptions.signal);
    },
  };
}

function checked(name: string, options: OpenAIOptions): z.output<typeof Settings> {
  if (typeof name !== 'string' || !name.trim()) {
    throw new UsageError('invalid_argument', "openai() needs a model's name, such as openai('gpt-5').");
  }
  const result = Settings.safeParse(options);
  if (result.success) return result.data;
  const issues = result.error.issues.map(({ path, message }) => `${path.join('.') || 'options'}: ${message}`);
  throw new UsageError('invalid_argument', `Wrong options for openai(). ${issues.join('; ')}.`);
}

/** The jitter keeps roles that failed together from coming back together. */
function backoff({ code, retryAfterMs }: Fault, failures: number): number {
  const ceiling = Math.min(LONGEST_WAIT_MS, (code === 'rate_limit' ? 2000 : 500) * 2 ** (failures - 1));
  const wait = retryAfterMs === undefined ? ceiling * (0.5 + Math.random() / 2) : retryAfterMs + Math.random() * 250;
  return Math.ceil(Math.min(wait, LONGEST_WAIT_MS));
}
