import { memoryStore, role, workflow } from 'rolechart';
import { describe, expect, test } from 'vitest';
import { setup } from 'xstate';
import { contents, deferred, never } from '../support.ts';
import { byHeader, publish, sendMessage, served, TASKS } from './served.ts';

const CHAT = '/roles/Asker/conversations/c';
const asker = (action) => role({ name: 'Asker', actions: { [action]: { on: [], run: ({ wait }) => wait('colour') } } });
const changed = workflow({
  name: 'publish',
  input: publish.input,
  machine: setup({}).createMachine({ initial: 'other', states: { other: {} } }),
});

/** Work that waits, begun by Agent Protocol or A2A with that agent, and a server whose charts no longer fit it. */
async function stranded(kind, limits?) {
  const store = memoryStore();
  const serving = (role, flow) => served({ serve: [role, flow], agent: kind === 'role' ? role : flow, store, limits });
  const before = await serving(asker('Old'), publish);
  const { task_id: id } = (await before.post(TASKS, { input: 't' })).body;
  const step = (await before.post(`${TASKS}/${id}/steps`, {})).body;
  await before.server.close({ drainMs: 0 });
  const api = await serving(asker('New'), changed);
  const taskId = kind === 'role' ? `${id}:${step.step_id}` : id;
  const a2a = async (method, params = { id: taskId }) =>
    (await api.post('/a2a', { jsonrpc: '2.0', id: 1, method, params }, { 'a2a-version': '1.0' })).body;
  const path = kind === 'role' ? `/roles/Asker/conversations/${id}` : `/runs/${id}`;
  return { api, id, taskId, a2a, path, wait: step.additional_output.waits[0] };
}

const STRANDED = { status: 409, body: { code: 'chart_changed', message: expect.stringContaining('cancelled') } };

describe.each(['role', 'workflow'])('the stranded work of a %s', (kind) => {
  test('takes no answer, and says why', async () => {
    const { api, id, taskId, path, wait } = await stranded(kind);
    expect(await api.post(`${path}/waits/${wait.id}`, { value: 'Title' })).toMatchObject(STRANDED);
    expect(await api.post(`${TASKS}/${id}/steps`, { input: 'Title' })).toMatchObject(STRANDED);
    expect((await sendMessage(api, 'Title', { taskId })).body.error).toMatchObject({
      code: -32004,
      message: STRANDED.body.message,
    });
  });

  test('can be read and listed', async () => {
    const { api, id, a2a, path, wait } = await stranded(kind);
    await api.post(`${path}/waits/${wait.id}`, { value: 'Title' });
    expect((await api.get(`${path}?wait=true`)).body.waits).toEqual([wait]);
    expect((await api.get(path.replace(/\/[^/]+$/, ''))).body.total).toBe(1);
    expect((await api.get('/waits')).body.waits).toMatchObject([wait]);
    expect((await (await api.events(`${path}/events`)).until('wait.opened')).at(-1).wait).toEqual(wait);
    expect((await api.get(TASKS)).body.tasks).toMatchObject([{ task_id: id }]);
    expect((await api.get(`${TASKS}/${id}/steps`)).body.steps).toMatchObject([
      { additional_output: { waits: [wait] } },
    ]);
    expect((await a2a('GetTask')).result.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    expect((await a2a('ListTasks', {})).result.totalSize).toBe(1);
  });

  test('can be cancelled, by the plain routes and by A2A', async () => {
    const one = await stranded(kind);
    await one.api.post(`${one.path}/${kind === 'role' ? 'interrupt' : 'cancel'}`);
    expect((await one.a2a('GetTask')).result.status.state).toBe('TASK_STATE_CANCELED');
    const [step] = (await one.api.get(`${TASKS}/${one.id}/steps`)).body.steps;
    expect(step).toMatchObject({ is_last: true, additional_output: { error: { code: 'cancelled' } } });
    const { api, a2a } = await stranded(kind, { runs: 1 });
    expect((await a2a('CancelTask')).result.status.state).toBe('TASK_STATE_CANCELED');
    expect((await api.get('/waits')).body.waits).toEqual([]);
    expect((await api.post('/workflows/publish/runs', { input: { topic: 't' } })).status).toBe(201);
  });

  test('can be deleted', async () => {
    const { api, path } = await stranded(kind);
    expect((await api.delete(path)).status).toBe(204);
    expect([(await api.system.list()).total, (await api.get('/waits')).body.waits]).toEqual([0, []]);
  });
});

test('a stranded chat shows its history, and takes a message only once it has been stopped', async () => {
  const { api, id } = await stranded('role');
  expect((await api.get(`/roles/Asker/chat/${id}`)).body.messages[1].metadata.status).toBe('waiting');
  expect(contents((await api.get(`/roles/Asker/conversations/${id}/messages`)).body.messages)).toEqual(['t']);
  const message = { id: 'm', role: 'user', content: 'Hi', parts: [{ type: 'text', text: 'Hi' }] };
  expect(await api.post('/roles/Asker/chat', { id, message })).toMatchObject(STRANDED);
  expect(await api.post('/roles/Asker/ag-ui', { threadId: id, runId: 'r', messages: [message] })).toMatchObject(
    STRANDED,
  );
  expect((await api.post(`/roles/Asker/chat/${id}/stop`)).status).toBe(204);
  expect((await api.post('/roles/Asker/chat', { id, message })).body).toContain('"status":"waiting"');
});

test('a chat that was cut off in mid-turn and is stranded says so to all who wait for it, and can be stopped', async () => {
  const [store, begun] = [memoryStore(), deferred()];
  const busy = role({ name: 'Asker', actions: { Old: { run: () => never(begun.resolve()) } } });
  const before = await served({ serve: [busy], store });
  const key = { 'idempotency-key': 'k' };
  const { replyId } = (await before.post(`${CHAT}/messages`, { content: 'Hi' }, key)).body;
  await begun;
  await before.server.close({ drainMs: 0 });
  const api = await served({ agent: asker('New'), store });
  expect(await api.post(`${CHAT}/messages?wait=true`, { content: 'Hi' }, key)).toMatchObject(STRANDED);
  const subscribe = { jsonrpc: '2.0', id: 1, method: 'SubscribeToTask', params: { id: `c:${replyId}` } };
  expect((await api.post('/a2a', subscribe, { 'a2a-version': '1.0' })).body).toContain('"code":-32004');
  expect((await api.get('/roles/Asker/chat/c/stream')).body).toContain(
    '"type":"error","errorText":"The server\'s code',
  );
  const run = await api.post('/roles/Asker/ag-ui', { threadId: 'c', runId: 'r' });
  expect(run.body).toContain('"type":"RUN_ERROR","code":"chart_changed"');
  expect((await api.post('/roles/Asker/chat/c/stop')).status).toBe(204);
  expect((await api.get('/roles/Asker/chat/c')).body.messages[1].metadata.status).toBe('cancelled');
});

test('a caller deletes only its own, and only with mayDelete', async () => {
  const authenticate = (request) => ({ ...byHeader(request), mayDelete: request.headers.has('x-may') });
  const api = await served({ serve: [asker('Ask'), publish], authenticate });
  await api.as('ada').post(`${CHAT}/messages?wait=true`, { content: 'Hi' });
  const { id } = (await api.as('ada').post('/workflows/publish/runs', { input: { topic: 't' } })).body;
  const remove = (user, headers?) =>
    Promise.all([CHAT, `/runs/${id}`].map(async (path) => (await api.as(user).delete(path, headers)).status));
  expect([await remove('ada'), await remove('bob', { 'x-may': '1' })]).toEqual([
    [403, 403],
    [204, 404],
  ]);
  expect((await api.system.list()).total).toBe(2);
  expect([await remove('ada', { 'x-may': '1' }), (await api.system.list()).total]).toEqual([[204, 204], 0]);
});
