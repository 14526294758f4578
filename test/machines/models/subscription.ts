import { expect } from 'vitest';
import { subscriptionMachine } from '../../../machines/runtime/subscription.ts';
import { RolechartError } from '../../../src/index.ts';
import { RoleSubscription } from '../../../src/runtime/triggers/subscription.ts';
import { virtualClock } from '../../../src/testing/index.ts';
import { stateName } from '../../../src/testing/text.ts';
import { actor, deferred, testSystem } from '../../support.ts';
import { overriding } from '../model.ts';

const backoff = { initialMs: 100, maxMs: 100 };
const inputs = [true, false].map((restartable) => ({ restartable, backoff }));
const outcomes = { pull: { 'gives an item': { output: { done: false } }, 'is exhausted': { output: { done: true } } } };
const STAGES = { pull: 'trigger', ask: 'turn', callback: 'callback' };
const AWAITED = { ready: 'pull', pulling: 'pull', asking: 'ask', callingBack: 'callback' };

export default {
  walks: [[subscriptionMachine, { inputs, outcomes, maxVisits: 10, maxSteps: 12 }]],
  laws: {
    '^input|pause is done': () => 'ready',
    'gives an item': () => 'asking',
    'is exhausted': () => 'completed',
    'pull fails': ({ now }) => (now.restartable ? 'backingOff' : 'failed'),
    'ask fails|^callback': ({ now }) => (now.draining ? 'unsubscribed' : 'ready'),
    DRAIN: ({ from }) => (from.includes('working') ? from.split('.').at(-1) : 'unsubscribed'),
    UNSUBSCRIBE: () => 'unsubscribed',
  },
  async drive({ steps: [start, ...steps] }) {
    const clock = virtualClock();
    const system = testSystem({ clock });
    const waiting = new Map();
    const held = (name) => () => waiting.set(name, deferred()).get(name);
    let open = 0;
    const iterate = () => ({ next: held('pull'), return: async () => ({ done: true, value: open-- }) });
    const trigger = { [Symbol.asyncIterator]: () => iterate(open++) };
    const role = system.spawn(actor('Alice', held('ask')));
    const handle = system.subscribe(role, start.event.input.restartable ? () => trigger : trigger, held('callback'), {
      backoff,
    });
    await clock.advance(0);
    for (const { name, event, state } of steps) {
      const [code] = name.split(' ');
      const awaited = waiting.get(code);
      const failures = system.eventsOf('subscription.failed').length;
      waiting.delete(code);
      if (name === 'UNSUBSCRIBE') handle.unsubscribe();
      else if (name === 'DRAIN') system.stop({ drainMs: 60_000 });
      else if (event.error) awaited.reject(new RolechartError('failed', 'Oh.'));
      else if (code in STAGES) awaited.resolve(code === 'pull' ? { ...event.output, value: 'item' } : 'reply');
      await clock.advance(code === 'pause' ? 100 : 0);
      const place = stateName(state).split('.').at(-1);
      const reported = system.eventsOf('subscription.failed').slice(failures);
      expect(
        reported.map(({ stage }) => stage),
        name,
      ).toEqual(event.error ? [STAGES[code]] : []);
      if (place in AWAITED || place === 'backingOff')
        expect([...waiting.keys()], name).toEqual([AWAITED[place] ?? []].flat());
      else expect(system.eventsOf('subscription.ended'), name).toMatchObject([{ reason: place }]);
      if (place === 'unsubscribed')
        expect(open, name).toBeLessThanOrEqual(system.eventsOf('subscription.failed').length);
    }
  },
  breakages: {
    'pull never ends': overriding(
      RoleSubscription.prototype,
      'pull',
      (pull) =>
        function (signal) {
          return pull.call(this, signal).then(() => ({ done: false }));
        },
    ),
    'ask asks nobody': overriding(RoleSubscription.prototype, 'ask', () => async () => {}),
    'callback hides its failure': overriding(
      RoleSubscription.prototype,
      'callBack',
      (callBack) =>
        function () {
          return callBack.call(this).catch(() => {});
        },
    ),
    'trigger is never released': overriding(
      RoleSubscription.prototype,
      'openTrigger',
      (openTrigger) =>
        function () {
          openTrigger.call(this);
          return () => {};
        },
    ),
  },
};
