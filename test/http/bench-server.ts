// The server's side of bench/http.ts, in a process of its own so that its heap and its CPU time are its alone.
// It is here because bench/ has packages of its own, among them other copies of the frameworks.
import { once } from 'node:events';
import { createServer, ServerResponse } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { queryObjects, writeHeapSnapshot } from 'node:v8';
import { getRequestListener } from '@hono/node-server';
import express from 'express';
import fastify from 'fastify';
import { Hono } from 'hono';
import { Subscriber } from 'rxjs';
import { Actor } from 'xstate';
import * as http from '../../src/http/index.ts';
import { agent, createSystem, team } from '../../src/index.ts';
import { sqlite } from '../../src/sqlite/index.ts';
import { scripted } from '../../src/testing/scripted.ts';

const model = scripted(async ({ messages }, { stream, signal }) => {
  const reply = `You said: ${messages.at(-1).content}`;
  for (const word of reply.split(/(?<= )/)) {
    stream(word);
    await setTimeout(20, undefined, { signal });
  }
  return reply;
});
const parrot = agent({ name: 'Parrot', on: ['Request'] });
const crew = team({ name: 'crew', roles: [parrot] });

const store = sqlite(`${process.argv[2]}/runs.db`);
const { watch } = store;
let storeListeners = 0;
store.watch = (...given) => {
  const unwatch = watch.apply(store, given);
  storeListeners++;
  return () => void [storeListeners--, unwatch()];
};
const system = createSystem({ model, store });
const ended = {};
let driven = 0;
system.events$.subscribe(({ type, status, text, stack }) => {
  if (type === 'warning') console.error(text, stack);
  if (type === 'turn.ended') ended[status] = (ended[status] ?? 0) + 1;
  if (type === 'run.started' || type === 'run.resumed') driven++;
  if (type === 'run.ended' || type === 'run.suspended') driven--;
});

async function listen(listener) {
  const server = createServer({ keepAliveTimeout: 600_000 }, listener);
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 2048 }), 'listening');
  return server.address().port;
}

/** An empty route behind no middleware, behind one that does nothing, or behind ours. */
const emptyRoutes = {
  Hono(kind) {
    const app = new Hono();
    if (kind === 'idle') app.use((_, next) => next());
    if (kind === 'ours') app.use(http.honoMiddleware({ system }));
    return listen(getRequestListener(app.get('/', (c) => c.text('ok')).fetch));
  },
  Express(kind) {
    const app = express();
    if (kind === 'idle') app.use((_request, _response, next) => next());
    if (kind === 'ours') app.use(http.expressMiddleware({ system }));
    return listen(app.get('/', (_, response) => response.send('ok')));
  },
  async Fastify(kind) {
    const app = fastify();
    if (kind === 'idle') app.addHook('onRequest', (_request, _reply, done) => done());
    if (kind === 'ours') app.register(http.fastifyMiddleware({ system }));
    await app.get('/', (_, reply) => void reply.send('ok')).listen({ port: 0, host: '127.0.0.1' });
    return app.server.address().port;
  },
};

const commands = {
  service() {
    const authenticate = ({ headers }) => ({ owner: headers.get('x-user') });
    const app = new Hono();
    app.all('/api/*', http.honoRoutes(http.createHandler({ system, serve: [parrot, crew], authenticate })));
    app.get('/ask', http.honoMiddleware({ system, role: () => parrot }), (c) => {
      const reply = c.var.rolechart.ask('hello');
      // The headers go first, so that a client can tell when the turn has begun.
      return new Response(
        ReadableStream.from(
          (async function* () {
            yield Buffer.from(' ');
            yield Buffer.from(await reply.then(({ content }) => content, String));
          })(),
        ),
      );
    });
    return listen(getRequestListener(app.fetch));
  },
  emptyRoute: (framework, kind) => emptyRoutes[framework](kind),
  cpu: () => Object.values(process.cpuUsage()).reduce((sum, part) => sum + part),
  async census() {
    for (let second = 0; second < 60 && (second < 3 || driven > 0); second++) await setTimeout(1000);
    // A `Request` lets go of its signal in a finalizer, which runs only some time after a collection.
    for (const _ of [1, 2]) await setTimeout(200, commands.count());
    return { ...commands.count(), snapshot: writeHeapSnapshot(`${process.argv[2]}/${Date.now()}.heapsnapshot`) };
  },
  count() {
    // Each query collects garbage first.
    const count = (type) => queryObjects(type, { format: 'count' });
    const held = { actors: count(Actor), subscribers: count(Subscriber), responses: count(ServerResponse) };
    const timers = process.getActiveResourcesInfo().filter((name) => name === 'Timeout').length;
    return { held: { ...held, storeListeners, timers }, ended };
  },
};

process.on('message', async ([name, ...given]) => process.send(await commands[name](...given)));
process.on('disconnect', () => process.exit());
process.send('ready');
