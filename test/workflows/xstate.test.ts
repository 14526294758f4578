import { readFileSync } from 'node:fs';
import { createSystem, memoryStore, role, step, turnActions, workflow } from 'rolechart';
import { check, paths } from 'rolechart/testing';
import { describe, expect, test, vi } from 'vitest';
import {
  assign,
  createActor,
  createMachine,
  fromTransition,
  raise,
  sendTo,
  setup,
  spawnChild,
  toPromise,
  waitFor,
} from 'xstate';
import { failureOf, testSystem } from '../support.ts';
import { FEATURES } from './xstate-features.ts';

const GO = { type: 'GO' };
const done = { type: 'final' };

/** Starts a run, and resolves when its chart is paused. */
async function pausedRun(system, flow, id) {
  const run = system.start(flow, undefined, { id });
  await vi.waitFor(() => {
    const { state } = system.eventsOf('state').findLast(({ chart, runId }) => chart === '/' && runId === id);
    expect(flow.machine.resolveState({ value: state }).hasTag('paused')).toBe(true);
  }, 20_000);
  return run;
}

describe.each(Object.entries(FEATURES))('%s', (name, { machine, output, ...limits }) => {
  const flow = workflow({ name: 'feature', machine });

  test('under createActor', async () => {
    const actor = createActor(machine).start();
    await waitFor(actor, (snapshot) => snapshot.hasTag('paused'));
    actor.send(GO);
    expect(await toPromise(actor)).toEqual(output);
  });

  test('in memory, in two runs at once', async () => {
    const system = testSystem();
    const runs = await Promise.all(['a', 'b'].map((id) => pausedRun(system, flow, id)));
    for (const run of runs) await run.send(GO);
    expect(await Promise.all(runs.map(({ result }) => result))).toEqual([output, output]);
  });

  test('with a store, across a restart', async () => {
    const store = memoryStore();
    const first = testSystem({ store });
    await pausedRun(first, flow, 'a');
    await first.stop();
    const second = testSystem({ store });
    const run = second.open(flow, 'a');
    await run.send(GO);
    expect([await run.result, first.eventsOf('warning'), second.eventsOf('warning')]).toEqual([output, [], []]);
  });

  test('under paths', async () => {
    const outputs = [];
    for (const path of paths(flow)) outputs.push((await path.run()).output);
    if (limits.paths) expect(outputs.filter(Array.isArray)).not.toEqual([]);
    else expect(outputs).toContainEqual(output);
  });

  test('under check, with a restart at every point', async () => {
    const outputs = new Set();
    const invariants = [(run) => void (run.output && outputs.add(JSON.stringify(run.output)))];
    const { exhaustive, problems } = await check(flow, { events: [GO], faults: ['restart'], invariants });
    expect([exhaustive, [...outputs]]).toEqual([!limits.check, [JSON.stringify(output)]]);
    expect(problems.filter(({ message }) => !message.includes('`fromPromise` is not journaled'))).toEqual([]);
  });

  test('is in the manual', () => {
    const row = readFileSync(new URL('../../docs/xstate.md', import.meta.url), 'utf8')
      .split('\n')
      .find((line) => line.startsWith(`| ${name} `));
    expect(
      row
        .split('|')
        .slice(4, 6)
        .map((cell) => cell.trim() !== 'same'),
    ).toEqual([!!limits.paths, !!limits.check]);
  });
});

/** Its parent would take any failure of it for that of its work. */
const within = (inner) =>
  setup({ actors: { inner } }).createMachine({
    initial: 'a',
    states: { a: { invoke: { src: 'inner', onDone: 'z', onError: 'z' } }, z: done },
  });
const later = (state) => createMachine({ initial: 'a', states: { a: { after: { 1: 'b' } }, b: state, z: done } });

describe.each([
  ['an invoked actor', later({ invoke: { src: 'Typo', onDone: 'z', onError: 'z' } }), /the actor "Typo"/],
  ['a spawned actor', createMachine({ entry: spawnChild('Typo') }), /the actor "Typo"/],
  ['a guard', later({ always: { guard: 'Typo', target: 'z' } }), /the guard "Typo"/],
  ['the delay of an `after`', later({ after: { Typo: 'z' } }), /the delay "Typo"/],
  ['the delay of a `raise`', later({ entry: raise(GO, { delay: 'Typo' }), on: { GO: 'z' } }), /the delay "Typo"/],
])('%s that nobody has provided', (_, machine, message) => {
  test.each([0, 2])('fails the run by its name, %i machines down', async (depth) => {
    const flow = workflow({ name: 'w', machine: depth ? within(within(machine)) : machine });
    for (const store of [undefined, memoryStore()])
      expect((await failureOf(testSystem({ store }).start(flow).result)).message).toMatch(message);
    expect((await check(flow)).problems).toMatchObject([{ kind: 'crash', message: expect.stringMatching(message) }]);
  });

  test('fails a path by its name', async () => {
    const all = paths(workflow({ name: 'w', machine }));
    await expect(Promise.all(all.map((path) => path.run()))).rejects.toThrow(message);
  });
});

test('a name that is never come to does no harm', async () => {
  const machine = createMachine({
    initial: 'a',
    states: { a: done, b: { invoke: { src: 'Typo' }, after: { Typo: 'a' } } },
  });
  await expect(testSystem().start(workflow({ name: 'w', machine })).result).resolves.toBeUndefined();
});

const cycle = { a: { always: 'b' }, b: { always: 'a' } };
const roleOf = (config, actors = {}) =>
  role({
    name: 'R',
    machine: setup({ actors, actions: turnActions }).createMachine({
      initial: 'idle',
      ...config,
      on: { ABORT: '.idle' },
    }),
  });

test('an endless cycle of `always` fails its run or its turn, and a long one that ends does not', async () => {
  const system = testSystem();
  const run = (machine) => system.start(workflow({ name: 'w', machine })).result;
  expect((await failureOf(run(within(createMachine({ initial: 'a', states: cycle }))))).message).toMatch(
    'Infinite loop',
  );
  const spinner = system.spawn(roleOf({ states: { idle: { tags: 'idle', on: { TURN: 'a' } }, ...cycle } }));
  expect((await failureOf(spinner.ask('Go.'))).message).toMatch('Infinite loop');
  const always = [
    { guard: ({ context }) => context.n < 5000, actions: assign({ n: ({ context }) => context.n + 1 }) },
    { target: 'z' },
  ];
  expect(
    await run(
      createMachine({
        context: { n: 0 },
        output: ({ context }) => context.n,
        initial: 'a',
        states: { a: { always }, z: done },
      }),
    ),
  ).toBe(5000);
});

test("a role's reducer keeps its state from turn to turn and across restarts, in each conversation", async () => {
  const total = ({ system }) => String(system.get('total').getSnapshot().context);
  const TURN = {
    actions: [{ type: 'reply', params: ({ context }) => context.said }, sendTo('count', { type: 'ADD' })],
  };
  TURN.actions.unshift(assign({ said: total }));
  const counter = roleOf(
    {
      context: {},
      invoke: { src: 'count', id: 'count', systemId: 'total' },
      states: { idle: { tags: 'idle', on: { TURN } } },
    },
    { count: fromTransition((n) => n + 1, 0) },
  );
  const [store, said] = [memoryStore(), []];
  for (let life = 0; life < 3; life++) {
    await using system = createSystem({ store });
    for (const id of ['a', 'b', 'a']) said.push((await system.open(counter, id).ask('Count.')).content);
  }
  expect(said.join('')).toBe('001213425');
  const system = testSystem();
  expect(await Promise.all([1, 2].map(async () => (await system.spawn(counter).ask('Count.')).content))).toEqual([
    '0',
    '0',
  ]);
});

test('a step that is spawned with no id is not run again by a restart', async () => {
  const [store, pay] = [memoryStore(), vi.fn()];
  const machine = setup({ actors: { pay: step(pay) } }).createMachine({
    context: ({ spawn }) => ({ paying: spawn('pay') }),
    initial: 'a',
    states: { a: { on: { 'xstate.done.actor.*': 'b' } }, b: { tags: 'paused', on: { GO: 'z' } }, z: done },
  });
  const [flow, first] = [workflow({ name: 'w', machine }), testSystem({ store })];
  await pausedRun(first, flow, 'a');
  await first.stop();
  const run = testSystem({ store }).open(flow, 'a');
  await run.send(GO);
  await run.result;
  expect(pay).toHaveBeenCalledOnce();
});

test.each([
  ['a reducer', fromTransition((_, { when }) => when, undefined)],
  ['a machine with no name', createMachine({})],
])('%s may still get an event that is not JSON, with a warning', async (_, logic) => {
  const machine = createMachine({
    entry: spawnChild(logic, { id: 'child' }),
    initial: 'a',
    states: {
      a: { after: { 1: { target: 'b', actions: sendTo('child', { type: 'AT', when: new Date() }) } } },
      b: { after: { 1: 'z' } },
      z: done,
    },
  });
  const system = testSystem({ store: memoryStore() });
  await system.start(workflow({ name: 'w', machine })).result;
  expect(system.eventsOf('warning')).toMatchObject([
    { text: expect.stringContaining('"child"'), error: { message: expect.stringContaining('Date') } },
  ]);
});
