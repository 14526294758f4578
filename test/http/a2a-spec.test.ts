import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { StreamResponse } from '@a2a-js/sdk';
import * as errors from '@a2a-js/sdk/errors';
import { serve } from 'rolechart/http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { actor, echo, testSystem } from '../support.ts';
import { AT_ONCE, connect, rest, stateOf, textOf } from './a2a-client.ts';
import { publish, served, shout, workflowOf } from './served.ts';

const V1 = { 'a2a-version': '1.0' };
const requestOf = (method, params) => ({ jsonrpc: '2.0', id: 7, method, params });
const call = async (api, method, params?) => (await api.post('/a2a', requestOf(method, params), V1)).body;

const asker = actor('Asker', async ({ message, wait }) =>
  message.content === 'ask'
    ? `${await wait('city', { schema: z.string() })} ${await wait('days', { schema: z.int() })}`
    : 'Hello',
);

describe('JSON-RPC', () => {
  test.each([
    ['text that is not JSON', '{bad', -32700],
    ['an empty body', '', -32600],
    ['a batch', [requestOf('ListTasks', {})], -32600],
    ['another version of it', { ...requestOf('ListTasks', {}), jsonrpc: '1.0' }, -32600],
    ['an id that is an object', { ...requestOf('ListTasks', {}), id: {} }, -32600],
    ['a method of every object', requestOf('constructor', {}), -32601],
    ['parameters by position', requestOf('GetTask', ['x']), -32602],
    ['parameters nested too deeply', requestOf('GetTask', JSON.parse(`${'['.repeat(200)}${']'.repeat(200)}`)), -32602],
    ['an unknown state', requestOf('ListTasks', { status: 'DONE' }), -32602],
    ['a page token that it never gave', requestOf('ListTasks', { pageToken: 'next' }), -32602],
    ['a negative history', requestOf('ListTasks', { historyLength: -1 }), -32602],
    ['a push configuration', requestOf('ListTaskPushNotificationConfigs', {}), -32003],
    ['the extended card', requestOf('GetExtendedAgentCard', undefined), -32004],
  ])('%s is an error with its code', async (_, body, code) => {
    const api = await served({ agent: echo('E') });
    expect(await api.post('/a2a', body, V1)).toMatchObject({
      status: 200,
      body: { jsonrpc: '2.0', error: { code, data: [{ domain: 'a2a-protocol.org' }] } },
    });
  });

  test.each([
    ['/a2a/', V1, -32001],
    ['/a2a?A2A-Version=1.0', {}, -32001],
    ['/a2a', { 'a2a-version': '1.0.3' }, -32001],
    ['/a2a', { 'a2a-version': '1.01' }, -32009],
    ['/a2a?A2A-Version=1.0', { 'a2a-version': '2.0' }, -32009],
  ])('%s with %j gives %i for a task that is not there', async (path, headers, code) => {
    const api = await served({ agent: echo('E') });
    expect((await api.post(path, requestOf('GetTask', { id: 'x' }), headers)).body).toMatchObject({
      id: 7,
      error: { code },
    });
  });

  test('fields may be in snake_case or null, and numbers may be strings, but data stays as it is', async () => {
    const api = await served({ agent: actor('Data', ({ message }) => ({ content: '', data: message.data })) });
    const data = { snake_case: null };
    const message = { message_id: 'm', context_id: 'c', task_id: null, role: 1, parts: [{ text: null, data }] };
    const { task } = (await call(api, 'SendMessage', { message, configuration: { history_length: '1' } })).result;
    expect([task.contextId, task.history.length]).toEqual(['c', 1]);
    // With no empty text part.
    expect(task.artifacts[0].parts).toEqual([{ data, mediaType: 'application/json' }]);
    expect((await call(api, 'ListTasks', { status: 3 })).result.totalSize).toBe(1);
  });
});

test('the card can be cached', async () => {
  const api = await served({ agent: echo('E') });
  const { headers } = await api.get('/.well-known/agent-card.json');
  expect(headers.get('cache-control')).toBe('max-age=300');
  const statusWith = async (tag) => (await api.get('/.well-known/agent-card.json', { 'if-none-match': tag })).status;
  expect([await statusWith(headers.get('etag')), await statusWith('"other"')]).toEqual([304, 200]);
});

describe('a listing', () => {
  test('has artifacts only when they are asked for', async () => {
    const api = await served({ agent: asker });
    const a2a = await connect(api);
    for (const text of ['hello', 'ask']) await a2a.send(text);
    const counts = async (params?) =>
      (await call(api, 'ListTasks', params)).result.tasks.map(({ artifacts }) => artifacts?.length);
    expect(await counts()).toEqual([undefined, undefined]);
    expect((await counts({ includeArtifacts: true })).sort()).toEqual([0, 1]);
  });

  test('repeats and skips nothing as tasks are added, also of one instant, and still takes an offset', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const a2a = await connect(await served({ agent: echo('E') }));
    for (const contextId of 'aabca') await a2a.send('x', { contextId });
    const ids = ({ tasks }) => tasks.map(({ id }) => id);
    const all = ids(await a2a.list());
    expect(ids(await a2a.list({ pageSize: 2, pageToken: '2' }))).toEqual(all.slice(2, 4));
    const seen = [];
    let pageToken = '';
    do {
      const page = await a2a.list({ pageSize: 2, pageToken });
      seen.push(...ids(page));
      pageToken = page.nextPageToken;
      vi.advanceTimersByTime(1);
      await a2a.send('new');
    } while (pageToken);
    expect([seen, new Set(all).size]).toEqual([all, 5]);
  });
});

describe('a task that waits', () => {
  test('holds a blocking send behind it, and a subscription until it has ended', async () => {
    const a2a = await connect(await served({ agent: asker }));
    const { id: taskId, contextId } = await a2a.send('ask');
    const updates = a2a.client.resubscribeTask({ id: taskId });
    const next = async () => Object.values(StreamResponse.toJSON((await updates.next()).value))[0];
    expect(stateOf(await next())).toBe('INPUT_REQUIRED');
    const queued = a2a.send('hello', { contextId });
    await vi.waitFor(
      async () => expect((await a2a.list({ status: 'TASK_STATE_SUBMITTED' })).totalSize).toBe(1),
      30_000,
    );
    await a2a.send('Oslo', { taskId });
    expect([stateOf(await next()), stateOf(await next())]).toEqual(['WORKING', 'INPUT_REQUIRED']);
    await a2a.send('3', { taskId });
    expect([stateOf(await next()), (await next()).artifact.parts[0].text, stateOf(await next())]).toEqual([
      'WORKING',
      'Oslo 3',
      'COMPLETED',
    ]);
    expect(await rest(updates)).toEqual([]);
    expect(stateOf(await queued)).toBe('COMPLETED');
  });

  const linesOf = ({ history }) => history.map(({ role, parts: [{ text, data }] }) => [role.slice(5), text ?? data]);

  test.each(['a store, after a restart', 'no store'])(
    'has its questions and answers in its history, with %s',
    async (how) => {
      const api =
        how === 'no store'
          ? await serve({ system: testSystem(), agent: asker, port: 0 })
          : await served({ agent: asker });
      if (api.close) onTestFinished(() => api.close());
      let a2a = await connect(api);
      const { id: taskId, status } = await a2a.send('ask');
      await a2a.send('Oslo', { taskId, messageId: 'first' });
      await a2a.send({ data: 0 }, { taskId });
      if (api.store) {
        await api.server.close();
        a2a = await connect(await served({ agent: asker, store: api.store }));
      }
      const task = await a2a.get(taskId);
      expect(linesOf(task)).toEqual([
        ['USER', 'ask'],
        ['AGENT', 'Waiting for "city".'],
        ['USER', 'Oslo'],
        ['AGENT', 'Waiting for "days".'],
        ['USER', 0],
        ['AGENT', 'Oslo 0'],
      ]);
      expect(task.history.slice(1, 3)).toMatchObject([status.message, { messageId: 'first' }]);
    },
  );

  test('does not show what the program answered', async () => {
    const api = await served({ agent: publish });
    const a2a = await connect(api);
    const { id, status } = await a2a.send('owls');
    await api.system
      .open(publish, id, { owner: (await api.store.get(id)).owner })
      .answer(status.message.parts[1].data.waits[0].id, 'hunter2');
    await vi.waitFor(async () => expect((await a2a.get(id)).status.message.parts[0].text).toContain('"go"'), 30_000);
    await a2a.send('no', { taskId: id, ...AT_ONCE });
    expect(linesOf(await a2a.get(id)).filter(([role]) => role === 'USER')).toEqual([
      ['USER', { answered: true }],
      ['USER', false],
    ]);
  });
});

describe('files', () => {
  const bytes = Buffer.from([0, 255, 128, 10]);
  const picture = { raw: bytes.toString('base64'), filename: 'a.png', mediaType: 'image/png' };

  test('reach a role and come back from it, and are listed without their bytes', async () => {
    const api = await served({
      agent: actor('Mirror', ({ message }) => ({ content: message.content, files: message.files })),
    });
    const a2a = await connect(api);
    const task = await a2a.send(['Look', picture, { url: `data:text/csv;base64,${btoa('a,b')}` }], { messageId: 'm' });
    const parts = [{ text: 'Look', mediaType: 'text/plain' }, picture, { raw: btoa('a,b'), mediaType: 'text/csv' }];
    expect(task.history[0].parts).toEqual(parts);
    expect(JSON.stringify(await call(api, 'ListTasks', { includeArtifacts: true }))).not.toContain(picture.raw);
    await expect(a2a.send(['Look', picture], { messageId: 'm' })).rejects.toThrow(/another message/);
  });

  test('have the limit of uploads, and text that of bodies', async () => {
    const api = await served({ agent: echo('A'), limits: { bodyBytes: 500, uploadBytes: 2000 } });
    const send = async (part, messageId) =>
      (await api.post('/a2a', requestOf('SendMessage', { message: { messageId, parts: [part] } }), V1)).status;
    const fileOf = (size) => ({ ...picture, raw: Buffer.alloc(size).toString('base64') });
    const parts = [fileOf(2000), fileOf(2001), { text: 'x'.repeat(501) }];
    expect(await Promise.all(parts.map((part, at) => send(part, `m${at}`)))).toEqual([200, 413, 413]);
  });

  test("go into a workflow's folder, and never out of it", async () => {
    const copy = ({ dir }) => writeFileSync(join(dir, 'copy'), readFileSync(join(dir, 'in/a.png')));
    const a2a = await connect(await served({ agent: workflowOf('copy', copy, z.object({ dir: z.string() })) }));
    expect((await a2a.send({ ...picture, filename: 'in/a.png' })).artifacts[1].parts).toEqual([
      { filename: 'copy', raw: picture.raw },
    ]);
    for (const filename of ['../a.png', '.git/config', '']) {
      await expect(a2a.send({ ...picture, filename })).rejects.toThrow(errors.RequestMalformedError);
    }
  });

  test("go into a workflow's input if that has a place for them", async () => {
    const input = z.object({ request: z.string(), files: z.array(z.looseObject({})) });
    const a2a = await connect(await served({ agent: workflowOf('pass', ({ files }) => ({ files }), input) }));
    expect((await a2a.send(['Look', picture])).artifacts[0].parts.at(-1)).toEqual(picture);
  });

  test('are refused where they would be lost, or cannot be read', async () => {
    const plain = await connect(await served({ agent: shout }));
    await expect(plain.send(['Look', picture])).rejects.toThrow(errors.ContentTypeNotSupportedError);
    const api = await served({ agent: asker });
    const a2a = await connect(api);
    const { id: taskId } = await a2a.send('ask');
    await expect(a2a.send(['Oslo', picture], { taskId })).rejects.toThrow(errors.ContentTypeNotSupportedError);
    const { error } = await call(api, 'SendMessage', { message: { messageId: 'm', parts: [{ raw: 'not base64!' }] } });
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining('base64') });
    expect(textOf(await a2a.send('hello'))).toBe('Hello');
  });
});
