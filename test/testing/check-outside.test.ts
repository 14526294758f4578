import { setTimeout } from 'node:timers/promises';
import { ask, role, team, turnActions } from 'rolechart';
import { check, paths } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { assign, fromCallback, fromPromise, raise, setup } from 'xstate';
import { BOUNDED, chart, review, talker } from './planted.ts';

const done = { type: 'final' };
const work = ask(talker('A'));
const quick = fromPromise(async () => 1);
const run = (workflow, options = {}) => check(workflow, { input: 'Go.', replies: {}, ...options });
const of = (states, actors) => chart('w', { initial: 'start', states: { ...states, limbo: {}, done } }, { actors });
const STUCK = [{ kind: 'stuck', message: 'The run waits for ever in limbo.' }];

test.each([
  ['a slower promise', fromPromise(() => setTimeout(5))],
  ['an ask', work],
])('a promise may end after %s', async (_, slow) => {
  const region = (src) => {
    const onDone = { target: 'done', actions: assign({ last: src }) };
    return { initial: 'busy', states: { busy: { invoke: { src, input: 'Go.', onDone } }, done } };
  };
  const onDone = [{ guard: ({ context }) => context.last === 'slow', target: 'done' }, { target: 'limbo' }];
  const start = { type: 'parallel', states: { left: region('quick'), right: region('slow') }, onDone };
  const report = await run(of({ start }, { quick, slow }));
  expect(report).toMatchObject({ exhaustive: true, endings: { done: expect.any(Number) }, problems: STUCK });
  expect(report.problems[0].trace).toContain('the promise quick resolves');
  expect((await report.problems[0].replay()).reproduced).toBe(true);
});

test('a timer may fire before a promise ends, and so wake a role', async () => {
  const states = {
    start: { invoke: { src: 'quick', onDone: 'done' }, after: { 1000: 'late' } },
    late: { invoke: { src: 'work', input: 'Go.', onDone: 'done' } },
  };
  expect(await run(of(states, { quick, work }))).toMatchObject({
    exhaustive: true,
    endings: { done: 3 },
    problems: [],
  });
});

test('an error is put in a promise, in a workflow and in a role', async () => {
  const workflow = of({ start: { invoke: { src: 'quick', onDone: 'done', onError: 'limbo' } } }, { quick });
  const machine = setup({ actors: { quick }, actions: turnActions }).createMachine({
    initial: 'idle',
    on: { ABORT: '.idle' },
    states: {
      idle: { tags: 'idle', on: { TURN: 'busy' } },
      busy: { invoke: { src: 'quick', onDone: 'idle', onError: 'limbo' } },
      limbo: {},
    },
  });
  const crew = team({ name: 'crew', roles: [role({ name: 'R', on: ['Request'], machine, actions: {} })] });
  for (const subject of [workflow, crew]) {
    expect((await run(subject)).problems).toEqual([]);
    const { problems } = await run(subject, { faults: ['error'] });
    expect(problems).toMatchObject([{ kind: 'stuck', message: expect.stringContaining('in limbo') }]);
  }
});

test('a callback that its chart listens to leaves a gap, until its events are listed', async () => {
  const actors = { work, ticker: fromCallback(() => {}) };
  const invoke = [{ src: 'ticker' }, { src: 'work', input: 'Go.', onDone: 'done' }];
  const ticking = of({ start: { invoke, on: { TICK: 'limbo' } } }, actors);
  expect(await run(ticking)).toMatchObject({ exhaustive: false, gaps: [expect.stringMatching(/^ticker sends/)] });
  expect(await run(ticking, { events: [{ type: 'TICK' }] })).toMatchObject({ exhaustive: true, problems: STUCK });
  expect((await run(of({ start: { invoke } }, actors))).exhaustive).toBe(true);
});

test('a role behind an event that nothing sent is a note, and an event that the chart raises is none', async () => {
  const states = {
    start: { invoke: { src: 'work', input: 'Go.', onDone: { actions: raise({ type: 'END' }) } } },
    helping: { invoke: { src: 'help', input: 'Go.', onDone: 'done' } },
  };
  const start = { ...states.start, on: { HELP: 'helping', END: 'done' } };
  const { problems, notes } = await run(of({ ...states, start }, { work, help: ask(talker('B')) }));
  expect(problems).toEqual([]);
  expect(notes.slice(1)).toEqual([
    expect.stringMatching(/^No schedule sent HELP\./),
    'No schedule that was run woke B.',
  ]);
});

test('a role that a crash keeps from being asked is not a second problem', async () => {
  const broken = of({ start: { invoke: { src: 'work', input: () => undefined, onDone: 'done' } } }, { work });
  expect((await run(broken)).problems.map(({ kind }) => kind)).toEqual(['crash']);
});

test('data that never fits the schema is refused, and text that never does is noted', async () => {
  const given = (...Critic) => ({ input: 'Go.', replies: { Writer: ['a draft'], Critic } });
  const workflow = review(BOUNDED);
  await expect(check(workflow, given({ good: true }))).rejects.toThrow(/None of the `replies` for Critic fits.* ok:/);
  expect(() => paths(workflow, given({ good: true }))).toThrow(/None of the `replies` for judge fits.* ok:/);
  for (const replies of [['Hm.'], [{ good: true }, { ok: true }]]) {
    expect(paths(workflow, given(...replies)).length).toBeGreaterThan(0);
    const { problems, notes } = await check(workflow, given(...replies));
    expect([problems, notes.some((note) => note.startsWith('No schedule got the work done.'))]).toEqual([
      [],
      replies.length === 1,
    ]);
  }
});
