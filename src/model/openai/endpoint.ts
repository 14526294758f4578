import { unescape as decode } from 'node:querystring';
import { LONGEST_TIMEOUT_MS } from '../../runtime/api/clock.ts';
import { ModelError, UsageError } from '../../runtime/api/errors.ts';
import { Fault, SET_KEY, type Target } from './faults.ts';

/** The part of the `openai` package's client that is used, so that its types stay out of ours. */
export interface ChatClient {
  readonly baseURL?: string;
  readonly apiKey?: unknown;
  readonly chat: {
    readonly completions: { create(body: never, options: never): { asResponse(): Promise<Response> } };
  };
}

export interface EndpointOptions {
  /** Default: `OPENAI_BASE_URL`, or else OpenAI's own. */
  readonly baseURL?: string;
  /** Default: `OPENAI_API_KEY`, whatever the base URL. An empty string sends no key. */
  readonly apiKey?: string;
  /** A client of the `openai` package, such as `AzureOpenAI`, in place of `baseURL` and `apiKey`. */
  readonly client?: ChatClient;
  /** Sent with every request. Their values are kept out of errors, as the key is. */
  readonly headers?: Readonly<Record<string, string>>;
}

export interface Endpoint extends Target {
  readonly isOpenAI: boolean;
  post(body: object, signal: AbortSignal): Promise<Response>;
  /** One line, without any secret. It has no cause, since the SDK's errors hold what the server sent. */
  publish(fault: Fault): ModelError;
}

const OPENAI_URL = 'https://api.openai.com/v1';
const QUOTED_CHARACTERS = 300;
// The SDK's timeout ends at the headers and cannot be turned off. The idle timeout does its job.
const NEVER_MS = LONGEST_TIMEOUT_MS;

export function endpointOf(model: string, options: EndpointOptions): Endpoint {
  if (options.client && (options.baseURL ?? options.apiKey) !== undefined) {
    throw new UsageError('invalid_argument', 'Give openai() either a client, or baseURL and apiKey, not both.');
  }
  const base = parseUrl(options.client?.baseURL ?? (options.baseURL || process.env.OPENAI_BASE_URL || OPENAI_URL));
  const url = base.origin + base.pathname.replace(/\/$/, '');
  const isOpenAI = base.hostname === 'api.openai.com';
  const key = options.client ? '' : (options.apiKey ?? process.env.OPENAI_API_KEY ?? '').trim();
  const login = [base.username, base.password].map((part) => decode(part));
  const basic = login.some(Boolean) ? Buffer.from(login.join(':')).toString('base64') : '';
  const headers = checked(options.headers ?? {});
  const hasKey = Boolean(options.client || key || basic || headers.has('authorization') || headers.has('api-key'));

  let client = options.client;
  const connect = async (): Promise<ChatClient> => {
    if (isOpenAI && !hasKey) {
      throw new Fault('missing_key', `OpenAI needs an API key. ${SET_KEY} For a local server, set OPENAI_BASE_URL.`);
    }
    if (/[^\x20-\x7e]/.test(key)) throw new Fault('auth', 'The API key has a stray character in it. Copy it again.');
    const { sdkClient } = await import('./sdk.ts');
    const authorization = basic ? `Basic ${basic}` : key ? `Bearer ${key}` : null;
    return sdkClient(url, authorization, Object.fromEntries(base.searchParams));
  };

  return {
    model,
    url,
    isOpenAI,
    hasKey,
    async post(body, signal) {
      client ??= await connect();
      const request = { signal, headers, maxRetries: 0, timeout: NEVER_MS };
      return client.chat.completions.create(body as never, request as never).asResponse();
    },
    publish({ code, message, said }) {
      // A client's token is only known once it has been fetched.
      const token = options.client?.apiKey;
      const secrets = [key, basic, ...login, ...base.searchParams.values(), typeof token === 'string' ? token : ''];
      for (const value of headers.values()) secrets.push(value, value.replace(/^\w+ /, ''));
      const quote = redact(said, secrets);
      const shown = quote.length > QUOTED_CHARACTERS ? `${quote.slice(0, QUOTED_CHARACTERS)}…` : quote;
      // A placeholder key such as "ollama" may well be a word of our own message, or a part of the URL.
      const ours = redact(message, secrets.filter(isLong));
      return new ModelError(code, shown ? `${ours} The server said: ${shown}` : ours);
    },
  };
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  // It is not quoted, because nothing tells which part of a broken URL is a password.
  throw new UsageError(
    'invalid_argument',
    'The base URL must be an http or https URL, such as http://localhost:11434/v1.',
  );
}

function checked(headers: Readonly<Record<string, string>>): Headers {
  try {
    return new Headers(headers);
  } catch {
    throw new UsageError('invalid_argument', 'One of the headers given to openai() has a character that HTTP forbids.');
  }
}

function isLong(secret: string): boolean {
  return secret.length >= 12;
}

function redact(text: string, secrets: readonly string[]): string {
  const patterns = secrets
    .filter(Boolean)
    .flatMap((secret) => [
      secret,
      new URLSearchParams({ s: secret }).toString().slice(2),
      JSON.stringify(secret).slice(1, -1),
    ])
    .sort((a, b) => b.length - a.length)
    .map((secret) => {
      const literal = secret.replace(/[^\w]/g, (character) => `\\${character}`);
      return isLong(secret) ? literal : `(?<![a-z\\d])${literal}(?![a-z\\d])`;
    });
  // Servers also quote a key in part, with stars for its middle.
  const partial = String.raw`[\w-]{0,20}\*{3,}[\w-]{0,20}|\bsk-[\w-]{8,}`;
  return text
    .replace(new RegExp([...patterns, partial].join('|'), 'gi'), '[redacted]')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
}
