import { PassThrough } from 'node:stream';
import { RolechartError } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { bufferCount, concat, from, map, Observable, of, Subject, throwError } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { actor, deferred, echo, manualClock, never, settle, testSystem } from '../support.ts';

const drops = (system) =>
  system.eventsOf('subscription.dropped').map(({ message, reason }) => `${message.content} ${reason}`);

test('an async iterable is pulled one item at a time, and its end is an event', async () => {
  const system = testSystem();
  const log = [];
  async function* items() {
    for (const item of ['a', 'b']) yield log.push(`pull ${item}`) && item;
  }
  system.subscribe(system.spawn(echo('Alice')), items(), async (reply, input) => {
    await settle();
    log.push(`${input} → ${reply.content}`);
  });
  await system.join();
  expect(log).toEqual(['pull a', 'a → Alice: a', 'pull b', 'b → Alice: b']);
  expect(system.eventsOf('subscription.ended')).toMatchObject([{ role: 'Alice', reason: 'completed' }]);
});

test('RxJS operators, a schema and a context all apply', async () => {
  const system = testSystem();
  const sums = [];
  const adder = actor('Adder', ({ message, context }) =>
    JSON.stringify({ sum: message.data[0] + message.data[1] + context }),
  );
  const pairs = of(1, 2, 3, 4).pipe(
    bufferCount(2),
    map((data) => ({ content: 'add', data })),
  );
  system.subscribe(system.spawn(adder), pairs, ({ data }) => sums.push(data.sum), {
    output: z.object({ sum: z.number() }),
    context: 100,
  });
  await system.join();
  expect(sums).toEqual([103, 107]);
});

test('a trigger is not pulled while the mailbox is full', async () => {
  const system = testSystem();
  const [gate, pulled] = [deferred(), vi.fn(() => 'item')];
  const alice = system.spawn(actor('Alice', () => gate, { mailbox: { limit: 1 } }));
  await alice.tell('under way');
  await alice.tell('waiting');
  system.subscribe(alice, async function* () {
    yield pulled();
  });
  await settle();
  expect(pulled).not.toHaveBeenCalled();
  gate.resolve();
  await system.join();
  expect(system.eventsOf('turn.ended')).toHaveLength(3);
});

test.each([
  ['drop-oldest', ['1', '4', '5'], ['2 overflow', '3 overflow'], 'completed'],
  ['drop-newest', ['1', '2', '3'], ['4 overflow', '5 overflow'], 'completed'],
  ['fail', ['1', '2', '3'], ['4 overflow'], 'failed'],
])(
  "an Observable's buffer is bounded by %s, and every drop is an event",
  async (overflow, handled, dropped, reason) => {
    const system = testSystem();
    const [burst, gate, inputs] = [new Subject(), deferred(), []];
    system.subscribe(system.spawn(actor('Alice', () => gate)), burst, (_, input) => inputs.push(input), {
      buffer: { limit: 2, overflow },
    });
    burst.next('1');
    await settle();
    for (const item of '2345') burst.next(item);
    burst.complete();
    gate.resolve();
    await system.join({ onError: 'log' });
    expect([inputs, drops(system)]).toEqual([handled, dropped]);
    expect(system.eventsOf('subscription.ended')).toMatchObject([{ reason }]);
  },
);

describe('unsubscribe', () => {
  test('cancels the turn under way, releases every trigger of the role, and resolves when that is done', async () => {
    const system = testSystem();
    const [alice, bob] = [system.spawn(actor('Alice', never)), system.spawn(echo('Bob'))];
    const [released, callback, quiet, others] = [[], vi.fn(), new PassThrough(), new Subject()];
    system.subscribe(
      alice,
      async function* () {
        try {
          yield 'a';
        } finally {
          await settle();
          released.push('generator');
        }
      },
      callback,
    );
    system.subscribe(
      alice,
      new Observable((subscriber) => {
        subscriber.next('b');
        subscriber.next('c');
        return () => released.push('observable');
      }),
      callback,
    );
    system.subscribe(alice, quiet);
    system.subscribe(bob, others);
    await settle();
    await system.unsubscribe(alice);
    expect([released.sort(), quiet.destroyed, others.observed]).toEqual([['generator', 'observable'], true, true]);
    expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'cancelled' }, { status: 'cancelled' }]);
    expect(drops(system)).toEqual(['c ended']);
    expect(callback).not.toHaveBeenCalled();
    await system.unsubscribe(alice);
  });

  test('does not wait for ever for a generator that is stuck, and aborts its signal', async () => {
    const clock = manualClock();
    const system = testSystem({ clock });
    const signals = [];
    const handle = system.subscribe(system.spawn(echo('Alice')), async function* ({ signal }) {
      signals.push(signal);
      yield await never();
    });
    await settle();
    await Promise.all([handle.unsubscribe(), clock.advance(1000)]);
    expect(signals[0].aborted).toBe(true);
  });

  test('works from the callback, by a signal, and when the role stops', async () => {
    const system = testSystem();
    const [alice, bob, carol] = ['Alice', 'Bob', 'Carol'].map((name) => system.spawn(echo(name)));
    const controller = new AbortController();
    system.subscribe(alice, of('a', 'b'), () => system.unsubscribe(alice));
    system.subscribe(bob, new Subject(), undefined, { signal: controller.signal });
    system.subscribe(carol, new Subject());
    controller.abort();
    await carol.stop();
    await system.join();
    expect(system.eventsOf('turn.ended')).toHaveLength(1);
  });
});

describe('a failure', () => {
  const subscribeFaulty = (system, seen) => {
    const picky = actor('Alice', ({ message }) =>
      message.content === 'refuse' ? Promise.reject(new RolechartError('failed', 'No.')) : 'ok',
    );
    system.subscribe(system.spawn(picky), from(['refuse', 7, 'throw', 'fine']), (_, input) => {
      if (input === 'throw') throw new Error('callback');
      seen.push(input);
    });
  };

  test('of a turn or a callback does not end the subscription', async () => {
    const [system, seen] = [testSystem(), []];
    subscribeFaulty(system, seen);
    await system.join({ onError: 'log' });
    expect(seen).toEqual(['fine']);
    expect(
      system.eventsOf('subscription.failed').map(({ stage, error }) => `${stage} ${error.code ?? error.message}`),
    ).toEqual(['turn failed', 'turn invalid_argument', 'callback callback']);
  });

  test.each([
    ['while it waits', () => {}],
    ['before it was called', settle],
  ])('rejects join %s', async (_, pause) => {
    const system = testSystem();
    subscribeFaulty(system, []);
    await pause();
    await expect(system.join()).rejects.toThrow('No.');
  });

  test('of a trigger function restarts it, after a backoff that doubles until an item comes', async () => {
    const clock = manualClock();
    const system = testSystem({ clock });
    const opened = [];
    const failure = throwError(() => new Error('down'));
    system.subscribe(system.spawn(echo('Alice')), () => {
      if (opened.push(clock.now()) === 1) throw new Error('at once');
      return [failure, concat(of('item'), failure), of()][opened.length - 2];
    });
    await clock.advance(5000);
    await system.join({ onError: 'log' });
    expect(opened).toEqual([0, 100, 300, 400]);
  });

  test('of a role that is given up on ends its subscription', async () => {
    const system = testSystem();
    const items = new Subject();
    const alice = system.spawn(
      actor('Alice', () => Promise.reject(new Error('oops')), { supervision: { restart: false } }),
    );
    system.subscribe(alice, items);
    await alice.tell('x');
    await expect(system.join()).rejects.toMatchObject({ code: 'gave_up' });
    expect(items.observed).toBe(false);
  });
});

test('a stop with time to drain finishes the item under way, and pulls no other', async () => {
  const system = testSystem();
  const [gate, seen] = [deferred(), []];
  system.subscribe(system.spawn(actor('Alice', () => gate)), of('a', 'b'), (_, input) => seen.push(input));
  await settle();
  const stopped = system.stop({ drainMs: 60_000 });
  await settle();
  gate.resolve();
  await stopped;
  expect([seen, drops(system)]).toEqual([['a'], ['b ended']]);
});

describe('with concurrency', () => {
  const live = (system) => system.eventsOf('role.started').length - system.eventsOf('role.stopped').length;

  /** Its turns end when the test says so. */
  function gated() {
    const gates = new Map();
    const run = ({ message: { content } }) => gates.set(content, deferred()).get(content);
    return { gates, role: actor('Alice', run) };
  }

  test('so many items are under way and no more are pulled, and the last ones finish', async () => {
    const [system, { gates, role }, pulled, seen] = [testSystem(), gated(), [], []];
    async function* items() {
      for (const item of 'abc') yield pulled.push(item) && item;
    }
    system.subscribe(system.spawn(role), items(), (reply, item) => seen.push(item + reply.content), { concurrency: 2 });
    await settle();
    expect([pulled.join(''), [...gates.keys()].join('')]).toEqual(['ab', 'ab']);
    for (const item of 'bca') {
      expect(system.eventsOf('subscription.ended')).toEqual([]);
      gates.get(item).resolve(item.toUpperCase());
      await settle();
    }
    await system.join();
    expect([seen, live(system)]).toEqual([['bB', 'cC', 'aA'], 1]);
  });

  test.each([1, 3])("of %i, no item meets another's memory, in the role or in its helpers", async (concurrency) => {
    const [system, seen] = [testSystem(), []];
    const helper = actor('Helper', ({ memory }) => String(memory.length));
    const alice = system.spawn(
      actor('Alice', async ({ memory, ask }) => `${memory.length} ${(await ask(helper, 'Help.')).content}`),
    );
    await alice.observe('Earlier.');
    system.subscribe(alice, from('abcde'), ({ from, content }) => seen.push(`${from} ${content}`), { concurrency });
    await system.join();
    expect([seen, live(system), (await alice.memory()).length]).toEqual([Array(5).fill('Alice 1 1'), 1, 1]);
  });

  test('the handle has the waits of all items, and one budget holds for them', async () => {
    const [system, seen] = [testSystem({ model: scripted(() => 'ok'), budget: { turns: 2 } }), []];
    const alice = system.spawn(
      actor('Alice', ({ message, model, wait }) =>
        model.text('Think.').then(() => wait('go', { data: message.content })),
      ),
    );
    system.subscribe(alice, from('abc'), (reply, item) => seen.push(item + reply.content), { concurrency: 2 });
    await settle();
    for (const { id, data } of (await alice.waiting()).toReversed()) await alice.answer(id, data.toUpperCase());
    await system.join({ onError: 'log' });
    expect([seen, (await alice.usage()).calls]).toEqual([['bB', 'aA'], 2]);
    expect(system.eventsOf('subscription.failed')).toMatchObject([{ error: { name: 'BudgetError' } }]);
  });

  test('an item that crashes takes no other with it, whatever the strategy', async () => {
    const [system, { gates, role }, seen] = [testSystem({ supervision: { strategy: 'one-for-all' } }), gated(), []];
    system.subscribe(system.spawn(role), from('ab'), (_, item) => seen.push(item), { concurrency: 2 });
    await settle();
    gates.get('a').reject(new Error('oops'));
    await settle();
    gates.get('b').resolve('ok');
    await system.join({ onError: 'log' });
    expect([seen, live(system), system.eventsOf('role.restarted')]).toEqual([['b'], 1, []]);
  });

  test.each([
    ['unsubscribing', (system, alice) => system.unsubscribe(alice), 1],
    ['stopping the role', (_, alice) => alice.stop(), 0],
  ])('%s cancels every item', async (_, end, left) => {
    const system = testSystem();
    const alice = system.spawn(gated().role);
    system.subscribe(alice, from('abc'), undefined, { concurrency: 2 });
    await settle();
    await end(system, alice);
    await system.join();
    expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'cancelled' }, { status: 'cancelled' }]);
    expect([live(system), drops(system)]).toEqual([left, ['c ended']]);
  });

  test('a stop with time to drain finishes them, and holds the trigger until then', async () => {
    const [system, { gates, role }, items, seen] = [testSystem(), gated(), new Subject(), []];
    system.subscribe(system.spawn(role), items, (_, item) => seen.push([item, items.observed]), { concurrency: 3 });
    items.next('a');
    await settle();
    const stopped = system.stop({ drainMs: 60_000 });
    await settle();
    items.next('b');
    await settle();
    gates.get('a').resolve('ok');
    await stopped;
    expect([seen, drops(system)]).toEqual([[['a', true]], ['b ended']]);
  });
});

test('what is no trigger is refused at once', () => {
  const system = testSystem();
  const alice = system.spawn(echo('Alice'));
  expect(() => system.subscribe(alice, ['a'])).toThrow('For a list, use from()');
  expect(() => system.subscribe(alice, of(), undefined, { buffer: { overflow: 'block' } })).toThrow('buffer.overflow');
  expect(() => system.subscribe(alice, of(), undefined, { concurrency: 0 })).toThrow('concurrency');
  expect(() => system.subscribe(echo('Bob'), of())).toThrow('Expected a spawned role');
});
