export { conversationId } from './conversation.ts';
export { type ExpressMiddleware, expressMiddleware, expressRoutes } from './frameworks/express.ts';
export { type FastifyMiddleware, fastifyMiddleware, fastifyRoutes } from './frameworks/fastify.ts';
export { honoMiddleware, honoRoutes } from './frameworks/hono.ts';
export type { MiddlewareOptions, RequestRole, RequestSystem } from './frameworks/scope.ts';
export { createHandler } from './handler.ts';
export type { Handler } from './mount.ts';
export type { Caller, HandlerOptions, Limits } from './options.ts';
export { type ServeOptions, type Server, serve } from './serve.ts';
