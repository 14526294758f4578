import { once } from 'node:events';
import express from 'express';
import fastify from 'fastify';
import { Hono } from 'hono';
import { memoryStore } from 'rolechart';
import { createHandler, expressMiddleware, fastifyMiddleware, fastifyRoutes, honoMiddleware } from 'rolechart/http';
import { describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { actor, contents, deferred, echo, failureOf, never, testSystem } from '../support.ts';
import { frameworks } from './frameworks.ts';
import { clientOf, formOf, slowTalker, tempDir, workflowOf } from './served.ts';

const greeter = actor('Greeter', ({ context }) => `Hello, ${context.user}`);

describe.each(Object.entries(frameworks))('%s', (name, { start, header }) => {
  const context = (request) => ({ user: header(request, 'x-user') });

  test("the system is on the request, and what it starts gets the caller's context", async () => {
    const system = testSystem();
    const whoami = workflowOf('whoami', (_, scope) => scope.context.user);
    let signal: AbortSignal;
    const route = async (get) => {
      const scope = get('rolechart');
      signal = scope.signal;
      const conversation = scope.open(greeter, 'c1');
      await conversation.ready;
      const replies = [await scope.spawn(greeter).ask('hi'), await conversation.ask('hi')];
      return [scope.system === system, conversation.id, ...contents(replies), await scope.start(whoami, null).result];
    };
    const { url } = await start({ use: [{ system, context }], route });
    expect((await clientOf(url).as('ada').get('/')).body).toEqual([true, 'c1', 'Hello, ada', 'Hello, ada', 'ada']);
    await expect.poll(() => system.eventsOf('role.stopped').filter(({ runId }) => !runId)).toHaveLength(1);
    expect(signal.aborted).toBe(false);
  });

  test('a role is picked for each request, under its own key, and only if the route uses it', async () => {
    const system = testSystem();
    const roles = { ada: system.spawn(echo('Kept')), bob: echo('Fresh') };
    const use = [
      { system, key: 'helper', role: (request) => roles[header(request, 'x-user')] },
      { system, key: 'unused', role: () => echo('Unused') },
    ];
    const route = async (get) => [(await get('helper').ask('x')).content, (await get('helper').memory()).length];
    const api = clientOf((await start({ use, route })).url);
    const bodies = [];
    for (const user of ['ada', 'bob', 'ada', 'bob']) bodies.push((await api.as(user).get('/')).body.join());
    expect(bodies).toEqual(['Kept: x,2', 'Fresh: x,2', 'Kept: x,4', 'Fresh: x,2']);
    expect(system.eventsOf('role.started').map(({ role }) => role)).toEqual(['Kept', 'Fresh', 'Fresh']);
  });

  test('a conversation that a route opens gives its memory by the page', async () => {
    const route = async (get) => {
      const conversation = get('rolechart').open(echo('Paged'), 'c1');
      for (const text of ['one', 'two']) await conversation.ask(text);
      return contents(await conversation.memory({ limit: 1 }));
    };
    const { url } = await start({ use: [{ system: testSystem() }], route });
    expect((await clientOf(url).get('/')).body).toEqual(['Paged: two']);
  });

  test('a key that is in use is an error', async () => {
    const system = testSystem();
    const pairs = [[{ system }, { system }], ...(name === 'Hono' ? [] : [[{ system, key: 'query' }]])];
    for (const use of pairs) {
      const asked = start({ use, route: () => ({}) }).then(async ({ url }) => (await clientOf(url).get('/')).body);
      expect((await asked.catch((error) => error)).message).toMatch(
        /already has "(rolechart|query)". Give .* another `key`/,
      );
    }
  });

  test('a client that leaves cancels what was asked and started, but not what was told or detached', async () => {
    const system = testSystem();
    const [begun, outcomes] = [deferred(), deferred()];
    const stuck = workflowOf('stuck', never);
    const route = async (get) => {
      const scope = get('rolechart');
      const asked = scope.spawn(actor('Asked', never)).ask('x', { signal: new AbortController().signal });
      const started = scope.start(stuck, null).result;
      await scope.open(actor('Told', never), 'told').tell('x');
      await scope.start(stuck, null, { id: 'detached', signal: undefined }).ready;
      begun.resolve();
      outcomes.resolve((await Promise.all([asked, started].map(failureOf))).map(({ code }) => code));
      return {};
    };
    const { url } = await start({ use: [{ system }], route });
    const client = new AbortController();
    fetch(url, { signal: client.signal }).catch(() => {});
    await begun;
    client.abort();
    expect(await outcomes).toEqual(['cancelled', 'cancelled']);
    expect(system.eventsOf('turn.ended').map(({ role }) => role)).toEqual(['Asked']);
    expect((await system.get('detached')).status).toBe('active');
  });

  test('closing the server lets work finish, and then stops the system', async () => {
    const system = testSystem();
    const stopped = deferred();
    system.events$.subscribe({ complete: () => stopped.resolve() });
    const { role, begun, gate } = slowTalker();
    const { url, close } = await start({
      use: [{ system, role: () => role }],
      route: (get) => get('rolechart').tell('go'),
    });
    await clientOf(url).get('/');
    await begun;
    const closed = close();
    await expect.poll(() => system.env.stopping).toBe(true);
    gate.resolve();
    await Promise.all([closed, stopped]);
    expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'replied' }]);
  });

  test('a request that never ends does not keep the server from closing', async () => {
    const { role, begun } = slowTalker();
    const use = [{ system: testSystem(), role: () => role, drainMs: 10 }];
    const { url, close } = await start({ use, route: (get) => get('rolechart').ask('go') });
    const asked = clientOf(url).get('/');
    await begun;
    await close();
    expect((await asked).body.message).toMatch(/stopped/);
  });

  test('with drainMs false, the system outlives the server', async () => {
    const system = testSystem();
    const { url, close } = await start({ use: [{ system, drainMs: false }], route: () => ({}) });
    await clientOf(url).get('/');
    await close();
    expect((await system.spawn(echo('E')).ask('x')).content).toBe('E: x');
  });

  if (name !== 'Express') {
    test('a WebSocket route has it too, for as long as the socket lasts', async () => {
      const system = testSystem();
      let signal: AbortSignal;
      const socket = async (get, ws) => {
        signal = get('rolechart').signal;
        ws.send((await get('rolechart').ask('hi')).content);
      };
      const { url } = await start({ use: [{ system, context, role: () => greeter }], socket });
      const client = new WebSocket(`${url}/ws`, { headers: { 'x-user': 'ada' } });
      expect(String((await once(client, 'message'))[0])).toBe('Hello, ada');
      expect([signal.aborted, system.eventsOf('role.stopped')]).toEqual([false, []]);
      client.close();
      await expect.poll(() => [signal.aborted, system.eventsOf('role.stopped').length]).toEqual([true, 1]);
    });
  }

  test('the handler mounts under a prefix, with bodies, uploads and streams that end when the server closes', async () => {
    const authenticate = (_, native) => ({ owner: header(native, 'x-user'), context: context(native) });
    const system = testSystem({ store: memoryStore() });
    const handler = createHandler({ system, agent: greeter, authenticate, dir: tempDir(), limits: { bodyBytes: 100 } });
    const { url, close } = await start({ handler });
    const api = clientOf(`${url}/t/a%20b/api`).as('ada');
    const chat = '/roles/Greeter/conversations/c';
    const stream = await api.events(`${chat}/events`);
    await api.post(`${chat}/messages`, { content: 'hi' });
    expect((await stream.until('turn.ended')).at(-1).reply.content).toBe('Hello, ada');
    expect((await api.post(`${chat}/messages`, { content: 'x'.repeat(100) })).status).toBe(413);
    expect((await api.post(`${chat}/interrupt`)).status).toBe(204);
    const artifacts = `/ap/v1/agent/tasks/${(await api.post('/ap/v1/agent/tasks', {})).body.task_id}/artifacts`;
    const { artifact_id } = (await api.post(artifacts, formOf('a.txt', 'text'))).body;
    expect((await api.get(`${artifacts}/${artifact_id}`)).body).toBe('text');
    expect((await api.get('/.well-known/agent-card.json')).body.supportedInterfaces[0].url).toBe(`${api.url}/a2a`);
    await close();
    expect(await stream.until()).toEqual([]);
  });
});

test.each([
  ['json', express.json()],
  ['raw', express.raw({ type: '*/*' })],
])('after express.%s(), the handler has the body, and its limits hold', async (_, parser) => {
  const handler = createHandler({ system: testSystem(), serve: [echo('E')], limits: { bodyBytes: 50, depth: 2 } });
  const api = clientOf(`${(await frameworks.Express.start({ handler, parsers: [parser] })).url}/t/a/api`);
  const send = (body) => api.post('/roles/E/conversations/c/messages?wait=1', body);
  expect((await send({ content: 'x' })).body.reply.content).toBe('E: x');
  expect((await send({ content: 'x'.repeat(50) })).status).toBe(413);
  expect((await send({ content: 'x', data: [[]] })).status).toBe(422);
});

test('in Express, the same middleware may see a request twice, and `of` finds what it put there', () => {
  const system = testSystem();
  const middleware = expressMiddleware({ system });
  const request = {};
  expect(() => middleware.of(request)).toThrow(/has not seen this request/);
  for (const _ of [1, 2]) middleware(request, {}, () => {});
  expect(middleware.of(request).system).toBe(system);
});

test("in Fastify, the app's hooks come first and its own routes keep their parsers", async () => {
  const system = testSystem();
  const middleware = fastifyMiddleware({ system });
  const app = fastify().addHook('onRequest', async (_, reply) => void reply.header('x-app', 'yes'));
  app.register(middleware).register(fastifyRoutes(createHandler({ system, serve: [echo('E')] })), { prefix: '/api' });
  app.post('/own', (request) => [request.body, middleware.of(request).system === system]);
  expect((await app.inject('/api/health')).headers['x-app']).toBe('yes');
  expect((await app.inject({ method: 'POST', url: '/own', body: { a: 1 } })).json()).toEqual([{ a: 1 }, true]);
  await app.close();
});

test('in Hono with no server, a role lasts for its request', async () => {
  const system = testSystem();
  const app = new Hono().use(honoMiddleware({ system, role: () => echo('E') }));
  app.get('/', async (c) => c.text((await c.var.rolechart.ask('x')).content));
  expect(await (await app.request('/')).text()).toBe('E: x');
  await expect.poll(() => system.eventsOf('role.stopped')).toHaveLength(1);
});
