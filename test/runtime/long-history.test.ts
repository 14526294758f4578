import fc from 'fast-check';
import { agent, tool, workflow } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { scripted } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { assign, createMachine } from 'xstate';
import { decode, encode, patched, patchOf } from '../../src/runtime/journal/idle-context.ts';
import { tempPath } from '../sqlite/files.ts';
import { actor, contents, echo, testSystem } from '../support.ts';
import { clerk, service } from './restarts.ts';

/** Says all that it was shown, in brief, and hands over when it is asked to. */
const mirror = (prompts) =>
  scripted(({ messages, tools }) => {
    prompts.push(messages.map(({ content }) => content));
    return messages.at(-1).content === 'Turn 3'
      ? { toolCalls: [{ name: tools[0].name }] }
      : `I see ${messages.length}.`;
  });

const windowed = agent({
  name: 'Desk',
  window: { tokens: 100 },
  handoffs: [agent({ name: 'Expert', instructions: 'Expert.' })],
});

async function talk(chat, from, to) {
  for (let turn = from; turn < to; turn++) await chat.ask({ content: `Turn ${turn}`, id: `m${turn}` });
}

/** How many entries are read from now on. */
function countReads(store) {
  const spy = vi.spyOn(store, 'read');
  return async () => (await Promise.all(spy.mock.results.map(({ value }) => value))).flat().length;
}

test('a cold turn with a window reads none of the earlier turns, and has the prompt of a warm one', async () => {
  const [cold, warm] = [[], []];
  const app = service({ model: mirror(cold), store: sqlite(tempPath(), { sync: 'normal' }) });
  await talk(testSystem({ model: mirror(warm) }).open(windowed, 'id'), 0, 81);
  await talk(await app.open(windowed), 0, 40);
  await talk(await app.open(windowed), 40, 80);
  const chat = await app.open(windowed);
  const read = countReads(app.store);
  await talk(chat, 80, 81);
  expect([await read(), (await chat.usage()).turns]).toEqual([0, 81]);
  expect(cold).toEqual(warm);
  expect((await app.store.checkpoint('id')).text.length).toBeLessThan(10_000);
  expect((await chat.memory()).filter(({ from }) => from === 'user')).toHaveLength(81);
});

test('a message from before a checkpoint is still taken once', async () => {
  const app = service({ model: mirror([]) });
  const before = await app.open(windowed);
  await before.tell({ id: 'told', content: 'Once' });
  await before.observe({ id: 'seen', content: 'Seen' });
  await talk(before, 0, 40);
  const chat = await app.open(windowed);
  await chat.tell({ id: 'told', content: 'Once' });
  await chat.observe({ id: 'seen', content: 'Seen' });
  await chat.tell({ id: 'new', content: 'New' });
  await chat.ask('Last');
  expect(contents(await chat.memory()).filter((text) => /Once|Seen|New/.test(text))).toEqual(['Once', 'Seen', 'New']);
});

test('a role that reads its memory gets all of it, though an agent left the checkpoint', async () => {
  const app = service({ model: mirror([]) });
  const before = await app.open(windowed);
  await talk(before, 0, 40);
  const { length } = await before.memory();
  const counter = actor('Desk', ({ memory }) => `${memory.length}`);
  expect((await (await app.open(counter)).ask('Count')).content).toBe(`${length + 1}`);
});

test('a helper that has not been asked since the last checkpoint keeps its memory', async () => {
  const app = service();
  const helper = actor('Helper', ({ memory }) => `${memory.length}`);
  const help = tool({ name: 'help', run: async (_, { ask }) => (await ask(helper, 'x')).content });
  const model = scripted(({ messages }) => {
    const { role, content } = messages.at(-1);
    return content === 'Help' ? { toolCalls: [{ name: 'help' }] } : role === 'tool' ? content : 'No.';
  });
  const boss = agent({ name: 'Boss', model, tools: [help], window: { tokens: 100 } });
  await (await app.open(boss)).ask('Help');
  for (const from of [0, 40]) await talk(await app.open(boss), from, from + 40);
  const chat = await app.open(boss);
  const read = countReads(app.store);
  expect([(await chat.ask('Help')).content, await read()]).toEqual(['3', 0]);
});

test('memory is read in pages, the same in memory and from the store', async () => {
  const app = service();
  const warm = await app.open(echo('Eve'));
  await talk(warm, 0, 150);
  const all = await warm.memory();
  const pages = async (chat) => {
    const found = [...(await chat.memory({ limit: 71 }))];
    while (found.length < all.length) found.unshift(...(await chat.memory({ limit: 71, before: found[0].id })));
    return [found, await chat.memory({ limit: 5, before: all[0].id })];
  };
  expect(await pages(warm)).toEqual([all, []]);
  const cold = await app.open(echo('Eve'));
  expect(await pages(cold)).toEqual([all, []]);
  await expect(cold.memory({ limit: 1, before: 'none' })).rejects.toMatchObject({ code: 'not_found' });
  await expect(cold.memory({ limit: 0 })).rejects.toMatchObject({ code: 'invalid_argument' });
});

test('a long replay lets other work of the process run', async () => {
  const app = service();
  const seen = new Set();
  let beats = 0;
  let now = performance.now();
  const tick = assign(({ context }) => {
    seen.add(beats);
    now += 20;
    return { count: context.count + 1 };
  });
  const states = { a: { on: { TICK: { actions: tick }, END: 'b' } }, b: { type: 'final' } };
  const flow = workflow({
    name: 'flow',
    machine: createMachine({ context: { count: 0 }, initial: 'a', states, output: ({ context }) => context.count }),
  });
  const before = await app.begin(flow);
  for (let count = 0; count < 30; count++) await before.send({ type: 'TICK' });
  const run = await app.open(flow);
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  const beat = () => ++beats < 100 && setImmediate(beat);
  seen.clear();
  beat();
  await run.send({ type: 'END' });
  clock.mockRestore();
  expect([await run.result, seen.size >= 10]).toEqual([30, true]);
});

test('a message over the limit is refused, and a result over it is dropped with a reason', async () => {
  const huge = 'x'.repeat(16_000_001);
  const handle = testSystem().spawn(clerk(() => huge));
  await expect(handle.ask(huge)).rejects.toThrow('may have 16000000 characters');
  expect((await handle.ask('Go')).content).toContain('The tool ran, but its result was dropped');
});

test('any context comes back from its patch', () => {
  const key = fc.constantFrom('a', 'b', '$', '__proto__');
  const context = fc.anything({ key, withSet: true, withMap: true, withDate: true, withBigInt: true, maxDepth: 3 });
  const stored = (value) => JSON.parse(JSON.stringify(value));
  const property = fc.property(context, context, (before, after) => {
    const [old, next] = [stored(encode(before)), stored(encode(after))];
    const copy = stored(old);
    expect(stored(encode(decode(patched(old, stored(patchOf(old, next))))))).toEqual(next);
    expect(old).toEqual(copy);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
