import type { AiSdkOptions, ProviderModel } from '../ai-sdk/ai-sdk.ts';
import { aiSdk, modelFetch } from '../ai-sdk/index.ts';
import { openai } from '../model/openai/openai.ts';
import type { Model } from '../runtime/api/model.ts';
import { missingPackage } from '../runtime/base/optional-import.ts';
import { loadPrice } from '../runtime/base/price.ts';
import { wrongUsage } from './exit.ts';
import { type BudgetFlags, DEFAULT_MODEL, type ModelFlags, PROVIDER_MODEL, toMs } from './flags.ts';

type Provider = 'anthropic' | 'google';

const AT_OPENAI = /^https:\/\/api\.openai\.com\//;

/** The model that the flags name. */
export async function modelOf(flags: ModelFlags & BudgetFlags): Promise<Model> {
  const { baseUrl, body, reasoningEffort } = flags;
  const name = flags.model?.trim();
  if (baseUrl && !name) throw wrongUsage("Name one of the server's models with --model, or set OPENAI_MODEL.");
  const [, provider, id = ''] = PROVIDER_MODEL.exec(name ?? '') ?? [];
  // Unlike the option, --body came with the Responses API, so it is no reason to use the other.
  const api = flags.api ?? (body && (!baseUrl || AT_OPENAI.test(baseUrl)) ? 'responses' : undefined);
  const model = provider
    ? await providerModel(provider as Provider, id, flags)
    : openai(name || DEFAULT_MODEL, { ...settingsOf(flags), baseURL: baseUrl, api, body, reasoningEffort });
  if (flags.budgetUsd !== undefined) await loadPrice(model);
  return model;
}

function settingsOf({ inputPrice: input, outputPrice: output, cachedInputPrice: cachedInput, ...flags }: ModelFlags) {
  const isPriced = input !== undefined && output !== undefined;
  if (!isPriced && (input ?? output ?? cachedInput) !== undefined) {
    throw wrongUsage('Give both --input-price and --output-price.');
  }
  const { maxTokens, temperature, retries, requestsPerMinute, tokensPerMinute } = flags;
  return {
    ...{ maxTokens, temperature, retries, requestsPerMinute, tokensPerMinute },
    // It is true unless --no-stream was given, and must not then overrule --body.
    stream: flags.stream && undefined,
    idleTimeoutMs: toMs(flags.idleTimeout),
    usdPerMillion: isPriced ? { input, output, cachedInput } : undefined,
  };
}

async function providerModel(provider: Provider, id: string, flags: ModelFlags): Promise<Model> {
  if (!id) throw wrongUsage(`Name a model after "${provider}:".`);
  if (flags.api) throw wrongUsage(`--api is for OpenAI and compatible servers, and not for ${provider}.`);
  const model = (await loadProvider(provider))({ baseURL: flags.baseUrl, fetch: modelFetch })(id);
  const effort = flags.reasoningEffort;
  const isV3 = model.specificationVersion === 'v3';
  return aiSdk(model, {
    ...settingsOf(flags),
    cache: true,
    reasoningEffort: isV3 ? undefined : effort,
    providerOptions: {
      [provider]: { ...(isV3 && effort && effortOptions(provider, effort)), ...bodyOptions(provider, flags.body) },
    },
  });
}

type ProviderOptions = NonNullable<AiSdkOptions['providerOptions']>[string];

/** Bare, or under the provider's name as `aiSdk()` takes them. A provider drops what it does not know without a word. */
function bodyOptions(provider: Provider, body: ModelFlags['body'] = {}): ProviderOptions {
  const { [provider]: inner = {}, ...bare } = body;
  if (typeof inner !== 'object' || inner === null || Array.isArray(inner)) {
    throw wrongUsage(`"${provider}" in --body must be an object of options.`);
  }
  const options = { ...bare, ...(inner as ProviderOptions) };
  const wrong = Object.keys(options).find((key) => /_|^(?:anthropic|google|openai|providerOptions)$/.test(key));
  if (wrong === undefined) return options;
  throw wrongUsage(
    `${provider} would ignore ${JSON.stringify(wrong)} in --body, which takes the options of @ai-sdk/${provider}, not the fields of its API.`,
  );
}

/** Only the packages for AI SDK 7 share one option for it. */
function effortOptions(provider: Provider, effort: string): ProviderOptions {
  if (provider === 'google')
    return { thinkingConfig: effort === 'none' ? { thinkingBudget: 0 } : { thinkingLevel: effort } };
  return effort === 'none' ? { thinking: { type: 'disabled' } } : { thinking: { type: 'adaptive' }, effort };
}

type Create = (settings: { baseURL?: string; fetch: typeof modelFetch }) => (id: string) => ProviderModel;

async function loadProvider(provider: Provider): Promise<Create> {
  try {
    if (provider === 'anthropic') return (await import('@ai-sdk/anthropic')).createAnthropic;
    return (await import('@ai-sdk/google')).createGoogleGenerativeAI;
  } catch (cause) {
    throw missingPackage(`@ai-sdk/${provider}`, `--model ${provider}:…`, cause);
  }
}
