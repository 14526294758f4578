import { team } from 'rolechart';
import { describe, expect, test } from 'vitest';
import { actor, contents, deferred, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const fragile = (name, options) =>
  actor(
    name,
    ({ message }) =>
      message.content === 'crash' ? Promise.reject(new Error('oops')) : message.content === 'hang' ? never() : 'ok',
    options,
  );

const rolesIn = (system, type) => system.eventsOf(type).map(({ role }) => role);

test.each([
  ['one-for-one', ['B']],
  ['one-for-all', ['A', 'B', 'C']],
  ['rest-for-one', ['B', 'C']],
])('%s restarts %j when B crashes, in the order in which they were spawned', async (strategy, restarted) => {
  const clock = manualClock();
  const system = testSystem({ clock, supervision: { strategy } });
  const [a, b, c] = ['A', 'B', 'C'].map((name) => system.spawn(fragile(name)));
  for (const sibling of [a, c]) await sibling.tell('hang');
  await b.tell('crash');
  await clock.advance(100);
  expect(rolesIn(system, 'role.restarted')).toEqual(restarted);
  expect(rolesIn(system, 'turn.ended').sort()).toEqual(restarted);
  expect(contents(await c.memory())).toEqual(['hang']);
});

test('the backoff doubles up to its cap, and crashes outside the period are forgotten', async () => {
  const clock = manualClock();
  const system = testSystem({
    clock,
    supervision: { maxRestarts: 4, periodMs: 5000, backoff: { initialMs: 100, maxMs: 300 } },
  });
  const alice = system.spawn(fragile('Alice'));
  for (let crash = 0; crash < 4; crash++) await alice.tell('crash');
  await clock.advance(10_000);
  await alice.tell('crash');
  await clock.advance(1000);
  expect(system.eventsOf('role.restarted').map(({ at }) => at)).toEqual([100, 300, 600, 900, 10_100]);
});

test('a role that is not restarted stops at its first crash, and harms no sibling', async () => {
  const system = testSystem({ supervision: { strategy: 'one-for-all' } });
  const [alice, bob] = [
    system.spawn(fragile('Alice', { supervision: { restart: false } })),
    system.spawn(fragile('Bob')),
  ];
  const errors = await Promise.all(['crash', 'next'].map((text) => failureOf(alice.ask(text))));
  expect(errors).toMatchObject([{ code: 'crash' }, { code: 'gave_up' }]);
  expect((await bob.ask('x')).content).toBe('ok');
  expect(rolesIn(system, 'role.restarted')).toEqual([]);
});

describe('children', () => {
  test('are real children in the actor tree, and stop with the turn, the youngest first', async () => {
    const system = testSystem();
    const ancestors = [];
    const parent = actor('Parent', async ({ spawn }) => {
      const children = ['One', 'Two'].map((name) => spawn(echo('Child'), { name }));
      for (let ref = children[0].actor; ref; ref = ref._parent) ancestors.push(ref);
      return contents(await Promise.all(children.map((child) => child.ask('x')))).join();
    });
    const handle = system.spawn(parent);
    expect((await handle.ask('go')).content).toBe('Child: x,Child: x');
    expect(rolesIn(system, 'role.stopped')).toEqual(['Two', 'One']);
    expect(ancestors).toContain(handle.actor._parent);
    expect(await handle.usage()).toMatchObject({ turns: 3 });
  });

  test('are cancelled with their parent, however deep', async () => {
    const system = testSystem();
    const middle = actor('Middle', ({ spawn }) => spawn(actor('Leaf', never)).ask('x'));
    const top = system.spawn(actor('Top', ({ spawn }) => spawn(middle).ask('x')));
    await top.tell('go');
    await settle();
    await top.interrupt();
    await settle();
    expect(system.eventsOf('turn.ended').map(({ role, status }) => `${role} ${status}`)).toEqual([
      'Leaf cancelled',
      'Middle cancelled',
      'Top interrupted',
    ]);
    expect(rolesIn(system, 'role.stopped')).toEqual(['Leaf', 'Middle']);
  });

  test("follow their parent's strategy", async () => {
    const system = testSystem();
    const run = async ({ spawn }) => {
      const [a, b] = ['A', 'B'].map((name) => spawn(fragile(name)));
      const codes = (await Promise.all([failureOf(a.ask('hang')), failureOf(b.ask('crash'))])).map(
        ({ message }) => message,
      );
      return `${codes.join(' ')} ${(await a.ask('x')).content}`;
    };
    const parent = system.spawn(actor('Parent', run, { supervision: { strategy: 'one-for-all' } }));
    expect((await parent.ask('go')).content).toBe('A was restarted because B crashed. B crashed: oops ok');
  });

  test('escalate past their limit: the parent crashes, and is restarted in its turn', async () => {
    const system = testSystem();
    const parent = system.spawn(
      actor('Parent', async ({ spawn }) => {
        const child = spawn(fragile('Child', { supervision: { maxRestarts: 1 } }));
        for (;;) await child.ask('crash').catch((error) => error.code === 'crash' || Promise.reject(error));
      }),
    );
    await expect(parent.ask('go')).rejects.toMatchObject({
      code: 'gave_up',
      message: expect.stringContaining('gave up on Child after 2 crashes'),
    });
    expect(rolesIn(system, 'role.crashed')).toEqual(['Child', 'Child', 'Parent']);
    await expect.poll(() => rolesIn(system, 'role.restarted')).toEqual(['Child', 'Parent']);
  });

  test("share the run's budget", async () => {
    const parent = actor(
      'Parent',
      async ({ spawn }) => {
        for (;;) await spawn(echo('Child')).ask('x');
      },
      { on: ['Request'] },
    );
    const { result } = testSystem().start(team({ name: 'family', roles: [parent] }), 'go', { budget: { turns: 10 } });
    await expect(result).rejects.toMatchObject({ code: 'budget', usage: { turns: 10 } });
  });
});

test("a run's supervisor that gives up fails the run, whatever the asker makes of the errors", async () => {
  const aide = fragile('Aide');
  const stubborn = actor(
    'Boss',
    async ({ ask, signal }) => {
      while (!signal.aborted) await ask(aide, 'crash').catch(() => {});
    },
    { on: ['Request'] },
  );
  const { result } = testSystem().start(
    team({ name: 'office', roles: [stubborn], supervision: { maxRestarts: 2 } }),
    'go',
  );
  await expect(result).rejects.toThrow('gave up on Aide after 3 crashes');
});

describe('stopping', () => {
  test('goes in reverse order', async () => {
    const system = testSystem();
    for (const name of 'ABC') system.spawn(echo(name));
    await system.stop();
    await settle();
    expect(rolesIn(system, 'role.stopped')).toEqual(['C', 'B', 'A']);
  });

  test.each(['system', 'role'])('a %s with time to drain finishes what it has, and takes nothing new', async (what) => {
    const system = testSystem();
    const gate = deferred();
    const alice = system.spawn(actor('Alice', ({ message }) => gate.then(() => message.content)));
    const asks = Promise.all([alice.ask('a'), alice.ask('b')]);
    const stopped = (what === 'role' ? alice : system).stop({ drainMs: 600_000 });
    await expect(alice.ask('late')).rejects.toMatchObject({ code: 'stopped' });
    gate.resolve();
    await stopped;
    expect(contents(await asks)).toEqual(['a', 'b']);
    expect(alice.actor.getSnapshot().status).toBe('stopped');
  });

  test.each(['system', 'role'])('a %s cancels what is left when that time is up', async (what) => {
    const clock = manualClock();
    const system = testSystem({ clock });
    const alice = system.spawn(actor('Alice', never));
    const asked = failureOf(alice.ask('a'));
    const stopped = (what === 'role' ? alice : system).stop({ drainMs: 500 });
    await clock.advance(499);
    expect(system.eventsOf('turn.ended')).toEqual([]);
    await clock.advance(1);
    await stopped;
    expect(await asked).toMatchObject({ code: 'stopped' });
    expect(clock.timers.size).toBe(0);
  });

  test('a run that has only just started is drained too', async () => {
    const system = testSystem();
    const { result } = system.start(team({ name: 'one', roles: [echo('Alice', { on: ['Request'] })] }), 'go');
    await system.stop({ drainMs: 600_000 });
    expect((await result).last.content).toBe('Alice: go');
  });
});

test('a setting that is not one is refused by name', () => {
  expect(() => echo('Alice', { supervision: { strategy: 'one_for_all' } })).toThrow('strategy');
  expect(() => testSystem({ supervision: { maxRestart: 1 } })).toThrow('maxRestart');
});
