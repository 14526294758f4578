import { hash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import type { Wait } from '../runtime/api/events.ts';
import type { Mount } from './mount.ts';
import type { Caller, Settings } from './options.ts';
import { Refusal } from './problems.ts';

const DEFAULT_CALLER: Caller = { owner: 'default', mayAnswer: true, mayDelete: true };
const OWNER = /^[^\p{Cc}\p{Cs}]{1,80}$/u;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Of an address or a host name. */
export function isLoopback(host: string): boolean {
  if (host === '127.0.0.1' || /^(.+\.)?localhost$/i.test(host)) return true;
  const address = host.replace(/^\[(.*)\]$/, '$1');
  return isIP(address) !== 0 && LOOPBACK.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4');
}

/** Keeps out pages of other sites: by Origin when they call across sites, and by Host when they rebind their name. */
export function checkSource(request: Request, { localAddress }: Mount, settings: Settings): void {
  const { token, authenticate, hosts, origins } = settings;
  const url = new URL(request.url);
  const published = settings.url === undefined ? undefined : new URL(settings.url);
  const trustsNetwork = (!token && !authenticate) || (localAddress !== undefined && isLoopback(localAddress));
  const { hostname } = url;
  if (trustsNetwork && !isLoopback(hostname) && !hosts.includes(hostname) && hostname !== published?.hostname) {
    throw new Refusal('forbidden', `The Host "${hostname}" is not among this server's allowed hosts.`);
  }
  const origin = request.headers.get('origin');
  // The scheme is not compared, since a proxy may have ended TLS.
  if (origin === null || origin.replace(/^https?:\/\//, '') === url.host) return;
  if (origins.includes(origin) || origin === published?.origin) return;
  throw new Refusal('forbidden', `The Origin "${origin}" is not among this server's allowed origins.`);
}

/** PostgreSQL takes no NUL in a query's text, and no id or name has a control character. */
export function checkUrl({ url }: Request): void {
  try {
    if (!/\p{Cc}/u.test(decodeURIComponent(url))) return;
  } catch {
    throw new Refusal('malformed', 'The URL has a % escape that is not valid UTF-8.');
  }
  throw new Refusal('malformed', 'The URL has a control character.');
}

const sha256 = (text: string): Buffer => hash('sha256', text, 'buffer');

export async function identify(request: Request, { native }: Mount, settings: Settings): Promise<Caller> {
  const { token, authenticate } = settings;
  const given = /^Bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '')?.[1] ?? '';
  if (token && !timingSafeEqual(sha256(given), sha256(token))) {
    throw new Refusal('unauthorized', 'Send the header "Authorization: Bearer <token>", with this server\'s token.');
  }
  return checkCaller(authenticate ? await authenticate(request, native) : DEFAULT_CALLER);
}

export function checkCaller(caller: Caller | undefined | null): Caller {
  if (!caller) throw new Refusal('unauthorized', 'The request has no credentials that this server accepts.');
  // With no owner, the runtime would show everybody's runs.
  if (typeof caller.owner !== 'string' || !OWNER.test(caller.owner)) {
    throw new TypeError(
      '`authenticate`, or the `caller`, must give an `owner` of 1 to 80 characters, with no line break.',
    );
  }
  return caller;
}

export const mayAnswer = ({ mayAnswer: may = ({ name }) => name !== 'approval' }: Caller, wait: Wait): boolean =>
  (typeof may === 'function' ? may(wait) : may) === true;

export function refuseAnswer(caller: Caller, wait: Wait): void {
  if (mayAnswer(caller, wait)) return;
  throw new Refusal('forbidden', `This caller may not answer "${wait.name}". The server sets that with \`mayAnswer\`.`);
}
