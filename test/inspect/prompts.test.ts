import fc from 'fast-check';
import { agent, ModelError, memoryStore } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { Prompts } from '../../src/runtime/journal/prompts.ts';
import { actor, testSystem } from '../support.ts';
import { asking } from './support.ts';

const notesIn = async (store, id) => (await store.read(id, 0)).filter(({ type }) => type === 'note.prompt');

async function promptsIn(store, id) {
  const prompts = new Prompts();
  return (await notesIn(store, id)).map((note) => JSON.parse(prompts.read(note)));
}

/** A model that keeps the requests that it gets. */
function listening(reply = () => 'A reply of some length, which the next prompt repeats.') {
  const requests = [];
  const model = scripted((request) => reply(requests.push(JSON.parse(JSON.stringify(request)))));
  return { model, requests };
}

test('any prompts read back as they were written', () => {
  const piece = fc.constantFrom('\n', '},', '\\n', '"', '😀', '\ud83d', 'a line that is long enough to be copied');
  const text = fc.array(fc.oneof(piece, fc.string())).map((pieces) => pieces.join(''));
  const request = fc.record({
    label: fc.record({ role: fc.constantFrom('A', 'B'), action: fc.constant('Act') }),
    messages: fc.array(fc.record({ role: fc.constant('user'), content: text })),
  });
  const holds = (requests) => {
    const [writer, reader] = [new Prompts(), new Prompts()];
    for (const each of requests) {
      expect(reader.read(JSON.parse(JSON.stringify(writer.write('key', each))))).toBe(JSON.stringify(each));
    }
  };
  fc.assert(fc.property(fc.array(request), holds), { seed: 17, numRuns: 60 });
});

const said = (count) => Array.from({ length: count }, (_, index) => `This is what was said in turn ${1000 + index}.`);
const asMessages = (texts) => texts.map((content) => ({ role: 'user', content }));

test.each([
  ['a message more', (turn) => asMessages(said(turn))],
  ['a window that slides', (turn) => asMessages(['Be brief.', ...said(turn).slice(turn >> 1)])],
  ['a line more in one message', (turn) => asMessages([`Turn ${turn}\n${said(turn).join('\n')}\nGo on.`])],
  ['a sentence more in one line', (turn) => asMessages([said(turn).join(' ')])],
  ['the same message again', (turn) => asMessages(Array(turn).fill('ok'))],
])('with %s each time, a late prompt takes no more room than an early one', (_, messagesAt) => {
  const prompts = new Prompts();
  const label = { role: 'A', action: 'Act' };
  const sizes = said(200).map(
    (_, turn) => JSON.stringify(prompts.write('', { messages: messagesAt(turn), label })).length,
  );
  expect(Math.max(...sizes.slice(100))).toBeLessThan(Math.max(...sizes.slice(10, 20)) * 1.2);
});

test('no prompt is stored unless the system is told to', async () => {
  const store = memoryStore();
  await testSystem({ store, model: listening().model })
    .open(agent({ name: 'Alice', instructions: 'Be exact.' }), 'c1')
    .ask('Hello');
  expect(JSON.stringify(await store.read('c1', 0))).not.toContain('Be exact.');
});

test('prompts are kept as the model got them, once each across restarts, and in a fork', async () => {
  const [store, { model, requests }] = [memoryStore(), listening()];
  const alice = agent({ name: 'Alice', instructions: 'Be exact.' });
  const hooks = { model: (request, next) => next({ ...request, temperature: 0.5 }) };
  for (const question of ['One', 'Two', 'Three']) {
    const system = testSystem({ store, model, hooks, keepPrompts: true });
    await system.open(alice, 'c1').ask(question);
    await system.stop();
  }
  expect(await promptsIn(store, 'c1')).toEqual(requests);
  expect(requests[0].temperature).toBe(0.5);
  expect(JSON.stringify(await notesIn(store, 'c1')).match(/Be exact/g)).toHaveLength(1);
  const system = testSystem({ store, model, keepPrompts: true });
  await system.fork(alice, 'c1', { id: 'c2' }).ask('Four');
  expect(await promptsIn(store, 'c2')).toEqual(requests);
  expect(system.events.filter(({ type }) => type.startsWith('note'))).toEqual([]);
});

test('a failed call keeps its prompt, and its run can still be resumed', async () => {
  const store = memoryStore();
  const { model, requests } = listening((count) => (count === 1 ? new ModelError('quota', 'No credit.') : 'Done.'));
  const desk = asking(actor('Alice', ({ model }) => model.text('Write.')));
  const system = testSystem({ store, model, keepPrompts: true });
  await expect(system.start(desk, 'go', { id: 'r1' }).result).rejects.toThrow('No credit.');
  await system.resume(desk, 'r1').result;
  expect(requests).toHaveLength(2);
  expect(await promptsIn(store, 'r1')).toEqual(requests);
});
