import { once } from 'node:events';
import { promisify } from 'node:util';
import fastifyWebsocket from '@fastify/websocket';
import { serve, upgradeWebSocket } from '@hono/node-server';
import express from 'express';
import fastify from 'fastify';
import { Hono } from 'hono';
import * as http from 'rolechart/http';
import { onTestFinished } from 'vitest';
import { WebSocketServer } from 'ws';

async function listening(server, close = promisify(server.close.bind(server))) {
  if (!server.listening) await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, close };
}

/**
 * The same app on each framework. `use` has the options of each middleware, `route` and `socket` get a function that
 * reads a key of the request, and `handler` is mounted under /t/:tenant/api. An error is a 500 with its message.
 */
export const frameworks = {
  Hono: {
    header: (c, name) => c.req.header(name),
    start({ use = [], route, socket, handler }) {
      const app = new Hono().onError(({ message }, c) => c.json({ message }, 500));
      for (const options of use) app.use(http.honoMiddleware(options));
      app.get('/', async (c) => c.json(await route((key) => c.get(key))));
      app.get(
        '/ws',
        upgradeWebSocket((c) => ({ onOpen: (_, ws) => socket((key) => c.get(key), ws) })),
      );
      if (handler) app.route('/t/:tenant', new Hono().all('/api/*', http.honoRoutes(handler)));
      const websocket = { server: new WebSocketServer({ noServer: true }) };
      return listening(
        serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0, websocket, overrideGlobalObjects: false }),
      );
    },
  },
  Express: {
    header: (request, name) => request.get(name),
    start({ use = [], route, handler, parsers = [] }) {
      const app = express();
      for (const options of use) app.use(http.expressMiddleware(options));
      app.get('/', async (request, response) => response.json(await route((key) => request[key])));
      if (handler) app.use('/t/:tenant/api', ...parsers, http.expressRoutes(handler));
      app.use(({ message }, _request, response, _next) => response.status(500).json({ message }));
      return listening(app.listen(0, '127.0.0.1'));
    },
  },
  Fastify: {
    header: (request, name) => request.headers[name],
    async start({ use = [], route, socket, handler }) {
      const app = fastify();
      await app.register(fastifyWebsocket);
      for (const options of use) await app.register(http.fastifyMiddleware(options));
      app.register(async (child) => {
        child.get('/', async (request) => route((key) => request[key]));
        child.get('/ws', { websocket: true }, (ws, request) => socket((key) => request[key], ws));
      });
      if (handler) app.register(http.fastifyRoutes(handler), { prefix: '/t/:tenant/api' });
      await app.listen({ host: '127.0.0.1', port: 0 });
      return listening(app.server, () => app.close());
    },
  },
};
