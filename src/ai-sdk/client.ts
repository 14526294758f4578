import type { Client } from '../model/client/attempts.ts';
import { connectionFault, Fault, refusalFault } from '../model/client/faults.ts';
import { ABOUT_JSON } from '../model/client/prompt.ts';
import { published, redact } from '../model/client/redact.ts';
import { ReplyDraft } from '../model/client/reply.ts';
import { recordError } from '../runtime/api/errors.ts';
import type { ModelCallOptions, ModelReply, ModelRequest } from '../runtime/api/model.ts';
import type { AiSdkOptions, ProviderModel } from './ai-sdk.ts';
import { callOptions } from './call-options.ts';
import { type Part, Parts } from './parts.ts';

/** Calls a provider's model directly. The `ai` package would add retries and a tool loop, which are ours to run. */
export function providerClient(model: ProviderModel, settings: AiSdkOptions): Client {
  const secrets = (): Promise<string[]> => secretsOf(model, settings);
  const warned = new Set<string>();
  let takesFormat = true;

  async function send(request: ModelRequest, options: ModelCallOptions, binds = takesFormat): Promise<ModelReply> {
    const sent = { ...callOptions(model, request, settings, binds), abortSignal: options.signal };
    const parts = new Parts(new ReplyDraft(request, options));
    let failure: unknown;
    try {
      for await (const part of await partsOf(model, sent as never, settings.stream)) {
        options.signal.throwIfAborted();
        // The count may follow an error.
        if (part.type === 'error') failure ??= part.error;
        else parts.add(part);
        for (const { type, feature, setting, message, details } of part.warnings ?? []) {
          const text = [`${model.provider} (${type})`, feature ?? setting, message ?? details]
            .filter(Boolean)
            .join(': ');
          if (!warned.has(text)) options.onWarning?.(redact(text, await secrets()));
          warned.add(text);
        }
      }
    } catch (error) {
      options.signal.throwIfAborted();
      const fault = faultOf(failure ?? error, model, options.clock.now());
      const refusesFormat = sent.responseFormat && fault.code === 'bad_request' && ABOUT_JSON.test(fault.said);
      if (refusesFormat && !failure) return send(request, options, false);
      throw fault;
    }
    if (failure) throw faultOf(failure, model, options.clock.now());
    try {
      return parts.end(model.provider);
    } catch (fault) {
      if (!(sent.responseFormat && fault instanceof Fault && fault.code === 'empty')) throw fault;
      // A provider may ask for JSON by a forced tool, to which a server that cannot force one may send nothing.
      options.onRetry({ attempt: 1, delayMs: 0, error: recordError(published(fault, [])) });
      const reply = await send(request, options, false);
      takesFormat = false;
      return reply;
    }
  }

  return { where: model.provider, secrets, send };
}

async function partsOf(model: ProviderModel, sent: never, streams = true): Promise<AsyncIterable<Part> | Part[]> {
  if (streams) return (await model.doStream(sent)).stream as AsyncIterable<Part>;
  const { content, ...rest } = (await model.doGenerate(sent)) as Omit<Part, 'type'> & { content: Part[] };
  return [...content, { ...rest, type: 'finish' }];
}

function faultOf(error: unknown, { provider, modelId }: ProviderModel, now: number): Fault {
  if (error instanceof Fault) return error;
  const { name, message = '', url, statusCode, responseHeaders, responseBody } = Object(error);
  const address = URL.canParse(url) ? new URL(url) : undefined;
  const where = address ? address.origin + address.pathname.replace(/\/[^/]*$/, '') : provider;
  const target = { model: modelId, url: where, hasKey: true, keyName: `the key of ${provider}` };
  if (name === 'AI_LoadAPIKeyError' || name === 'AI_LoadSettingError') return new Fault('missing_key', message);
  if (statusCode >= 300) {
    const refusal = { status: statusCode, headers: new Headers(responseHeaders), body: responseBody || message };
    return refusalFault(target, refusal, now);
  }
  if (
    statusCode ||
    /JSONParse|TypeValidation|InvalidResponseData|EmptyResponseBody/.test(name) ||
    message === 'terminated'
  ) {
    return new Fault('incomplete', 'A part of the reply is cut off or unreadable.');
  }
  if (!(error instanceof Error)) return refusalFault(target, { body: error }, now);
  if (address || /^(?:UND_ERR_|E[A-Z_]{3,}$)/.test(Object(error).code) || message === 'fetch failed') {
    return connectionFault(target, error);
  }
  const fault = new Fault('bad_request', `${provider} cannot make this request.`, message);
  return Object.assign(fault, { speaker: "The provider's package" });
}

/** A provider does not tell its key, but most keep the function that makes their headers in `config`. */
async function secretsOf(model: ProviderModel, { headers = {} }: AiSdkOptions): Promise<string[]> {
  const made = Object(model).config?.headers;
  const own = await (async () => (typeof made === 'function' ? made() : made))().catch(() => undefined);
  const named = [...Object.entries(Object(own)), ...Object.entries(process.env)].flatMap(([name, value]) =>
    /(?:key|token|secret|authorization)$/i.test(name) && typeof value === 'string' && value.length >= 8 ? value : [],
  );
  return [...named, ...Object.values(headers)];
}
