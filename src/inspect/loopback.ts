import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { extname } from 'node:path';
import { fromEvent, map, type Observable, Subscription } from 'rxjs';
import { type WebSocket, WebSocketServer } from 'ws';
import { recordError, UsageError } from '../runtime/api/errors.ts';

/** A page on this machine. Whoever starts it closes it. */
export interface LocalPage extends AsyncDisposable {
  /** It has a secret in it, without which nothing is served. */
  readonly url: string;
  close(): Promise<void>;
}

export interface PageOptions {
  /** On 127.0.0.1. By default, any that is free. */
  readonly port?: number;
}

interface Site extends PageOptions {
  /** Its files are served by their names, and `index.html` at the root. */
  readonly folder: URL;
  /** A file that is made on demand. The signal is aborted if the page stops waiting for it. */
  made(name: string, query: URLSearchParams, signal: AbortSignal): string | undefined | Promise<string | undefined>;
  /** The one other origin that the page may frame. */
  readonly frames?: string;
  /** What to send on a socket, given what comes from it. It must not fail. */
  stream(query: URLSearchParams, messages$: Observable<string>): Observable<string>;
}

const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
  '.json': 'application/json',
};

const MAX_MESSAGE_BYTES = 2 ** 20;
const MAX_UNSENT_BYTES = 256 * 2 ** 20;
const GOODBYE_MS = 500;

/** Any port will do, for a tunnel's sake. Any other name is somebody's DNS record that points here. */
function isOurs({ headers }: IncomingMessage): boolean {
  const { host = '', origin, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = headers;
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) return false;
  if (origin !== undefined && origin !== `http://${host}`) return false;
  // A link that is followed shows the other site nothing.
  return site === 'none' || site === 'same-origin' || destination === 'document';
}

const queryOf = ({ url = '' }: IncomingMessage): URLSearchParams => new URL(url, 'http://localhost').searchParams;

/** Serves a folder and a WebSocket on loopback, under a secret path, to its own origin alone. */
export async function servePage(site: Site): Promise<LocalPage> {
  const { folder, port = 0, frames = "'none'" } = site;
  const base = `/${randomBytes(16).toString('hex')}/`;
  const files = new Set(await readdir(folder));
  const nameOf = (request: IncomingMessage): string | undefined =>
    isOurs(request) && request.url?.startsWith(base) ? request.url.slice(base.length).split('?')[0] : undefined;
  const headers = {
    'content-security-policy': `default-src 'self'; img-src 'self' data:; frame-src ${frames}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'`,
    'cross-origin-resource-policy': 'same-origin',
    'referrer-policy': 'no-referrer',
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
  };

  async function answer(
    request: IncomingMessage,
    signal: AbortSignal,
  ): Promise<[status: number, body: string, type?: string]> {
    const given = nameOf(request);
    if (given === undefined) return [403, 'Open the whole URL that Rolechart printed.'];
    if (request.method !== 'GET') return [405, 'Only GET is served.'];
    const name = given || 'index.html';
    const body = await (files.has(name)
      ? readFile(new URL(name, folder), 'utf8')
      : site.made(name, queryOf(request), signal));
    return body === undefined ? [404, 'There is no such file.'] : [200, body, TYPES[extname(name)]];
  }

  const server = createServer(async (request, response) => {
    const left = new AbortController();
    response.on('close', () => left.abort());
    const [status, body, type = 'text/plain'] = await answer(request, left.signal).catch((error): [number, string] => [
      500,
      recordError(error).message,
    ]);
    response.writeHead(status, { ...headers, 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (cause) {
    throw new UsageError('invalid_argument', `Port ${port} cannot be used: ${recordError(cause).message}`, { cause });
  }
  const sockets = new WebSocketServer({
    server,
    maxPayload: MAX_MESSAGE_BYTES,
    verifyClient: ({ req }, done) => done(nameOf(req) === 'events', 403),
  });
  const subscriptions = new Subscription();
  sockets.on('connection', (socket: WebSocket, request: IncomingMessage) => {
    const messages$ = fromEvent<{ data: unknown }>(socket, 'message').pipe(map(({ data }) => String(data)));
    const subscription = site.stream(queryOf(request), messages$).subscribe((text) => {
      // A page that has stopped reading must not fill the memory of the process that does the work.
      if (socket.bufferedAmount > MAX_UNSENT_BYTES) socket.terminate();
      else socket.send(text);
    });
    subscriptions.add(subscription);
    socket.on('error', () => socket.terminate());
    socket.on('close', () => subscription.unsubscribe());
  });

  let closed: Promise<void> | undefined;
  async function shut(): Promise<void> {
    const ended = once(server.close(), 'close');
    subscriptions.unsubscribe();
    server.closeAllConnections();
    sockets.close();
    for (const socket of sockets.clients) socket.close();
    const timer = setTimeout(() => {
      for (const socket of sockets.clients) socket.terminate();
    }, GOODBYE_MS);
    await ended;
    clearTimeout(timer);
  }
  const close = (): Promise<void> => (closed ??= shut());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${base}`;
  return { url, close, [Symbol.asyncDispose]: close };
}
