import fc from 'fast-check';
import { agent, memoryStore } from 'rolechart';
import { conversationId } from 'rolechart/http';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { actor, contents } from '../support.ts';
import { clerk, eventually, PIXEL } from './chat/clients.ts';
import { sendMessage, served, TASKS } from './served.ts';

const PATH = '/roles/Clerk/conversations/c';

function countReads(store) {
  let count = 0;
  const { read } = store;
  store.read = async (...given) => {
    const found = await read(...given);
    count += found.length;
    return found;
  };
  return () => count;
}

test('a turn, a repeat, an answer and a page read as much of a long conversation as of a short one', async () => {
  async function entriesRead(turns) {
    const [{ role }, store] = [clerk(), memoryStore()];
    const api = await served({ agent: role, store });
    const conversation = api.system.open(role, conversationId(role, 'default', 'c'), { owner: 'default' });
    for (let turn = 0; turn < turns; turn++) await conversation.ask('x');
    const counted = countReads(store);
    const send = () => api.post(`${PATH}/messages?wait=true`, { content: 'pay a' }, { 'idempotency-key': 'k' });
    const { waits } = (await send()).body;
    await api.post(`${PATH}/waits/${waits[0].id}`, { value: true });
    expect((await send()).body.status).toBe('replied');
    const message = { id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }] };
    expect((await api.post('/roles/Clerk/chat', { id: 'c', message })).body).toContain('to Hi');
    expect((await api.get(`${PATH}/messages?limit=2`)).body.messages).toHaveLength(4);
    expect((await api.get('/roles/Clerk/chat/c?limit=2')).body.messages).toHaveLength(4);
    expect((await sendMessage(api, 'Hi', { contextId: 'c' })).body.result.task.history).toHaveLength(2);
    return counted();
  }
  const [short, long] = [await entriesRead(30), await entriesRead(300)];
  expect(long).toBeLessThan(short * 1.5);
});

test('nor does a step with a key, or an AG-UI run, read more', async () => {
  async function entriesRead(turns) {
    const [{ role }, store] = [clerk(), memoryStore()];
    const api = await served({ agent: role, store });
    const { task_id: id } = (await api.post(TASKS)).body;
    const conversation = api.system.open(role, conversationId(role, 'default', id), { owner: 'default' });
    for (let turn = 0; turn < turns; turn++) await conversation.ask('x');
    const counted = countReads(store);
    const step = await api.post(`${TASKS}/${id}/steps`, { input: 'Hi' }, { 'idempotency-key': 'k' });
    expect(step.body.output).toContain('to Hi');
    const messages = [{ id: 'm', role: 'user', content: 'Ho' }];
    expect((await api.post('/roles/Clerk/ag-ui', { threadId: id, runId: 'r', messages })).body).toContain('to Ho');
    return counted();
  }
  expect(await entriesRead(300)).toBeLessThan((await entriesRead(30)) * 1.5);
});

test('with a window, a message after a restart reads no more of a long conversation than of a short one', async () => {
  async function entriesRead(turns) {
    const [{ role }, store] = [clerk({}, { window: { tokens: 200 } }), memoryStore()];
    const before = await served({ serve: [role], store });
    const conversation = before.system.open(role, conversationId(role, 'default', 'c'), { owner: 'default' });
    for (let turn = 0; turn < turns; turn++) await conversation.ask('x');
    await eventually(() => expect(before.system.events.at(-1).type).toBe('run.suspended'));
    await before.server.close();
    const counted = countReads(store);
    const api = await served({ serve: [role], store });
    const message = { id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }] };
    expect((await api.post('/roles/Clerk/chat', { id: 'c', message })).body).toContain('to Hi');
    return counted();
  }
  expect(await entriesRead(300)).toBeLessThan((await entriesRead(30)) * 1.5);
});

test('the pages add up to the conversation, however its turns overlap', async () => {
  const role = agent({ name: 'Clerk', model: scripted(({ messages }) => `Re: ${messages.at(-1).content}`) });
  const api = await served({ serve: [role] });
  let made = 0;
  const bursts = fc.array(fc.integer({ min: 1, max: 9 }), { maxLength: 5 });
  const property = fc.asyncProperty(bursts, fc.integer({ min: 1, max: 7 }), async (sizes, limit) => {
    const [name, expected] = [`c${made++}`, []];
    const conversation = api.system.open(role, conversationId(role, 'default', name), { owner: 'default' });
    for (const size of sizes) {
      const texts = Array.from({ length: size }, (_, at) => `${expected.length}.${at}`);
      expected.push(...texts.flatMap((text) => [text, `Re: ${text}`]));
      await Promise.all(texts.map((text) => conversation.ask(text)));
    }
    const read = async (before?) => {
      const query = `limit=${limit}${before ? `&before=${before}` : ''}`;
      const { body } = await api.get(`/roles/Clerk/conversations/${name}/messages?${query}`);
      expect([body.turns, body.messages.length <= limit * 2]).toEqual([[], true]);
      return [...(body.before ? await read(body.before) : []), ...contents(body.messages)];
    };
    expect(await read()).toEqual(expected);
  });
  await fc.assert(property, { seed: 16, numRuns: 25 });
});

test('a page has the turns that wait, also behind many that were called off', async () => {
  const { role } = clerk();
  const api = await served({ serve: [role] });
  await api.post(`${PATH}/messages?wait=true`, { content: 'pay a' });
  for (let sent = 0; sent < 40; sent++) {
    await api.post(`${PATH}/interrupt`, {
      replyId: (await api.post(`${PATH}/messages`, { content: 'x' })).body.replyId,
    });
  }
  const message = { id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi' }] };
  expect((await api.post('/roles/Clerk/chat', { id: 'c', message })).body).toContain('"status":"held"');
  expect((await api.get(`${PATH}/messages`)).body.turns).toMatchObject([{ status: 'waiting' }, { status: 'queued' }]);
});

test('a message can have files, which have a limit of their own', async () => {
  const role = actor('Clerk', ({ message }) => message.files[0].name);
  const api = await served({ serve: [role], limits: { bodyBytes: 200, uploadBytes: 1000 } });
  const send = (data, key = data.slice(0, 9)) =>
    api.post(
      `${PATH}/messages?wait=true`,
      { content: '', files: [{ mediaType: 'image/png', data, name: 'a.png' }] },
      { 'idempotency-key': key },
    );
  const ofSize = (size) => Buffer.alloc(size, size).toString('base64');
  expect((await send(PIXEL, 'k')).body.reply.content).toBe('a.png');
  expect((await api.get(PATH)).body.messages[0].files).toEqual([
    { mediaType: 'image/png', data: PIXEL, name: 'a.png' },
  ]);
  const repeats = [send(`data:image/png;base64,${PIXEL}`, 'k'), send(ofSize(5), 'k')];
  const others = [send(ofSize(1000)), send(ofSize(1001)), send('https://example.invalid/a.png')];
  expect((await Promise.all([...repeats, ...others])).map(({ status }) => status)).toEqual([201, 409, 201, 413, 422]);
});
