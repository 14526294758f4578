import type { ModelErrorCode } from '../../runtime/api/errors.ts';
import { jsonOrText } from '../../runtime/base/json.ts';

/** A failed attempt. It may hold a key that the server echoed, so only `published` lets it out. */
export class Fault extends Error {
  readonly code: ModelErrorCode;
  /** The server's own words. */
  readonly said: string;
  readonly retryAfterMs: number | undefined;
  /** Of a refusal. */
  status: number | undefined;
  /** Who said it, since a provider's package may refuse before anything is sent. */
  speaker = 'The server';

  constructor(code: ModelErrorCode, message: string, said = '', retryAfterMs?: number) {
    super(message);
    this.code = code;
    this.said = said;
    this.retryAfterMs = retryAfterMs;
  }
}

/** What messages say about where a request went. */
export interface Target {
  readonly model: string;
  /** Without credentials or a query. */
  readonly url: string;
  readonly hasKey: boolean;
  /** Where the key is set, such as `OPENAI_API_KEY`. */
  readonly keyName: string;
}

export interface Refusal {
  /** Absent for an error inside a stream. */
  readonly status?: number;
  readonly headers?: Headers;
  /** Text, or the JSON in it. */
  readonly body: unknown;
}

const BAD_KEY = /invalid.api.key|api.key.{0,12}(?:not valid|invalid|expired)|valid api key|authentication_error/i;
// Gemini words its limits by the minute just as OpenAI words a spent quota, so the word "quota" decides nothing.
const SPENT =
  /insufficient.(?:quota|balance|credits)|billing_hard_limit|credit balance|specified.{0,20}usage limits|monthly spending (?:cap|limit)/i;
const TOO_LONG =
  /context.(?:length|size|window|limit)|maximum (?:context|(?:prompt|model) length)|(?:prompt|input) is too long|input token count|reduce the length|request too large/i;
const NO_SUCH_MODEL =
  /model_not_found|DeploymentNotFound|(?:invalid|unknown|valid) model(?! output)|no endpoints found for|\bmodels?\b.{0,120}(?:not found|not exist)/i;

/** Groq, Ollama and llama.cpp read the model's call themselves, and refuse one that other servers pass on. */
const BAD_CALL =
  /tool_use_failed|tool call validation failed|(?:error parsing|failed to parse) tool call|malformed.function.call/i;

export const BAD_CALL_MESSAGE = 'The server could not read the call of a tool.';

export const setKey = ({ keyName }: Target): string => `Set ${keyName}, or pass apiKey.`;

export function wrongUrl({ url }: Target, symptom: string, said?: string): Fault {
  const base = url.replace(/\/(?:chat\/completions|responses)$/, '');
  const guess = base !== url || /\/v\d/.test(base) ? base : `${base}/v1`;
  const fix = guess === url ? 'Check the base URL.' : `Check the base URL: it may be ${guess}.`;
  return new Fault('bad_request', `There is no chat API at ${url} (${symptom}). ${fix}`, said);
}

export function refusalFault(target: Target, refusal: Refusal, now: number): Fault {
  const { url, model } = target;
  const { said, details, code } = describe(refusal.body);
  const status = refusal.status ?? code;
  const fault = (kind: ModelErrorCode, message: string): Fault =>
    Object.assign(new Fault(kind, message, said, retryAfterMs(refusal.headers, details, now)), { status });

  // First, since these quote what the model wrote, which may hold any of the words below.
  if (BAD_CALL.test(details)) return fault('bad_tool_arguments', BAD_CALL_MESSAGE);
  if (/json_validate_failed/.test(details)) return fault('empty', 'The server threw away a reply that was not JSON.');
  if (status === 403 && /moderation|flagged/i.test(details)) return fault('content_filter', FILTERED);
  const dailyLimit = status === 429 && /per.?day/i.test(details) && !/PerMinute/.test(details);
  if (status === 402 || SPENT.test(details) || dailyLimit) {
    return fault('quota', `The quota at ${url} is spent. Add credit, or use another key.`);
  }
  if (NO_SUCH_MODEL.test(details) && status !== 401) {
    return fault('unknown_model', `${url} has no model "${model}". Use a name that ${url}/models lists.`);
  }
  if (status === 401 || status === 403 || BAD_KEY.test(details)) {
    if (!target.hasKey) return fault('missing_key', `${url} needs an API key. ${setKey(target)}`);
    return fault('auth', `${url} refused the API key. Check ${target.keyName}, or apiKey.`);
  }
  if (status === 413 || (TOO_LONG.test(details) && (status !== 429 || /too large/i.test(details)))) {
    return fault('context_length', `The prompt is too long for "${model}". Shorten it, or use a larger context.`);
  }
  if (status === 429 || /rate.limit/i.test(details)) {
    return fault('rate_limit', `${url} is limiting the rate of requests. Wait, or lower concurrency.`);
  }
  if (status === 404 || status === 405 || /unexpected endpoint/i.test(details)) {
    return wrongUrl(target, `HTTP ${status ?? 404}`, said);
  }
  if (status && status >= 300 && status < 400) {
    return wrongUrl(target, 'it redirects', refusal.headers?.get('location')?.split('?', 1)[0]);
  }
  if (/content_filter|content_policy/.test(details)) return fault('content_filter', FILTERED);
  if (status === 408) return fault('timeout', `${url} timed out.`);
  const refused = status ? status < 500 || status === 501 : /invalid_request/.test(details);
  if (refused && /\/v1\/responses/.test(said)) {
    return fault('bad_request', `${url} refused the request. Try api: 'responses'.`);
  }
  if (refused) return fault('bad_request', `${url} refused the request.`);
  return fault('server', `${url} failed${status ? ` with HTTP ${status}` : ''}.`);
}

export const FILTERED = "The provider's content filter stopped the request. Reword it.";

const DEFAULT_PORT: Record<string, number> = { 'http:': 80, 'https:': 443 };
const CHECK_PROXY = 'Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY.';

export function connectionFault({ url }: Pick<Target, 'url'>, error: unknown): Fault {
  let cause = error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  const { code, message, hostname, port } = Object(cause);
  const target = URL.canParse(url) ? new URL(url) : undefined;
  const isElsewhere =
    target &&
    (hostname ? hostname !== target.hostname : port && port !== Number(target.port || DEFAULT_PORT[target.protocol]));
  if (isElsewhere || /^(?:the )?proxy /i.test(message)) {
    return new Fault('connection', `Cannot reach ${url} through the proxy (${message}). ${CHECK_PROXY}`);
  }
  const reason = typeof code === 'string' ? code : String(message);
  return new Fault(
    'connection',
    `Cannot reach ${url} (${reason}). Check the base URL, and that the server is running.`,
  );
}

/** Servers wrap an error in `error`, in an array, or in nothing, and FastAPI calls it `detail`. */
function describe(body: unknown): { said: string; details: string; code: number | undefined } {
  const json = typeof body === 'string' ? jsonOrText(body) : body;
  const outer = Array.isArray(json) ? json[0] : json;
  const error = outer?.error ?? outer;
  const words = error?.message ?? error?.detail ?? error ?? '';
  const text = typeof words === 'string' ? words : JSON.stringify(words);
  const isPage = text.trimStart().startsWith('<');
  // OpenRouter's own message is only "Provider returned error".
  const extras = [error?.param, error?.metadata?.raw].filter(
    (extra) => typeof extra === 'string' && !text.includes(extra),
  );
  const code = Number(error?.code ?? error?.status_code);
  return {
    said: isPage ? '' : [text, ...extras.map((extra) => `(${extra})`)].join(' '),
    details: isPage ? '' : (JSON.stringify(error) ?? ''),
    code: code >= 400 && code < 600 ? code : undefined,
  };
}

function retryAfterMs(headers: Headers | undefined, details: string, now: number): number | undefined {
  const after = headers?.get('retry-after') || /"retryDelay":"([\d.]+)s"/.exec(details)?.[1];
  const waits = [
    Number(headers?.get('retry-after-ms') || undefined),
    Number(after) * 1000,
    Date.parse(`${after}`) - now,
  ];
  return waits.find((ms) => ms >= 0);
}
