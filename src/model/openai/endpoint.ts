import { unescape as decode } from 'node:querystring';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Target } from '../client/faults.ts';

interface Resource {
  create(body: never, options: never): { asResponse(): Promise<Response> };
}

/** The part of the `openai` package's client that is used, so that its types stay out of ours. */
export interface ChatClient {
  readonly baseURL?: string;
  readonly apiKey?: unknown;
  readonly chat: {
    readonly completions: { create(body: never, options: never): { asResponse(): Promise<Response> } };
  };
  readonly responses?: Resource;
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
  readonly client: ChatClient | undefined;
  readonly authorization: string | null;
  readonly query: Readonly<Record<string, string>>;
  readonly headers: Headers;
  secrets(): string[];
}

const OPENAI_URL = 'https://api.openai.com/v1';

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

  return {
    model,
    url,
    isOpenAI,
    hasKey,
    keyName: 'OPENAI_API_KEY',
    client: options.client,
    authorization: basic ? `Basic ${basic}` : key ? `Bearer ${key}` : null,
    query: Object.fromEntries(base.searchParams),
    headers,
    secrets() {
      // A client's token is only known once it has been fetched.
      const token = options.client?.apiKey;
      return [
        key,
        basic,
        ...login,
        ...base.searchParams.values(),
        ...headers.values(),
        typeof token === 'string' ? token : '',
      ];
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
