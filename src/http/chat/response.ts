import type { Role } from '../../runtime/api/roles.ts';
import { checkKeys, checkRole, parse } from '../../runtime/base/validate.ts';
import type { System } from '../../runtime/system.ts';
import { limitsFor, readJson } from '../body.ts';
import { dispatch, refusalOf } from '../dispatch.ts';
import { checkCaller, checkUrl } from '../guard.ts';
import { type Caller, type HandlerOptions, Options } from '../options.ts';
import { Refusal } from '../problems.ts';
import { Service } from '../service.ts';
import { chatRoutes } from './routes.ts';

export interface ChatOptions extends Pick<HandlerOptions, 'system' | 'showTools' | 'limits'> {
  readonly role: Role;
  /** Who sent the request. Nothing means 401. */
  readonly caller: Caller | undefined | null;
  /** The request's JSON, if your code or the framework has read it. */
  readonly body?: unknown;
  /** For a host that ends the process with the response. It gets the turn, which outlives a disconnect. */
  readonly waitUntil?: (work: Promise<void>) => unknown;
}

/** Limits, and the text so far of replies, hold across requests. Not by role, which may be made for each request. */
const services = new WeakMap<System, Map<string, Service>>();

function serviceFor({ system, role, showTools, limits }: ChatOptions): Service {
  const key = JSON.stringify([showTools, limits]);
  const known = services.get(system)?.get(key);
  if (known) return known;
  const options = { system, serve: [role], showTools, limits, recover: false };
  const service = new Service(parse(Options, options, 'An option of chatResponse()'));
  services.set(system, (services.get(system) ?? new Map()).set(key, service));
  return service;
}

/**
 * Answers a request of `useChat` or of an AG-UI client, in a route of your own. A POST gives one turn as a stream. Under
 * the same path, it also answers `GET /{id}`, `GET /{id}/stream` and `POST /{id}/stop`. A bad request gets its 4xx.
 */
export async function chatResponse(request: Request, options: ChatOptions): Promise<Response> {
  checkKeys(options, ['system', 'role', 'caller', 'body', 'showTools', 'limits', 'waitUntil'], 'chatResponse()');
  checkRole(options.role);
  const service = serviceFor(options);
  const routes = chatRoutes(() => options.role);
  try {
    const caller = checkCaller(options.caller);
    checkUrl(request);
    service.runs.env.refuseIfStopping();
    const { method } = request;
    const { pathname, searchParams } = new URL(request.url);
    const [last = '', previous = ''] = pathname.split('/').filter(Boolean).map(decodeURIComponent).reverse();
    if (method !== 'GET' && method !== 'POST') throw new Refusal('not_found', 'A chat takes only GET and POST.');
    const given = { prefix: '', parsed: options.body === undefined ? undefined : { body: options.body } };
    const limits = limitsFor('history', service.settings.limits);
    const body = method === 'POST' ? await readJson(request, given, limits) : undefined;
    const sending = 'threadId' in Object(body) ? routes.agUi : routes.send;
    const reading = last === 'stream' ? routes.rejoin : routes.read;
    const served = method === 'GET' ? reading : last === 'stop' ? routes.stop : sending;
    return await dispatch(served, {
      service,
      caller,
      request,
      mount: { prefix: '' },
      json: body,
      param: () => (served === routes.read ? last : previous),
      query: Object.fromEntries(searchParams),
      waitUntil: options.waitUntil,
    });
  } catch (error) {
    return refusalOf(error, service);
  }
}
