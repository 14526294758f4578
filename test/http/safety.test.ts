import { once } from 'node:events';
import { request } from 'node:http';
import { createHandler, serve } from 'rolechart/http';
import { describe, expect, test } from 'vitest';
import { isLoopback } from '../../src/http/guard.ts';
import { actor, echo, failureOf, never, testSystem } from '../support.ts';
import { byHeader, cashier, clientOf, publish, sendMessage, served, shout, TASKS, workflowOf } from './served.ts';

const statusesOf = async (requests) => (await Promise.all(requests)).map(({ status }) => status);

describe('who may call', () => {
  test('an address off loopback is refused without a token', async () => {
    const error = await failureOf(serve({ system: testSystem(), serve: [shout], port: 0, host: '0.0.0.0' }));
    expect(error.message).toMatch(/not loopback, set `token`/);
    expect(
      ['localhost', 'a.localhost', '127.8.0.1', '::1', '[::1]', '::ffff:127.0.0.1'].filter((host) => !isLoopback(host)),
    ).toEqual([]);
    expect(['', '::', '0', '127.0.0.1.example', 'localhost.example', 'xlocalhost'].filter(isLoopback)).toEqual([]);
  });

  test('with a token, only health and the agent card are open', async () => {
    const api = await served({ agent: publish, serve: [echo('E')], token: 's3cret' });
    const { paths } = (await api.get('/openapi.json', { authorization: 'bearer s3cret' })).body;
    const open = [];
    for (const [path, item] of Object.entries({
      ...paths,
      '/openapi.json': { get: 1 },
      '/.well-known/agent-card.json': { get: 1 },
    })) {
      for (const method of Object.keys(item)) {
        const client = clientOf(api.url, { authorization: 'Bearer s3cre' });
        if ((await client[method](path.replace(/\{\w+\}/g, 'x'))).status !== 401) open.push(path);
      }
    }
    expect(open).toEqual(['/health', '/.well-known/agent-card.json']);
    expect((await api.get('/runs')).headers.get('www-authenticate')).toBe('Bearer');
  });

  test('a foreign Host is refused on loopback, unless it is allowed', async () => {
    const api = await served({ serve: [shout], authenticate: () => ({ owner: 'a' }), hosts: ['Shop.example'] });
    const statusFor = async (host) =>
      (await once(request(`${api.url}/runs`, { headers: { host } }).end(), 'response'))[0].resume().statusCode;
    expect(await Promise.all(['other.example', 'shop.example:8080', 'localhost:1'].map(statusFor))).toEqual([
      403, 200, 200,
    ]);
    const bare = createHandler({ system: testSystem(), serve: [shout] });
    expect((await bare(new Request('http://other.example/runs'))).status).toBe(403);
  });

  test('a foreign Origin is refused, and an allowed one gets CORS headers', async () => {
    const api = await served({ serve: [shout], origins: ['https://app.example/'] });
    const start = (origin) => api.post('/workflows/shout/runs', { input: 'a' }, { origin });
    expect(await statusesOf(['https://other.example', 'null', 'http://127.0.0.1:1', api.url].map(start))).toEqual([
      403, 403, 403, 201,
    ]);
    expect((await start('https://app.example')).headers.get('access-control-allow-origin')).toBe('https://app.example');
    const headers = { origin: 'https://app.example', 'access-control-request-headers': 'idempotency-key' };
    const preflight = await fetch(`${api.url}/runs`, { method: 'OPTIONS', headers });
    expect(preflight.headers.get('access-control-allow-headers')).toBe('idempotency-key');
  });

  test("one owner reaches nothing of another's, even with the same names and keys", async () => {
    const api = await served({ serve: [publish, cashier().role], authenticate: byHeader });
    const [ada, bob] = [api.as('ada'), api.as('bob')];
    const start = (client) =>
      client.post('/workflows/publish/runs?wait=1', { input: { topic: 't' } }, { 'idempotency-key': 'k' });
    const { body: run } = await start(ada);
    const chat = '/roles/Cashier/conversations/c';
    await ada.post(`${chat}/messages?wait=1`, { content: 'pay' });
    const { waits } = (await ada.get('/waits')).body;
    expect(waits).toHaveLength(2);

    const reads = ['', '/events', '/waits', '/artifacts', '/artifacts/x'].map((rest) =>
      bob.get(`/runs/${run.id}${rest}`),
    );
    const writes = [bob.post(`/runs/${run.id}/cancel`), ...waits.map(({ path }) => bob.post(path, { value: true }))];
    expect(await statusesOf([...reads, ...writes])).toEqual(Array(8).fill(404));
    await bob.post(`${chat}/interrupt`);
    expect((await bob.get(chat)).body.messages).toEqual([]);
    expect((await bob.get('/runs')).body.total + (await bob.get('/roles/Cashier/conversations')).body.total).toBe(0);
    expect((await bob.get('/waits')).body.waits).toEqual([]);
    expect((await start(bob)).body.id).not.toBe(run.id);
    expect((await ada.get('/waits')).body.waits).toEqual(waits);
    expect((await api.get('/runs')).status).toBe(401);
  });

  test('an `authenticate` that gives no owner fails, and shows no runs', async () => {
    const api = await served({ serve: [shout], authenticate: () => ({ owner: undefined }) });
    expect((await api.get('/runs')).status).toBe(500);
    expect(api.system.eventsOf('warning')[0].error.message).toMatch(/must give an `owner`/);
  });

  test('a signed-in caller cannot approve its own tool calls by any protocol, unless it is let', async () => {
    const { role, paid } = cashier();
    const api = (await served({ agent: role, authenticate: byHeader })).as('ada');
    const steps = `${TASKS}/${(await api.post(TASKS, { input: 'pay' })).body.task_id}/steps`;
    await api.post(steps);
    const { id: taskId } = (await sendMessage(api, 'pay')).body.result.task;
    const [{ path }] = (await api.get('/waits')).body.waits;
    const answers = [
      api.post(path, { value: true }),
      api.post(steps, { input: 'yes' }),
      sendMessage(api, 'yes', { taskId }),
    ];
    expect([await statusesOf(answers), paid]).toEqual([[403, 403, 403], []]);
  });

  test('mayAnswer decides for each wait', async () => {
    const api = await served({
      serve: [publish],
      authenticate: () => ({ owner: 'a', mayAnswer: ({ name }) => name === 'title' }),
    });
    const { body: run } = await api.post('/workflows/publish/runs', { input: { topic: 't' } });
    const answer = async (value) => {
      const [wait] = (await api.get(`/runs/${run.id}?wait=1`)).body.waits;
      return (await api.post(`/runs/${run.id}/waits/${wait.id}`, { value })).status;
    };
    expect([await answer('Owls'), await answer(true)]).toEqual([204, 403]);
  });
});

describe('limits', () => {
  const START = '/workflows/any/runs';
  const any = workflowOf('any', () => 'ok');

  test('a body past the limit is refused before it has all come, with a length or without', async () => {
    const api = await served({ serve: [any], limits: { bodyBytes: 100 } });
    for (const headers of [{ 'content-length': 10_000 }, { 'transfer-encoding': 'chunked' }]) {
      const sending = request(api.url + START, { method: 'POST', headers }).on('error', () => {});
      sending.write('x'.repeat(101));
      expect((await once(sending, 'response'))[0].statusCode).toBe(413);
      sending.destroy();
    }
    expect((await api.post(START, { input: 'x'.repeat(88) })).status).toBe(201);
  });

  test('nesting past the limit is refused, however deep', async () => {
    const api = await served({ serve: [any] });
    const nested = (depth) => api.post(START, `{"input":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`);
    expect(await statusesOf([32, 33, 400_000].map(nested))).toEqual([201, 422, 422]);
  });

  test('queued turns, busy conversations and runs stop at their limits, for each owner', async () => {
    const limits = { queuedTurns: 2, busyConversations: 2, runs: 2 };
    const api = await served({ serve: [actor('Busy', never), publish], authenticate: byHeader, limits });
    const [ada, bob] = [api.as('ada'), api.as('bob')];
    const send = (client, id) => client.post(`/roles/Busy/conversations/${id}/messages`, { content: 'x' });
    const start = (client) => client.post('/workflows/publish/runs', { input: { topic: 't' } });
    const burst = async (call) => (await statusesOf([1, 2, 3, 4].map(call))).sort();
    expect(await burst(() => send(ada, 'a'))).toEqual([201, 201, 201, 429]);
    expect(await burst((n) => send(bob, n))).toEqual([201, 201, 429, 429]);
    expect(await burst(() => start(ada))).toEqual([201, 201, 429, 429]);
    expect((await start(ada)).headers.get('retry-after')).toBe('1');
    expect((await start(bob)).status).toBe(201);

    await ada.post(`/runs/${(await ada.get('/runs')).body.runs[0].id}/cancel`);
    for (const id of [1, 2, 3, 4]) await bob.post(`/roles/Busy/conversations/${id}/interrupt`);
    expect(await statusesOf([start(ada), send(bob, 5)])).toEqual([201, 201]);
  });

  test('the queue of a conversation that was put away still counts', async () => {
    const options = { serve: [cashier().role], limits: { queuedTurns: 1 } };
    const before = await served(options);
    const send = (api) => api.post('/roles/Cashier/conversations/c/messages?wait=1', { content: 'pay' });
    expect([(await send(before)).body.status, (await send(before)).body.status]).toEqual(['waiting', 'queued']);
    await before.server.close();
    expect((await send(await served({ ...options, store: before.store }))).status).toBe(429);
  });

  test('streams stop at their limit, and one that is left or only looked at is not counted', async () => {
    const api = await served({ serve: [echo('E')], limits: { streams: 1 } });
    const path = '/roles/E/conversations/c/events';
    const look = async () => (await fetch(api.url + path, { method: 'HEAD' })).status;
    expect([await look(), await look()]).toEqual([200, 200]);
    const stream = await api.events(path);
    await expect.poll(look).toBe(429);
    await stream.leave();
    await expect.poll(look).toBe(200);
  });

  test('requests that come at the same moment cannot pass the limit of streams together', async () => {
    const handler = createHandler({ system: testSystem(), serve: [publish], limits: { streams: 2 } });
    const init = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"input":{"topic":"t"}}' };
    const start = () => handler(new Request('http://localhost/workflows/publish/runs?wait=1', init));
    expect((await statusesOf([1, 2, 3, 4].map(start))).sort()).toEqual([201, 201, 429, 429]);
    expect((await start()).status).toBe(201);
  });
});

describe('errors', () => {
  test("A2A parameters that cannot be read are the caller's fault", async () => {
    const { body } = await sendMessage(await served({ agent: shout }), '', { parts: [null] });
    expect(body.error).toMatchObject({ code: -32602, message: expect.stringMatching(/^message.parts.0: /) });
  });

  test('they name the field', async () => {
    const api = await served({ serve: [publish, echo('E')] });
    const start = (body, headers?) => api.post('/workflows/publish/runs', body, headers);
    const refusals = await Promise.all([
      start({ input: { topic: 5 } }),
      start({ input: { topic: 't' }, context: { user: 'root' } }),
      start('{"input":'),
      start(new Uint8Array([0x22, 0xff, 0x22])),
      start({ input: { topic: 't' } }, { 'idempotency-key': 'k'.repeat(257) }),
      api.post('/roles/E/conversations/c/messages', { content: 'x', from: 'System' }),
      api.get('/roles/E/conversations/a%2Fb'),
      api.get('/runs?limit=101'),
    ]);
    expect(refusals.map(({ status, body }) => `${status} ${body.fields[0].path}`)).toEqual(
      ['input.topic', 'context', 'body', 'body', 'Idempotency-Key', 'from', 'id', 'limit'].map((path) => `422 ${path}`),
    );
    const others = [
      start('{}', { 'content-type': 'text/plain' }),
      api.get('/runs/%00'),
      api.get('/runs/%zz'),
      api.get('/nothing'),
    ];
    expect(await statusesOf(others)).toEqual([415, 400, 400, 404]);
    expect((await start('\uFEFF{"input":{"topic":"t"}}\r\n')).status).toBe(201);
  });

  test('what the server threw goes to its log, and to no caller', async () => {
    const fail = () => Promise.reject(Object.assign(new Error('postgres://app:hunter2@db'), { code: 'ECONNREFUSED' }));
    const authenticate = (request) => (request.headers.has('x-user') ? fail() : { owner: 'a' });
    const api = await served({ serve: [actor('Bad', fail), workflowOf('bad', fail)], authenticate });
    const turn = await api.post('/roles/Bad/conversations/c/messages?wait=1', { content: 'x' });
    const run = await api.post('/workflows/bad/runs?wait=1');
    const refused = await api.as('x').get('/runs');
    const events = [
      await (await api.events('/roles/Bad/conversations/c/events')).until('turn.ended'),
      await (await api.events(`/runs/${run.body.id}/events`)).until(),
    ];
    expect([turn.body.error.code, run.body.status, refused.status]).toEqual(['crash', 'failed', 500]);
    expect((await api.get('/roles/Bad/conversations/c')).body.error).toEqual(turn.body.error);
    expect(JSON.stringify([turn, run, refused, events])).not.toMatch(/hunter2|\.ts:\d/);
    expect(JSON.stringify(api.system.eventsOf('warning'))).toContain('hunter2');
  });
});
