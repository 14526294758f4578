import { agent, ask, debate, role, step, team, tool } from 'rolechart';
import { paths } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { assign, createMachine, fromPromise } from 'xstate';
import { z } from 'zod';
import { actor } from '../support.ts';
import { BOUNDED, chart, REVIEW_REPLIES, review, talker } from './planted.ts';

const done = { type: 'final' };
const namesOf = (all) => all.map(({ name }) => name);

async function play(all) {
  const played = [];
  for (const path of all) played.push(await path.run());
  return played;
}

test("a workflow's paths have each reply, failure and interrupt, and all of them play", async () => {
  const all = paths(review(BOUNDED), { input: '', replies: REVIEW_REPLIES });
  expect(namesOf(all)).toMatchInlineSnapshot(`
    [
      "write fails ⇒ an error",
      "write says "a draft" → judge says {"ok":true} ⇒ done",
      "write says "a draft" → judge is interrupted ⇒ an error",
      "write says "a draft" → judge fails ⇒ an error",
      "write is interrupted → judge says {"ok":true} ⇒ done",
      "write says "a draft" → judge says {"ok":false} → write says "a draft" → judge says {"ok":false} → write says "a draft" → judge says {"ok":false} ⇒ rejected",
    ]
  `);
  expect(all.coverage).toEqual({ total: 4, covered: 4, unreached: [], exhaustive: true });
  const endings = (await play(all)).map(({ error }) => error?.code ?? 'done');
  expect(new Set(endings)).toEqual(new Set(['done', 'failed', 'interrupted']));
});

test('it names the transitions that the replies do not reach', () => {
  expect(paths(review(BOUNDED), { replies: { Critic: [{ ok: true }] } }).coverage).toMatchObject({
    covered: 2,
    unreached: ['judging → writing (judge is done, if hasRoundsLeft)', 'judging → rejected (judge is done, otherwise)'],
  });
});

test("a role's paths take its `always` edges, and run its real actions", async () => {
  const loud = async ({ model }) => (await model.text('Speak.')).toUpperCase();
  const actions = {
    Draft: { on: ['Request'], run: loud },
    Mend: { on: ['Bug'], run: loud },
    Never: { on: ['Bug'], run: loud },
  };
  const all = paths(role({ name: 'Writer', actions }), { replies: { 'Writer.Draft': ['a draft'], Writer: ['a fix'] } });
  expect(all.coverage.unreached).toEqual([
    'thinking → acting.Never (always, if isCausedBy)',
    'thinking → idle (always, otherwise)',
    'acting.Never → idle (Never is done)',
    'acting.Never → idle (Never fails)',
  ]);
  const ends = (await play(all)).map(({ output, error }) => error?.code ?? output.interrupted ?? output.content);
  expect(new Set(ends)).toEqual(new Set(['A DRAFT', 'A FIX', 'failed', true]));
});

test('a path fails when the real role does not do what its reply says', async () => {
  const contrary = actor('Critic', async ({ model }) =>
    JSON.stringify({ ok: !JSON.parse(await model.text('Judge.')).ok }),
  );
  const onDone = [{ guard: ({ event }) => event.output.data.ok, target: 'done' }, { target: 'rejected' }];
  const states = { judging: { invoke: { src: 'judge', input: 'Judge.', onDone } }, done, rejected: done };
  const judged = chart(
    'judged',
    { initial: 'judging', states },
    { actors: { judge: ask(contrary, { output: z.object({ ok: z.boolean() }) }) } },
  );
  const path = paths(judged).find(({ name }) => name.endsWith('⇒ done'));
  await expect(path.run()).rejects.toThrow(
    /At step 1 \(judge says {"ok":true}\), the chart should be in done.*It is in rejected/,
  );
});

test('a path fails when a real action crashes, or an invariant is broken', async () => {
  const [crashing] = paths(actor('A', () => null.text)).filter(({ name }) => name.includes('is done'));
  await expect(crashing.run()).rejects.toThrow(/Act fails: Cannot read/);
  const invariants = { 'one round': ({ context }) => context.rounds < 2 };
  await expect(play(paths(review(BOUNDED), { invariants }))).rejects.toThrow('the invariant "one round" is broken');
});

test('timers fire in the orders that time allows, on a virtual clock', async () => {
  const machine = createMachine({
    initial: 'waiting',
    states: {
      waiting: { after: { 86400000: 'reminded', 172800000: 'done' }, on: { OK: 'done' } },
      reminded: { after: { 1000: 'done' } },
      done,
    },
  });
  const all = paths(machine);
  expect(namesOf(all)).toEqual(['OK ⇒ done', 'a timer of 1 d fires → a timer of 1 s fires ⇒ done']);
  expect(all.coverage.unreached).toEqual(['waiting → done (after 172800000)']);
  await play(all);
});

test('parallel states may ask one role, and each gets its own reply', async () => {
  const say = ask(talker('A'));
  const region = (id) => ({
    initial: 'asking',
    states: {
      asking: {
        invoke: {
          id,
          src: 'say',
          input: id,
          onDone: [{ guard: ({ event }) => event.output.content === 'yes', target: 'yes' }, 'no'],
        },
      },
      yes: done,
      no: done,
    },
  });
  const both = chart(
    'both',
    { type: 'parallel', states: { left: region('left'), right: region('right') } },
    { actors: { say } },
  );
  const all = paths(both, { replies: { A: ['yes', 'no'] } });
  expect(all.coverage.unreached).toEqual([]);
  await play(all);
});

test('an actor with given outcomes never runs, and one with none says what is missing', async () => {
  const fetch = vi.fn();
  const invoke = (src, next) => ({
    src,
    onDone: [{ guard: ({ event }) => event.output.found, target: next }, 'done'],
    onError: 'done',
  });
  const states = { a: { invoke: invoke('promise', 'b') }, b: { invoke: invoke('step', 'done') }, done };
  const fetching = chart(
    'fetching',
    { initial: 'a', states },
    { actors: { promise: fromPromise(fetch), step: step(fetch) } },
  );
  const both = { finds: { output: { found: true } }, misses: { output: { found: false } } };
  const all = paths(fetching, { outcomes: { promise: both, step: both } });
  await play(all);
  expect([all.coverage.unreached, fetch.mock.calls]).toEqual([[], []]);
  await expect(play(paths(fetching))).rejects.toThrow(/promise is done\), the chart throws.*under `outcomes`/s);
});

test('a counter is followed to its limit, and a walk that was cut says so', () => {
  const counting = createMachine({
    context: { count: 0, heard: '' },
    initial: 'a',
    states: {
      a: {
        always: { guard: ({ context }) => context.count === 30, target: 'done' },
        on: {
          SAY: {
            actions: assign(({ context, event }) => ({ count: context.count + 1, heard: context.heard + event.word })),
          },
        },
      },
      done,
    },
  });
  const events = ['x', 'y'].map((word) => ({ type: 'SAY', word }));
  expect(paths(counting, { events }).coverage).toMatchObject({ unreached: [], exhaustive: false });
  expect(paths(counting, { events, maxSteps: 10 }).coverage.unreached).toEqual([
    'a → done (always, if context.count === 30)',
  ]);
});

test('a cycle of eventless transitions fails its path, and does not hang the walk', async () => {
  const all = paths(
    createMachine({ initial: 'a', states: { a: { on: { GO: 'b' } }, b: { always: 'c' }, c: { always: 'b' } } }),
  );
  expect(namesOf(all)).toEqual(['GO ⇒ the chart throws']);
  await expect(play(all)).rejects.toThrow('Infinite loop');
});

test('an agent, a team and a debate need nothing but replies', async () => {
  const run = vi.fn(() => 'seen');
  const alice = agent({
    name: 'Alice',
    maxRounds: 2,
    tools: [tool({ name: 'look', description: 'Looks.', input: z.object({}), run })],
  });
  const replies = { Alice: ['Hello.', { toolCalls: [{ name: 'look' }] }] };
  const played = await play(paths(alice, { replies }));
  expect(played.map(({ output }) => output?.content)).toContain('Hello.');
  expect(run).toHaveBeenCalled();
  for (const workflow of [
    team({ name: 'crew', roles: [talker('A', { on: ['Request'] })] }),
    debate({ debaters: [alice, talker('B')], moderator: talker('M') }),
  ]) {
    expect((await play(paths(workflow))).some(({ output }) => output)).toBe(true);
  }
});

test.each([
  [{ outcomes: { wirte: {} } }, /"wirte", but the chart's actors are: write, judge/],
  [{ outcomes: { write: ['text'] } }, /expected outcomes, by name/],
  [{ replies: { Writer: [() => 'text'] } }, /must know each reply/],
  [{ reply: {} }, /Unrecognized key: "reply"/],
])('%j is refused', (options, message) => expect(() => paths(review(BOUNDED), options)).toThrow(message));
