// A clean result must not say more than was tested.
import { agent, ask, step, team } from 'rolechart';
import { check, paths } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { chart, talker } from './planted.ts';

const done = { type: 'final' };
const order = (pay = step(() => {})) =>
  chart(
    'order',
    { initial: 'paying', states: { paying: { invoke: { src: 'pay', onDone: 'done' } }, done } },
    { actors: { pay } },
  );
const run = (options) => check(order(), { input: '', ...options });

test('a report with nothing left out has no notes', async () => {
  expect((await run()).notes).toEqual([]);
});

test.each([
  [null, 'null'],
  [0, '0'],
  ['', "''"],
  [Number.NaN, 'NaN'],
])('an invariant that returns %o is broken', async (result, shown) => {
  const invariants = { paid: () => result };
  const message = `invariant "paid" is broken. It returned ${shown}.`;
  expect((await run({ invariants })).problems).toMatchObject([{ message: `The ${message}` }]);
  await expect(paths(order(), { invariants })[0].run()).rejects.toThrow(message);
});

test('an invariant that returns undefined passes, with a note if it also returns values', async () => {
  const invariants = { asserts() {}, approved: ({ status, context }) => status !== 'done' || context?.approvedBy };
  expect(await run({ invariants, faults: ['error'] })).toMatchObject({
    problems: [],
    notes: ['The invariant "approved" sometimes returned undefined, which passes.'],
  });
});

test('paths() names the actors that it does not run', async () => {
  let paid = 0;
  const flow = order(step(() => void paid++));
  const outcomeOf = async (all) => {
    for (const path of all) await path.run();
    return [paid, all.notes];
  };
  expect(await outcomeOf(paths(flow))).toEqual([0, [expect.stringMatching(/^No path runs pay,/)]]);
  expect(await outcomeOf(paths(flow, { outcomes: { pay: { pays: { real: true } } } }))).toEqual([1, []]);
  expect(paths(order(ask(talker('Clerk')))).notes).toEqual([]);
});

test('a replay that stalls does not read as a timer', async () => {
  const asking = (name) => order(step((_, { wait }) => wait(name)));
  const { problems } = await check(asking('signoff'), { input: '', from: asking('approval') });
  expect(problems[0].trace.slice(-2)).toEqual([
    expect.stringMatching(/^the replay stalls/),
    expect.stringMatching(/the run is stranded/),
  ]);
});

test("a trace names an agent's call as `replies` does", async () => {
  const desk = team({ name: 'desk', roles: [agent({ name: 'Clerk', on: ['Request'] })] });
  const invariants = [({ status }) => status !== 'done'];
  const { problems } = await check(desk, { input: 'Go.', replies: { 'Clerk.Reply': ['Hi.'] }, invariants });
  expect(problems[0].trace).toContain('Clerk.Reply: the model says "Hi."');
});
