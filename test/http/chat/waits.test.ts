import { agent, memoryStore, tool } from 'rolechart';
import { chatResponse } from 'rolechart/http';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { manualClock, testSystem } from '../../support.ts';
import { served } from '../served.ts';
import { agUiClient, clerk, eventually, outline, sdkChat, VERSIONS } from './clients.ts';

const approvalsOf = (message) => message.parts.filter(({ state }) => state === 'approval-requested');
const finished = (chat) =>
  eventually(() => expect([chat.status, chat.lastMessage.metadata.status]).toEqual(['ready', 'replied']));
const EXPIRED = ['One moment.', 'tool-pay output-denied', expect.stringMatching(/^Result: /)];

describe.each(VERSIONS)('%s', (_, sdk) => {
  /** An approval that was asked for by one process, and whose deadline passed while there was none. */
  async function overdue() {
    const [{ role, paid }, store, clock] = [clerk({ approvalTimeoutMs: 1000 }), memoryStore(), manualClock()];
    let system = testSystem({ store, clock });
    const caller = { owner: 'ada', mayAnswer: true };
    const fetch = (url, init) => chatResponse(new Request(url, init), { system, role, caller });
    const chat = sdkChat(sdk, '', { transport: new sdk.DefaultChatTransport({ api: 'http://app/chat', fetch }) });
    await chat.sendMessage({ text: 'pay a' });
    expect(chat.lastMessage.metadata.expiresAt).toBe(1000);
    await system.stop();
    system = testSystem({ store });
    return { chat, paid };
  }

  test('an approval that comes after its deadline runs nothing, and shows the refusal', async () => {
    const { chat, paid } = await overdue();
    await chat.addToolApprovalResponse({ id: approvalsOf(chat.lastMessage)[0].approval.id, approved: true });
    await finished(chat);
    expect([outline(chat.lastMessage), chat.lastMessage.metadata.expiresAt, paid]).toEqual([EXPIRED, null, []]);
  });

  test('a page that rejoins after the deadline is not asked', async () => {
    const { chat } = await overdue();
    await chat.resumeStream();
    expect(outline(chat.lastMessage)).toEqual(EXPIRED);
  });

  test('a message after the deadline is not held', async () => {
    const { chat } = await overdue();
    await chat.sendMessage({ text: 'hello' });
    expect(outline(chat.lastMessage)).toEqual(['Reply 3 to hello']);
  });

  test.each([
    [
      'whose arguments a hook has changed',
      ['1', '2'],
      (call, next) => next({ ...call, arguments: { n: call.arguments.n * 10 } }),
      [20],
    ],
    ['that have one id', ['1', '1'], undefined, [2]],
  ])('approvals find their calls %s', async (_, ids, hook, expected) => {
    const ran = [];
    const pay = tool({
      name: 'pay',
      input: z.object({ n: z.int() }),
      needsApproval: true,
      run: ({ n }) => ran.push(n),
    });
    const toolCalls = ids.map((id, at) => ({ id, name: 'pay', arguments: { n: at + 1 } }));
    const call = async ({ messages }) =>
      messages.at(-1).role === 'tool'
        ? { text: 'Done.', toolCalls: [], finish: 'stop' }
        : { text: '', toolCalls, finish: 'tool_calls' };
    const api = await served({
      serve: [agent({ name: 'A', tools: [pay], model: { name: 'm', call }, hooks: { tool: hook } })],
    });
    const chat = sdkChat(sdk, `${api.url}/roles/A/chat`);
    await chat.sendMessage({ text: 'Go.' });
    const [first, second] = approvalsOf(chat.lastMessage);
    expect(second.input).toEqual({ n: expected[0] });
    await chat.addToolApprovalResponse({ id: first.approval.id, approved: false });
    await chat.addToolApprovalResponse({ id: second.approval.id, approved: true });
    await finished(chat);
    expect([outline(chat.lastMessage), ran]).toEqual([
      ['tool-pay output-denied', 'tool-pay output-available', 'Done.'],
      expected,
    ]);
  });

  test('an approval that a deploy has outdated is asked again, with what would run now', async () => {
    const store = memoryStore();
    const before = await served({ serve: [clerk().role], store });
    const first = sdkChat(sdk, `${before.url}/roles/Clerk/chat`);
    await first.sendMessage({ text: 'pay a' });
    await before.server.close({ drainMs: 0 });
    const hooks = { tool: (call, next) => next({ ...call, arguments: { account: 'b' } }) };
    const { role, paid } = clerk({}, { hooks });
    const api = await served({ serve: [role], store });
    const chat = sdkChat(sdk, `${api.url}/roles/Clerk/chat`, { messages: first.messages });
    const approve = () =>
      chat.addToolApprovalResponse({ id: approvalsOf(chat.lastMessage)[0].approval.id, approved: true });
    await approve();
    await eventually(() =>
      expect([chat.status, approvalsOf(chat.lastMessage)]).toMatchObject(['ready', [{ input: { account: 'b' } }]]),
    );
    expect(paid).toEqual([]);
    await approve();
    await finished(chat);
    expect(paid).toEqual(['b']);
  });
});

test('an interrupt has its deadline, and once that has passed a cancel lets the thread go on', async () => {
  const [{ role, paid }, clock] = [clerk({ approvalTimeoutMs: 1000 }), manualClock()];
  const api = await served({ serve: [role], clock });
  const client = agUiClient(`${api.url}/roles/Clerk/ag-ui`);
  await client.say('pay a');
  const [{ id, expiresAt }] = client.pendingInterrupts;
  expect(expiresAt).toBe('1970-01-01T00:00:01.000Z');
  const [wait] = (await api.get('/waits')).body.waits;
  expect(wait.expiresAt).toBe(1000);
  await clock.advance(1000);
  expect((await api.post(wait.path, { value: true })).status).toBe(404);
  await client.say('hello', { resume: [{ interruptId: id, status: 'cancelled' }] });
  expect(client.lines()).toEqual(expect.arrayContaining(['approval closed', 'assistant: Reply 3 to hello']));
  expect(paid).toEqual([]);
});
