import { role, team } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { actor, contents, deferred, echo, failureOf, never, settle, testSystem } from '../support.ts';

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
