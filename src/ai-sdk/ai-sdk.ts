import { z } from 'zod';
import type { Json } from '../../machines/message.ts';
import { type CallSettings, lazyModel, settingsOf } from '../model/resilient.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { Model } from '../runtime/api/model.ts';

/** The part of a provider's language model that is used, so that no package of the AI SDK is needed here. */
export interface ProviderModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ readonly stream: unknown }>;
  doGenerate(options: never): PromiseLike<unknown>;
}

export interface AiSdkOptions extends CallSettings {
  /** For every request, by the provider's name: `{ anthropic: { thinking: { type: 'adaptive' } } }`. */
  readonly providerOptions?: { readonly [provider: string]: { readonly [option: string]: Json | undefined } };
  /** Marks the instructions and the end of each prompt for the providers that cache only what is marked. */
  readonly cache?: boolean;
  /** Such as `none`, `low` or `high`. It needs a provider for AI SDK 7: an older one takes it in `providerOptions`. */
  readonly reasoningEffort?: string;
  /** With false, the reply comes whole, and must come within `idleTimeoutMs`. Default true. */
  readonly stream?: boolean;
  /** Sent with every request. Their values are kept out of errors, as the key is. */
  readonly headers?: Readonly<Record<string, string>>;
}

/** The model of any AI SDK provider, such as `anthropic('…')`. */
export function aiSdk(model: ProviderModel, options: AiSdkOptions = {}): Model {
  const refuse = (problem: string): UsageError => new UsageError('invalid_argument', `aiSdk() ${problem}`);
  if (typeof model?.doStream !== 'function') throw refuse("needs a provider's language model, such as anthropic('…').");
  const { specificationVersion: version, provider, modelId: name } = model;
  // The counts of v2 leave cached or reasoning tokens out, so a budget would not hold.
  if (version !== 'v3' && version !== 'v4') {
    throw refuse(`takes providers for AI SDK 6 and 7 (v3 and v4), but ${provider} is ${version}.`);
  }
  const settings = settingsOf('aiSdk()', options, {
    providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).optional(),
    cache: z.boolean().optional(),
    reasoningEffort: z.string().min(1).optional(),
    stream: z.boolean().optional(),
    headers: z.record(z.string(), z.string()).optional(),
  });
  if (settings.reasoningEffort && version === 'v3') {
    throw refuse(`cannot pass \`reasoningEffort\` to this version of ${provider}. Set it in \`providerOptions\`.`);
  }
  const findPrice: Model['findPrice'] = async () =>
    (await import('../model/client/price-table.ts')).listedPrice(name, { providerId: provider.split('.')[0] });
  // The provider refuses what it cannot send.
  const facts = { name, mediaTypes: ['*'], findPrice };
  return lazyModel(facts, settings, async () => (await import('./client.ts')).providerClient(model, settings));
}

/** For a provider's `fetch` option. Unlike Node's own, it heeds `HTTPS_PROXY` and waits through any silence. */
export const modelFetch = async (url: string | URL | Request, init?: RequestInit): Promise<Response> =>
  (await import('../model/client/fetch.ts')).pooledFetch(url, init);
