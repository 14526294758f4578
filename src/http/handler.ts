import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import { z } from 'zod';
import { parse } from '../runtime/base/validate.ts';
import { cardResponse } from './a2a/card.ts';
import { a2aRoute } from './a2a/route.ts';
import { agentProtocolRoutes } from './agent-protocol/routes.ts';
import { readJson } from './body.ts';
import { checkSource, checkUrl, identify } from './guard.ts';
import { type Handler, type Mount, mounts } from './mount.ts';
import { openApi } from './openapi.ts';
import { type HandlerOptions, Options } from './options.ts';
import { checked, problemHeaders, problemOf, Refusal } from './problems.ts';
import type { Route } from './route.ts';
import { conversationRoutes } from './routes/conversations.ts';
import { healthRoute } from './routes/health.ts';
import { runRoutes } from './routes/runs.ts';
import { waitsRoute } from './routes/waits.ts';
import { Service } from './service.ts';

type Env = { Bindings: Mount };

const NO_STORE = { 'Cache-Control': 'no-store' };
const Key = z.string().min(1).max(256).optional();

const answer = (value: unknown, status = 200, headers?: object): Response =>
  Response.json(value, { status, headers: { ...NO_STORE, ...headers } });

function pathOf({ url }: Request, { prefix, stripped }: Mount): string {
  const { pathname } = new URL(url);
  if (stripped) return pathname;
  return pathname.startsWith(`${prefix}/`) ? pathname.slice(prefix.length) : '/';
}

/** One function for the routes of runs and conversations and, with an `agent`, for Agent Protocol and A2A. */
export function createHandler(options: HandlerOptions): Handler {
  const settings = parse(Options, options, 'An option of the HTTP handler');
  const service = new Service(settings);
  const { agent } = service;
  const routes = [healthRoute, ...runRoutes, ...conversationRoutes, waitsRoute];
  if (agent) routes.push(...agentProtocolRoutes(agent), a2aRoute(agent));
  const baseUrl = ({ req, env }: Context<Env>): string => settings.url ?? new URL(req.url).origin + env.prefix;

  async function dispatch(served: Route, c: Context<Env>): Promise<Response> {
    const [request, mount] = [c.req.raw, c.env];
    const caller = served === healthRoute ? { owner: '' } : await identify(request, mount, settings);
    let release: (() => void) | undefined;
    try {
      const result = await served.handle({
        service,
        caller,
        request,
        stops: [request.signal, mount.closing],
        holdOpen() {
          service.streams.refuseIfFull(caller.owner);
          release = service.streams.take(caller.owner);
        },
        param: (name) => c.req.param(name) as string,
        key: served.keyed && checked(Key, c.req.header('idempotency-key'), 'Idempotency-Key'),
        query: served.query && checked(served.query, c.req.query()),
        body: served.body && checked(served.body, await readJson(request, mount, settings.limits)),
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

  function refuse(error: unknown): Response {
    const { status, body } = problemOf(error);
    if (status === 500) service.warn('A request failed.', error);
    return answer(body, status, problemHeaders(status));
  }

  const app = new Hono<Env>({ getPath: (request, given) => pathOf(request, given?.env as Mount) });
  if (settings.origins.length > 0) app.use(cors({ origin: settings.origins, credentials: true, maxAge: 600 }));
  app.use((c, next) => {
    checkSource(c.req.raw, c.env, settings);
    checkUrl(c.req.raw);
    service.runs.env.refuseIfStopping();
    return next();
  });
  for (const served of routes) {
    const paths = [served.path.replace(/\{(\w+)\}/g, ':$1'), ...(served.aliases ?? [])];
    app.on(served.method, paths, (c) => dispatch(served, c));
  }
  app.get('/openapi.json', async (c) => {
    await identify(c.req.raw, c.env, settings);
    return answer(openApi(service, routes, baseUrl(c)));
  });
  if (agent) app.get('/.well-known/agent-card.json', (c) => cardResponse(c.req.raw, agent, baseUrl(c), settings));
  app.notFound(({ req }) =>
    refuse(new Refusal('not_found', `There is no route ${req.method} ${req.path.slice(0, 200)}. See /openapi.json.`)),
  );
  app.onError(refuse);

  return async (request) => {
    try {
      return await app.fetch(request, mounts.get(request) ?? { prefix: settings.prefix });
    } catch (thrown) {
      // Hono passes on whatever is not an Error.
      return refuse(thrown);
    }
  };
}
