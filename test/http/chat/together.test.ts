import fc from 'fast-check';
import { agent, role, stub, tool, turnActions } from 'rolechart';
import { conversationId } from 'rolechart/http';
import { sqlite } from 'rolechart/sqlite';
import { expect, test } from 'vitest';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { contents } from '../../support.ts';
import { served, tempDir } from '../served.ts';
import { agUiClient, clerk, eventually, outline, sdkChat, VERSIONS } from './clients.ts';

const [[, sdk]] = VERSIONS;

test("regenerate takes back a chart's context too, after a restart, and a fork has the new past", async () => {
  const machine = setup({ actors: { Count: stub() }, actions: turnActions }).createMachine({
    context: { turns: 0 },
    initial: 'idle',
    on: { ABORT: '.idle' },
    states: {
      idle: {
        tags: 'idle',
        on: { TURN: { target: 'busy', actions: assign({ turns: ({ context }) => context.turns + 1 }) } },
      },
      busy: {
        invoke: { src: 'Count', input: ({ context }) => context.turns, onDone: { target: 'idle', actions: 'reply' } },
      },
    },
  });
  const counter = role({ name: 'Counter', machine, actions: { Count: ({ input }) => `turn ${input}` } });
  const file = `${tempDir()}/runs.db`;
  let [api, messages] = [undefined, []];
  /** Each on a new server, so that it begins from what is stored. */
  async function then(act) {
    await api?.server.close();
    api = await served({ serve: [counter], store: sqlite(file) });
    const chat = sdkChat(sdk, `${api.url}/roles/Counter/chat`, { messages });
    await act(chat);
    ({ messages } = chat);
  }
  for (const text of ['a', 'b', 'c']) await then((chat) => chat.sendMessage({ text }));
  const [, , b, , c] = messages;
  await then((chat) => chat.regenerate({ messageId: b.id }));
  await then((chat) => chat.sendMessage({ text: 'd' }));
  const said = ['a', 'turn 1', 'b', 'turn 2', 'd', 'turn 3'];
  expect(messages.flatMap(outline)).toEqual(said);
  const id = conversationId(counter, 'default', 'c');
  expect(contents(await api.system.open(counter, id).memory())).toEqual(said);
  expect((await api.system.fork(counter, id).ask('e')).content).toBe('turn 4');
  // A late repeat of a message that was taken back does not bring it back.
  expect((await api.post('/roles/Counter/chat', { id: 'c', message: c })).status).toBe(409);
});

test('two servers on one store: an approval and a regenerate reach the turn that the other has', async () => {
  const [{ role, paid }, file] = [clerk(), `${tempDir()}/runs.db`];
  const [one, other] = [
    await served({ serve: [role], store: sqlite(file) }),
    await served({ serve: [role], store: sqlite(file) }),
  ];
  const first = sdkChat(sdk, `${one.url}/roles/Clerk/chat`);
  await first.sendMessage({ text: 'pay a' });
  const chat = sdkChat(sdk, `${other.url}/roles/Clerk/chat`, { messages: first.messages });
  await chat.addToolApprovalResponse({ id: chat.lastMessage.parts.at(-1).approval.id, approved: true });
  await eventually(() => expect([chat.status, chat.lastMessage.metadata.status]).toEqual(['ready', 'replied']));
  expect([outline(chat.lastMessage), paid]).toEqual([
    ['One moment.', 'tool-pay output-available', 'Result: receipt 1'],
    ['a'],
  ]);
  await first.sendMessage({ text: 'hello' });
  chat.messages = first.messages;
  await chat.regenerate();
  expect(outline(chat.lastMessage)).toEqual(['Reply 4 to hello']);
});

test('whatever a turn does, each client ends up with what the history has', async () => {
  const round = fc.record({
    text: fc.constantFrom('', 'Well.', ' Two\n\nlines, "data: x" '),
    streams: fc.constantFrom('whole', 'half', 'none', 'retried'),
    calls: fc.array(fc.constantFrom('quick', 'approved', 'broken', 'thinks', 'unknown'), {
      minLength: 1,
      maxLength: 3,
    }),
  });
  let script = [];
  const model = {
    name: 'scripted',
    async call({ messages, tools }, { onText, onRetry }) {
      const {
        text,
        streams,
        calls = [],
      } = tools ? script[messages.filter(({ role }) => role === 'assistant').length] : { text: 'Inside.' };
      if (streams === 'retried') {
        onText('False start');
        await new Promise(setImmediate);
        onRetry({ attempt: 1, code: 'server', delayMs: 0 });
      }
      if (streams !== 'none') onText(streams === 'half' ? text.slice(0, 3) : text);
      await new Promise(setImmediate);
      // As some servers do, it uses the same ids in each round.
      const toolCalls = calls.map((name, at) => ({ id: `call_${at}`, name, arguments: {} }));
      return { text, toolCalls, finish: calls.length > 0 ? 'tool_calls' : 'stop' };
    },
  };
  const tools = Object.entries({
    quick: { run: () => 'ok' },
    approved: { run: () => 'ok', needsApproval: true },
    broken: { run: () => Promise.reject(new Error('oops')) },
    thinks: { run: (_, scope) => scope.model.text('Think.') },
  }).map(([name, options]) => tool({ name, input: z.object({}), ...options }));
  const api = await served({ serve: [agent({ name: 'A', tools, model })], showTools: true });
  let made = 0;

  const property = fc.asyncProperty(
    fc.array(round, { maxLength: 3 }),
    round,
    fc.boolean(),
    async (rounds, last, approved) => {
      script = [...rounds, { text: 'The end.', streams: last.streams }];
      const expected = script.flatMap(({ text, calls = [] }) => [
        ...(text ? [text] : []),
        ...calls.map((name) => `tool-${name}`),
      ]);
      for (const [, sdk] of VERSIONS) {
        const chat = sdkChat(sdk, `${api.url}/roles/A/chat`, { id: `c${made++}`, sendAutomaticallyWhen: undefined });
        await chat.sendMessage({ text: 'Go.' });
        while (chat.status === 'ready' && chat.lastMessage.metadata.status === 'waiting') {
          const { approval } = chat.lastMessage.parts.find(({ state }) => state === 'approval-requested');
          await chat.addToolApprovalResponse({ id: approval.id, approved });
          await chat.sendMessage();
        }
        const [, stored] = (await api.get(`/roles/A/chat/${chat.id}`)).body.messages;
        expect([chat.error, outline(chat.lastMessage)]).toEqual([undefined, outline(stored)]);
        expect(outline(stored).map((line) => line.replace(/ output-\w+$/, ''))).toEqual(expected);
      }
      const [client, page] = [0, 1].map(() => agUiClient(`${api.url}/roles/A/ag-ui`, { threadId: `c${made}-ag-ui` }));
      await client.say('Go.');
      while (client.pendingInterrupts.length > 0) {
        const resume = client.pendingInterrupts.map(({ id }) => ({
          interruptId: id,
          status: 'resolved',
          payload: approved,
        }));
        await client.runAgent({ resume });
      }
      await page.runAgent();
      const byId = ({ messages }) => Object.fromEntries(messages.map((message) => [message.id, message]));
      expect(byId(client)).toEqual(byId(page));
      expect(client.lines().at(-1)).toBe('assistant: The end.');
    },
  );
  await fc.assert(property, { seed: 16, numRuns: 30 });
});
