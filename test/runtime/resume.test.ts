import { memoryStore, role, team, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { lastValueFrom, toArray } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { fromPromise, raise, setup } from 'xstate';
import { z } from 'zod';
import { actor, contents, deferred, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const shout = scripted(({ messages }) => messages.at(-1).content.toUpperCase());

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
