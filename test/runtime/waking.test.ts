// What a run does must not depend on whether a process held it meanwhile.
import { ask, role, step, workflow } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { expect, test, vi } from 'vitest';
import { assign, createMachine, setup } from 'xstate';
import { tempPath } from '../sqlite/files.ts';
import { actor, failureOf, settle } from '../support.ts';
import { clerk, service } from './restarts.ts';

const DEADLINE_MS = 700;
const final = (output) => ({ type: 'final', output });

/** An offer that a person or an event accepts, unless the deadline comes first. */
function offer(kind) {
  const timeoutMs = kind === 'a wait' ? DEADLINE_MS : undefined;
  const chart = setup({ actors: { asking: step((_, { wait }) => wait('ok', { timeoutMs })) } }).createMachine({
    initial: 'open',
    states: {
      open: {
        invoke: { id: 'asking', src: 'asking', onDone: 'accepted', onError: 'expired' },
        on: { ACCEPT: 'accepted' },
        after: timeoutMs ? {} : { [DEADLINE_MS]: 'expired' },
      },
      accepted: final('accepted'),
      expired: final('expired'),
    },
    output: ({ event }) => event.output,
  });
  const outer = setup({ actors: { chart } }).createMachine({
    initial: 'open',
    states: {
      open: { invoke: { id: 'inner', src: 'chart', onDone: 'ended' }, on: { ACCEPT: 'accepted' } },
      accepted: final('accepted'),
      ended: final(({ event }) => event.output),
    },
    output: ({ event }) => event.output,
  });
  return workflow({ name: 'offer', machine: kind === 'a nested chart' ? outer : chart });
}

const KINDS = ['a chart', 'a nested chart', 'a wait'];
const cases = KINDS.flatMap((kind) => ['answer', 'send'].map((how) => [kind, how]));

async function leftFor(ms, flow, options = {}) {
  const shop = service(options);
  const handle = await shop.begin(flow);
  const [wait] = await handle.waiting();
  await shop.system.stop();
  await shop.clock.advance(ms);
  return { shop, wait };
}

test.each(cases)('the deadline of %s that passed while nothing ran comes before a late %s', async (kind, how) => {
  for (const [ms, isReady] of [
    [DEADLINE_MS - 1, false],
    [DEADLINE_MS + 1, false],
    [DEADLINE_MS + 1, true],
  ]) {
    const flow = offer(kind);
    const { shop, wait } = await leftFor(ms, flow, { store: sqlite(tempPath()) });
    const run = await shop.open(flow);
    if (isReady) await run.ready.then(settle);
    const given = how === 'send' ? run.send({ type: 'ACCEPT' }) : run.answer(wait.id, true);
    const outcome = await given.catch(({ code }) => code);
    const refusal = how === 'send' ? 'conflict' : 'not_found';
    expect([outcome, await run.result]).toEqual(ms < DEADLINE_MS ? [undefined, 'accepted'] : [refusal, 'expired']);
  }
});

test.each([
  ['in time', DEADLINE_MS - 1, 'accepted'],
  ['late', DEADLINE_MS + 1, 'expired'],
])('an event that was posted %s is judged by when that was', async (_, postedAfter, output) => {
  const flow = offer('a chart');
  const { shop } = await leftFor(postedAfter, flow);
  const poster = await shop.restart({ dispatcher: { wake: async () => {}, close: async () => {} } });
  poster
    .open(flow, 'id')
    .send({ type: 'ACCEPT' })
    .catch(() => {});
  await settle();
  await poster.stop();
  await shop.clock.advance(10 * DEADLINE_MS);
  expect(await (await shop.open(flow)).result).toBe(output);
});

test('a cancel does not let an overdue timer act first', async () => {
  const pay = vi.fn();
  const machine = setup({ actors: { pay: step(pay) } }).createMachine({
    initial: 'cooling',
    states: { cooling: { after: { [DEADLINE_MS]: 'paying' } }, paying: { invoke: { src: 'pay' } } },
  });
  const flow = workflow({ name: 'order', machine });
  const { shop } = await leftFor(DEADLINE_MS + 1, flow);
  const run = await shop.open(flow);
  await run.cancel();
  expect([(await failureOf(run.result)).code, pay.mock.calls]).toEqual(['cancelled', []]);
});

test("a conversation's overdue timer fires before its next turn", async () => {
  const machine = createMachine({
    context: { turns: 0 },
    initial: 'idle',
    on: { ABORT: '.idle' },
    states: {
      idle: {
        tags: 'idle',
        after: { [DEADLINE_MS]: { actions: assign({ turns: 0 }) } },
        on: {
          TURN: {
            target: 'idle',
            reenter: true,
            actions: [
              assign({ turns: ({ context }) => context.turns + 1 }),
              { type: 'reply', params: ({ context }) => String(context.turns) },
            ],
          },
        },
      },
    },
  });
  const counter = role({ name: 'Counter', actions: {}, machine });
  const { shop } = await leftFor(DEADLINE_MS + 1, counter);
  expect((await (await shop.open(counter)).ask('Again')).content).toBe('1');
});

test.each(['ask', 'stream', 'tell'])(
  'a turn of %s that is cancelled just before a stop stays cancelled',
  async (how) => {
    const pay = vi.fn();
    const desk = clerk(pay, { needsApproval: true });
    const shop = service();
    const chat = await shop.open(desk);
    const controller = new AbortController();
    const { signal } = controller;
    const streamed = how === 'stream' ? chat.stream('Refund').subscribe() : undefined;
    if (!streamed) chat[how]('Refund', { signal }).catch(() => {});
    const [wait] = await vi.waitUntil(async () => (await chat.waiting()).length && chat.waiting(), { timeout: 60_000 });
    controller.abort();
    streamed?.unsubscribe();
    await shop.system.stop();

    const again = await shop.open(desk);
    await expect(again.answer(wait.id, true)).rejects.toMatchObject({ code: 'not_found' });
    expect([await again.waiting(), pay.mock.calls]).toEqual([[], []]);
  },
);

test.each([
  ['before', 'cancelled'],
  ['after', 'active'],
])('a run whose signal aborts just %s a stop begins is %s', async (when, status) => {
  const flow = offer('a chart');
  const shop = service();
  const controller = new AbortController();
  await (await shop.restart()).start(flow, 'Go', { id: 'id', signal: controller.signal }).ready;
  await settle();
  if (when === 'before') controller.abort();
  const stopped = shop.system.stop();
  controller.abort();
  await stopped;
  await (await shop.open(flow)).ready.then(settle);
  expect((await shop.store.get('id')).status).toBe(status);
});

test('crashes count across restarts', async () => {
  const shaky = actor('Shaky', async ({ wait }) => {
    await wait('ok');
    throw new Error('Broken.');
  });
  const machine = setup({ actors: { work: ask(shaky) } }).createMachine({
    initial: 'working',
    states: { working: { invoke: { src: 'work', input: 'Go', onError: { target: 'working', reenter: true } } } },
  });
  const flow = workflow({ name: 'retrying', machine, supervision: { maxRestarts: 2 } });
  const shop = service();
  await shop.begin(flow);
  const statuses = [];
  for (let crashes = 0; crashes < 3; crashes++) {
    await shop.answer(await shop.open(flow), true, { after: 10 });
    await shop.clock.advance(10);
    statuses.push((await shop.store.get('id')).status);
  }
  expect(statuses).toEqual(['active', 'active', 'failed']);
  expect((await failureOf(shop.system.open(flow, 'id').result)).code).toBe('gave_up');
});
