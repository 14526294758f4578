import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { recordError, UsageError } from '../runtime/api/errors.ts';
import type { StopOptions } from '../runtime/api/roles.ts';
import { closingOf, DRAIN_MS } from './frameworks/closing.ts';
import { respond } from './frameworks/node.ts';
import { isLoopback } from './guard.ts';
import { createHandler } from './handler.ts';
import type { HandlerOptions } from './options.ts';

export interface ServeOptions extends HandlerOptions {
  /** 0 takes a free one. */
  readonly port: number;
  /** Default 127.0.0.1. Any address off loopback needs a `token`. */
  readonly host?: string;
}

export interface Server extends AsyncDisposable {
  readonly url: string;
  /** Takes no more requests, stops the system after up to `drainMs` (default 10,000), and ends every connection. */
  close(options?: StopOptions): Promise<void>;
}

/** How long the last answers may take to reach their clients. */
const FLUSH_MS = 1000;

export function refuseOpenAddress(host: string, token: string | undefined, tokenName: string): void {
  if (token || isLoopback(host)) return;
  throw new UsageError('invalid_argument', `To listen on "${host}", which is not loopback, set ${tokenName}.`);
}

/** The handler on a server of its own. */
export async function serve({ port, host = '127.0.0.1', ...options }: ServeOptions): Promise<Server> {
  refuseOpenAddress(host, options.token, '`token`');
  const prefix = options.prefix?.replace(/\/+$/, '') ?? '';
  const server = createServer();
  try {
    await once(server.listen(port, host.replace(/^\[(.*)\]$/, '$1')), 'listening');
  } catch (cause) {
    throw new UsageError('invalid_argument', `Port ${port} of ${host} cannot be used: ${recordError(cause).message}`, {
      cause,
    });
  }
  try {
    // Only now, since it resumes unfinished runs, which a port in use would then interrupt.
    const handler = createHandler(options);
    // Streams and waiting requests last through the drain, and end with the system.
    const mount = { prefix, closing: undefined };
    server.on('request', (incoming, outgoing) => void respond(handler, incoming, outgoing, mount));
  } catch (error) {
    server.close();
    throw error;
  }
  closingOf(server);
  const { address, family, port: chosen } = server.address() as AddressInfo;
  const closed = new Promise((resolve) => server.once('close', resolve));

  async function close({ drainMs = DRAIN_MS }: StopOptions = {}): Promise<void> {
    server.close();
    await options.system.stop({ drainMs });
    const cut = setTimeout(() => server.closeAllConnections(), FLUSH_MS);
    await closed;
    clearTimeout(cut);
  }
  const url = `http://${family === 'IPv6' ? `[${address}]` : address}:${chosen}${prefix}`;
  return { url, close, [Symbol.asyncDispose]: () => close() };
}
