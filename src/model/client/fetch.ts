import { setImmediate } from 'node:timers/promises';
import type { Dispatcher } from 'undici';

type Undici = typeof import('undici');

const LOOPBACK = 'localhost,127.0.0.1,[::1],0.0.0.0';

let loading: Promise<Undici | undefined> | undefined;
let shared: { settings: string; dispatcher: Dispatcher } | undefined;

const read = (name: string): string => process.env[name] || process.env[name.toUpperCase()] || '';

/** One pool for the process. Its idle connections do not keep the process alive. */
function dispatcher({ EnvHttpProxyAgent }: Undici): Dispatcher {
  // As curl does, a proxy may be given with no scheme.
  const proxy = (name: string): string => read(name).replace(/^(?!\w+:\/\/)(?=.)/, 'http://');
  const proxies = {
    httpProxy: proxy('http_proxy'),
    httpsProxy: proxy('https_proxy'),
    noProxy: read('no_proxy') || LOOPBACK,
  };
  const settings = JSON.stringify(proxies);
  if (shared?.settings !== settings) {
    // By default it gives up after 300 s of silence, which a local model needs for a long prompt.
    const options = { ...proxies, headersTimeout: 0, bodyTimeout: 0, proxyTunnel: false };
    try {
      shared = { settings, dispatcher: new EnvHttpProxyAgent(options) };
    } catch {
      // With no cause, which would hold the proxy's password.
      throw Object.assign(new Error('the proxy has no URL such as http://host:3128'), { code: 'UND_ERR_INVALID_ARG' });
    }
  }
  return shared.dispatcher;
}

/**
 * Bun puts a stub in its place, under Deno its streams stall, and in an ES bundle with no `require` it cannot load.
 * Those use their own fetch.
 */
async function loadUndici(): Promise<Undici | undefined> {
  if (process.versions.bun || process.versions.deno) return undefined;
  try {
    return await import('undici');
  } catch {
    if (read('https_proxy') || read('http_proxy')) {
      process.emitWarning('Rolechart may not use the proxy, since this bundle has no `require` to load undici with.');
    }
    return undefined;
  }
}

/** Follows no redirect, which could take a key to another host. */
export async function pooledFetch(url: string | URL | Request, init: RequestInit = {}): Promise<Response> {
  loading ??= loadUndici();
  const undici = await loading;
  // `timeout` is Bun's.
  if (!undici) return fetch(url, { ...init, redirect: 'manual', timeout: false } as RequestInit);
  const given = new Request(url, { ...init, signal: null });
  // A connection is free one turn of the event loop after its last reply, which is later than an agent's next call.
  await setImmediate();
  // Not undici's fetch, which refuses ports such as 6000 and 10080.
  const { statusCode, headers, body } = await undici.request(given.url, {
    method: given.method,
    headers: Object.fromEntries(given.headers),
    body: typeof init.body === 'string' ? init.body : given.body && Buffer.from(await given.arrayBuffer()),
    signal: init.signal,
    dispatcher: dispatcher(undici),
  });
  // An abort that comes when nobody reads must not be an uncaught error.
  body.on('error', () => {});
  const received = Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]);
  const isEmpty = [204, 205, 304].includes(statusCode);
  return new Response(isEmpty ? null : body, { status: statusCode, headers: received });
}
