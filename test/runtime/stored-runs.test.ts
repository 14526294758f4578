import { ask, ModelError, memoryStore, step, team, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { lastValueFrom, toArray } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { actor, contents, deferred, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const solo = (run) => team({ name: 'solo', roles: [actor('Solo', run, { on: ['Request'] })] });
const eventsOf = (run) => lastValueFrom(run.events().pipe(toArray()));
const eventually = (check) => vi.waitFor(check, { timeout: 60_000 });

/** Shouts each prompt back, and has a quota of so many calls. */
function metered(quota = Number.POSITIVE_INFINITY) {
  const meter = { quota, paid: [] };
  const model = scripted(({ messages }) => {
    if (meter.paid.length >= meter.quota) throw new ModelError('quota', 'The quota is spent.');
    meter.paid.push(messages.at(-1).content);
    return messages.at(-1).content.toUpperCase();
  });
  return Object.assign(meter, { system: testSystem({ store: memoryStore(), model }) });
}

/** Writer and Critic wake each other, and Clerk hears both. */
function newsroom(pay = () => 'paid') {
  const says = (name) => async (scope) => {
    const [content] = await Promise.all([scope.model.text(`${name} ${scope.memory.length}`), scope.step('pay', pay)]);
    return { content, cause: name, finish: scope.memory.length > 5 };
  };
  const roles = [
    actor('Writer', says('draft'), { on: ['Request', 'view'] }),
    actor('Critic', says('view'), { on: ['draft'] }),
  ];
  return team({ name: 'newsroom', roles: [...roles, echo('Clerk')] });
}
const STORY = ['go', 'DRAFT 1', 'VIEW 2', 'DRAFT 3', 'VIEW 4', 'DRAFT 5', 'VIEW 6'];

describe('resume', () => {
  test.each([
    ['turns', [0, 1, 2, 3, 4, 5]],
    ['tokens', [1, 3, 5, 9, 14, 20]],
  ])('goes on after each spent budget of %s, and pays for nothing twice', async (limit, [first, ...rest]) => {
    const [{ system, paid }, pay] = [metered(), vi.fn(() => 'paid')];
    const flow = newsroom(pay);
    let run = system.start(flow, 'go', { id: 'run', budget: { [limit]: first } });
    for (const amount of [...rest, 1000]) {
      await expect(run.result).rejects.toMatchObject({ code: 'budget' });
      run = system.resume(flow, 'run', { budget: { [limit]: amount } });
    }
    expect(contents((await run.result).messages)).toEqual(STORY);
    expect([paid.length, pay.mock.calls.length, await run.usage()]).toMatchObject([6, 6, { turns: 6, calls: 6 }]);
    const ends = (await eventsOf(run)).filter(({ type }) => type === 'run.ended');
    expect(ends).toMatchObject([{ status: 'done' }]);
  });

  test('counts a new budget of time from the resume', async () => {
    const clock = manualClock();
    const system = testSystem({ store: memoryStore(), clock });
    const flow = solo(({ wait }) => wait('name'));
    const { result } = system.start(flow, 'go', { id: 'run', budget: { ms: 100 } });
    await clock.advance(5000);
    await expect(result).rejects.toMatchObject({ code: 'budget' });
    await expect(system.resume(flow, 'run').result).rejects.toMatchObject({ code: 'budget' });
    const run = system.resume(flow, 'run', { budget: { ms: 100 } });
    await clock.advance(99);
    await run.answer((await run.waiting())[0].id, 'Ada');
    expect((await run.result).last.content).toBe('Ada');
  });

  test('goes on after a spent quota, wherever it ran out, while open only gives the failure again', async () => {
    const [meter, pay] = [metered(0), vi.fn(() => 'paid')];
    const flow = newsroom(pay);
    let run = meter.system.start(flow, 'go', { id: 'run' });
    for (; meter.quota < 6; run = meter.system.resume(flow, 'run')) {
      await expect(run.result).rejects.toMatchObject({ code: 'quota' });
      await expect(meter.system.resume(flow, 'run').result).rejects.toMatchObject({ code: 'quota' });
      meter.quota++;
      await expect(meter.system.open(flow, 'run').result).rejects.toMatchObject({ code: 'quota' });
    }
    expect(contents((await run.result).messages)).toEqual(STORY);
    expect([meter.paid.length, pay.mock.calls.length]).toEqual([6, 6]);
  });

  test('keeps a reply that came after the failure, in a chart that made its own error of it', async () => {
    const [slow, prompts] = [deferred(), []];
    let down = true;
    const model = scripted(({ messages: [{ content }] }) => {
      prompts.push(content);
      if (content === 'slow') return slow;
      if (down) setImmediate(() => slow.resolve('late'));
      return down ? new ModelError('server', 'Down.') : 'up';
    });
    const system = testSystem({ store: memoryStore(), model });
    const flow = solo(async ({ model }) => {
      const both = await Promise.allSettled([model.text('slow'), model.text('quick')]);
      return both.map(({ value }) => value.trim()).join();
    });
    await expect(system.start(flow, 'go', { id: 'run' }).result).rejects.toMatchObject({ code: 'crash' });
    down = false;
    expect((await system.resume(flow, 'run').result).last.content).toBe('late,up');
    expect(prompts).toEqual(['slow', 'quick', 'quick']);
  });

  test.each([
    ['after', ({ model, step }, mail) => model.text('a').finally(() => step('mail', mail))],
    ['around', ({ step }, mail) => step('mail', ({ model }) => mail() && model.text('a'))],
  ])('is refused if a step that is not idempotent ran %s the failure', async (_, run) => {
    const [meter, mail] = [metered(0), vi.fn(() => 'sent')];
    const flow = solo((scope) => run(scope, mail));
    await failureOf(meter.system.start(flow, 'go', { id: 'run' }).result);
    meter.quota = 9;
    await expect(meter.system.resume(flow, 'run').result).rejects.toMatchObject({ code: 'conflict' });
    expect([mail.mock.calls.length, (await meter.system.get('run')).status]).toEqual([1, 'failed']);
  });

  test('leaves any other end as it is', async () => {
    const { system } = metered();
    const [crashing, hanging] = [solo(() => Promise.reject(new Error('bug'))), solo(never)];
    await failureOf(system.start(crashing, 'go', { id: 'crashed' }).result);
    await system.start(hanging, 'go', { id: 'cancelled' }).cancel();
    await expect(system.resume(hanging, 'crashed').result).rejects.toMatchObject({ code: 'crash' });
    await expect(system.resume(hanging, 'cancelled').result).rejects.toMatchObject({ code: 'cancelled' });
  });
});

describe('fork', () => {
  test('goes on from before or after any turn, pays only for the rest, and leaves the original', async () => {
    const { system, paid } = metered();
    const flow = newsroom();
    const original = system.start(flow, 'go', { id: 'run', owner: 'ann', meta: 1 });
    const replies = (await original.result).messages.slice(1);
    const events = await eventsOf(original);
    for (const [index, { replyId }] of replies.entries()) {
      for (const [side, kept] of Object.entries({ before: index, after: index + 1 })) {
        paid.length = 0;
        const fork = system.fork(flow, 'run', { [side]: replyId });
        const { messages } = await fork.result;
        expect([contents(messages), paid.length]).toEqual([STORY, 6 - kept]);
        expect(messages.slice(1, kept + 1)).toEqual(replies.slice(0, kept));
        expect(await system.get(fork.id)).toMatchObject({ owner: 'ann', meta: 1, forkedFrom: ['run'], status: 'done' });
        expect(new Set((await eventsOf(fork)).map(({ runId }) => runId))).toEqual(new Set([fork.id]));
      }
    }
    expect(await eventsOf(original)).toEqual(events);
  });

  test('finds the ask and the wait that were open, and keeps a step that was under way beside them', async () => {
    const { system } = metered();
    const [paying, keys] = [deferred(), []];
    const pay = vi.fn(() => paying);
    const asker = actor('Asker', async ({ wait, step }) => {
      await step('key', ({ key }) => keys.push(key));
      return wait('name');
    });
    const lane = (src) => ({
      initial: 'busy',
      states: { busy: { invoke: { src, input: 'x', onDone: 'end' } }, end: { type: 'final' } },
    });
    const machine = setup({ actors: { pay: step(pay), name: ask(asker) } }).createMachine({
      type: 'parallel',
      states: {
        pay: lane('pay'),
        name: { initial: 'late', states: { ...lane('name').states, late: { on: { GO: 'busy' } } } },
      },
    });
    const flow = workflow({ name: 'flow', machine });
    const run = system.start(flow, undefined, { id: 'run' });
    await settle();
    await run.send({ type: 'GO' });
    paying.resolve('paid');
    await settle();
    const [wait] = await run.waiting();
    const forks = [system.fork(flow, 'run'), system.fork(flow, 'run', { before: wait.replyId })];
    await settle();
    for (const each of [...forks, run]) await Promise.all([each.answer(wait.id, 'Ada'), each.result]);
    expect([pay.mock.calls.length, keys.length, new Set(keys).size]).toEqual([1, 2, 2]);
  });

  test('of a conversation has its memory up to that turn', async () => {
    const { system } = metered();
    const talk = system.open(echo('Eve'), 'talk');
    const [{ replyId }] = [await talk.ask('one'), await talk.ask('two')];
    const fork = system.fork(echo('Eve'), 'talk', { after: replyId });
    await fork.ask('other');
    expect(contents(await fork.memory())).toEqual(['one', 'Eve: one', 'other', 'Eve: other']);
    expect(await talk.memory()).toHaveLength(4);
  });

  test('of a conversation knows the message ids that were told to the original', async () => {
    const { system } = metered();
    const [eve, message] = [echo('Eve'), { id: 'mail-1', content: 'one' }];
    const told = await system.open(eve, 'talk').tell(message);
    await system.open(eve, 'talk').ask('two');
    const fork = system.fork(eve, 'talk');
    expect([await fork.tell(message), await system.open(eve, fork.id).tell(message)]).toEqual([told, told]);
    expect(await fork.usage()).toMatchObject({ turns: 2 });
  });

  test.each([
    [{ after: 'nothing' }, 'not_found'],
    [{ owner: 'bob' }, 'not_found'],
    [{ id: 'run' }, 'conflict'],
    [{ before: 'a', after: 'a' }, 'invalid_argument'],
  ])('with %j is refused', async (options, code) => {
    const { system } = metered();
    await system.start(newsroom(), 'go', { id: 'run', owner: 'ann' }).result;
    await expect(system.fork(newsroom(), 'run', options).result).rejects.toMatchObject({ code, messages: [] });
    expect((await system.list()).total).toBe(1);
  });
});

test("one owner cannot open, list, resume or delete another's", async () => {
  const { system } = metered();
  const [flow, bob] = [solo(() => 'secret'), { owner: 'bob' }];
  await system.start(flow, 'go', { id: 'run', owner: 'ann', meta: { title: 'Mine' } }).result;
  await system.open(echo('Eve'), 'talk', { owner: 'ann' }).ask('hi');
  const attempts = [
    system.start(flow, 'go', { id: 'run', ...bob }).result,
    system.open(flow, 'run', bob).result,
    system.resume(flow, 'run', bob).result,
    system.open(echo('Eve'), 'talk', bob).memory(),
  ];
  expect(await Promise.all(attempts.map(failureOf))).toMatchObject(Array(4).fill({ code: 'not_found' }));
  expect([await system.get('run', bob), await system.delete('run', bob)]).toEqual([undefined, false]);
  expect((await system.list(bob)).total).toBe(0);
  expect((await system.list({ owner: 'ann' })).runs).toMatchObject([{ id: 'talk' }, { meta: { title: 'Mine' } }]);
  await expect(system.list({ limit: -1 })).rejects.toMatchObject({ code: 'invalid_argument' });
});

test('deleting a run stops its work and rejects its result', async () => {
  const { system } = metered();
  const signals = [];
  const run = system.start(
    solo(({ signal }) => signals.push(signal) && never()),
    'go',
  );
  const failure = failureOf(run.result);
  await settle();
  expect(await system.delete(run.id)).toBe(true);
  expect([await failure, signals[0].aborted, await system.get(run.id)]).toMatchObject([
    { code: 'cancelled' },
    true,
    undefined,
  ]);
});

describe('recover', () => {
  test('takes up more than a page of runs, a conversation, and later a timer, but nothing that only waits', async () => {
    const [store, clock] = [memoryStore(), manualClock()];
    const machine = setup({}).createMachine({
      initial: 'a',
      states: { a: { after: { 9000: 'b' } }, b: { type: 'final' } },
    });
    const [timed, waiting] = [workflow({ name: 'timed', machine }), actor('Waiter', ({ wait }) => wait('x'))];
    const first = testSystem({ store, clock });
    for (let count = 0; count < 130; count++) first.start(solo(never), 'go');
    first.start(timed, undefined, { id: 'timed' });
    await Promise.all([first.open(actor('Eve', never), 'talk').tell('hi'), first.open(waiting, 'waits').tell('hi')]);
    await settle();
    await first.stop();

    const second = testSystem({ store, clock });
    expect(await second.recover([solo(() => 'ok'), echo('Eve'), timed, waiting])).toHaveLength(131);
    await eventually(() => expect(second.eventsOf('turn.ended')).toHaveLength(131));
    await clock.advance(9000);
    await eventually(async () => expect((await clock.advance(0).then(() => second.get('timed'))).status).toBe('done'));
    expect(second.events.filter(({ runId }) => runId === 'waits')).toEqual([]);
  });

  test('warns once of a run whose chart has changed, and leaves it for another release', async () => {
    const store = memoryStore();
    const flow = (state) =>
      workflow({ name: 'flow', machine: setup({}).createMachine({ initial: state, states: { [state]: {} } }) });
    const first = testSystem({ store });
    await first.start(flow('old'), undefined, { id: 'run' }).ready;
    await first.stop();
    await store.post('run', { id: 'letter', command: { type: 'send', event: { type: 'GO' } } });
    const [second, changed] = [testSystem({ store }), flow('new')];
    expect([await second.recover([changed]), await second.recover([changed])]).toEqual([[], []]);
    expect(second.eventsOf('warning')).toMatchObject([{ runId: 'run', error: { code: 'chart_changed' } }]);
    expect(await testSystem({ store }).recover([flow('old')])).toEqual(['run']);
  });
});
