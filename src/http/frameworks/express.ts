import type { IncomingMessage, ServerResponse } from 'node:http';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Handler } from '../mount.ts';
import { drainer, onResponseEnd, serverOf } from './closing.ts';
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

/** It names none of Express's types, so that they need not be installed. */
export interface ExpressMiddleware<Value> {
  (request: IncomingMessage, response: ServerResponse, next: (error?: unknown) => void): void;
  /** What it put under its key, with its type. */
  of(request: IncomingMessage): Value;
}

type ExpressRequest = IncomingMessage & { res?: ServerResponse; baseUrl?: string; body?: unknown };

const onEnd: OnEnd<ExpressRequest> = (request, listener) => onResponseEnd(request, request.res, listener);

/** Annotate a callback's parameter as Express's `Request` to use what Express adds. */
export function expressMiddleware<Native extends IncomingMessage = IncomingMessage>(
  options: MiddlewareOptions<Native, string> & RoleOption<Native>,
): ExpressMiddleware<RequestRole>;
export function expressMiddleware<Native extends IncomingMessage = IncomingMessage>(
  options: MiddlewareOptions<Native, string>,
): ExpressMiddleware<RequestSystem>;
export function expressMiddleware(options: AnyOptions<IncomingMessage>): ExpressMiddleware<unknown> {
  const { key = DEFAULT_KEY } = options;
  const drainWith = drainer(options);
  const slots = (request: IncomingMessage) => request as unknown as Record<string, unknown>;

  const middleware = (request: IncomingMessage, _: ServerResponse, next: (error?: unknown) => void): void => {
    drainWith(serverOf(request));
    if (!(key in request)) slots(request)[key] = scopeFor(options, request, onEnd);
    else if (!isScopeOf(slots(request)[key], options)) throw keyInUse(key);
    next();
  };
  const of = (request: IncomingMessage): unknown => {
    if (isScopeOf(slots(request)[key], options)) return slots(request)[key];
    throw new UsageError('invalid_argument', `The middleware for "${key}" has not seen this request. Use it first.`);
  };
  return Object.assign(middleware, { of });
}

/** `app.use('/prefix', expressRoutes(handler))`. It may come after `express.json()`. */
export function expressRoutes(handler: Handler): (request: IncomingMessage, response: ServerResponse) => void {
  return (request: ExpressRequest, response) => {
    const parsed = request.readableEnded ? { body: request.body } : undefined;
    void respond(handler, request, response, {
      prefix: request.baseUrl ?? '',
      stripped: true,
      native: request,
      parsed,
    });
  };
}
