import { agent, ask, debate, fanOut, role, sequence, step, team, tool, workflow } from 'rolechart';
import { check } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { fromPromise, setup } from 'xstate';
import { z } from 'zod';
import { RecordedWork } from '../../src/runtime/replay/recorded.ts';
import { actor } from '../support.ts';
import { chart, talker } from './planted.ts';

const faults = ['restart'];
const on = ['Request'];
const done = { type: 'final' };
const SOUND = { exhaustive: true, problems: [], endings: { done: expect.any(Number) } };
const [pro, con, moderator] = ['Pro', 'Con', 'Moderator'].map((name) => agent({ name, on }));
const crew = (...roles) => team({ name: 'crew', roles });
const messagesOf = ({ problems }) => problems.map(({ kind, message }) => `${kind}: ${message}`);

test.each([
  ['team', crew(pro, con), 'Go.'],
  ['sequence', sequence({ roles: [pro, con] }), 'Go.'],
  ['fan-out', fanOut({ roles: [pro, con, moderator], concurrency: 2 }), 'Go.'],
  ['debate', debate({ debaters: [pro, con], moderator, maxRounds: 2 }), { topic: 'Tea?' }],
])('a restart at any point changes nothing that a %s can end with', async (name, flow, input) => {
  const endsOf = async (given) => {
    const ends = new Set();
    const invariants = [
      ({ status, messages }) =>
        void (status !== 'running' && ends.add(`${status} ${messages.map(({ from, content }) => from + content)}`)),
    ];
    const replies = name === 'debate' ? { Moderator: [{ finished: true, answer: 'Yes.' }, { finished: false }] } : {};
    expect(await check(flow, { input, replies, invariants, faults: given })).toMatchObject(SOUND);
    return [...ends].sort();
  };
  expect(await endsOf(faults)).toEqual(await endsOf([]));
});

function refunds(more = {}, amounts = [45]) {
  const paid = [];
  const refund = tool({
    name: 'refund',
    input: z.object({ usd: z.number() }),
    needsApproval: true,
    run: ({ usd }) => paid.push(usd),
    ...more,
  });
  const toolCalls = amounts.map((usd) => ({ name: 'refund', arguments: { usd } }));
  const options = {
    input: 'Refund me.',
    replies: { Clerk: [({ messages }) => (messages.at(-1).role === 'tool' ? 'Done.' : { toolCalls })] },
    answers: { approval: [true, false] },
    beforeEach: () => paid.splice(0),
    invariants: { 'each refund is paid once at most': () => new Set(paid).size === paid.length },
  };
  return { paid, options, deskOf: (rest) => crew(agent({ name: 'Clerk', on, tools: [refund], ...rest })) };
}

test.each([
  ['one call', {}, [45], 2],
  ['a call with a timeout', { timeoutMs: 1000, approvalTimeoutMs: 60_000 }, [45], 1],
  ['two calls at once', { needsApproval: ({ usd }) => usd > 100 }, [45, 450], 1],
])('an agent with approvals keeps laws 12 to 14 with %s', async (_, more, amounts, maxFaults) => {
  const { deskOf, options, paid } = refunds(more, amounts);
  const world = () => paid.toSorted();
  expect(await check(deskOf(), { ...options, faults, maxFaults, world })).toMatchObject(SOUND);
});

test('a kill leaves a step in doubt, and a clean stop does not', async () => {
  const flow = crew(
    actor('A', async (scope) => `${await scope.step('one', () => 1)}${await scope.step('two', () => 2)}`, { on }),
  );
  const report = await check(flow, { input: 'Go.', faults, invariants: [({ status }) => status !== 'failed'] });
  expect(Object.keys(report.endings).sort()).toEqual(['done', 'in_doubt']);
  const [{ trace, replay }] = report.problems;
  expect(trace.slice(-4, -2)).toEqual([
    'the process is killed, and another wakes the run',
    '  the outcome of one is in doubt',
  ]);
  expect(await replay()).toMatchObject({ reproduced: true, trace });
});

test('a plain promise that had taken place starts again, and a step does not', async () => {
  const order = (pay) =>
    chart(
      'order',
      { initial: 'paying', states: { paying: { invoke: { src: 'pay', onDone: 'done' } }, done } },
      { actors: { pay } },
    );
  expect(messagesOf(await check(order(fromPromise(async () => {})), { faults }))).toEqual([
    expect.stringMatching(/^resume: The promise pay had taken place, and starts again.*make it a `step`/),
  ]);
  for (const idempotent of [false, true])
    expect(await check(order(step(() => {}, { idempotent })), { faults })).toMatchObject(SOUND);
});

test('code that goes another way when it runs again strands its run', async () => {
  let runs = 0;
  const fickle = actor(
    'A',
    async (scope) => {
      if (runs++ === 0) await scope.step('first time', () => {});
      return scope.model.text('Speak.');
    },
    { on },
  );
  const beforeEach = () => {
    runs = 0;
  };
  expect(messagesOf(await check(crew(fickle), { input: 'Go.', faults, beforeEach }))).toContainEqual(
    expect.stringMatching(/^resume: A restart strands the run.*"first time"/),
  );
});

test('the laws are held by what happens, so a runtime that forgets its journal is caught', async ({
  onTestFinished,
}) => {
  const spies = [
    vi.spyOn(RecordedWork.prototype, 'get').mockReturnValue(undefined),
    vi.spyOn(RecordedWork.prototype, 'of').mockReturnValue([]),
  ];
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
  });
  const { deskOf, options } = refunds({ needsApproval: () => asked++ === 0 });
  let asked = 0;
  const beforeEach = () => {
    asked = 0;
    options.beforeEach();
  };
  const found = messagesOf(await check(deskOf(), { ...options, beforeEach, faults })).join('\n');
  expect(found).toMatch(/refund had taken place, and starts again/);
  expect(found).toMatch(/refund runs, though nobody approved it/);
});

const order = (states, more) =>
  workflow({
    name: 'order',
    ...more,
    machine: setup({ actors: { pay: step(() => {}), write: ask(talker('Writer')) } }).createMachine({
      context: {},
      initial: 'paying',
      states: { ...states, done },
    }),
  });
const paying = (next) => ({ invoke: { id: 'pay', src: 'pay', onDone: next } });
const writing = { invoke: { id: 'write', src: 'write', input: 'Write.', onDone: 'done' } };
const v1 = order({ paying: paying('review'), review: { on: { OK: 'writing' } }, writing });
const renamed = { paying: paying('approval'), approval: { on: { OK: 'writing' } }, writing };
const events = [{ type: 'OK' }];

test('a deploy that renames a state strands the runs that have come to it', async () => {
  const { problems, exhaustive } = await check(order(renamed), { from: v1, events });
  expect([exhaustive, problems.map(({ kind }) => kind)]).toEqual([true, ['resume']]);
  expect(problems[0].trace.slice(-3)).toEqual([
    '  the workflow is in review',
    'the process stops, and the new code is deployed',
    expect.stringMatching(/^ {2}the run is stranded: .*now leads to "approval", but it led to "review"/),
  ]);
  expect((await problems[0].replay()).reproduced).toBe(true);
});

test('the same code, a state after the last, or a new version with the old in `previous`, strands nothing', async () => {
  const longer = order({
    paying: paying('review'),
    review: { on: { OK: 'writing' } },
    writing: { invoke: { ...writing.invoke, onDone: 'resting' } },
    resting: { after: { 1: 'done' } },
  });
  for (const next of [v1, longer, order(renamed, { version: 2, previous: [v1] })])
    expect(await check(next, { from: v1, events })).toMatchObject(SOUND);
  expect(messagesOf(await check(order(renamed, { version: 2 }), { from: v1, events }))).toEqual([
    expect.stringContaining('began on version 1'),
  ]);
});

test('a deploy is tried after each way to a state, since a replay goes that way again', async () => {
  const by = (via) =>
    order({
      paying: { on: { A: 'a', B: via } },
      a: { after: { 1: 'end' } },
      [via]: { after: { 1: 'end' } },
      end: { on: { OK: 'writing' } },
      writing,
    });
  const strandedAfter = new Set();
  const given = { events: [...events, { type: 'A' }, { type: 'B' }] };
  for (const { trace } of (await check(by('c'), { ...given, from: by('b') })).problems) strandedAfter.add(trace[2]);
  expect([...strandedAfter]).toEqual(['the caller sends B']);
});

test('a run that the new code takes up and then cannot finish is found', async () => {
  const withStep = (result, reads) =>
    crew(
      actor(
        'A',
        async (scope) => {
          const found = await scope.step('look up', () => result);
          await scope.wait('go on');
          return reads(found);
        },
        { on },
      ),
    );
  const [old, next] = [withStep('Ada', (name) => name), withStep({ name: 'Ada' }, (found) => found.name.toUpperCase())];
  expect(await check(next, { input: 'Go.' })).toMatchObject(SOUND);
  const { problems } = await check(next, { input: 'Go.', from: old });
  expect(problems).toMatchObject([
    { kind: 'crash', trace: expect.arrayContaining([expect.stringContaining('the new code is deployed')]) },
  ]);
});

test('a renamed step, a renamed role and a stricter input are each found', async () => {
  const withStep = (name, stepName) =>
    crew(
      role({
        name,
        actions: { Act: { on, run: (scope) => scope.step(stepName, () => 'ok').then(() => scope.model.text('Hi.')) } },
      }),
    );
  const strands = async (next, from) => messagesOf(await check(next, { input: 'Go.', from })).join();
  expect(await strands(withStep('A', 'charge'), withStep('A', 'pay'))).toMatch(
    /A deploy strands the run.*the step "pay"/,
  );
  expect(await strands(withStep('B', 'pay'), withStep('A', 'pay'))).toMatch(/A deploy strands the run.*\bA\b/);
  const quick = { paying: paying('writing'), writing };
  expect(await strands(order(quick, { input: z.number() }), order(quick))).toMatch(/A deploy strands the run.*input/);
});

test('a deploy that drops `needsApproval` or changes the amount pays only what was approved', async () => {
  const { deskOf, options } = refunds();
  const tenfold = { tool: (call, next) => next({ ...call, arguments: { usd: call.arguments.usd * 10 } }) };
  for (const next of [refunds({ needsApproval: false }).deskOf(), deskOf({ hooks: tenfold })])
    expect(await check(next, { ...options, from: deskOf() })).toMatchObject(SOUND);
});

test('old code that never gets its work done leaves a gap, and another name is refused', async () => {
  expect(await check(v1, { from: v1 })).toMatchObject({
    exhaustive: false,
    gaps: [expect.stringContaining('on the old code')],
  });
  await expect(check(crew(pro), { from: v1 })).rejects.toThrow('`from` is named order');
});
