import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Context, MiddlewareHandler } from 'hono';
import { onAbort } from '../../runtime/base/async.ts';
import { type Handler, mounts, prefixOf } from '../mount.ts';
import { drainer, onResponseEnd, serverOf } from './closing.ts';
import { connectionOf } from './node.ts';
import {
  type AnyOptions,
  DEFAULT_KEY,
  isScopeOf,
  keyInUse,
  type MiddlewareOptions,
  type OnEnd,
  type RequestRole,
  type RequestSystem,
  type RoleOption,
  scopeFor,
} from './scope.ts';

/** `@hono/node-server` gives these. `app.request()` gives none. */
type Bindings = { incoming?: IncomingMessage; outgoing?: ServerResponse } | undefined;

const onNodeEnd: OnEnd<Context> = ({ env }, listener) => onResponseEnd(env.incoming, env.outgoing, listener);

export function honoMiddleware<Key extends string = typeof DEFAULT_KEY>(
  options: MiddlewareOptions<Context, Key> & RoleOption<Context>,
): MiddlewareHandler<{ Variables: Record<Key, RequestRole> }>;
export function honoMiddleware<Key extends string = typeof DEFAULT_KEY>(
  options: MiddlewareOptions<Context, Key>,
): MiddlewareHandler<{ Variables: Record<Key, RequestSystem> }>;
export function honoMiddleware(options: AnyOptions<Context>): MiddlewareHandler {
  const { key = DEFAULT_KEY } = options;
  const drainWith = drainer(options);

  /** With no connection to watch, the request is over once it has a response. */
  const withoutServer: MiddlewareHandler = (c, next) => {
    let over = false;
    const cleanups: (() => void)[] = [];
    const onEnd: OnEnd<Context> = ({ req: { raw } }, listener) => {
      if (over || raw.signal.aborted) return listener(raw.signal.aborted);
      onAbort(raw.signal, () => listener(true));
      cleanups.push(() => listener(false));
    };
    c.set(key, scopeFor(options, c, onEnd));
    return next().finally(() => {
      over = true;
      for (const cleanup of cleanups) cleanup();
    });
  };

  return (c, next) => {
    const present = c.get(key);
    if (present !== undefined) return isScopeOf(present, options) ? next() : Promise.reject(keyInUse(key));
    const incoming = (c.env as Bindings)?.incoming;
    if (!incoming) return withoutServer(c, next);
    drainWith(serverOf(incoming));
    c.set(key, scopeFor(options, c, onNodeEnd));
    return next();
  };
}

/** `app.all('/prefix/*', honoRoutes(handler))`. */
export function honoRoutes(handler: Handler): (c: Context) => Promise<Response> {
  return (c) => {
    // Not the helper of `hono/route`, which fails if the app's copy of Hono is not ours.
    const prefix = prefixOf(c.req.routePath, new URL(c.req.url).pathname);
    mounts.set(c.req.raw, { ...connectionOf((c.env as Bindings)?.incoming), prefix, native: c });
    return handler(c.req.raw);
  };
}
