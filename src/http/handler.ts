import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import { parse } from '../runtime/base/validate.ts';
import { cardResponse } from './a2a/card.ts';
import { a2aRoute } from './a2a/route.ts';
import { agentProtocolRoutes } from './agent-protocol/routes.ts';
import { chatRoutes } from './chat/routes.ts';
import { answer, dispatch, refusalOf } from './dispatch.ts';
import { checkSource, checkUrl, identify } from './guard.ts';
import { type Handler, type Mount, mounts } from './mount.ts';
import { openApi } from './openapi.ts';
import { type HandlerOptions, Options } from './options.ts';
import { Refusal } from './problems.ts';
import type { Route } from './route.ts';
import { conversationRoutes, roleOf } from './routes/conversations.ts';
import { healthRoute } from './routes/health.ts';
import { runRoutes } from './routes/runs.ts';
import { waitRoutes } from './routes/waits.ts';
import { Service } from './service.ts';

type Env = { Bindings: Mount };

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
  const routes = [
    healthRoute,
    ...runRoutes,
    ...conversationRoutes,
    ...Object.values(chatRoutes(roleOf)),
    ...waitRoutes,
  ];
  if (agent) routes.push(...agentProtocolRoutes(agent), a2aRoute(agent));
  const baseUrl = ({ req, env }: Context<Env>): string => settings.url ?? new URL(req.url).origin + env.prefix;

  const refuse = (error: unknown): Response => refusalOf(error, service);

  async function take(served: Route, c: Context<Env>): Promise<Response> {
    const [request, mount] = [c.req.raw, c.env];
    const caller = served === healthRoute ? { owner: '' } : await identify(request, mount, settings);
    return dispatch(served, {
      service,
      caller,
      request,
      mount,
      param: (name) => c.req.param(name) as string,
      query: c.req.query(),
    });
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
    app.on(served.method, paths, (c) => take(served, c));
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
