import type { IncomingMessage, OutgoingHttpHeaders, Server, ServerResponse } from 'node:http';
import { UsageError } from '../../runtime/api/errors.ts';
import { type Handler, prefixOf } from '../mount.ts';
import { closingOf, drainOf, onResponseEnd } from './closing.ts';
import { respond } from './node.ts';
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

/** The part of a `FastifyRequest` that is sure to be there. Fastify's own types need not be installed. */
export interface FastifyRequestLike {
  readonly raw: IncomingMessage;
  readonly headers: IncomingMessage['headers'];
}

export type FastifyPlugin = (fastify: object) => Promise<void>;

export interface FastifyMiddleware<Value> extends FastifyPlugin {
  /** What it put under its key, with its type. */
  of(request: FastifyRequestLike): Value;
}

interface Reply {
  readonly raw: ServerResponse;
  hijack(): void;
  getHeaders(): OutgoingHttpHeaders;
}

/** A request cannot otherwise reach its reply. */
const REPLY = Symbol('reply');

type NativeRequest = FastifyRequestLike & Record<string, unknown> & { [REPLY]?: Reply | null };

const onEnd: OnEnd<FastifyRequestLike> = (request, listener) =>
  onResponseEnd(request.raw, (request as NativeRequest)[REPLY]?.raw, listener);

interface Fastify {
  readonly prefix: string;
  readonly server: Server;
  hasRequestDecorator(name: string | symbol): boolean;
  decorateRequest(name: string | symbol, value: null | { getter(): unknown }): void;
  addHook(name: 'preClose' | 'onClose', hook: () => Promise<void>): void;
  addHook(name: 'onRequest', hook: (request: NativeRequest, reply: Reply, done: () => void) => void): void;
  removeAllContentTypeParsers(): void;
  addContentTypeParser(
    type: string,
    parser: (request: unknown, body: unknown, done: (error: null) => void) => void,
  ): void;
  all(path: string, handler: (request: NativeRequest, reply: Reply) => void): void;
}

/** Annotate a callback's parameter as `FastifyRequest` to use all of it. */
export function fastifyMiddleware<Native extends FastifyRequestLike = FastifyRequestLike>(
  options: MiddlewareOptions<Native, string> & RoleOption<Native>,
): FastifyMiddleware<RequestRole>;
export function fastifyMiddleware<Native extends FastifyRequestLike = FastifyRequestLike>(
  options: MiddlewareOptions<Native, string>,
): FastifyMiddleware<RequestSystem>;
export function fastifyMiddleware(options: AnyOptions<FastifyRequestLike>): FastifyMiddleware<unknown> {
  const { system, key = DEFAULT_KEY, drainMs } = options;

  const scopes = new WeakMap<object, unknown>();

  function getter(this: NativeRequest): unknown {
    if (!scopes.has(this)) scopes.set(this, scopeFor(options, this, onEnd));
    return scopes.get(this);
  }
  const plugin = async (instance: object): Promise<void> => {
    const fastify = instance as Fastify;
    if (fastify.hasRequestDecorator(key)) throw keyInUse(key);
    if (!fastify.hasRequestDecorator(REPLY)) fastify.decorateRequest(REPLY, null);
    fastify.decorateRequest(key, { getter });
    fastify.addHook('onRequest', (request, reply, done) => {
      request[REPLY] = reply;
      done();
    });
    if (drainMs === false) return;
    const drain = drainOf(system, drainMs);
    fastify.addHook('preClose', async () => {
      drain.begin();
      // Otherwise a request that ends from now on leaves its connection open, for 72 s.
      if (fastify.server.listening) closingOf(fastify.server);
    });
    fastify.addHook('onClose', drain.end);
  };
  const of = (request: FastifyRequestLike): unknown => {
    const value = (request as NativeRequest)[key];
    if (isScopeOf(value, options)) return value;
    throw new UsageError('invalid_argument', `The middleware for "${key}" has not seen this request. Register it.`);
  };
  // Without the mark, Fastify would keep the hook to routes that the plugin itself declares.
  return Object.assign(plugin, { of, [Symbol.for('skip-override')]: true });
}

/** `app.register(fastifyRoutes(handler), { prefix })`. The app's hooks run first. */
export function fastifyRoutes(handler: Handler): FastifyPlugin {
  return async (instance) => {
    const fastify = instance as Fastify;
    // The handler reads bodies itself, within its own limits. This concerns no route outside the plugin.
    fastify.removeAllContentTypeParsers();
    fastify.addContentTypeParser('*', (_request, _body, done) => done(null));
    fastify.all('/*', (request, reply) => {
      reply.hijack();
      for (const [name, value] of Object.entries(reply.getHeaders())) {
        if (value !== undefined) reply.raw.setHeader(name, value);
      }
      const prefix = prefixOf(fastify.prefix, request.raw.url ?? '');
      void respond(handler, request.raw, reply.raw, { prefix, native: request });
    });
  };
}
