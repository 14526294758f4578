import { agent, createSystem, memoryStore, sequence, tool } from 'rolechart';
import { expect, test, vi } from 'vitest';
import { deferred, never, settle, testSystem } from '../../support.ts';
import { calling, expectSameAfterAnyKill, resultsOf, strictModel, weather } from './support.ts';

const waitOf = async (chat) => vi.waitUntil(async () => (await chat.waiting())[0], { timeout: 60_000, interval: 5 });

/** A conversation that has run one tool and waits for approval of another, in a system that has since stopped. */
async function paused({ nested = false } = {}) {
  const ran = [];
  const define = (name, options) => tool({ name, run: () => ran.push(name) && `${name} ran`, ...options });
  const tools = [define('look'), define('pay', { needsApproval: true, timeoutMs: 60_000 })];
  const role = agent({ name: 'Clerk', tools: nested ? [agent({ name: 'Payer', tools })] : tools });
  const model = strictModel(({ messages, tools: [{ name }] }) => {
    if (messages.length > 1) return `After ${messages.at(-1).content}`;
    return name === 'Payer' ? calling(['Payer', { request: 'Pay.' }]) : { text: 'Paying.', ...calling('look', 'pay') };
  });
  const options = { store: memoryStore(), model };
  const first = testSystem(options);
  const chat = first.open(role, 'chat');
  await chat.tell('Pay.');
  await waitOf(chat);
  await settle();
  await first.stop();
  return { ran, model, chat: testSystem(options).open(role, 'chat') };
}

test.each([false, true])(
  'a tool that waits for approval survives a restart (in an agent as a tool: %s)',
  async (nested) => {
    const { ran, model, chat } = await paused({ nested });
    await chat.answer((await waitOf(chat)).id, true);
    await chat.ask('Well?');
    expect(ran).toEqual(['look', 'pay']);
    expect(await resultsOf(chat)).toEqual(nested ? ['After pay ran'] : ['look ran', 'pay ran']);
    expect(model.prompts).toHaveLength(nested ? 5 : 3);
  },
);

test('an interrupt after a restart keeps the results that there were', async () => {
  const { ran, chat } = await paused();
  await chat.interrupt();
  expect(await resultsOf(chat)).toEqual(['look ran', expect.stringMatching(/waited for a person/)]);
  expect((await chat.memory()).at(-1)).toMatchObject({ interrupted: true, content: 'Paying.' });
  expect([ran, await chat.waiting()]).toEqual([['look'], []]);
});

test.each([
  [false, 1, /The tool "send" was under way.*outcome is unknown/],
  [true, 2, /^sent$/],
])('a tool that a restart caught runs again only if it is idempotent (%s)', async (idempotent, runs, result) => {
  const [keys, began] = [[], deferred()];
  const run = (_, { key }) => (keys.push(key) > 1 ? 'sent' : (began.resolve() ?? never()));
  const role = agent({ name: 'Clerk', tools: [tool({ name: 'send', idempotent, run })] });
  const options = { store: memoryStore(), model: strictModel([calling('send'), 'Done.', 'Yes.']) };
  const first = testSystem(options);
  await first.open(role, 'chat').tell('Send.');
  await began;
  await first.stop();
  const chat = testSystem(options).open(role, 'chat');
  await chat.ask('Sent?');
  expect(await resultsOf(chat)).toEqual([expect.stringMatching(result)]);
  expect(keys).toEqual(Array(runs).fill(keys[0]));
});

test('with tools, a hand-off and summaries, a kill after any commit changes no prompt and repeats no finished call', async () => {
  const play = async (store) => {
    const model = strictModel(({ label, messages }) => {
      const last = messages.at(-1);
      if (label.action === 'Summarize') return `Notes on ${last.content.length}.`;
      if (label.role === 'Front') return calling('transfer_to_Back');
      return last.content.startsWith('Rain') ? 'x'.repeat(150) : calling(['weather', { city: 'y'.repeat(40) }]);
    });
    const back = agent({ name: 'Back', tools: [tool({ ...weather, idempotent: true })] });
    const front = agent({ name: 'Front', handoffs: [back], window: { tokens: 200, summarize: true } });
    await using system = createSystem({ store, model });
    const { last } = await system.start(sequence({ roles: [front, front, front] }), 'Go.', { id: 'run' }).result;
    expect(last.from).toBe('Back');
    return { output: last.content, prompts: model.prompts };
  };
  expect((await expectSameAfterAnyKill(play)).at(-1).join()).toContain('Notes on');
});

test('the journal holds no copy of the history with each prompt', async () => {
  const store = memoryStore();
  const model = strictModel(({ messages }) =>
    messages.at(-1).role === 'tool' ? 'Yes.' : calling(['weather', { city: 'Oslo' }]),
  );
  const chat = testSystem({ store, model }).open(agent({ name: 'Alice', tools: [weather] }), 'chat');
  const sizes = [];
  for (const _ of [1, 2]) {
    for (let turn = 0; turn < 20; turn++) await chat.ask('Rain?');
    sizes.push(JSON.stringify(await store.read('chat', 0)).length);
  }
  expect(sizes[1] / sizes[0]).toBeLessThan(2.05);
});
