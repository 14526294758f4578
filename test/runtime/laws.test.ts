import { execFileSync } from 'node:child_process';
import { ask, BudgetError, CrashError, ModelError, memoryStore, RunError, role, team, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { filter, map } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { RoleSystem } from '../../src/runtime/system.ts';
import { actor, contents, deferred, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const talker = (name, options) => actor(name, ({ model, message }) => model.text(message.content), options);

describe('1. A role takes one turn at a time, in the order of arrival, and sees memory as it was when the turn began', () => {
  test('turns do not overlap, and what arrives meanwhile is not seen', async () => {
    const gate = deferred();
    const log = [];
    const alice = testSystem().spawn(
      actor('Alice', async (scope) => {
        log.push(`start ${scope.message.content}`);
        await gate;
        log.push(contents(scope.memory).join());
        return scope.message.content.toUpperCase();
      }),
    );
    const asks = [alice.ask('a'), alice.ask('b')];
    await alice.observe('aside');
    gate.resolve();
    expect(contents(await Promise.all(asks))).toEqual(['A', 'B']);
    expect(log).toEqual(['start a', 'a', 'start b', 'a,aside,A,b']);
  });

  test('every turn has a new reply id, which is on all its events', async () => {
    const system = testSystem({ model: scripted(['one', 'two']) });
    const alice = system.spawn(talker('Alice'));
    await settle();
    system.events.length = 0;
    const first = await alice.ask('x');
    const firstEvents = system.events.splice(0);
    const second = await alice.ask('x');
    expect(first.replyId).not.toBe(second.replyId);
    expect(firstEvents.map(({ type }) => type)).toEqual([
      ...['turn.queued', 'turn.started', 'state', 'action.started', 'model.started'],
      ...['model.text', 'model.ended', 'action.ended', 'state', 'turn.ended'],
    ]);
    expect(new Set(firstEvents.map(({ replyId }) => replyId))).toEqual(new Set([first.replyId]));
    expect(new Set(system.events.map(({ replyId }) => replyId))).toEqual(new Set([second.replyId]));
  });
});

describe('2. Every ask settles exactly once, and nothing queued is dropped silently', () => {
  test('a stop rejects the turn under way and those queued, and a told one ends in an event', async () => {
    const system = testSystem();
    const alice = system.spawn(actor('Alice', never));
    const asks = [alice.ask('a'), alice.ask('b')].map(failureOf);
    const { replyId } = await alice.tell('c');
    await alice.stop();
    expect(await Promise.all(asks)).toMatchObject([{ code: 'stopped' }, { code: 'stopped' }]);
    expect(system.eventsOf('turn.ended')).toHaveLength(3);
    expect(system.eventsOf('turn.ended').at(-1)).toMatchObject({ replyId, status: 'cancelled' });
    await expect(alice.ask('d')).rejects.toMatchObject({ code: 'stopped' });
  });

  test('past the limit ask and tell reject, but a hub delivery is never refused', async () => {
    const system = testSystem();
    const gate = deferred();
    const run = ({ message }) => gate.then(() => message.content);
    const alice = system.spawn(actor('Alice', run, { on: ['Request'], mailbox: { limit: 1 } }));
    await alice.tell('under way');
    await alice.tell('waiting');
    await expect(alice.ask('x')).rejects.toMatchObject({ code: 'mailbox_full' });
    await expect(alice.tell('x')).rejects.toMatchObject({ code: 'mailbox_full' });
    system.hub({ participants: [alice], announcement: 'from the hub' });
    gate.resolve();
    await settle();
    expect(system.eventsOf('turn.ended').map(({ reply }) => reply.content)).toEqual([
      'under way',
      'waiting',
      'from the hub',
    ]);
  });

  test('the same message id is told once', async () => {
    const system = testSystem();
    const alice = system.spawn(echo('Alice'));
    const first = await alice.tell({ id: 'm1', content: 'x' });
    await settle();
    expect(await alice.tell({ id: 'm1', content: 'x' })).toEqual(first);
    await settle();
    expect(system.eventsOf('turn.started')).toHaveLength(1);
  });
});

describe('3. interrupt() aborts at once, keeps the partial text, and resolves with a reply that is broadcast', () => {
  const stalling = (signals = []) =>
    scripted((_, { signal, stream }) => {
      signals.push(signal);
      stream('Once upon');
      return never();
    });

  test('an interrupt does not wait for a model that ignores its signal', async () => {
    const signals = [];
    const system = testSystem({ model: stalling(signals) });
    const [alice, bob] = [system.spawn(talker('Alice')), system.spawn(echo('Bob'))];
    system.hub({ participants: [alice, bob] });
    const asked = alice.ask('a story');
    await settle();
    await alice.interrupt();
    expect(signals[0].aborted).toBe(true);
    expect(await asked).toMatchObject({ content: 'Once upon', interrupted: true, from: 'Alice' });
    expect(await bob.memory()).toEqual([await asked]);
    expect(alice.actor.getSnapshot().value).toBe('idle');
  });

  test('an aborted signal rejects and broadcasts nothing', async () => {
    const system = testSystem({ model: stalling() });
    const [alice, bob] = [system.spawn(talker('Alice')), system.spawn(echo('Bob'))];
    system.hub({ participants: [alice, bob] });
    const controller = new AbortController();
    const asks = [1, 2].map(() => failureOf(alice.ask('a story', { signal: controller.signal })));
    await settle();
    controller.abort('tired');
    expect(await Promise.all(asks)).toMatchObject([{ code: 'cancelled', cause: 'tired' }, { code: 'cancelled' }]);
    expect(await bob.memory()).toEqual([]);
  });

  test('the result of code that ignored its signal is discarded, and it can start no further effect', async () => {
    const gate = deferred();
    const effect = vi.fn();
    const system = testSystem();
    const alice = system.spawn(
      actor('Alice', async ({ step }) => {
        await gate;
        await step('late', effect).catch(() => {});
        return 'too late';
      }),
    );
    const asked = alice.ask('x');
    await settle();
    await alice.interrupt();
    gate.resolve();
    await settle();
    expect(effect).not.toHaveBeenCalled();
    expect(await alice.memory()).toMatchObject([{ content: 'x' }, await asked]);
  });
});

describe('5. A hub gives a message once to each participant but its sender, in one order for all', () => {
  test('replies that wake each other are heard in the same order by everyone', async () => {
    const system = testSystem();
    const chatty = (name) =>
      actor(name, ({ memory }) => (memory.length < 12 ? name : undefined), { on: ['Request', 'Act'] });
    const roles = [chatty('A'), chatty('B'), echo('C'), echo('D')].map((definition) => system.spawn(definition));
    const order = [];
    const hub = system.hub({ participants: roles });
    hub.messages$.subscribe(({ id }) => order.push(id));
    hub.broadcast('go');
    await settle();
    expect(order.length).toBeGreaterThan(10);
    for (const member of roles) expect((await member.memory()).map(({ id }) => id)).toEqual(order);
  });

  test('a role in two hubs gets it once, `to` narrows it, and only a role that is on the cause takes a turn', async () => {
    const system = testSystem();
    const alice = system.spawn(actor('Alice', ({ message }) => ({ content: 'psst', to: message.data?.to })));
    const bob = system.spawn(actor('Bob', () => {}, { on: ['Act'] }));
    const carol = system.spawn(echo('Carol'));
    system.hub({ participants: [alice, bob, carol] });
    system.hub({ participants: [alice, bob] });
    await alice.ask('a prompt');
    await alice.ask({ content: 'another', data: { to: 'Bob' } });
    await settle();
    expect(contents(await bob.memory())).toEqual(['psst', 'psst']);
    expect(contents(await carol.memory())).toEqual(['psst']);
    expect(
      system
        .eventsOf('turn.started')
        .map((event) => event.role)
        .sort(),
    ).toEqual(['Alice', 'Alice', 'Bob', 'Bob']);
  });

  test('5,000 hops between charts that reply at once fill no stack and starve no timer', async () => {
    const instant = (name) =>
      role({
        name,
        on: ['Request', 'Reply'],
        machine: setup({}).createMachine({
          initial: 'idle',
          on: { ABORT: '.idle' },
          states: { idle: { tags: 'idle', on: { TURN: { actions: { type: 'reply', params: 'ball' } } } } },
        }),
      });
    let ticked = false;
    setImmediate(() => {
      ticked = true;
    });
    const game = team({ name: 'game', roles: [instant('Ping'), instant('Pong')], budget: { turns: 5000 } });
    const error = await failureOf(testSystem().start(game, { content: 'serve', to: 'Ping' }).result);
    expect(error).toMatchObject({ code: 'budget', usage: { turns: 5000 } });
    expect(ticked).toBe(true);
  });
});

test('6. A listener, inspector or participant that throws harms nobody else', async () => {
  const boom = () => {
    throw new Error('boom');
  };
  const system = testSystem({
    inspect: boom,
    logger: { debug: boom, info: boom, trace: boom, warn: boom, error: boom },
  });
  system.events$.subscribe(boom);
  system.events$.subscribe(async () => boom());
  system.events$.pipe(filter(Boolean), map(boom)).subscribe();
  const [alice, carol] = [system.spawn(echo('Alice')), system.spawn(echo('Carol'))];
  const bob = system.spawn(actor('Bob', boom, { on: ['Act'] }));
  const dave = system.spawn(echo('Dave', { hooks: { observe: boom } }));
  alice.actor.subscribe(boom);
  system.hub({ participants: [alice, bob, dave, carol] }).messages$.subscribe(boom);
  await alice.ask('one');
  await alice.ask('two');
  await new Promise((resolve) => setTimeout(resolve, 5));
  expect(contents(await carol.memory())).toEqual(['Alice: one', 'Alice: two']);
  expect(system.eventsOf('warning').map(({ text }) => text)).toEqual(
    expect.arrayContaining(['A listener failed.', 'The inspector failed.', 'Bob crashed.']),
  );
});

describe('7. A failure ends that turn and rejects its ask with a typed error; the message is not tried again', () => {
  test("a model's error is expected, and restarts nothing", async () => {
    const system = testSystem({ model: scripted([new ModelError('quota', 'No credit.'), 'fine']) });
    const alice = system.spawn(talker('Alice'));
    expect(await failureOf(alice.ask('a'))).toBeInstanceOf(ModelError);
    expect((await alice.ask('b')).content).toBe('fine');
    expect(system.eventsOf('role.crashed')).toEqual([]);
  });

  test('any other throw is a crash: the role restarts after a backoff, with its memory and queue', async () => {
    const clock = manualClock();
    const system = testSystem({ clock, supervision: { backoff: { initialMs: 100 } } });
    const run = vi.fn(({ message, memory }) =>
      message.content === 'bad' ? Promise.reject('oops') : contents(memory).join(),
    );
    const alice = system.spawn(actor('Alice', run));
    const before = alice.actor;
    const [bad, good] = [failureOf(alice.ask('bad')), alice.ask('good')];
    expect(await bad).toBeInstanceOf(CrashError);
    expect((await bad).message).toBe('Alice crashed: oops');
    await clock.advance(99);
    expect(run).toHaveBeenCalledTimes(1);
    await clock.advance(1);
    expect((await good).content).toBe('bad,good');
    expect(before.getSnapshot().status).toBe('stopped');
    expect(alice.actor).not.toBe(before);
  });

  test('past its limit the supervisor gives up, and rejects what is queued', async () => {
    const alice = testSystem().spawn(
      actor('Alice', () => Promise.reject(new Error('oops')), { supervision: { maxRestarts: 1 } }),
    );
    const errors = await Promise.all(['a', 'b', 'c'].map((text) => failureOf(alice.ask(text))));
    expect(errors.map(({ code }) => code)).toEqual(['crash', 'crash', 'gave_up']);
    await expect(alice.ask('d')).rejects.toThrow('gave up on Alice after 2 crashes. Alice crashed: oops');
  });

  test('in a run, a failed turn that nobody asked for fails the run', async () => {
    const system = testSystem({ model: scripted([new ModelError('auth', 'Bad key.')]) });
    const roles = [echo('Alice', { on: ['Request'] }), talker('Bob', { on: ['Act'] })];
    const error = await failureOf(system.start(team({ name: 'pair', roles }), 'go').result);
    expect(error).toBeInstanceOf(RunError);
    expect(error).toMatchObject({ code: 'auth', message: 'Bad key.', usage: { turns: 2 } });
    expect(contents(error.messages)).toEqual(['go', 'Alice: go']);
  });
});

describe('8. After stop() no actor, timer, listener, socket or child process of ours is left', () => {
  test('every actor has stopped and every timer is cleared', async () => {
    const clock = manualClock();
    const actors = [];
    const inspect = (event) => event.type === '@xstate.actor' && actors.push(event.actorRef);
    const system = testSystem({ clock, inspect, supervision: { backoff: { initialMs: 50 } } });
    const parent = actor('Parent', ({ spawn, ask }) =>
      Promise.all([spawn(actor('Child', never)).ask('x'), ask(actor('Aide', never), 'x')]),
    );
    const machine = setup({ actors: { work: ask(parent) } }).createMachine({
      invoke: { src: 'work', input: 'x' },
      after: { 1000: {} },
    });
    const run = system.start(workflow({ name: 'slow', machine }), undefined, { budget: { ms: 5000 } });
    await system.spawn(parent).tell('x');
    await system.spawn(actor('Crasher', () => Promise.reject(new Error('oops')))).tell('x');
    await system.open(parent, 'talk').tell('x');
    await settle();
    expect(clock.timers.size).toBe(3);
    await system.stop();
    expect(actors.length).toBeGreaterThan(25);
    expect(actors.filter((ref) => ref.getSnapshot().status === 'active').map(({ id }) => id)).toEqual([]);
    expect(clock.timers.size).toBe(0);
    await expect(run.result).rejects.toMatchObject({ code: 'stopped' });
    expect(() => system.spawn(parent)).toThrow('The system has been stopped.');
  });

  test('a process that has stopped its system exits by itself, and has printed nothing', () => {
    const program = `
      import { createSystem, memoryStore, role, team } from 'rolechart';
      const stuck = role({ name: 'Stuck', actions: { Wait: { on: ['Request'], run: () => new Promise(() => {}) } } });
      const system = createSystem({ store: memoryStore(), budget: { ms: 1e9 } });
      await system.start(team({ name: 'team', roles: [stuck] }), 'go').ready;
      await system.stop();`;
    const flags = [
      '--import',
      'tsx',
      '--conditions',
      'development',
      '--input-type',
      'module',
      '--eval',
      `${program} process.stderr.write = process.stdout.write;`,
    ];
    expect(execFileSync(process.execPath, flags, { encoding: 'utf8', timeout: 100_000 })).toBe('');
  });
});

describe('9. Every run ends for a stated reason, and a failure never looks like success', () => {
  const endless = (options) =>
    team({
      name: 'endless',
      roles: [talker('A', { on: ['Request', 'Act'] }), talker('B', { on: ['Act'] })],
      ...options,
    });
  const metered = (options) =>
    scripted(() => ({ text: 'more', usage: { inputTokens: 60, outputTokens: 40 } }), options);

  test('turns has a finite default', async () => {
    const error = await failureOf(testSystem({ model: metered() }).start(endless(), 'go').result);
    expect(error).toMatchObject({ code: 'budget', usage: { turns: 200, calls: 200, outputTokens: 8000 } });
    expect(error.cause).toBeInstanceOf(BudgetError);
  });

  test.each([
    [{ turns: 3 }, 3],
    [{ tokens: 450 }, 5],
    [{ usd: 0.25 }, 3],
    [{ turns: 0 }, 0],
  ])("the budget %j covers all of a run's roles", async (budget, calls) => {
    const model = metered({ usdPerMillion: { input: 1000, output: 1000 } });
    const { result } = testSystem({ model }).start(endless(), 'go', { budget });
    await expect(result).rejects.toMatchObject({ code: 'budget', usage: { calls } });
  });

  test('prompts in flight are counted', async () => {
    const calls = vi.fn(never);
    const greedy = actor('Greedy', ({ model }) => Promise.all([1, 2, 3].map(() => model.text('x'.repeat(400)))), {
      on: ['Request'],
    });
    const system = testSystem({ model: scripted(calls), budget: { tokens: 250 } });
    await expect(system.start(team({ name: 'one', roles: [greedy] }), 'go').result).rejects.toThrow('250 tokens');
    expect(system.eventsOf('model.started')).toHaveLength(2);
  });

  test('time is up even while nothing happens', async () => {
    const clock = manualClock();
    const run = testSystem({ clock, model: scripted(never) }).start(endless(), 'go', { budget: { ms: 500 } });
    await clock.advance(500);
    await expect(run.result).rejects.toThrow('500 ms');
  });

  test('a usd budget for a model with no price is refused at the start', async () => {
    const model = scripted([]);
    const { result } = testSystem({ model }).start(endless(), 'go', { budget: { usd: 1 } });
    await expect(result).rejects.toMatchObject({ code: 'no_price', usage: { turns: 0 } });
  });
});

test('10. An ask that would close a cycle of waiting roles rejects at once', async () => {
  const system = testSystem();
  const gate = deferred();
  const roles = {};
  const asking = (name, other) =>
    actor(name, ({ ask, message }) => (message.content === 'leaf' ? name : gate.then(() => ask(roles[other], 'leaf'))));
  for (const [name, other] of ['AB', 'BC', 'CA']) roles[name] = system.spawn(asking(name, other));
  // Three separate callers: no chain of calls has a cycle, but the waits do.
  const results = Promise.allSettled(Object.values(roles).map((member) => member.ask('go')));
  gate.resolve();
  expect(await results).toMatchObject([
    { value: { content: 'B' } },
    { value: { content: 'C' } },
    { reason: { code: 'deadlock', message: 'These roles would wait for each other: C → A → B → C.' } },
  ]);
});

test('11. All I/O of a turn goes through one effect port', async () => {
  const held = [];
  const gate = (effect, run) => new Promise((resolve) => held.push({ effect, release: () => resolve(run()) }));
  const model = scripted(['text']);
  const io = vi.fn(() => 'io');
  await using system = new RoleSystem({ model }, { gate });
  const alice = system.spawn(
    actor('Alice', async (scope) => (await Promise.all([scope.step('read', io), scope.model.text('x')])).join()),
  );
  const asked = alice.ask('go');
  await settle();
  expect(held.map(({ effect }) => [effect.kind, effect.invocation.origin.role])).toEqual([
    ['step', 'Alice'],
    ['model', 'Alice'],
  ]);
  expect([io.mock.calls, model.requests]).toEqual([[], []]);
  for (const { release } of held) release();
  expect((await asked).content).toBe('io,text');
});

test('12. With a store, a finished effect is never repeated, and the journal grows linearly', async () => {
  const store = memoryStore();
  const calls = vi.fn(() => 'y'.repeat(200));
  const chat = actor('Chat', ({ model, memory }) => model.text(contents(memory).join()));
  const sizes = [];
  for (let round = 0; round < 4; round++) {
    const system = testSystem({ store, model: scripted(calls) });
    for (let turn = 0; turn < 25; turn++) await system.open(chat, 'talk').ask('x'.repeat(200));
    await system.stop();
    sizes.push(JSON.stringify(await store.read('talk', 0)).length);
  }
  expect(calls).toHaveBeenCalledTimes(100);
  expect(sizes[3] / sizes[0]).toBeLessThan(4.1);
});
