import { ask, createSystem, memoryStore, role, step, stub, team, turnActions, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { lastValueFrom, toArray } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { assign, fromPromise, raise, sendParent, setup } from 'xstate';
import { z } from 'zod';
import { actor, contents, deferred, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';
import { recordingStore } from './recording-store.ts';

const shout = scripted(({ messages }) => messages.at(-1).content.toUpperCase());

/** Runs it unbroken, and then on from what the store held after each commit, as if the process had been killed there. */
async function killAtEveryCommit(make, input) {
  const play = async (store) => {
    const effects = [];
    const note = (name) => effects.push(name) && name;
    const model = scripted(({ messages }) => note(messages.at(-1).content).toUpperCase());
    await using system = createSystem({ store, model, supervision: { backoff: { initialMs: 0 } } });
    const run = system.start(make(note), input, { id: 'run' });
    return { output: await run.result, effects };
  };
  const recording = recordingStore();
  const unbroken = await play(recording);
  expect(recording.commits.length).toBeGreaterThan(2);
  const outputs = [];
  for (let count = 1; count <= recording.commits.length; count++) {
    const store = await recording.after(count);
    const results = (await store.read('run', 0)).flatMap((entry) => entry.private?.result ?? []);
    const resumed = await play(store);
    outputs.push(resumed.output);
    expect(resumed.effects.length, `after commit ${count}`).toBe(unbroken.effects.length - results.length);
  }
  return { unbroken: unbroken.output, outputs };
}

describe('a run that is killed after any commit ends as an unbroken one, and repeats no finished effect', () => {
  test('a team', async () => {
    const newsroom = (note) =>
      team({
        name: 'newsroom',
        roles: [
          role({
            name: 'Writer',
            actions: {
              Draft: {
                on: ['Request', 'Critique'],
                async run({ model, step, memory }) {
                  const facts = await step('facts', () => note(`facts ${memory.length}`), { idempotent: true });
                  return (await Promise.all([model.text(`head ${facts}`), model.text(`body ${facts}`)])).join();
                },
              },
            },
          }),
          role({
            name: 'Critic',
            actions: {
              Critique: {
                on: ['Draft'],
                run: async ({ model, memory }) => ({
                  content: await model.text(`view ${memory.length}`),
                  finish: memory.length > 3,
                }),
              },
            },
          }),
        ],
      });
    const { unbroken, outputs } = await killAtEveryCommit(newsroom, 'go');
    expect(contents(unbroken.messages)).toEqual([
      'go',
      'HEAD FACTS 1,BODY FACTS 1',
      'VIEW 2',
      'HEAD FACTS 3,BODY FACTS 3',
      'VIEW 4',
    ]);
    for (const { reason, messages } of outputs)
      expect([reason, contents(messages)]).toEqual(['finished', contents(unbroken.messages)]);
  });

  test('a chart with parallel asks, a nested machine, a timer, a step, and an onDone with no target', async () => {
    const flow = (note) => {
      const talker = (name) => actor(name, ({ model, message }) => model.text(`${name} ${message.content}`));
      const keep = (key) => assign({ [key]: ({ event }) => event.output.content ?? event.output });
      const nested = setup({ actors: { say: ask(talker('inner')) } }).createMachine({
        context: {},
        initial: 'first',
        states: {
          first: {
            invoke: { src: 'say', input: 'one', onDone: { target: 'pause', actions: sendParent({ type: 'TICK' }) } },
          },
          pause: { after: { 2: 'second' } },
          second: { invoke: { src: 'say', input: 'two', onDone: { target: 'end', actions: keep('last') } } },
          end: { type: 'final' },
        },
        output: ({ context }) => context.last,
      });
      const region = (src, key) => ({
        initial: 'busy',
        states: {
          busy: { invoke: { src, input: key, onDone: { target: 'end', actions: keep(key) } } },
          end: { type: 'final' },
        },
      });
      const actors = { nested, left: ask(talker('left')), save: step(() => note('saved'), { idempotent: true }) };
      const machine = setup({ actors }).createMachine({
        context: { ticks: 0, saves: 0 },
        initial: 'both',
        invoke: { src: 'save', onDone: { actions: assign({ saves: ({ context }) => context.saves + 1 }) } },
        on: { TICK: { actions: assign({ ticks: ({ context }) => context.ticks + 1 }) } },
        states: {
          both: {
            type: 'parallel',
            states: { a: region('left', 'a'), b: region('left', 'b'), c: region('nested', 'c') },
            onDone: 'end',
          },
          end: { type: 'final' },
        },
        output: ({ context }) => context,
      });
      return workflow({ name: 'flow', machine });
    };
    const { unbroken, outputs } = await killAtEveryCommit(flow, undefined);
    expect(unbroken).toEqual({ a: 'LEFT A', b: 'LEFT B', c: 'INNER TWO', ticks: 1, saves: 1 });
    for (const output of outputs) expect(output).toEqual(unbroken);
  });

  test('a role with its own chart that crashes, in turn hooks, and a coordinator with children', async () => {
    const counter = role({
      name: 'Counter',
      hooks: { turn: async (message, next) => `<${(await next(`${message.content}!`)).content}>` },
      machine: setup({ actors: { Think: stub() }, actions: turnActions }).createMachine({
        context: { turns: 0 },
        initial: 'idle',
        on: { ABORT: '.idle' },
        states: {
          idle: {
            tags: 'idle',
            on: { TURN: { target: 'busy', actions: assign({ turns: ({ context }) => context.turns + 1 }) } },
          },
          busy: {
            invoke: {
              src: 'Think',
              input: ({ context }) => context.turns,
              onDone: { target: 'again', actions: 'reply' },
            },
          },
          again: { invoke: { src: 'Think', input: 0, onDone: 'idle' } },
        },
      }),
      actions: {
        Think: ({ model, message, input }) =>
          message.content === 'crash!' ? Promise.reject(new Error('oops')) : model.text(`${message.content} ${input}`),
      },
    });
    const worker = actor('Worker', ({ model, message }) => model.text(message.content));
    const boss = actor(
      'Boss',
      async ({ ask, spawn }) => {
        const said = await Promise.all(['x', 'y'].map((topic) => spawn(worker).ask(topic)));
        for (const text of ['a', 'crash', 'b'])
          said.push(await ask(counter, text).catch(({ code }) => ({ content: code })));
        return contents(said).join();
      },
      { on: ['Request'] },
    );
    const { unbroken, outputs } = await killAtEveryCommit(() => team({ name: 'office', roles: [boss] }), 'go');
    expect(unbroken.last.content).toBe('X,Y,<A! 1>,crash,<B! 2>');
    for (const output of outputs) expect(output.last.content).toBe(unbroken.last.content);
  });
});

/** Starts it, stops the system once nothing more happens, and opens it in another. */
async function restart(before, after = before, { meanwhile, ...options } = {}) {
  const store = memoryStore();
  const first = testSystem({ store, model: shout, ...options });
  const run = first.start(before, 'go', { id: 'run', context: { user: 7 } });
  await settle();
  await first.stop();
  await expect(run.result).rejects.toMatchObject({ code: 'suspended' });
  await meanwhile?.();
  const system = testSystem({ store, model: shout, ...options });
  return { system, store, run: system.open(after, 'run') };
}

const solo = (run) => team({ name: 'solo', roles: [actor('Solo', run, { on: ['Request'] })] });

describe('an effect whose outcome is in doubt', () => {
  test('is not run again unless it is idempotent', async () => {
    const pay = vi.fn(never);
    const { run } = await restart(solo(({ step }) => step('pay', pay)));
    await expect(run.result).rejects.toMatchObject({ code: 'in_doubt' });
    expect(pay).toHaveBeenCalledTimes(1);
  });

  test('is run again with the same key if it is', async () => {
    const keys = [];
    const { run } = await restart(
      solo(({ step }) => step('put', ({ key }) => (keys.push(key) === 1 ? never() : 'ok'), { idempotent: true })),
    );
    expect((await run.result).last.content).toBe('ok');
    expect(keys).toEqual([expect.stringMatching(/^[0-9a-f]{32}$/), keys[0]]);
  });

  test('starts only after its intent is stored', async () => {
    const [store, stored, effect] = [memoryStore(), deferred(), vi.fn(() => 'ok')];
    const slow = { ...store, append: (...given) => stored.then(() => store.append(...given)) };
    const run = testSystem({ store: slow }).start(
      solo(({ step }) => step('pay', effect)),
      'go',
    );
    await settle();
    expect(effect).not.toHaveBeenCalled();
    stored.resolve();
    expect((await run.result).last.content).toBe('ok');
  });
});

test("a wait survives a restart with the caller's context, and the step around it is not in doubt", async () => {
  const refund = solo(({ step }) =>
    step(
      'refund',
      async ({ wait, context }) =>
        `${await wait('approve', { schema: z.boolean(), data: { usd: 5 } })} for ${context.user}`,
    ),
  );
  const { run } = await restart(refund);
  const [wait] = await run.waiting();
  expect(wait).toMatchObject({ name: 'approve', role: 'Solo', data: { usd: 5 }, schema: { type: 'boolean' } });
  await expect(run.answer(wait.id, 'yes')).rejects.toMatchObject({ code: 'invalid_input' });
  await run.answer(wait.id, true);
  expect((await run.result).last.content).toBe('true for 7');
  await expect(run.answer(wait.id, true)).rejects.toMatchObject({ code: 'not_found' });
});

const timed = (name, entry) =>
  workflow({
    name: 'timed',
    machine: setup({}).createMachine({
      initial: name,
      states: { [name]: { entry, after: { 1000: 'end' }, on: { EARLY: 'end' } }, end: { type: 'final' } },
    }),
  });

test.each([
  ['an after', [], 1000],
  ['a delayed raise', [raise({ type: 'EARLY' }, { delay: 700 })], 700],
])('%s is armed for the time that it had left, and no action runs twice', async (_, actions, dueAt) => {
  const [clock, entered] = [manualClock(), vi.fn()];
  const flow = timed('waiting', [entered, ...actions]);
  const { run, system } = await restart(flow, flow, { clock, meanwhile: () => clock.advance(400) });
  await clock.advance(dueAt - 401);
  expect(system.eventsOf('run.ended')).toEqual([]);
  await clock.advance(1);
  await run.result;
  expect(entered).toHaveBeenCalledTimes(1);
});

test('a chart that no longer reaches the recorded state fails with a typed error, and the run is left as it was', async () => {
  const clock = manualClock();
  const { run, store } = await restart(timed('waiting'), timed('renamed'), {
    clock,
    meanwhile: () => clock.advance(1000),
  });
  await expect(run.result).rejects.toMatchObject({
    code: 'chart_changed',
    message: expect.stringContaining('"renamed"'),
  });
  const { result } = testSystem({ store, clock }).open(timed('waiting'), 'run');
  await clock.advance(0);
  await expect(result).resolves.toBeUndefined();
});

test('a plain promise that was still running starts again', async () => {
  let starts = 0;
  const machine = setup({
    actors: { work: fromPromise(() => (++starts === 1 ? never() : Promise.resolve())) },
  }).createMachine({
    initial: 'busy',
    states: { busy: { invoke: { src: 'work', onDone: 'end' } }, end: { type: 'final' } },
  });
  await (await restart(workflow({ name: 'plain', machine }))).run.result;
  expect(starts).toBe(2);
});

test('an ended run gives its result, usage and events again, from any cursor', async () => {
  const store = memoryStore();
  const flow = solo(({ model }) => model.text('hi'));
  const output = await testSystem({ store, model: shout }).start(flow, 'go', { id: 'run' }).result;
  const run = testSystem({ store }).open(flow, 'run');
  expect(await run.result).toEqual(output);
  expect(await run.usage()).toMatchObject({ turns: 1, byLabel: [{ role: 'Solo', action: 'Act', calls: 1 }] });
  const events = await lastValueFrom(run.events().pipe(toArray()));
  expect([events[0].type, events.at(-1).type]).toEqual(['run.started', 'run.ended']);
  expect(events.filter((event) => 'private' in event || event.type.startsWith('note.'))).toEqual([]);
  for (const [index, { cursor }] of events.entries()) {
    expect(await lastValueFrom(run.events({ after: cursor }).pipe(toArray()))).toEqual(events.slice(index + 1));
  }
});

test('a conversation keeps its memory and queue, and its role may gain actions', async () => {
  const store = memoryStore();
  const first = testSystem({ store });
  const talk = first.open(
    actor('Support', ({ message }) => (message.content === 'one' ? '1' : never())),
    'talk',
  );
  await talk.ask('one');
  await talk.observe('aside');
  await first.stop();
  const grown = role({
    name: 'Support',
    actions: { New: { default: true, run: never }, Other: { on: ['X'], run: never } },
  });
  const second = testSystem({ store });
  await second.open(grown, 'talk').tell('two');
  const third = failureOf(second.open(grown, 'talk').ask('three'));
  await settle();
  await second.stop();
  expect(await third).toMatchObject({ code: 'suspended' });
  const mended = role({
    name: 'Support',
    actions: { New: { default: true, run: ({ message }) => message.content.toUpperCase() } },
  });
  const last = testSystem({ store }).open(mended, 'talk');
  await last.ask('four');
  expect(contents(await last.memory())).toEqual(['one', '1', 'aside', 'two', 'TWO', 'three', 'THREE', 'four', 'FOUR']);
});

describe('two systems on one store', () => {
  test('only one drives a run, and the other watches and answers it', async () => {
    const store = memoryStore();
    const started = vi.fn();
    const flow = solo(async ({ wait, step }) => `${await step('begin', () => started() ?? 'got')} ${await wait('ok')}`);
    const runs = [1, 2].map(() => testSystem({ store }).start(flow, 'go', { id: 'run' }));
    await settle();
    await runs[1].answer((await runs[1].waiting())[0].id, 'it');
    expect(await Promise.all(runs.map(({ result }) => result))).toMatchObject([
      { last: { content: 'got it' } },
      { last: { content: 'got it' } },
    ]);
    expect(started).toHaveBeenCalledTimes(1);
  });

  test('a conversation is asked through its inbox, with a schema and its refusals', async () => {
    const store = memoryStore();
    const json = actor('Json', ({ message, context }) => (message.content === 'hang' ? never() : `{"n": ${context}}`), {
      mailbox: { limit: 0 },
    });
    const [here, there] = [1, 2].map(() => testSystem({ store }).open(json, 'talk'));
    await here.observe('opens it here');
    const output = z.object({ n: z.number().transform((n) => n * 2) });
    expect((await there.ask('x', { output, context: 4 })).data).toEqual({ n: 8 });
    const hanging = here.ask('hang');
    await expect(there.tell('x')).rejects.toMatchObject({ code: 'mailbox_full' });
    await there.interrupt();
    expect(await hanging).toMatchObject({ interrupted: true });
  });
});

test('a run that only waits is put away, and is taken up again by the answer', async () => {
  const system = testSystem({ store: memoryStore() });
  const asker = actor('Asker', ({ wait }) => wait('name'));
  const run = system.start(
    solo(({ ask }) => ask(asker, 'x')),
    'go',
  );
  await vi.waitFor(() => expect(system.eventsOf('run.suspended')).toHaveLength(1), { timeout: 60_000 });
  expect(system.runs.local(run.ref)).toBeUndefined();
  expect(system.eventsOf('turn.ended')).toEqual([]);
  await run.answer((await run.waiting())[0].id, 'Ada');
  expect((await run.result).last.content).toBe('Ada');
});

test('a store that fails stops the run, which can go on once it works again', async () => {
  const store = memoryStore();
  let appends = 0;
  const failing = {
    ...store,
    append: (...given) => (++appends > 1 ? Promise.reject(new Error('disk full')) : store.append(...given)),
  };
  const flow = solo(async ({ model }) => (await model.text('a')) + (await model.text('b')));
  const { result } = testSystem({ store: failing, model: shout }).start(flow, 'go', { id: 'run' });
  await expect(result).rejects.toMatchObject({ code: 'store', message: 'The store failed: disk full' });
  expect((await testSystem({ store, model: shout }).open(flow, 'run').result).last.content).toBe('AB');
});

test('with a store, what is not JSON is refused by name', async () => {
  const { result } = testSystem({ store: memoryStore() }).start(
    solo(({ step }) => step('today', () => ({ when: new Date() }))),
    'go',
  );
  await expect(result).rejects.toThrow('the result of today must be JSON, but has an instance of Date at "when"');
});

test('an id belongs to one workflow and one input', async () => {
  const system = testSystem({ store: memoryStore() });
  const flow = solo(() => 'secret');
  await system.start(flow, 'go', { id: 'run' }).result;
  await expect(system.start(flow, 'other', { id: 'run' }).result).rejects.toMatchObject({
    code: 'conflict',
    messages: [],
  });
  await expect(system.open(echo('Alice'), 'run').ask('x')).rejects.toMatchObject({ code: 'conflict' });
  await expect(system.open(flow, 'nothing').result).rejects.toMatchObject({ code: 'not_found' });
});
