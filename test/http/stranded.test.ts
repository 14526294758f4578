import { memoryStore, role, workflow } from 'rolechart';
import { expect, test } from 'vitest';
import { setup } from 'xstate';
import { contents } from '../support.ts';
import { byHeader, publish, served } from './served.ts';

const CHAT = '/roles/Asker/conversations/c';
const asker = (action) => role({ name: 'Asker', actions: { [action]: { on: [], run: ({ wait }) => wait('colour') } } });
const changed = workflow({
  name: 'publish',
  input: publish.input,
  machine: setup({}).createMachine({ initial: 'other', states: { other: {} } }),
});

/** Work that waits, and a server whose charts no longer fit it. */
async function stranded() {
  const store = memoryStore();
  const before = await served({ serve: [asker('Old')], agent: publish, store });
  const run = (await before.post('/workflows/publish/runs?wait=true', { input: { topic: 't' } })).body;
  const turn = (await before.post(`${CHAT}/messages?wait=true`, { content: 'Hi' })).body;
  await before.server.close({ drainMs: 0 });
  const api = await served({ serve: [asker('New')], agent: changed, store });
  const answer = await api.post(`/runs/${run.id}/waits/${run.waits[0].id}`, { value: 'Title' });
  expect(answer.body.code).toBe('chart_changed');
  expect((await api.post(`${CHAT}/waits/${turn.waits[0].id}`, { value: 'red' })).body.code).toBe('chart_changed');
  const a2a = async (method) => {
    const call = { jsonrpc: '2.0', id: 1, method, params: { id: run.id } };
    return (await api.post('/a2a', call, { 'a2a-version': '1.0' })).body.result?.status.state;
  };
  return { api, run, turn, a2a };
}

test('stranded work can be read and listed', async () => {
  const { api, run, a2a } = await stranded();
  expect((await api.get(`/runs/${run.id}?wait=true`)).body).toEqual(run);
  expect((await api.get('/runs')).body.runs).toMatchObject([{ id: run.id }]);
  expect((await api.get('/roles/Asker/conversations')).body.total).toBe(1);
  for (const path of [CHAT, `${CHAT}/messages`]) expect(contents((await api.get(path)).body.messages)).toEqual(['Hi']);
  expect((await api.get('/roles/Asker/chat/c')).body.messages[1].metadata.status).toBe('waiting');
  expect((await api.get('/waits')).body.waits).toHaveLength(2);
  expect((await (await api.events(`${CHAT}/events`)).until('wait.opened')).at(-1).wait.name).toBe('colour');
  expect(await a2a('GetTask')).toBe('TASK_STATE_INPUT_REQUIRED');
});

test('stranded work can be deleted', async () => {
  const { api, run } = await stranded();
  for (const path of [`/runs/${run.id}`, CHAT]) expect((await api.delete(path)).status).toBe(204);
  expect([(await api.system.list()).total, (await api.get('/waits')).body.waits]).toEqual([0, []]);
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
