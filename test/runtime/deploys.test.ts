import { agent, RolechartError, role, step, stub, turnActions, workflow } from 'rolechart';
import { describe, expect, test } from 'vitest';
import { assign, setup } from 'xstate';
import { actor, contents, deferred, failureOf, never, settle, testSystem } from '../support.ts';
import { clerk, lastSaid, service } from './restarts.ts';

const order = (done, name, options) =>
  workflow({
    name: 'order',
    ...options,
    machine: setup({
      actors: { work: step((_, { step, wait }) => step('charge', () => done.push('charge')).then(() => wait(name))) },
    }).createMachine({
      initial: 'a',
      output: name,
      states: { a: { invoke: { id: 'work', src: 'work', onDone: 'end' } }, end: { type: 'final' } },
    }),
  });

/** It says its context, and then changes that by `next`. */
const desk = ({
  busy = 'acting',
  context = { count: 0 },
  next = ({ count }) => ({ count: count + 1 }),
  idle,
  run,
  ...options
} = {}) =>
  role({
    name: 'Desk',
    ...options,
    actions: {
      Do: run ?? (({ input }) => JSON.stringify(input, (_, value) => (value instanceof Set ? [...value] : value))),
    },
    machine: setup({ actors: { Do: stub() }, actions: turnActions }).createMachine({
      initial: 'fresh',
      context,
      on: { ABORT: '.known' },
      states: {
        fresh: { tags: 'idle', on: { TURN: busy } },
        known: { tags: 'idle', on: { TURN: busy }, ...idle },
        [busy]: {
          invoke: {
            src: 'Do',
            input: ({ context }) => context,
            onDone: { target: 'known', actions: ['reply', assign(({ context }) => next(context))] },
          },
        },
      },
    }),
  });

const said = async (chat) => (await chat.ask('Go')).content;

describe('versions', () => {
  test('a run finishes on the one that it began on, and a new run takes the newest', async () => {
    const [app, done] = [service(), []];
    const first = order(done, 'ok');
    const second = order(done, 'fine', { version: 2, previous: [first] });
    await app.begin(first);
    const run = await app.open(order(done, 'good', { version: 3, previous: [second] }));
    await app.answer(run, true);
    expect([await run.result, done]).toEqual(['ok', ['charge']]);
    await app.system.start(second, undefined, { id: 'new' }).ready;
    expect(await app.system.get('new')).toMatchObject({ version: 2 });
  });

  test.each([
    ['run', (options) => order([], 'ok', options)],
    ['turn', (options) => actor('Asker', ({ wait }) => wait('ok'), options)],
  ])('a %s whose version is gone stops, and can be forced onto the newest', async (_, define) => {
    const app = service();
    await app.begin(define({}));
    const next = define({ version: 2 });
    expect((await app.answer(await app.open(next), 'yes')).message).toContain('began on version 1');
    await app.system.resume(next, 'id', { force: true }).ready;
    expect(await app.answer(await app.open(next), 'yes')).toBe('taken');
  });

  test('an open turn finishes on the old role, and the turn behind it takes the new', async () => {
    const app = service();
    const first = actor('Asker', ({ wait }) => wait('ok'));
    await (await app.begin(first)).tell('Next');
    const chat = await app.open(actor('Asker', () => 'new', { version: 2, previous: [first] }));
    await app.answer(chat, 'old');
    expect(contents(await chat.memory())).toEqual(['Go', 'old', 'Next', 'new']);
  });

  test('a new version asks its own helper, though the old one has begun with another of that name', async () => {
    const app = service();
    const boss = (busy, options) =>
      actor(
        'Boss',
        async ({ ask, wait, message }) => {
          const { content } = await ask(desk({ busy, run: ({ input }) => `${busy} ${input.count}` }), 'x');
          return message.content === 'Go' ? wait('ok') : content;
        },
        options,
      );
    const first = boss('old');
    await (await app.begin(first)).tell('Next');
    const chat = await app.open(boss('new', { version: 2, previous: [first] }));
    await app.answer(chat, 'yes');
    expect(await lastSaid(chat)).toBe('new 1');
  });

  test.each([
    [{ version: 0 }, 'whole number'],
    [{ previous: [actor('Desk', () => {})] }, 'cannot have version 1'],
    [{ version: 2, previous: [actor('Other', () => {})] }, 'also named Desk'],
    [{ migrate: 1 }, '`migrate`'],
  ])('a role refuses %o', (options, problem) => expect(() => desk(options)).toThrow(problem));
});

describe('an idle conversation', () => {
  test('goes on and forks, with its context, after a change of its states', async () => {
    const app = service();
    const before = await app.open(desk());
    const { replyId } = await before.ask('Go');
    await before.ask('Go');
    const next = desk({ busy: 'working', context: { count: 0, added: true } });
    expect(await said(await app.open(next))).toBe('{"count":2,"added":true}');
    expect(await said(app.system.fork(next, 'id', { after: replyId }))).toBe('{"count":1,"added":true}');
    expect(app.system.eventsOf('warning')).toEqual([]);
  });

  test('is in the state in which it was, and a timer that this state has gained is set', async () => {
    const app = service();
    await said(await app.open(desk()));
    const chat = await app.open(desk({ idle: { after: { 100: { actions: assign({ count: 50 }) } } } }));
    await chat.observe('Wake up');
    await app.clock.advance(100);
    expect(await said(chat)).toBe('{"count":50}');
  });

  test('keeps a Set, a Map, a Date and undefined, and stores only what has changed', async () => {
    const app = service();
    const context = { seen: new Set(), fixed: new Map([[1, new Date(5)]]), gone: 'x', log: [], $: 1 };
    const next = ({ seen, log }) => ({
      seen: new Set([...seen, seen.size]),
      gone: undefined,
      log: [...log, 'x'.repeat(500)],
    });
    const inputs = [];
    const run = ({ input }) => void inputs.push(input);
    const chat = await app.open(desk({ context, next, run }));
    for (let turn = 0; turn < 20; turn++) await chat.ask('Go');
    await (await app.open(desk({ context, next, run, busy: 'working' }))).ask('Go');
    expect(inputs.at(-1)).toStrictEqual({
      ...context,
      seen: new Set(Array(20).keys()),
      gone: undefined,
      log: Array(20).fill('x'.repeat(500)),
    });
    expect(JSON.stringify((await app.journal()).filter(({ type }) => type === 'note.idle')).length).toBeLessThan(
      20 * 1000,
    );
  });

  test('is replayed if its context cannot be stored, and starts over with a warning if that fails', async () => {
    const app = service();
    const context = { count: 0, url: new URL('x:y') };
    await said(await app.open(desk({ context })));
    expect(await said(await app.open(desk({ context })))).toContain('"count":1');
    const chat = await app.open(desk({ context, busy: 'working' }));
    expect([await said(chat), (await chat.memory()).length]).toEqual([expect.stringContaining('"count":0'), 6]);
    expect(app.system.eventsOf('warning')).toMatchObject([{ text: expect.stringContaining('starts over') }]);
    expect(await said(await app.open(desk({ context, busy: 'working' })))).toContain('"count":1');
    expect(app.system.eventsOf('warning')).toEqual([]);
  });

  test('keeps the time that its timer had left', async () => {
    const app = service();
    const forgetful = desk({ idle: { after: { 100: { actions: assign({ count: 50 }) } } } });
    await said(await app.open(forgetful));
    await app.clock.advance(60);
    const chat = await app.open(forgetful);
    await chat.ready;
    await app.clock.advance(40);
    expect(await said(chat)).toBe('{"count":50}');
  });

  test.each([[[]], [[desk()]]])('is migrated once to a new version: %#', async (previous) => {
    const [app, from] = [service(), []];
    await said(await app.open(desk()));
    const migrate = ({ count }, version) => ({ total: from.push(version) && count * 10 });
    const next = desk({
      version: 2,
      previous,
      migrate,
      context: { total: 0 },
      next: ({ total }) => ({ total: total + 1 }),
    });
    expect(await said(await app.open(next))).toBe('{"total":10}');
    expect([await said(await app.open(next)), from]).toEqual(['{"total":11}', [1]]);
  });

  test.each([[[]], [[desk()]]])('stops if `migrate` throws, and goes on when that is mended: %#', async (previous) => {
    const app = service();
    await said(await app.open(desk()));
    const broken = desk({ version: 2, previous, migrate: ({ nothing }) => nothing.there });
    expect(await failureOf((await app.open(broken)).ask('Go'))).toMatchObject({ code: 'chart_changed' });
    expect(await said(await app.open(desk({ version: 2, previous })))).not.toBe('{"count":0}');
  });

  test('stops after a rollback, since its context is of a newer version', async () => {
    const app = service();
    await said(await app.open(desk({ version: 2 })));
    expect((await failureOf((await app.open(desk())).ask('Go'))).message).toContain('version 2');
    expect(await said(await app.open(desk({ version: 2 })))).toBe('{"count":1}');
  });

  test('keeps its memory when an action becomes an agent', async () => {
    const app = service({
      model: {
        name: 'm',
        call: async ({ messages }) => ({ text: `${messages.length}`, toolCalls: [], finish: 'stop' }),
      },
    });
    await said(await app.open(desk()));
    expect(await said(await app.open(agent({ name: 'Desk' })))).toBe('3');
  });
});

describe('work that no longer fits its code', () => {
  test('can be read, listed, cancelled and deleted', async () => {
    const app = service();
    await app.begin(order([], 'ok'));
    await app.restart();
    await app.store.release(await app.store.claim('id', 1000), 0);
    const run = app.system.open(order([], 'ok', { version: 2 }), 'id');
    expect(await failureOf(run.ready)).toMatchObject({ code: 'chart_changed' });
    expect([await run.waiting(), (await app.system.list()).total]).toMatchObject([[{ name: 'ok' }], 1]);
    await run.cancel();
    expect(await failureOf(run.result)).toMatchObject({ code: 'cancelled' });
    expect([(await app.system.waits()).waits, await app.system.delete('id')]).toEqual([[], true]);
  });

  test('is cancelled at once while its code has yet to claim its journal', async () => {
    const app = service();
    await app.begin(order([], 'ok'));
    await (await app.open(order([], 'fine'))).cancel();
    expect(await app.system.get('id')).toMatchObject({ status: 'cancelled' });
  });

  test('obeys a cancel that another process has posted', async () => {
    const app = service();
    await app.begin(order([], 'ok'));
    await app.restart();
    await app.store.post('id', { id: 'item', command: { type: 'cancel' } });
    await app.system.recover([order([], 'ok', { version: 2 })]);
    expect([(await app.system.get('id')).status, await app.store.inbox('id')]).toEqual(['cancelled', []]);
  });

  test('in a conversation, loses only the turn that is interrupted', async () => {
    const app = service();
    const run = ({ message, input, ask }) =>
      message.content === 'Wait'
        ? ask(
            actor('Helper', ({ wait }) => wait('ok')),
            'x',
          )
        : `${input.count}`;
    const before = await app.open(desk({ run }));
    await before.ask('Go');
    await before.tell('Wait');
    const chat = await app.open(desk({ run, busy: 'working' }));
    expect(await failureOf(chat.ask('Go'))).toMatchObject({ code: 'chart_changed' });
    await chat.interrupt();
    expect([await said(chat), await chat.waiting()]).toEqual(['1', []]);
  });

  test('goes on when it is forced, with what it can still find, also after another restart', async () => {
    const [app, done] = [service(), []];
    await app.begin(order(done, 'ok'));
    const next = order(done, 'fine');
    await (await app.restart()).resume(next, 'id', { force: true }).ready;
    await settle();
    const run = await app.open(next);
    expect(await run.waiting()).toMatchObject([{ name: 'fine' }]);
    await app.answer(run, true);
    expect([await run.result, done]).toEqual(['fine', ['charge']]);
  });

  test('does not do a finished step again when it is forced past a renamed state', async () => {
    const [app, done] = [service(), []];
    const flow = (first) =>
      workflow({
        name: 'flow',
        machine: setup({ actors: { pay: step(() => done.push('pay')) } }).createMachine({
          initial: first,
          states: { [first]: { invoke: { src: 'pay', onDone: 'b' } }, b: { on: { GO: 'c' } }, c: { type: 'final' } },
        }),
      });
    await app.begin(flow('a'));
    const run = (await app.restart()).resume(flow('A'), 'id', { force: true });
    await run.send({ type: 'GO' });
    await run.result;
    expect(done).toEqual(['pay']);
  });
});

describe('an effect that is in doubt', () => {
  const paying = (run, names = ['pay']) =>
    workflow({
      name: 'flow',
      machine: setup({
        actors: { all: step((_, { step }) => Promise.all(names.map((name) => step(name, run))), { idempotent: true }) },
      }).createMachine({
        initial: 'a',
        output: ({ context }) => context.paid,
        states: {
          a: {
            invoke: { src: 'all', onDone: { target: 'end', actions: assign({ paid: ({ event }) => event.output }) } },
          },
          end: { type: 'final' },
        },
      }),
    });

  test.each([
    [{ result: 'by hand' }, true, ['by hand']],
    [{ result: 'by hand' }, false, ['by hand']],
    [{ again: true }, true, ['again']],
    [{ again: true }, false, ['again']],
  ])('is settled by %o, whether the run has failed (%s) or not', async (how, failed, output) => {
    const app = service();
    await app.begin(paying(never));
    const next = paying(() => 'again');
    await app.restart();
    if (failed) expect(await failureOf(app.system.open(next, 'id').result)).toMatchObject({ code: 'in_doubt' });
    await app.system.settle('id', how);
    expect(await app.system.open(next, 'id').result).toEqual(output);
  });

  test('is named if there are several', async () => {
    const app = service();
    const flow = paying(never, ['a', 'b']);
    await app.begin(flow);
    await failureOf((await app.open(flow)).result);
    await expect(app.system.settle('id', { result: 1 })).rejects.toThrow(/a \(.*b \(/);
    await app.system.settle('id', { result: 2, step: 'b' });
    await app.system.settle('id', { result: 1 });
    expect(await app.system.open(flow, 'id').result).toEqual([1, 2]);
    await expect(app.system.settle('id', { again: true })).rejects.toMatchObject({ code: 'conflict' });
  });

  test("is a tool in a conversation's last turn, which is then answered anew", async () => {
    const app = service();
    await app.begin(clerk(never));
    const chat = await app.open(clerk(never));
    await settle();
    expect(await lastSaid(chat)).toContain('outcome is unknown');
    await app.system.settle('id', { result: 'Paid.' });
    const later = await app.open(clerk(never));
    await settle();
    expect(contents(await later.memory())).toEqual(['Go', '', 'Paid.']);
  });

  test('needs one outcome, and the right owner', async () => {
    const system = testSystem();
    for (const options of [{}, { again: false }, { again: true, result: 1 }]) {
      await expect(system.settle('id', options)).rejects.toMatchObject({ code: 'invalid_argument' });
    }
    await system.start(paying(never), undefined, { id: 'id', owner: 'ann' }).ready;
    await expect(system.settle('id', { again: true, owner: 'bob' })).rejects.toMatchObject({ code: 'not_found' });
  });
});

test('resume() takes back the expected failure of an idempotent step', async () => {
  const app = service();
  let tries = 0;
  const fetch = step(() => (++tries > 1 ? 'ok' : Promise.reject(new RolechartError('busy', 'Later.'))), {
    idempotent: true,
  });
  const flow = workflow({
    name: 'flow',
    machine: setup({ actors: { fetch } }).createMachine({
      initial: 'a',
      states: { a: { invoke: { src: 'fetch', onDone: 'b' } }, b: { type: 'final' } },
    }),
  });
  expect(await failureOf((await app.begin(flow)).result)).toMatchObject({ code: 'busy' });
  await app.system.resume(flow, 'id').result;
  expect(tries).toBe(2);
});

test('a drain lets an effect end, with all that it needs, and starts no other', async () => {
  const [app, done, first] = [service(), [], deferred()];
  const helper = actor('Helper', ({ step }) => step('help', () => String(done.push('help'))));
  const worker = actor('Worker', async ({ step }) => {
    await step('first', async ({ ask }) => (await first) ?? ask(helper, 'Go'));
    return step('second', () => String(done.push('second')));
  });
  await app.begin(worker);
  const stopped = app.system.stop({ drainMs: 1000 });
  await settle();
  first.resolve();
  await app.clock.advance(100);
  await stopped;
  expect(done).toEqual(['help']);
  const chat = await app.open(worker);
  await settle();
  expect([done, await lastSaid(chat)]).toEqual([['help', 'second'], '2']);
});
