import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { OpenAI } from 'openai';
import type { ChatClient } from './endpoint.ts';

const MAX_ERROR_CHARACTERS = 64 * 1024;

export function sdkClient(baseURL: string, authorization: string | null, query: Record<string, string>): ChatClient {
  return new OpenAI({
    baseURL,
    // The SDK insists on a key. The header replaces it, and null sends none.
    apiKey: 'unused',
    defaultHeaders: { authorization },
    defaultQuery: query,
    logLevel: 'off',
    fetch: post,
  });
}

// Node's own fetch gives up after 300 s of silence, which a local model needs for a long prompt, and keeps sockets
// open after a call.
async function post(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  const { request } = String(url).startsWith('https:') ? https : http;
  const headers = { ...Object.fromEntries(new Headers(init.headers)), connection: 'close' };
  const incoming = await new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request(String(url), { method: 'POST', headers }, resolve).on('error', reject);
    init.signal?.addEventListener('abort', () => outgoing.destroy(), { once: true });
    outgoing.end(init.body);
  });
  const status = incoming.statusCode ?? 500;
  const received = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
  if (status < 300) return new Response(incoming, { headers: received });

  // The SDK would read an error of any size, and then keep only its `error` field, which many servers do not have.
  let error = '';
  for await (const piece of incoming.setEncoding('utf8')) {
    error += piece;
    if (error.length > MAX_ERROR_CHARACTERS) break;
  }
  return Response.json({ error }, { status, headers: received });
}
