import { z } from 'zod';
import { UsageError } from '../runtime/api/errors.ts';
import type { Model, Price } from '../runtime/api/model.ts';
import type { Client } from './client/attempts.ts';

/** What `openai()`, `aiSdk()` and `resilient()` all take. */
export interface CallSettings {
  /** How often a passing fault is tried again. Default 3. */
  readonly retries?: number;
  /** How long the server may send nothing new. Default 5 minutes, since some models reason in silence. */
  readonly idleTimeoutMs?: number;
  /** Calls at once, across all roles that share this model. Others wait. Default 16. */
  readonly concurrency?: number;
  /** In this process, retries included. Others wait. */
  readonly requestsPerMinute?: number;
  /** In and out. A request counts as its estimated prompt and its `maxTokens`, until the server has counted it. */
  readonly tokensPerMinute?: number;
  /** The price of tokens. By default the list price, if the model is a known one. A `usd` budget needs either. */
  readonly usdPerMillion?: Price;
  /** For the requests that set none. Default: the server's. */
  readonly maxTokens?: number;
  /** For the requests that set none. Default: the server's. */
  readonly temperature?: number;
  /** The files that it takes, such as `image/*`. Set it for a server that would ignore other files without an error. */
  readonly mediaTypes?: readonly string[];
}

export interface ResilientOptions extends CallSettings {
  /** Kept out of errors and events. */
  readonly secrets?: readonly string[];
}

export type Settings = CallSettings & Required<Pick<CallSettings, 'retries' | 'idleTimeoutMs' | 'concurrency'>>;

/** The options with their defaults. `more` has those that are not shared. */
export function settingsOf<Options extends CallSettings>(
  maker: string,
  options: Options,
  more: z.ZodRawShape,
): Options & Settings {
  const positive = z.union([z.int().positive(), z.literal(Infinity)], 'Expected a whole number above 0');
  const amount = z.number().nonnegative();
  const part = amount.optional();
  const result = z
    .strictObject({
      retries: z.int().nonnegative().default(3),
      idleTimeoutMs: positive.default(300_000),
      concurrency: positive.default(16),
      requestsPerMinute: positive.optional(),
      tokensPerMinute: positive.optional(),
      usdPerMillion: z
        .object({ input: amount, output: amount, cachedInput: part, cacheWrite: part, reasoning: part })
        .optional(),
      maxTokens: z.int().positive().optional(),
      temperature: amount.optional(),
      mediaTypes: z.array(z.string()).optional(),
      ...more,
    })
    .safeParse(options, { jitless: true });
  if (result.success) return result.data as unknown as Options & Settings;
  const issues = result.error.issues.map(({ path, message }) => `${path.join('.') || 'options'}: ${message}`);
  throw new UsageError('invalid_argument', `Wrong options for ${maker}. ${issues.join('; ')}.`);
}

/** A model whose client, with all that is around it, is loaded at its first call. `facts` yield to `settings`. */
export function lazyModel(facts: Omit<Model, 'call'>, settings: Settings, load: () => Promise<Client>): Model {
  const { name } = facts;
  const { usdPerMillion = facts.usdPerMillion, maxTokens = facts.maxTokens, mediaTypes = facts.mediaTypes } = settings;
  let loading: Promise<Model['call']> | undefined;
  return {
    name,
    mediaTypes,
    ...(usdPerMillion ? { usdPerMillion } : facts.findPrice && { findPrice: facts.findPrice.bind(facts) }),
    ...(maxTokens && { maxTokens }),
    async call(request, options) {
      loading ??= Promise.all([import('./client/attempts.ts'), load()]).then(([{ withAttempts }, client]) =>
        withAttempts(name, client, settings),
      );
      return (await loading)(request, options);
    },
  };
}

/** Gives a model of your own the retries, idle timeout, redaction and limits of `openai()`. Its `call` tries once. */
export function resilient(model: Model, options: ResilientOptions = {}): Model {
  if (typeof model?.call !== 'function') throw new UsageError('invalid_argument', 'resilient() needs a model.');
  const settings = settingsOf('resilient()', options, { secrets: z.array(z.string()).optional() });
  return lazyModel(model, settings, async () => {
    const { alternating } = await import('./client/prompt.ts');
    return {
      where: model.name,
      secrets: () => settings.secrets ?? [],
      send: (request, attempt) => model.call({ ...request, messages: alternating(request.messages) }, attempt),
    };
  });
}
