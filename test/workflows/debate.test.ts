import { agent, createSystem, debate, ModelError } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { expectSameAfterAnyKill, strictModel } from '../roles/agent/support.ts';
import { actor, contents, failureOf, never, settle, testSystem } from '../support.ts';

const moderator = agent({ name: 'Judge' });
const named = (...names) => names.map((name) => agent({ name }));
const topic = { topic: 'Tabs or spaces?' };

/** Debaters say their name and the number of the call, and the moderator gives these verdicts, the last for ever. */
function floor(verdicts) {
  const prompts = [];
  const model = scripted(({ label: { role }, messages, schema }) => {
    const count = prompts.push({ role, schema, text: contents(messages).join('\n') });
    return role === 'Judge' ? (verdicts.length > 1 ? verdicts.shift() : verdicts[0]) : `${role} ${count}`;
  });
  return { system: testSystem({ model }), prompts };
}

test('a debate ends when the moderator says so, and no debater hears a verdict', async () => {
  const { system, prompts } = floor([
    { finished: false, answer: 'SECRET' },
    { finished: true, answer: 'Tabs.' },
  ]);
  const output = await system.start(debate({ debaters: named('A', 'B', 'C'), moderator, maxRounds: 5 }), topic).result;
  expect(output).toMatchObject({ finished: true, answer: 'Tabs.', rounds: 2 });
  expect(contents(output.messages)).toEqual([topic.topic, 'A 1', 'B 2', 'C 3', 'A 5', 'B 6', 'C 7']);
  expect(prompts.filter(({ text }) => text.includes('SECRET')).map(({ role }) => role)).toEqual(['Judge']);
  expect(prompts[3].text).toMatch(/Tabs or spaces.*name="A">\nA 1.*name="B">\nB 2.*name="C">\nC 3/s);
  expect(prompts[3].schema.required).toEqual(['answer', 'finished']);
  expect(prompts[4].text).toMatch(/You are A\..*A 1.*name="B">\nB 2.*Round 2 of 5/s);
});

test('at maxRounds it ends unfinished, with the best answer so far', async () => {
  const { system } = floor([{ finished: false, answer: 'Tabs, maybe.' }, { finished: false }]);
  const output = await system.start(debate({ debaters: named('A'), moderator, maxRounds: 2 }), topic).result;
  expect(output).toMatchObject({ finished: false, answer: 'Tabs, maybe.', rounds: 2 });
});

test('a moderator that finishes with no answer is asked again', async () => {
  const { system } = floor([{ finished: true }, { finished: true, answer: 'Tabs.' }]);
  const output = await system.start(debate({ debaters: named('A'), moderator }), topic).result;
  expect(output).toMatchObject({ answer: 'Tabs.', rounds: 1 });
});

test('the budget of turns covers maxRounds, unless one is given', async () => {
  const { system } = floor([{ finished: false, answer: null }]);
  const options = { debaters: named('A', 'B'), moderator, maxRounds: 70 };
  expect(await system.start(debate(options), topic).result).toMatchObject({ answer: null, rounds: 70 });
  const short = system.start(debate({ ...options, budget: { turns: 4 } }), topic);
  expect(await failureOf(short.result)).toMatchObject({ code: 'budget' });
  const capped = testSystem({ model: scripted(() => 'Tabs.'), budget: { turns: 2 } }).start(debate(options), topic);
  expect(await failureOf(capped.result)).toMatchObject({ code: 'budget', usage: { turns: 2 } });
});

test.each(['A', 'Judge'])('a failure of %s fails the run, which keeps what was said', async (failing) => {
  const model = scripted(({ label }) => (label.role === failing ? new ModelError('quota', 'No credit.') : 'Tabs.'));
  const run = testSystem({ model }).start(debate({ debaters: named('B', 'A'), moderator }), topic);
  const error = await failureOf(run.result);
  expect(error.code).toBe('quota');
  expect(contents(error.messages).slice(0, 2)).toEqual([topic.topic, 'Tabs.']);
});

test('an interrupted speech is heard as far as it came, and an interrupted verdict is none', async () => {
  const model = scripted((_, { stream }) => stream('I th') ?? never());
  const run = testSystem({ model }).start(debate({ debaters: named('A'), moderator, maxRounds: 1 }), topic);
  for (const _ of ['A', 'Judge']) {
    await settle();
    await run.interrupt();
  }
  expect(await run.result).toMatchObject({ finished: false, messages: [{}, { content: 'I th', interrupted: true }] });
});

test('any role can debate or moderate, and finds the topic and the round in the data', async () => {
  const plain = actor('A', ({ message: { data } }) => `${data.topic} ${data.round}`);
  const judge = actor('J', ({ memory }) => ({ content: '', data: { finished: true, answer: memory[1].content } }));
  const output = await testSystem().start(debate({ debaters: [plain], moderator: judge }), topic).result;
  expect(output.answer).toBe('Tabs or spaces? 1');
});

test('a debate that is killed after any commit ends as an unbroken one, and pays for no reply twice', async () => {
  const play = async (store) => {
    const model = strictModel(({ label: { role }, messages }) => {
      return role === 'Judge' ? { finished: false, answer: `${messages.length}` } : `${role} ${messages.length}`;
    });
    await using system = createSystem({ store, model });
    const defined = debate({ debaters: named('A', 'B'), moderator, maxRounds: 2 });
    const { messages, ...rest } = await system.start(defined, topic, { id: 'run' }).result;
    return { output: { ...rest, said: contents(messages) }, prompts: model.prompts };
  };
  await expectSameAfterAnyKill(play);
});

test('bad options and an empty topic are refused', async () => {
  const debaters = named('A');
  expect(() => debate({ debaters: [], moderator })).toThrow(/`debaters`/);
  expect(() => debate({ debaters })).toThrow(/`moderator`/);
  expect(() => debate({ debaters, moderator, maxRounds: 0 })).toThrow(/`maxRounds`/);
  expect(() => debate({ debaters: [moderator], moderator })).toThrow(/of its own/);
  expect(() => debate({ debaters: named('A', 'A'), moderator })).toThrow(/two roles named A/);
  const start = async () => testSystem().start(debate({ debaters, moderator }), { topic: ' ' }).result;
  await expect(start()).rejects.toThrow(/needs a topic/);
});
