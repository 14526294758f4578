import { LONGEST_TIMEOUT_MS } from '../../runtime/api/clock.ts';
import { Fault, setKey } from '../client/faults.ts';
import type { ChatClient, Endpoint } from './endpoint.ts';

const MAX_ERROR_CHARACTERS = 64 * 1024;

export type Api = 'chat' | 'responses';
export type Post = (body: object, signal: AbortSignal) => Promise<Response>;

/** Sends through the openai package: the user's client, or else one of ours. */
export async function poster(endpoint: Endpoint, api: Api): Promise<Post> {
  const client = endpoint.client ?? (await ownClient(endpoint));
  const resource = (api === 'responses' && client.responses) || client.chat.completions;
  return async (body, signal) => {
    if (endpoint.isOpenAI && !endpoint.hasKey) {
      const fix = `${setKey(endpoint)} For a local server, set OPENAI_BASE_URL.`;
      throw new Fault('missing_key', `OpenAI needs an API key. ${fix}`);
    }
    if (/[^\x20-\x7e]/.test(endpoint.authorization ?? '')) {
      throw new Fault('auth', 'The API key has a stray character in it. Copy it again.');
    }
    // The SDK's timeout ends at the headers and cannot be turned off. The idle timeout does its job.
    const options = { signal, headers: endpoint.headers, maxRetries: 0, timeout: LONGEST_TIMEOUT_MS };
    return resource.create(body as never, options as never).asResponse();
  };
}

async function ownClient({ url, authorization, query }: Endpoint): Promise<ChatClient> {
  const [{ OpenAI }, { pooledFetch }] = await Promise.all([import('openai'), import('../client/fetch.ts')]);
  return new OpenAI({
    baseURL: url,
    // The SDK insists on a key. The header replaces it, and null sends none.
    apiKey: 'unused',
    defaultHeaders: { authorization },
    defaultQuery: query,
    logLevel: 'off',
    fetch: (target, init) => pooledFetch(target, init).then(withWholeError, withCause),
  });
}

/** The SDK would take a proxy's refusal, which is named AbortError, for a timeout, and drop what it says. */
const withCause = (error: unknown): never => {
  throw Object(error).name === 'AbortError' ? new Error('fetch failed', { cause: error }) : error;
};

/** The SDK would read an error of any size, and then keep only its `error` field, which many servers do not have. */
async function withWholeError(response: Response): Promise<Response> {
  const { ok, status, headers, body } = response;
  if (ok || !body) return response;
  let error = '';
  for await (const piece of body.pipeThrough(new TextDecoderStream())) {
    error += piece;
    if (error.length > MAX_ERROR_CHARACTERS) break;
  }
  return Response.json({ error }, { status, headers });
}
