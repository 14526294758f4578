import { createHandler } from 'rolechart/http';
import { expect, test } from 'vitest';
import { actor, testSystem } from '../support.ts';
import { publish, sendMessage, served, TASKS, workflowOf } from './served.ts';

async function twoApprovals({ wait }) {
  for (const name of ['first', 'second']) await wait(name);
  return 'Both approved.';
}

const AGENTS = { role: actor('Payer', twoApprovals), workflow: workflowOf('payer', (_, scope) => twoApprovals(scope)) };
const keyed = (key) => ({ 'idempotency-key': key });
const waitsAt = async (api) => (await api.get('/waits')).body.waits.map(({ name }) => name);

async function restarted(api, agent) {
  await api.server.close();
  return served({ agent, store: api.store });
}

test.each(Object.entries(AGENTS))(
  'a repeated step of a %s answers no later wait, even after a restart',
  async (_, agent) => {
    const before = await served({ agent });
    const steps = `${TASKS}/${(await before.post(TASKS)).body.task_id}/steps`;
    await before.post(steps, { input: 'pay' }, keyed('start'));
    await before.post(steps, { input: 'yes' }, keyed('approve'));
    const after = await restarted(before, agent);
    expect((await after.post(steps, { input: 'pay' }, keyed('start'))).status).toBe(200);
    expect((await after.post(steps, { input: 'yes' }, keyed('approve'))).status).toBe(200);
    expect(await waitsAt(after)).toEqual(['second']);
  },
);

test.each(Object.entries(AGENTS))('nor does a repeated A2A message to a %s', async (_, agent) => {
  const before = await served({ agent });
  const { id: taskId } = (await sendMessage(before, 'pay')).body.result.task;
  await sendMessage(before, 'yes', { taskId, messageId: 'approve' });
  const after = await restarted(before, agent);
  expect((await sendMessage(after, 'yes', { taskId, messageId: 'approve' })).body.result.task.id).toBe(taskId);
  expect(await waitsAt(after)).toEqual(['second']);
});

test('a repeated step gives that step, and not the latest, also with no store and at the same moment', async () => {
  const handler = createHandler({ system: testSystem(), agent: publish });
  async function post(path, body, key) {
    const init = { method: 'POST', headers: { 'content-type': 'application/json', ...keyed(key) } };
    return (await handler(new Request(`http://localhost${path}`, { ...init, body: JSON.stringify(body) }))).json();
  }
  const steps = `${TASKS}/${(await post(TASKS, {}, 'task')).task_id}/steps`;
  const take = async (input) => (await post(steps, { input }, input)).step_id;
  const ids = [];
  for (const input of ['owls', 'Owls', 'yes', 'owls', 'Owls'])
    ids.push(...(await Promise.all([take(input), take(input)])));
  expect(ids.join('')).toBe('1122331122');
});
