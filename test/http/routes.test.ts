import { Ajv2020 } from 'ajv/dist/2020.js';
import { agent, ModelError, memoryStore, team, tool } from 'rolechart';
import { conversationId, createHandler } from 'rolechart/http';
import { scripted } from 'rolechart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { actor, contents, echo, never, testSystem } from '../support.ts';
import { byHeader, cashier, publish, served, shout, slowTalker, workflowOf } from './served.ts';

const KEY = { 'idempotency-key': 'k1' };

describe('runs', () => {
  test('a run is started, read and listed', async () => {
    const api = await served({ serve: [shout, publish] });
    const first = await api.post('/workflows/shout/runs?wait=true', { input: 'hei' });
    expect(first).toMatchObject({ status: 201, body: { workflow: 'shout', status: 'done', output: 'HEI' } });
    expect((await api.get(`/runs/${first.body.id}`)).body).toEqual(first.body);
    const second = await api.post('/workflows/publish/runs', { input: { topic: 'owls' } });
    const ids = async (query) => (await api.get(`/runs${query}`)).body.runs.map(({ id }) => id);
    expect(await ids('')).toEqual([second.body.id, first.body.id]);
    expect(await ids('?limit=1&offset=1')).toEqual([first.body.id]);
    expect(await ids('?status=active')).toEqual([second.body.id]);
    expect(await ids('?workflow=shout')).toEqual([first.body.id]);
  });

  test('a wait is listed, refuses a bad answer, and takes the same answer twice', async () => {
    const api = await served({ serve: [publish] });
    const { body: run } = await api.post('/workflows/publish/runs?wait=true', { input: { topic: 'owls' } });
    const { waits } = (await api.get('/waits')).body;
    expect(waits).toMatchObject([{ name: 'title', data: { topic: 'owls' }, schema: { type: 'string' } }]);
    expect(waits).toMatchObject(run.waits);
    const statusOf = async (value) => (await api.post(waits[0].path, { value })).status;
    expect([await statusOf(7), await statusOf('Owls'), await statusOf('Owls'), await statusOf('Bats')]).toEqual([
      422, 204, 204, 409,
    ]);
    const [next] = (await api.get(`/runs/${run.id}?wait=true`)).body.waits;
    await api.post(`/runs/${run.id}/waits/${next.id}`, { value: true });
    expect((await api.get(`/runs/${run.id}?wait=true`)).body.output).toEqual({ title: 'Owls', published: true });
  });

  test('a run is cancelled, and one that is done stays done', async () => {
    const api = await served({ serve: [publish, shout] });
    const { body: waiting } = await api.post('/workflows/publish/runs', { input: { topic: 'owls' } });
    const { body: done } = await api.post('/workflows/shout/runs?wait=true', { input: 'a' });
    expect((await api.post(`/runs/${waiting.id}/cancel`)).body).toMatchObject({ status: 'cancelled', waits: [] });
    expect((await api.post(`/runs/${done.id}/cancel`)).body.status).toBe('done');
  });

  test('a key starts one run, even from requests at the same moment, and refuses another input', async () => {
    const api = await served({ serve: [publish], limits: { runs: 1 } });
    const start = (topic) => api.post('/workflows/publish/runs', { input: { topic } }, KEY);
    const answers = await Promise.all([start('a'), start('a'), start('a')]);
    expect(answers.map(({ status, body }) => [status, body.id])).toEqual(Array(3).fill([201, answers[0].body.id]));
    expect((await start('b')).status).toBe(409);
  });

  test('a new server takes up what the last one left unfinished', async () => {
    const store = memoryStore();
    const stuck = slowTalker();
    const before = await served({ serve: [stuck.role], store });
    await before.post('/roles/Slow/conversations/c/messages', { content: 'go' });
    await stuck.begun;
    await before.server.close({ drainMs: 0 });
    const { role, begun } = slowTalker();
    await served({ serve: [role], store });
    await begun;
    expect((await store.list()).total).toBe(1);
  });

  test('the end of a run that was resumed is not shown', async () => {
    let calls = 0;
    const model = scripted(() => (++calls === 1 ? new ModelError('quota', 'No credit at https://internal') : 'ok'));
    const flow = team({ name: 'flow', roles: [agent({ name: 'A', on: ['Request'] })] });
    const api = await served({ serve: [flow], model });
    const { body: run } = await api.post('/workflows/flow/runs?wait=true', { input: 'Hi' });
    expect(run.error).toEqual({ code: 'quota', message: 'The model gave no usable answer (quota).' });
    await api.system.resume(flow, run.id).result;
    const { status } = (await api.get(`/runs/${run.id}`)).body;
    const ends = (await (await api.events(`/runs/${run.id}/events`)).until()).filter(
      ({ type }) => type === 'run.ended',
    );
    expect([status, ends.map((end) => end.status)]).toEqual(['done', ['done']]);
  });
});

describe('conversations', () => {
  const CHAT = '/roles/Cashier/conversations/c1';

  test('one is empty until it is written to, and then listed and open to the program', async () => {
    const { role } = cashier();
    const api = await served({ serve: [role] });
    expect((await api.get(CHAT)).body).toMatchObject({ messages: [], cursor: 0 });
    expect((await api.get('/roles/Cashier/conversations')).body.total).toBe(0);
    const { body } = await api.post(`${CHAT}/messages?wait=true`, { content: 'hei' });
    expect(body).toMatchObject({ status: 'replied', reply: { from: 'Cashier', content: 'Re: hei' } });
    expect((await api.get('/roles/Cashier/conversations')).body.conversations).toMatchObject([{ id: 'c1' }]);
    expect(contents(await api.system.open(role, conversationId(role, 'default', 'c1')).memory())).toEqual([
      'hei',
      'Re: hei',
    ]);
  });

  test("a tool waits for approval and gets the caller's context, and its traffic is not shown", async () => {
    const { role, paid } = cashier();
    const authenticate = (request) => ({ ...byHeader(request), mayAnswer: true });
    const api = (await served({ serve: [role], authenticate })).as('ada');
    const stream = await api.events(`${CHAT}/events`);
    expect((await api.post(`${CHAT}/messages?wait=true`, { content: 'pay' })).body.status).toBe('waiting');
    const [wait] = (await api.get('/waits')).body.waits;
    await api.post(wait.path, { value: true });
    const tools = (await stream.until('turn.ended')).filter(({ type }) => type.startsWith('tool.'));
    expect(tools).toHaveLength(2);
    expect(JSON.stringify(tools)).not.toMatch(/NO-93|receipt/);
    expect(contents((await api.get(CHAT)).body.messages)).toEqual(['pay', 'Paid.']);
    expect(paid).toEqual([{ user: 'ada' }]);
  });

  test('a role that is called as a tool stays out of sight, but its wait does not', async () => {
    const clerk = actor('Clerk', async ({ wait }) => `inner ${await wait('code')}`);
    const model = scripted([{ toolCalls: [{ name: 'Clerk', arguments: { request: 'inner' } }] }, 'Done.']);
    const api = await served({ serve: [agent({ name: 'Cashier', tools: [clerk] })], model });
    const stream = await api.events(`${CHAT}/events`);
    const { body: turn } = await api.post(`${CHAT}/messages?wait=true`, { content: 'go' });
    await api.post(`${CHAT}/waits/${turn.waits[0].id}`, { value: 1 });
    const text = JSON.stringify(await stream.until('turn.ended'));
    expect(text).toMatch(/wait.opened.*wait.closed.*Done/);
    expect(text).not.toContain('inner');
    expect(contents((await api.get(CHAT)).body.messages)).toEqual(['go', 'Done.']);
  });

  test('showTools shows arguments and results, but not what a tool threw', async () => {
    const tools = [
      tool({ name: 'a', run: () => 'fine' }),
      tool({ name: 'b', run: () => Promise.reject(new Error('sk-secret')) }),
    ];
    const model = scripted([{ toolCalls: [{ name: 'a' }, { name: 'b' }] }, 'Done.']);
    const api = await served({ serve: [agent({ name: 'Cashier', tools })], model, showTools: true });
    await api.post(`${CHAT}/messages`, { content: 'go' });
    const text = JSON.stringify(await (await api.events(`${CHAT}/events`)).until('turn.ended'));
    expect(text).toMatch(/"arguments":\{\}.*"result":"fine"/);
    expect(text).not.toContain('sk-secret');
  });

  test('a key queues one turn, also after a restart, and refuses another message', async () => {
    const { role } = cashier();
    const before = await served({ serve: [role] });
    const send = (api, content) => api.post(`${CHAT}/messages?wait=true`, { content }, KEY);
    const [first, second] = await Promise.all([send(before, 'a'), send(before, 'a')]);
    expect(second.body).toEqual(first.body);
    await before.server.close();
    const after = await served({ serve: [role], store: before.store });
    expect((await send(after, 'a')).body).toEqual(first.body);
    expect((await send(after, 'b')).status).toBe(409);
    expect((await after.get(CHAT)).body.messages).toHaveLength(2);
  });

  test('an interrupt keeps the text so far, and its repeat spares the next turn', async () => {
    const { role, begun } = slowTalker('Cashier');
    const api = await served({ serve: [role] });
    const asked = api.post(`${CHAT}/messages?wait=true`, { content: 'first' });
    await begun;
    await api.post(`${CHAT}/messages`, { content: 'second' });
    expect((await api.get(CHAT)).body.turns).toMatchObject([{ status: 'running' }, { status: 'queued' }]);
    for (const _ of [1, 2]) expect((await api.post(`${CHAT}/interrupt`, undefined, KEY)).status).toBe(204);
    expect((await asked).body).toMatchObject({ status: 'interrupted', reply: { content: 'one two ' } });
    expect((await api.get(CHAT)).body.turns).toMatchObject([{ status: 'running' }]);
  });

  test('a name with spaces and accents is reached by its encoding', async () => {
    const api = await served({ serve: [echo('Zoë 100%')] });
    const path = `/roles/${encodeURIComponent('Zoë 100%')}/conversations/c/messages?wait=1`;
    expect((await api.post(path, { content: 'x' })).body.reply.content).toBe('Zoë 100%: x');
  });
});

describe('the handler', () => {
  test('it is a plain function, under a prefix, and says when it is not healthy', async () => {
    const system = testSystem();
    const handler = createHandler({ system, serve: [shout], prefix: '/v1/' });
    const statusOf = async (path) => (await handler(new Request(`http://localhost${path}`))).status;
    expect([await statusOf('/v1/health'), await statusOf('/health'), await statusOf('/v1x/health')]).toEqual([
      200, 404, 404,
    ]);
    await system.stop();
    expect(await statusOf('/v1/health')).toBe(503);
  });

  test.each([
    [{}, /nothing to serve/],
    [{ serve: [echo('A'), echo('A')] }, /Two roles .* name A/],
    [{ serve: [{}] }, /serve.0: expected a role or a workflow/],
    [{ serve: [shout], token: '' }, /token/],
    [{ serve: [shout], limits: { run: 1 } }, /limits: .*"run"/],
  ])('bad options are refused: %#', (options, message) => {
    expect(() => createHandler({ system: testSystem(), ...options })).toThrow(message);
  });

  test("the OpenAPI document has each workflow's input, and describes the real answers", async () => {
    const Tree = z.object({
      get branches() {
        return z.array(Tree);
      },
    });
    const busy = actor('Busy', never);
    const api = await served({ serve: [workflowOf('a tree', () => 1, Tree), busy], agent: publish });
    const { body: document } = await api.get('/openapi.json');
    const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, 'api');
    const passes = (value, path, ...rest) => {
      const pointer = [
        encodeURIComponent(path.replaceAll('/', '~1')),
        ...rest,
        'content',
        'application~1json',
        'schema',
      ];
      return ajv.validate({ $ref: `api#/paths/${pointer.join('/')}` }, value) || ajv.errorsText();
    };
    const takes = (input) => passes({ input }, '/workflows/a%20tree/runs', 'post', 'requestBody');
    expect(takes({ branches: [{ branches: [] }] })).toBe(true);
    expect(takes({ branches: [{}] })).toMatch(/branches/);

    const { body: run } = await api.post('/workflows/publish/runs?wait=true', { input: { topic: 't' } });
    await api.post('/roles/Busy/conversations/c/messages', { content: 'x' });
    const gets = ['/health', '/runs', '/runs/{id}', '/runs/{id}/artifacts', '/waits'];
    for (const path of [...gets, '/roles/{role}/conversations', '/roles/{role}/conversations/{id}']) {
      const { body } = await api.get(
        path.replace('{role}', 'Busy').replace('{id}', path.includes('role') ? 'c' : run.id),
      );
      expect([path, passes(body, path, 'get', 'responses', 200)]).toEqual([path, true]);
    }
    const ids = Object.values(document.paths).flatMap((item) =>
      Object.values(item).map(({ operationId }) => operationId),
    );
    expect(new Set(ids).size).toBe(ids.length);
    expect(document.servers).toEqual([{ url: api.url }]);
  });
});
