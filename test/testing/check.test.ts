import { setTimeout } from 'node:timers/promises';
import { agent, ask, ModelError, step, team, tool } from 'rolechart';
import { check } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { fromCallback, fromPromise } from 'xstate';
import { z } from 'zod';
import { actor, never } from '../support.ts';
import { BOUNDED, chart, REVIEW_REPLIES, review, talker } from './planted.ts';

const on = ['Request'];
const crew = (...roles) => team({ name: 'crew', roles });
const done = { type: 'final' };
const twice = (name) => actor(name, async ({ model }) => (await model.text('1')) + (await model.text('2')), { on });

/** The report, with what `look` made of each run that ended. */
async function explore(workflow, options = {}, look = ({ state }) => state) {
  const ends = new Set();
  const invariants = [(run) => void (run.status !== 'running' && ends.add(look(run)))];
  return { ...(await check(workflow, { input: 'Go.', invariants, ...options })), ends: [...ends].sort() };
}

const said = ({ messages }) =>
  messages
    .slice(1)
    .map(({ from, content }) => `${from}:${content}`)
    .join();

test('with no pruning it runs every interleaving, and with it far fewer that come to the same ends', async () => {
  const three = crew(...['A', 'B', 'C'].map(twice));
  const [all, pruned] = [await explore(three, { prune: false }, said), await explore(three, {}, said)];
  expect(all.endings).toEqual({ done: 90 });
  expect(pruned.schedules).toBeLessThan(45);
  expect([pruned.exhaustive, pruned.ends.length, pruned.ends]).toEqual([true, 6, all.ends]);
});

test('a large search, which lets local moves go first, still sees every order of replies', async () => {
  const { ends, exhaustive, schedules } = await explore(crew(...['A', 'B', 'C', 'D', 'E'].map(twice)), {}, said);
  expect([exhaustive, ends.length]).toEqual([true, 120]);
  expect(schedules).toBeLessThan(300);
});

test('a run that fails cleanly on a fault is no problem, and the endings count it', async () => {
  const report = await check(review(BOUNDED), {
    input: '',
    replies: REVIEW_REPLIES,
    faults: ['error', 'interrupt', 'crash'],
  });
  expect(report).toMatchObject({ exhaustive: true, problems: [], notes: [] });
  expect(Object.keys(report.endings).sort()).toEqual(['crash', 'done', 'failed', 'interrupted', 'server']);
});

test('maxFaults is the most faults in one schedule', async () => {
  const patient = crew(actor('A', ({ model }) => model.text('1').catch(() => model.text('2')), { on }));
  const counts = async (maxFaults) =>
    (await explore(patient, { faults: ['error'], maxFaults }, (run) => run.faults.length)).ends;
  expect([await counts(0), await counts(1), await counts(2)]).toEqual([[0], [0, 1], [0, 1, 2]]);
});

test.each([
  ['maxSchedules', { maxSchedules: 2 }],
  ['maxMoves', { maxMoves: 2 }],
  ['called off', { signal: AbortSignal.abort() }],
])('a search that was cut short is not exhaustive, and calls no action unwoken: %s', async (why, options) => {
  const report = await explore(crew(twice('A'), twice('B'), talker('C', { on: ['Never'] })), options);
  expect(report).toMatchObject({ exhaustive: false, gaps: [expect.stringContaining(why)], problems: [] });
});

test('beside a loop, an action that was never woken is a note', async () => {
  const { notes, problems } = await explore(
    crew(talker('A', { on: ['Request', 'Act'] }), talker('B', { on: ['Act'] }), talker('C', { on: ['Never'] })),
    { maxSchedules: 10 },
  );
  expect(problems.map(({ kind }) => kind)).toEqual(['loop']);
  expect(notes).toContain('No schedule that was run woke C.Act.');
});

test('a timer may fire before any effect ends, but never before one that must come first', async () => {
  const timed = chart(
    'timed',
    {
      initial: 'working',
      states: {
        working: {
          after: { 50000: 'outer' },
          initial: 'first',
          states: {
            first: {
              invoke: { src: 'work', input: 'Go.', onDone: 'second' },
              after: { 30000: '#inner', 40000: '#never' },
            },
            second: { invoke: { src: 'work', input: 'Go.', onDone: '#done' }, after: { 30000: '#inner' } },
          },
        },
        ...Object.fromEntries(['outer', 'inner', 'never', 'done'].map((id) => [id, { id, ...done }])),
      },
    },
    { actors: { work: ask(talker('A')) } },
  );
  expect((await explore(timed)).ends).toEqual(['done', 'inner', 'outer']);
});

test('a heartbeat beside the work is no loop', async () => {
  const states = {
    working: {
      invoke: { src: 'work', input: 'Go.', onDone: 'done' },
      initial: 'beating',
      states: { beating: { after: { 1000: { target: 'beating', reenter: true } } } },
    },
    done,
  };
  const beating = chart('beating', { initial: 'working', states }, { actors: { work: ask(talker('A')) } });
  expect(await explore(beating, { maxMoves: 50 })).toMatchObject({ exhaustive: true, problems: [] });
});

test("a caller's events are sent only if they are listed, and a cycle of theirs is no loop", async () => {
  const states = {
    waiting: { on: { OK: 'done', AGAIN: 'asking' } },
    asking: { invoke: { src: 'work', input: 'Go.', onDone: 'waiting' } },
    done,
  };
  const gate = chart('gate', { initial: 'asking', states }, { actors: { work: ask(talker('A')) } });
  expect((await explore(gate)).problems).toMatchObject([
    { kind: 'stuck', message: expect.stringContaining('OK or AGAIN') },
  ]);
  const report = await explore(gate, { events: [{ type: 'OK' }, { type: 'AGAIN' }] });
  expect(report).toMatchObject({ problems: [], ends: ['done'], exhaustive: false });
});

test('a person gives each answer, listed or made up', async () => {
  const asking = crew(actor('A', async ({ wait }) => String(await wait('go on', { schema: z.boolean() })), { on }));
  expect((await explore(asking, {}, said)).ends).toEqual(['A:false', 'A:true']);
  expect((await explore(asking, { answers: { 'go on': [true] } }, said)).ends).toEqual(['A:true']);
  await expect(explore(asking, { answers: { 'go on': ['yes'] } })).rejects.toThrow(/"go on" is not valid.*`answers`/);
});

test("no role's own model is called, hooks run, and `results` stands in for a tool", async () => {
  const [call, run] = [vi.fn(), vi.fn()];
  const pay = tool({ name: 'pay', description: 'Pays.', input: z.object({}), run });
  const shout = (request, next) => next(request).then((reply) => ({ ...reply, text: reply.text.toUpperCase() }));
  const clerk = agent({ name: 'Clerk', on, tools: [pay], model: { name: 'real', call }, hooks: { model: shout } });
  const reply = ({ messages }) =>
    messages.at(-1).role === 'tool' ? messages.at(-1).content : { toolCalls: [{ name: 'pay' }] };
  const options = { replies: { Clerk: [reply] }, results: { pay: ['paid', new Error('declined')] } };
  expect((await explore(crew(clerk), options, said)).ends).toEqual(['Clerk:ERROR: DECLINED', 'Clerk:PAID']);
  expect([call.mock.calls, run.mock.calls]).toEqual([[], []]);
});

test("an action's replies come before its role's, and a reply may be an error", async () => {
  const replies = { A: ['of the role'], 'A.Act': ['of the action', new ModelError('quota', 'No money.')] };
  const report = await explore(crew(talker('A', { on })), { replies }, said);
  expect(report).toMatchObject({ ends: ['', 'A:of the action'], endings: { done: 1, quota: 1 }, problems: [] });
  expect(report.notes).toEqual(['`replies.A` was never used.']);
});

test('with no options, the input and the replies are made up, and the report says so', async () => {
  const { endings, notes } = await check(review(BOUNDED));
  expect(endings).toEqual({ done: 3, failed: 1 });
  expect(notes).toEqual([
    'The input "text" was made up.',
    'The replies of Writer.Act were made up.',
    'The replies of Critic.Act were made up.',
  ]);
});

test('an action counts as woken if any input wakes it, or if it is listed as unused', async () => {
  const desk = crew(talker('A', { on }), talker('B', { on: ['Bug'] }), agent({ name: 'Listener' }));
  const kinds = async (options) => (await check(desk, options)).problems.map(({ kind }) => kind);
  expect(await kinds({ input: 'Go.' })).toEqual(['unwoken']);
  expect(await kinds({ input: 'Go.', unused: ['B'] })).toEqual([]);
  expect(await kinds({ inputs: ['Go.', { cause: 'Bug', content: 'Oh.' }] })).toEqual([]);
});

test('code that takes real time is waited for', async () => {
  const actors = {
    promise: fromPromise(() => setTimeout(20)),
    step: step(() => setTimeout(20)),
    callback: fromCallback(({ sendBack }) => void setTimeout(20).then(() => sendBack({ type: 'TICK' }))),
    ask: ask(actor('Slow', ({ model }) => setTimeout(20).then(() => model.text('Speak.')))),
  };
  const states = {
    a: { invoke: { src: 'promise', onDone: 'b' } },
    b: { invoke: { src: 'step', onDone: 'c' } },
    c: { invoke: { src: 'callback' }, on: { TICK: 'd' } },
    d: { invoke: { src: 'ask', input: 'Go.', onDone: 'done' } },
    done,
  };
  expect(await explore(chart('slow', { initial: 'a', states }, { actors }))).toMatchObject({
    exhaustive: true,
    ends: ['done'],
  });
});

test('code that never ends makes the run stuck, and the search not exhaustive', async () => {
  const { problems, exhaustive } = await explore(crew(actor('A', never, { on })), { patienceMs: 30 });
  expect(problems).toMatchObject([{ kind: 'stuck', message: expect.stringContaining('A.Act awaits something') }]);
  expect(exhaustive).toBe(false);
});

test('a chart that spins on a promise is a loop, and does not hang the check', async () => {
  const states = { a: { invoke: { src: 'nothing', onDone: { target: 'a', reenter: true } } } };
  const spinning = chart('spinning', { initial: 'a', states }, { actors: { nothing: fromPromise(async () => {}) } });
  expect((await explore(spinning)).problems).toMatchObject([{ kind: 'loop' }]);
});

test('a run that is not the same each time is refused, and not called exhaustive', async () => {
  let runs = 0;
  const fickle = actor('A', (scope) => scope.step(`step ${++runs}`, () => 'x'), { on });
  await expect(
    explore(
      crew(
        fickle,
        twice('B'),
        actor('C', (scope) => scope.step('same', () => 'x'), { on }),
      ),
    ),
  ).rejects.toThrow(/not the same each time.*beforeEach/);
});

test('an invariant that throws is broken, and a replay tells when the fault is gone', async () => {
  let limit = 1;
  const short = ({ roles }) => expect(roles.A.memory.length).toBeLessThanOrEqual(limit);
  const { problems } = await explore(crew(talker('A', { on })), { invariants: [short] });
  expect(problems).toMatchObject([
    { kind: 'invariant', message: expect.stringMatching(/"short" is broken. expected 2/) },
  ]);
  limit = 2;
  const { reproduced, events } = await problems[0].replay();
  expect([reproduced, events.at(-1).type]).toEqual([false, 'run.ended']);
});

test.each([
  [{ faults: ['fire'] }, /faults.0/],
  [{ replies: { A: 'text' } }, /replies.A: expected a list/],
  [{ replies: { A: [] } }, /replies.A: expected a choice/],
  [{ invariant: [] }, /Unrecognized key: "invariant"/],
  [{ input: 'a', inputs: ['b'] }, /not both/],
  [{ input: 5 }, /The input of crew is not valid/],
  [{ maxSchedules: 0 }, /maxSchedules/],
])('%j is refused', async (options, message) => {
  await expect(check(crew(talker('A', { on })), options)).rejects.toThrow(message);
});

test('a role is refused', () => expect(check(talker('A'))).rejects.toThrow('takes a workflow'));
