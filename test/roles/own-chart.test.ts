import { role, stub, turnActions } from 'rolechart';
import { describe, expect, test, vi } from 'vitest';
import { assign, fromCallback, setup, spawnChild } from 'xstate';
import { failureOf, never, testSystem } from '../support.ts';

describe('a role with its own chart', () => {
  const chart = (busy, { on = { ABORT: '.idle' }, actors, invoke } = {}) =>
    setup({ actors: { Work: stub(), ...actors }, actions: turnActions }).createMachine({
      id: 'own',
      context: { turns: 0 },
      initial: 'idle',
      on,
      invoke,
      states: {
        idle: {
          tags: 'idle',
          on: { TURN: { target: 'busy', actions: assign({ turns: ({ context }) => context.turns + 1 }) } },
        },
        busy,
        end: { type: 'final' },
      },
    });
  const working = (more) => ({
    invoke: {
      src: 'Work',
      input: ({ context }) => context.turns,
      onDone: { target: 'idle', actions: 'reply' },
      ...more,
    },
  });
  const count = ({ input, message }) =>
    message.content === 'crash' ? Promise.reject(new Error('oops')) : `turn ${input}`;
  const spawn = (machine, actions = { Work: count }) => testSystem().spawn(role({ name: 'Own', machine, actions }));

  test('keeps its context across turns, and a restart restores it as of the last idle', async () => {
    const own = spawn(chart(working()));
    expect(await own.ask('x')).toMatchObject({ content: 'turn 1', cause: 'Work' });
    await expect(own.ask('crash')).rejects.toMatchObject({ code: 'crash' });
    expect((await own.ask('x')).content).toBe('turn 2');
  });

  test('fails a turn in words of its own, with no crash', async () => {
    const fail = { type: 'fail', params: { code: 'too_hard', message: 'Gave up.' } };
    const own = spawn(chart(working({ onError: { target: 'idle', actions: fail } })));
    const { actor: before } = own;
    expect(await failureOf(own.ask('crash'))).toMatchObject({ code: 'too_hard', message: 'Gave up.' });
    expect(own.actor).toBe(before);
  });

  test('has crashed if it is not idle after ABORT, and the ask is still interrupted', async () => {
    const system = testSystem();
    const own = system.spawn(role({ name: 'Own', machine: chart({}, { on: { ABORT: {} } }) }));
    const asked = own.ask('x');
    await own.interrupt();
    expect(await asked).toMatchObject({ interrupted: true });
    expect(system.eventsOf('role.crashed')[0].error.message).toContain('not idle after ABORT');
  });

  test('has crashed if it reaches a final state', async () => {
    await expect(spawn(chart({ always: 'end' })).ask('x')).rejects.toThrow('reached a final state');
  });

  test('stops its children when one of its own actions throws', async () => {
    const released = vi.fn();
    const entry = () => {
      throw new Error('oops');
    };
    const own = spawn(
      chart({ entry }, { actors: { socket: fromCallback(() => released) }, invoke: { src: 'socket' } }),
    );
    await expect(own.ask('x')).rejects.toThrow('Own crashed: oops');
    expect(released).toHaveBeenCalledTimes(1);
  });

  test('is told of an actor that nothing provides', async () => {
    await expect(spawn(chart(working({ id: 'Work' })), {}).ask('x')).rejects.toThrow(
      'Nothing provides the actor "Work"',
    );
  });

  test('tells which action is under way and which can come next, through nested machines', async () => {
    const invoking = (src, onDone) => ({ invoke: { src, onDone } });
    const part = setup({ actors: { Cut: stub(), Sand: stub() } }).createMachine({
      initial: 'cut',
      states: {
        cut: invoking('Cut', [{ guard: () => false, target: 'sand' }, { target: 'end' }]),
        sand: invoking('Sand', 'end'),
        end: { type: 'final' },
      },
    });
    const batch = setup({ actors: { part } }).createMachine({
      initial: 'making',
      states: {
        making: { entry: spawnChild('part', { id: 'p' }), on: { 'xstate.done.actor.p': 'end' } },
        end: { type: 'final' },
      },
    });
    const busy = { initial: 'a', states: { a: invoking('Work', 'b'), b: invoking('batch', '#own.idle') } };
    const system = testSystem();
    const actions = { Work: () => {}, Cut: { run: () => {} }, Sand: () => {} };
    await system.spawn(role({ name: 'Own', machine: chart(busy, { actors: { batch } }), actions })).ask('x');
    expect(system.eventsOf('action.started')).toMatchObject([
      { action: 'Work', next: ['Cut'] },
      { action: 'Cut', next: ['Sand', 'Cut'] },
    ]);
  });

  test.each([
    [{ machine: setup({}).createMachine({}) }, "no state tagged 'idle'"],
    [{ machine: chart({}, { on: {} }) }, 'does not handle ABORT'],
    [{ machine: chart({}), actions: { Wrok: never } }, 'action Wrok that its chart does not declare'],
    [{ machine: chart({ invoke: { src: setup({}).createMachine({}) } }) }, 'inline machine in "own.busy"'],
  ])('is refused when it breaks the protocol (%#)', (options, cause) => {
    expect(() => role({ name: 'Own', ...options })).toThrow(cause);
  });
});
