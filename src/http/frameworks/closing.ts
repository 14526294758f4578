import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { UsageError } from '../../runtime/api/errors.ts';
import type { System } from '../../runtime/system.ts';

export const DRAIN_MS = 10_000;

const POLL_MS = 200;

const closings = new WeakMap<Server, AbortController>();

export const serverOf = ({ socket }: { socket?: unknown }): Server | undefined =>
  (socket as { server?: Server } | undefined)?.server;

/**
 * Aborts once `close()` has been called. Node has no event for that: `close` comes only after the last connection has
 * ended, and one that streams never would.
 */
export function closingOf(server: Server): AbortSignal {
  const known = closings.get(server);
  if (known) return known.signal;
  const controller = new AbortController();
  closings.set(server, controller);
  const poll = setInterval(() => {
    if (server.listening) return;
    controller.abort();
    // `close()` ends only the connections that are idle at that moment.
    server.closeIdleConnections?.();
  }, POLL_MS).unref();
  server.once('close', () => {
    clearInterval(poll);
    closings.delete(server);
    controller.abort();
  });
  return controller.signal;
}

const serverCounts = new WeakMap<System, number>();

export interface Drain {
  /** The server takes no more connections. Requests under way may still use the system. */
  begin(): void;
  /** It has none left. */
  end(): Promise<void>;
}

/** Stops the system once every server that uses it has closed, and at the latest `drainMs` after the last began to. */
export function drainOf(system: System, drainMs: number = DRAIN_MS): Drain {
  if (!(drainMs >= 0 && drainMs < 2 ** 31)) {
    throw new UsageError('invalid_argument', '`drainMs` is a number of milliseconds, or false.');
  }
  const count = (change: number): number => {
    serverCounts.set(system, (serverCounts.get(system) ?? 0) + change);
    return serverCounts.get(system) as number;
  };
  let begun = false;
  let deadline: NodeJS.Timeout | undefined;
  const begin = (): void => {
    if (!begun && count(-1) === 0) deadline = setTimeout(() => void system.stop(), drainMs);
    begun = true;
  };
  count(1);
  return {
    begin,
    async end() {
      begin();
      if (deadline) await system.stop({ drainMs }).finally(() => clearTimeout(deadline));
    },
  };
}

/** For frameworks that do not say when they close. It learns of a server from its first request. */
export function drainer({ system, drainMs }: { system: System; drainMs?: number | false }): (server?: Server) => void {
  const known = new WeakSet<Server>();
  let last: Server | undefined;
  return (server) => {
    if (server === last || !server || drainMs === false) return;
    last = server;
    if (known.has(server)) return;
    known.add(server);
    const drain = drainOf(system, drainMs);
    closingOf(server).addEventListener('abort', drain.begin);
    server.once('close', () => void drain.end());
  };
}

/** An upgraded request has no response: it lasts as long as its socket. */
export function onResponseEnd(
  { socket }: IncomingMessage,
  response: ServerResponse | undefined,
  listener: (left: boolean) => void,
): void {
  const end = (): void => listener(!response?.writableEnded);
  if (response?.closed || socket.destroyed) end();
  else (response ?? socket).once('close', end);
}
