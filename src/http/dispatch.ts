import { z } from 'zod';
import { limitsFor, readJson } from './body.ts';
import type { Mount } from './mount.ts';
import { checked, isServersFault, problemHeaders, problemOf } from './problems.ts';
import type { Call, Route } from './route.ts';
import type { Service } from './service.ts';

const NO_STORE = { 'Cache-Control': 'no-store' };
const Key = z.string().min(1).max(256).optional();

export const answer = (value: unknown, status = 200, headers?: object): Response =>
  Response.json(value, { status, headers: { ...NO_STORE, ...headers } });

export function refusalOf(error: unknown, service: Service): Response {
  const { status, body } = problemOf(error);
  if (isServersFault({ status, body })) service.warn('A request failed.', error);
  return answer(body, status, problemHeaders(status));
}

type Routed = Pick<Call, 'service' | 'caller' | 'request' | 'param' | 'query' | 'waitUntil'> & {
  readonly mount: Mount;
  /** The body, if `readJson` has read it already. */
  readonly json?: unknown;
};

/** Reads the request of a known caller as the route wants it, and has the route handle it. */
export async function dispatch(served: Route, { mount, json, ...routed }: Routed): Promise<Response> {
  const { service, caller, request, query } = routed;
  const limits = limitsFor(served.holds, service.settings.limits);
  let release: (() => void) | undefined;
  try {
    const result = await served.handle({
      ...routed,
      stops: [request.signal, mount.closing],
      holdOpen() {
        service.streams.refuseIfFull(caller.owner);
        release = service.streams.take(caller.owner);
      },
      key: served.keyed && checked(Key, request.headers.get('idempotency-key') ?? undefined, 'Idempotency-Key'),
      query: served.query && checked(served.query, query),
      body: served.body && checked(served.body, json === undefined ? await readJson(request, mount, limits) : json),
    });
    if (result instanceof Response) return result;
    return served.result ? answer(result, served.status) : new Response(null, { status: 204 });
  } catch (error) {
    const refusal = served.refuse?.(error);
    if (refusal) return refusal;
    throw error;
  } finally {
    // A stream counts itself from its first read, since one that is never read never ends.
    release?.();
  }
}
