import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Model } from '../../runtime/api/model.ts';
import { type CallSettings, lazyModel, settingsOf } from '../resilient.ts';
import { type EndpointOptions, endpointOf } from './endpoint.ts';

export interface OpenAIOptions extends EndpointOptions, CallSettings {
  /** Default: `responses` at OpenAI's own address, and `chat` elsewhere or with a `body` or a `client`. */
  readonly api?: 'chat' | 'responses';
  /** Such as `none`, `low` or `high`. Default: the server's. */
  readonly reasoningEffort?: string;
  /** With false, the reply comes whole, and must come within `idleTimeoutMs`. Default true. */
  readonly stream?: boolean;
  /** More fields for every request, in the words of its `api`. A request's own fields win. */
  readonly body?: { readonly [field: string]: Json };
}

const MEDIA_TYPES = { chat: ['image/*', 'application/pdf', 'audio/*'], responses: ['image/*', 'application/pdf'] };
/** OpenAI serves these by chat completions alone. */
const CHAT_ONLY = /-audio|-search-/;

/** A model behind OpenAI's API, or a compatible one. Nothing is loaded or sent before its first call. */
export function openai(name: string, options: OpenAIOptions = {}): Model {
  if (typeof name !== 'string' || !name.trim()) {
    throw new UsageError('invalid_argument', "openai() needs a model's name.");
  }
  const settings = settingsOf('openai()', options, {
    baseURL: z.string().optional(),
    apiKey: z.string().optional(),
    client: z
      .custom(
        (client) => (options.api === 'responses' ? Object(client).responses : Object(client).chat?.completions),
        "Expected the openai package's client",
      )
      .optional(),
    headers: z.record(z.string(), z.string()).optional(),
    api: z.enum(['chat', 'responses']).optional(),
    reasoningEffort: z.string().min(1).optional(),
    stream: z.boolean().optional(),
    body: z.record(z.string(), z.json()).optional(),
  });
  const endpoint = endpointOf(name, options);
  // A `body` or a `client` that was written for chat completions would fail on the other API.
  const prefersResponses = endpoint.isOpenAI && !settings.body && !settings.client && !CHAT_ONLY.test(name);
  const { api = prefersResponses ? 'responses' : 'chat' } = settings;
  const findPrice: Model['findPrice'] = async () =>
    (await import('../client/price-table.ts')).listedPrice(name, { providerApiUrl: endpoint.url });
  // No server in the table speaks plain HTTP, so a local one does not load it.
  const facts = { name, mediaTypes: MEDIA_TYPES[api], ...(endpoint.url.startsWith('https:') && { findPrice }) };
  return lazyModel(facts, settings, async () => (await import('./client.ts')).openaiClient(endpoint, api, settings));
}
