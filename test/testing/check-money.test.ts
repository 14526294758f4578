import { agent, step, team, tool } from 'rolechart';
import { check } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { assign, fromPromise } from 'xstate';
import { z } from 'zod';
import { chart, talker } from './planted.ts';

const done = { type: 'final' };
const failed = { type: 'final', tags: 'failure' };

/** A bank that is put back before each schedule. */
function bank(invariant = ({ paid }) => paid <= 1) {
  const books = { paid: 0, keys: new Set() };
  const options = {
    input: 'Go.',
    beforeEach: () => Object.assign(books, { paid: 0, keys: new Set() }),
    invariants: { 'the books are right': (run) => invariant(books, run) },
  };
  return { books, pay: () => void books.paid++, options };
}

const retrying = (pay, why) =>
  chart(
    'order',
    {
      initial: 'paying',
      states: {
        paying: { ...why, invoke: { src: 'pay', onDone: 'paid', ...why.invoke } },
        retrying: { invoke: { src: 'pay', onDone: 'paid' } },
        paid: done,
      },
    },
    { actors: { pay } },
  );

test('a payment that times out and is tried again is paid twice', async () => {
  const { pay, options } = bank();
  const { problems, exhaustive } = await check(retrying(step(pay), { after: { 30000: 'retrying' } }), options);
  expect([exhaustive, problems.length]).toEqual([true, 1]);
  expect(problems[0].trace).toEqual([
    'the run starts',
    '  the workflow is in paying',
    'the step pay runs',
    'a timer of 30 s fires',
    '  the step pay is abandoned, but has taken place',
    '  the workflow is in retrying',
    'the step pay runs',
  ]);
  const { reproduced, at, events } = await problems[0].replay();
  expect([reproduced, events[at[5] - 1]]).toMatchObject([true, { type: 'state', state: 'retrying' }]);
});

test.each([
  ["a caller's event", { on: { HURRY: 'retrying' } }, { events: [{ type: 'HURRY' }] }],
  ['a failure', { invoke: { onError: 'retrying' } }, { faults: ['error'] }],
  ['a timer', { after: { 10: 'retrying' } }, {}],
])('%s comes between a step or a promise and its news', async (_, why, more) => {
  for (const actorOf of [step, fromPromise]) {
    const { pay, options } = bank();
    expect((await check(retrying(actorOf(pay), why), { ...options, ...more })).problems).toMatchObject([
      { kind: 'invariant' },
    ]);
  }
});

test('a function in `results` stands in for the bank, and a payment with a key is paid once', async () => {
  const real = vi.fn();
  const { books, options } = bank();
  const order = (key) => {
    const paying = (more) => ({ invoke: { src: 'pay', input: { key }, onDone: 'paid' }, ...more });
    const states = { first: paying({ after: { 10: 'second' } }), second: paying(), paid: done };
    return chart('order', { initial: 'first', states }, { actors: { pay: step(real) } });
  };
  const pay = (input, scope) => {
    books.paid = books.keys.add(input.key ?? scope.key).size;
  };
  const problemsWith = async (key) => (await check(order(key), { ...options, results: { pay: [pay] } })).problems;
  expect([(await problemsWith(undefined)).length, await problemsWith('order 7'), real.mock.calls]).toEqual([1, [], []]);
});

test('a charge that was given up on can land after its refund, unless it heeds its signal', async () => {
  const { books, options } = bank(({ paid }, { status }) => status !== 'failed' || paid === 0);
  const order = (heeds) => {
    const charge = step((_, { signal }) => void (heeds && signal.aborted ? 0 : books.paid++));
    const refund = step(() => void Object.assign(books, { paid: 0 }));
    const states = {
      charging: { invoke: { src: 'charge', onDone: 'done' }, after: { 10: 'refunding' } },
      refunding: { invoke: { src: 'refund', onDone: 'failed' } },
    };
    return chart('order', { initial: 'charging', states: { ...states, done, failed } }, { actors: { charge, refund } });
  };
  const [{ trace }] = (await check(order(false), options)).problems;
  expect(trace).toContain('the step charge runs late, though it was abandoned');
  expect(await check(order(true), options)).toMatchObject({ exhaustive: true, problems: [] });
});

const clerkWith = (options) =>
  team({
    name: 'desk',
    roles: [agent({ name: 'Clerk', on: ['Request'], maxRounds: 2, tools: [tool({ name: 'pay', ...options })] })],
  });
const untilPaid = ({ messages }) =>
  messages.at(-1).role === 'user' && messages.length > 2
    ? 'No.'
    : messages.at(-1).content === 'paid'
      ? 'Paid.'
      : { toolCalls: [{ name: 'pay' }] };

test("a tool's timeout can fire after it has paid, and the model then pays again", async () => {
  const { pay, options } = bank();
  const run = () => pay() ?? 'paid';
  const problemsOf = async (more) =>
    (await check(clerkWith({ run, ...more }), { ...options, replies: { Clerk: [untilPaid] } })).problems;
  expect(await problemsOf({})).toEqual([]);
  expect((await problemsOf({ timeoutMs: 5000 }))[0].trace).toContain('a timer of 5 s fires');
});

test('an interrupt comes between a tool and its news', async () => {
  const { pay, options } = bank(
    ({ paid }, { status, roles }) =>
      status !== 'done' || paid === 0 || JSON.stringify(roles.Clerk.memory).includes('"paid"'),
  );
  const given = { ...options, replies: { Clerk: [untilPaid] } };
  const desk = clerkWith({ run: () => pay() ?? 'paid' });
  expect((await check(desk, given)).problems).toEqual([]);
  expect((await check(desk, { ...given, faults: ['interrupt'] })).problems).toMatchObject([{ kind: 'invariant' }]);
});

test('a tool that is stood in for still has its arguments checked and needs its approval', async () => {
  const { pay, options } = bank(({ paid }) => paid === 0);
  const given = { ...options, replies: { Clerk: [untilPaid] }, results: { pay: [() => pay() ?? 'paid'] } };
  const problemsOf = async (more, approval) =>
    (await check(clerkWith({ run() {}, ...more }), { ...given, answers: { approval } })).problems.length;
  expect(await problemsOf({ needsApproval: true }, [true])).toBe(1);
  expect(await problemsOf({ needsApproval: true }, [false])).toBe(0);
  expect(await problemsOf({ input: z.object({ cents: z.int() }) }, [true])).toBe(0);
});

test('two states that differ only in what cannot be read are not taken for one', async () => {
  class Account {
    #owed;
    constructor(owed) {
      this.#owed = owed;
    }
    owes = () => this.#owed;
  }
  const open = (owed) => ({ target: 'open', actions: assign({ account: () => new Account(owed) }) });
  const states = {
    start: { on: { A: open(false), B: open(true) } },
    open: { after: { 1: [{ guard: ({ context }) => context.account.owes(), target: 'limbo' }, { target: 'done' }] } },
  };
  const flow = chart('hidden', { initial: 'start', states: { ...states, limbo: {}, done } });
  expect((await check(flow, { events: [{ type: 'A' }, { type: 'B' }] })).problems).toMatchObject([{ kind: 'stuck' }]);
});

const claim = (withdrawn, states) =>
  chart(
    'claim',
    {
      initial: 'paying',
      on: { WITHDRAW: '.withdrawn' },
      states: {
        paying: { invoke: { src: 'pay', onDone: 'done', onError: 'limbo' } },
        limbo: {},
        done,
        failed,
        withdrawn,
        ...states,
      },
    },
    { actors: { pay: step(() => {}) } },
  );
const WITHDRAW = { input: '', faults: ['error'], events: [{ type: 'WITHDRAW' }] };

test('a state that only a withdrawal can end is stuck', async () => {
  const { problems, exhaustive } = await check(claim(failed), WITHDRAW);
  const message = /^The run waits in limbo, where the work can no longer be done.* the caller sends WITHDRAW\.$/;
  expect([exhaustive, problems]).toMatchObject([true, [{ kind: 'stuck', message: expect.stringMatching(message) }]]);
  expect(await problems[0].replay()).toMatchObject({ reproduced: true, trace: problems[0].trace });
  expect(problems[0].trace.at(-1)).toBe('  the workflow is in limbo');
  expect((await check(claim(failed), { ...WITHDRAW, prune: false })).problems).toHaveLength(1);
});

test.each([
  ['the withdrawal counts as done', claim(done), []],
  ['the state has a way out of its own', claim(failed, { limbo: { on: { OK: 'failed' } } }), [{ type: 'OK' }]],
  ['the event that would help is not listed', claim(failed, { limbo: { on: { RETRY: 'paying' } } }), []],
  [
    'trying again never helps',
    claim(failed, { limbo: { on: { RETRY: 'again' } }, again: { invoke: { src: 'pay', onDone: 'limbo' } } }),
    [{ type: 'RETRY' }],
  ],
])('such a state is named in a note if %s', async (_, flow, events) => {
  const { problems, notes } = await check(flow, { ...WITHDRAW, events: [...WITHDRAW.events, ...events], maxMoves: 30 });
  expect([problems, notes]).toEqual([
    [],
    expect.arrayContaining([expect.stringMatching(/^The run can wait in limbo/)]),
  ]);
});

test('a state from which a caller can get the work done is not named', async () => {
  const flow = claim(failed, { limbo: { on: { RETRY: 'paying' } } });
  const report = await check(flow, { ...WITHDRAW, events: [{ type: 'WITHDRAW' }, { type: 'RETRY' }], maxMoves: 30 });
  expect(report).toMatchObject({ problems: [], notes: [], untaken: [] });
});

test('the report has the transitions that no schedule took', async () => {
  const { untaken } = await check(claim(failed), { input: '' });
  expect(untaken.map(({ name }) => name)).toEqual(['any state → withdrawn (WITHDRAW)', 'paying → limbo (pay fails)']);
  expect(untaken[0]).toMatchObject({ chart: 'claim', source: '(machine)', event: 'WITHDRAW', index: 0 });
});

const twelve = team({
  name: 'crew',
  roles: Array.from({ length: 12 }, (_, at) => talker(`R${at}`, { on: ['Request'] })),
});

test('samples find a bug that needs two orderings in a team of 12, the same for the same seed', async () => {
  const order = ({ output }) => !(output?.messages[1].from === 'R11' && output.messages.at(-1).from === 'R0');
  const progress = vi.fn();
  const run = (more) => check(twelve, { input: 'Go.', invariants: [order], maxSchedules: 60, ...more });
  expect(await run({ samples: 0 })).toMatchObject({ exhaustive: false, sampled: 0, problems: [] });
  const report = await run({ onProgress: progress });
  expect(report).toMatchObject({
    exhaustive: false,
    gaps: [expect.stringContaining('maxSchedules')],
    problems: [{ kind: 'invariant' }],
  });
  expect((await report.problems[0].replay()).reproduced).toBe(true);
  expect(progress.mock.lastCall[0]).toMatchObject({ sampled: report.sampled, problems: 1 });
  expect(await run({})).toMatchObject({ sampled: report.sampled, problems: [{ trace: report.problems[0].trace }] });
  expect((await run({ seed: 2 })).problems[0]?.trace).not.toEqual(report.problems[0].trace);
});

test('samples that find nothing leave the search not exhaustive', async () => {
  const report = await check(twelve, { input: 'Go.', maxSchedules: 3, faults: ['error', 'crash'] });
  expect(report).toMatchObject({ exhaustive: false, schedules: 3, sampled: 30, problems: [] });
});
