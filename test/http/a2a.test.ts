import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { StreamResponse } from '@a2a-js/sdk';
import * as errors from '@a2a-js/sdk/errors';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { actor, echo, failureOf, never } from '../support.ts';
import { AT_ONCE, connect, rest, stateOf, textOf } from './a2a-client.ts';
import { byHeader, cashier, publish, served, slowTalker, workflowOf } from './served.ts';

test('the card describes the agent and its token', async () => {
  const api = await served({ agent: echo('E', { description: 'Echoes.' }), token: 't' });
  const { client, send } = await connect(api, { authorization: 'Bearer t' });
  expect(await client.getAgentCard()).toMatchObject({
    name: 'E',
    description: 'Echoes.',
    capabilities: { streaming: true },
    securitySchemes: { token: { scheme: { $case: 'httpAuthSecurityScheme', value: { scheme: 'Bearer' } } } },
  });
  expect(textOf(await send('x'))).toBe('E: x');
  expect((await failureOf((await connect(api)).send('x'))).message).toMatch(/401/);
});

test('a task is a turn, a context is a conversation, and a message id is taken once', async () => {
  const agent = actor('Counter', ({ memory, message }) => ({ content: `${memory.length}`, data: message.data }));
  const a2a = await connect(await served({ agent }));
  const first = await a2a.send('a', { messageId: 'm1' });
  expect([stateOf(first), textOf(first)]).toEqual(['COMPLETED', '1']);
  expect(await a2a.send('a', { messageId: 'm1' })).toEqual(first);
  const second = await a2a.send({ data: { n: 1 } }, { contextId: first.contextId });
  expect(second.artifacts[0].parts).toMatchObject([{ text: '3' }, { data: { n: 1 } }]);
  expect(textOf(await a2a.send('c'))).toBe('1');
  expect(await a2a.get(first.id)).toEqual(first);
  expect((await a2a.get(first.id, 1)).history).toMatchObject([{ role: 'ROLE_AGENT' }]);
  const page = await a2a.list({ contextId: first.contextId, pageSize: 1 });
  const next = await a2a.list({ contextId: first.contextId, pageSize: 1, pageToken: page.nextPageToken });
  expect([page.totalSize, page.tasks[0].id, next.tasks[0].id, next.nextPageToken]).toEqual([
    2,
    second.id,
    first.id,
    '',
  ]);
});

test('a stream has the text as it comes, and a client that comes back gets what it missed', async () => {
  const { role, begun, gate } = slowTalker();
  const a2a = await connect(await served({ agent: role }));
  const first = a2a.stream('count');
  const { id } = (await first.next()).value.payload.value;
  await begun;
  await first.return();
  const second = a2a.client.resubscribeTask({ id });
  expect(stateOf(StreamResponse.toJSON((await second.next()).value).task)).toBe('WORKING');
  expect(StreamResponse.toJSON((await second.next()).value).artifactUpdate.artifact.parts).toEqual([
    { text: 'one two ' },
  ]);
  gate.resolve();
  expect(await rest(second)).toMatchObject([
    { artifactUpdate: { append: true, artifact: { parts: [{ text: 'three' }] } } },
    { artifactUpdate: { lastChunk: true, artifact: { parts: [{ text: 'one two three' }] } } },
    { statusUpdate: { taskId: id, status: { state: 'TASK_STATE_COMPLETED' } } },
  ]);
  await expect(rest(a2a.client.resubscribeTask({ id }))).rejects.toThrow(errors.UnsupportedOperationError);
});

test('an approval is input-required, across a restart', async () => {
  const { role: agent, paid } = cashier();
  const before = await served({ agent });
  const { statusUpdate } = (await rest((await connect(before)).stream('pay'))).at(-1);
  expect(stateOf(statusUpdate)).toBe('INPUT_REQUIRED');
  expect(statusUpdate.status.message.parts[1].data.waits).toMatchObject([{ name: 'approval', data: { tool: 'pay' } }]);
  await before.server.close();
  const a2a = await connect(await served({ agent, store: before.store }));
  const { taskId } = statusUpdate;
  await expect(a2a.send('perhaps', { taskId })).rejects.toThrow(errors.RequestMalformedError);
  expect(textOf(await a2a.send('Yes', { taskId }))).toBe('Paid.');
  await expect(a2a.send('yes', { taskId })).rejects.toThrow(/has ended/);
  expect(paid).toHaveLength(1);
});

test("a workflow's task goes from wait to wait, and a repeated answer does not reach the next", async () => {
  const a2a = await connect(await served({ agent: publish, authenticate: byHeader }), { 'x-user': 'ada' });
  const { id: taskId, contextId } = await a2a.send('owls', { contextId: 'any text' });
  for (const _ of [1, 2]) expect(stateOf(await a2a.send('true', { taskId, messageId: 'm' }))).toBe('INPUT_REQUIRED');
  const [, { artifactUpdate }, { statusUpdate }] = await rest(a2a.stream({ data: false }, { taskId }));
  expect(artifactUpdate.artifact.parts[1].data).toEqual({ title: 'true', published: false, by: 'ada' });
  expect([stateOf(statusUpdate), contextId]).toEqual(['COMPLETED', 'any text']);
});

test("a workflow's files are artifacts", async () => {
  const write = ({ dir, text }) => writeFileSync(join(dir, 'out.txt'), text);
  const a2a = await connect(
    await served({ agent: workflowOf('write', write, z.object({ dir: z.string(), text: z.string() })) }),
  );
  expect((await a2a.send('hei')).artifacts[1].parts).toEqual([{ filename: 'out.txt', raw: btoa('hei') }]);
});

test.each([
  ['turn', actor('Stuck', never)],
  ['run', publish],
])('a %s is cancelled by its owner, and by nobody else', async (_, agent) => {
  const api = await served({ agent, authenticate: byHeader });
  const [ada, bob] = await Promise.all(['ada', 'bob'].map((user) => connect(api, { 'x-user': user })));
  const { id } = await ada.send('go', AT_ONCE);
  for (const attempt of [
    () => bob.get(id),
    () => bob.cancel(id),
    () => bob.send('Mine', { taskId: id }),
    () => rest(bob.client.resubscribeTask({ id })),
  ]) {
    await expect(attempt()).rejects.toThrow(errors.TaskNotFoundError);
  }
  expect([(await bob.list()).totalSize, (await ada.list()).totalSize]).toEqual([0, 1]);
  expect(stateOf(await ada.cancel(id))).toBe('CANCELED');
  expect((await ada.list({ status: 'TASK_STATE_WORKING' })).tasks).toEqual([]);
});

test("refusals are the protocol's own errors, and a failure leaks nothing", async () => {
  const api = await served({ agent: actor('Bad', () => Promise.reject(new Error('hunter2'))) });
  const a2a = await connect(api);
  const failed = await a2a.send('x');
  expect(stateOf(failed)).toBe('FAILED');
  await expect(a2a.cancel(failed.id)).rejects.toThrow(errors.TaskNotCancelableError);
  await expect(a2a.get('none')).rejects.toThrow(errors.TaskNotFoundError);
  await expect(a2a.send({ url: 'file:///x.png' })).rejects.toThrow(errors.ContentTypeNotSupportedError);
  await expect(a2a.send('x', { contextId: 'a/b' })).rejects.toThrow(/message.contextId/);
  const call = async (method, headers = { 'a2a-version': '1.0' }) =>
    (await api.post('/a2a', { jsonrpc: '2.0', id: 1, method, params: {} }, headers)).body.error.code;
  expect([await call('GetTask', {}), await call('Nothing'), await call('SendMessage')]).toEqual([
    -32009, -32601, -32602,
  ]);
  api.store.get = () => Promise.reject(new Error('hunter2'));
  expect(JSON.stringify([failed, (await failureOf(a2a.get(failed.id))).message])).not.toContain('hunter2');
});

test('past a limit, the answer is 429', async () => {
  const api = await served({ agent: publish, limits: { runs: 1 } });
  await (await connect(api)).send('a');
  const params = { message: { messageId: 'm', parts: [{ text: 'b' }] } };
  for (const method of ['SendMessage', 'SendStreamingMessage']) {
    const answer = await api.post('/a2a', { jsonrpc: '2.0', id: 1, method, params }, { 'a2a-version': '1.0' });
    expect(answer).toMatchObject({
      status: 429,
      body: { id: 1, error: { message: expect.stringMatching(/limit of 1 unfinished/) } },
    });
  }
});
