import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { type Handler, type Mount, mounts } from '../mount.ts';
import { closingOf, serverOf } from './closing.ts';

/** What the handler may know of a Node connection. */
export function connectionOf(incoming: IncomingMessage | undefined): Pick<Mount, 'localAddress' | 'closing'> {
  const server = incoming && serverOf(incoming);
  return { localAddress: incoming?.socket?.localAddress, closing: server && closingOf(server) };
}

/** Has the handler answer a Node request. */
export function respond(
  handler: Handler,
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  mount: Mount,
): Promise<void> {
  const fetch = (request: Request): Promise<Response> => {
    mounts.set(request, { ...connectionOf(incoming), ...mount });
    return handler(request);
  };
  // By default the library replaces the host program's global Request and Response.
  return getRequestListener(fetch, { overrideGlobalObjects: false })(incoming, outgoing);
}
