import { execFileSync } from 'node:child_process';
import { ask, CrashError, ModelError, RunError, team, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { filter, map } from 'rxjs';
import { describe, expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { actor, contents, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const talker = (name, options) => actor(name, ({ model, message }) => model.text(message.content), options);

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
