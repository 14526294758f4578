import { expect, vi } from 'vitest';
import { supervisorMachine } from '../../../machines/runtime/supervisor.ts';
import { RolechartError } from '../../../src/index.ts';
import { Supervisor } from '../../../src/runtime/supervisor/supervisor.ts';
import { virtualClock } from '../../../src/testing/index.ts';
import { deferred } from '../../support.ts';
import { overriding } from '../model.ts';

const backoff = { initialMs: 100, maxMs: 100 };
const crash = (policy) => ({
  type: 'CRASHED',
  child: 'b',
  at: 0,
  earlier: [],
  periodMs: 1000,
  family: () => ['a', 'b', 'c'],
  restart: true,
  maxRestarts: 5,
  backoff,
  ...policy,
});
const events = [
  { type: 'SPAWN', child: 'd' },
  { type: 'CANCEL', child: 'b' },
  crash({ fate: { comesBack: true, parentIsTold: false } }),
  crash({ restart: false, fate: { comesBack: false, parentIsTold: false } }),
  crash({ maxRestarts: 0, fate: { comesBack: false, parentIsTold: true } }),
  { type: 'STOP', drainMs: 0 },
  { type: 'STOP', drainMs: 1000 },
];
const OTHERS = { 'one-for-one': 'nobody', 'one-for-all': 'all', 'rest-for-one': 'younger' };
const GROUPS = { 'one-for-one': ['b'], 'one-for-all': ['a', 'b', 'c'], 'rest-for-one': ['b', 'c'] };
const inputs = Object.keys(OTHERS).map((strategy) => ({ strategy }));

const order = vi.fn();
const lastOrder = () => order.mock.lastCall[1];
const machine = supervisorMachine.provide({ actions: { order } });

/** What the children a, b and c, in the order of their birth, must go through at this step. */
function expected({ event, state }, strategy, alive) {
  if (state === 'stopped') return alive.toReversed().map((id) => `stop ${id}`);
  if (event.type === 'SPAWN') return ['start d'];
  if (event.type === 'CANCEL' || event.restart === false) return ['stop b'];
  if (event.type !== 'CRASHED') return [];
  if (event.maxRestarts === 0) return ['stop b', 'escalate'];
  return {
    nobody: ['start b'],
    all: ['halt c', 'halt a', 'start a', 'start b', 'start c'],
    younger: ['halt c', 'start b', 'start c'],
  }[OTHERS[strategy]];
}

export default {
  walks: [[machine, { inputs, events }]],
  laws: {
    '^SPAWN': () => expect(lastOrder()).toEqual({ type: 'START', child: 'd' }),
    '^CANCEL': () => expect(lastOrder()).toEqual({ type: 'REMOVE', child: 'b' }),
    '^CRASHED': ({ event, now }) => {
      const { type, escalate = false, group = [] } = lastOrder();
      expect({ comesBack: type === 'RESTART', parentIsTold: escalate }).toEqual(event.fate);
      if (event.fate.comesBack) expect(group).toEqual(GROUPS[now.strategy]);
    },
    '^STOP': ({ event, from, state }) => {
      const childrenLive = state !== 'stopped';
      if (event.drainMs === 0) expect(childrenLive, 'with no time to drain, they stop at once').toBe(false);
      else if (from.endsWith('running')) expect(childrenLive, 'work that was taken on gets its time').toBe(true);
      else expect(childrenLive, 'a second stop cuts the drain short').toBe(false);
    },
    'drain is done|timer': () => 'stopped',
  },
  async drive({ steps: [start, ...steps] }) {
    const { strategy } = start.event.input;
    const [clock, work, log, alive] = [virtualClock(), deferred(), [], new Map()];
    const supervisor = new Supervisor({ strategy, clock, escalate: () => log.push('escalate') });
    let working = work;
    const spawn = (id) => {
      const logged = (verb) => () => log.push(`${verb} ${id}`);
      const stop = () => logged('stop')(alive.delete(id));
      alive.set(id, { id, start: logged('start'), takeDown: logged('halt'), stop, drained: () => working });
      supervisor.spawn(alive.get(id));
    };
    for (const id of 'abc') spawn(id);
    for (const step of steps) {
      const { event, name } = step;
      const wanted = expected(step, strategy, [...alive.keys()]);
      log.length = 0;
      if (event.type === 'SPAWN') spawn('d');
      if (event.type === 'CANCEL') supervisor.cancel(alive.get('b'));
      if (event.type === 'CRASHED') supervisor.crashed(alive.get('b'), new RolechartError('crash', 'Oh.'), event);
      if (event.type === 'STOP') supervisor.stop(undefined, event.drainMs);
      if (name === 'drain is done') working = work.resolve();
      await clock.advance(name.includes('timer') ? 1000 : 100);
      expect(log, name).toEqual(wanted);
    }
  },
  breakages: {
    'children obeys no order': overriding(Supervisor.prototype, 'execute', () => () => {}),
    'children restarts no sibling': overriding(
      Supervisor.prototype,
      'execute',
      (execute) =>
        function (given) {
          execute.call(this, { ...given, group: [given.child] });
        },
    ),
    'children outlive their supervisor': overriding(Supervisor.prototype, 'stopAll', () => () => {}),
    'drain waits for nobody': overriding(Supervisor.prototype, 'drained', () => async () => {}),
  },
};
