import { expect } from 'vitest';
import { subscriptionMachine } from '../../../machines/runtime/subscription.ts';
import { RolechartError } from '../../../src/index.ts';
import { RoleSubscription } from '../../../src/runtime/triggers/subscription.ts';
import { virtualClock } from '../../../src/testing/index.ts';
import { stateName } from '../../../src/testing/text.ts';
import { actor, deferred, testSystem } from '../../support.ts';
import { overriding } from '../model.ts';

const backoff = { initialMs: 100, maxMs: 100 };
const inputs = [
  { restartable: true, backoff, concurrency: 1 },
  { restartable: false, backoff, concurrency: 2 },
];
const outcomes = { pull: { 'gives an item': { output: { done: false } }, 'is exhausted': { output: { done: true } } } };
const STAGES = { pull: 'trigger', ask: 'turn', callback: 'callback' };
const TAKING = ['ready', 'pulling'];

export default {
  walks: [[subscriptionMachine, { inputs, outcomes, maxVisits: 3, maxSteps: 8 }]],
  laws: {
    '^input|pause is done': () => 'ready',
    'gives an item': ({ now }) => (now.running === now.concurrency ? 'working' : 'ready'),
    'is exhausted': ({ now }) => (now.running > 0 ? 'completing' : 'completed'),
    'pull fails': ({ now }) => (now.restartable ? 'backingOff' : now.running > 0 ? 'failing' : 'failed'),
    '^ask.* fails|^callback'({ from, was, now }) {
      expect(now.running).toBe(was.running - 1);
      if (now.running > 0) return from.endsWith('working') && !now.draining ? 'ready' : from.split('.').at(-1);
      const ended = { completing: 'completed', failing: 'failed' }[from];
      return ended ?? (now.draining ? 'unsubscribed' : from.endsWith('pulling') ? 'pulling' : 'ready');
    },
    DRAIN: ({ from, now }) => (now.running === 0 ? 'unsubscribed' : from.startsWith('open') ? 'working' : from),
    UNSUBSCRIBE: () => 'unsubscribed',
  },
  async drive({ steps: [start, ...steps] }) {
    const { restartable, concurrency } = start.event.input;
    const clock = virtualClock();
    const system = testSystem({ clock });
    const waiting = new Map();
    const held = (name) => waiting.set(name, deferred()).get(name);
    let [open, pulled, running, draining] = [0, 0, 0, false];
    const iterate = () => ({ next: () => held('pull'), return: async () => ({ done: true, value: open-- }) });
    const trigger = { [Symbol.asyncIterator]: () => iterate(open++) };
    const role = system.spawn(actor('Alice', ({ message }) => held(`ask.${message.content}`)));
    const callback = (_, item) => held(`callback.${item}`);
    const options = { backoff, ...(concurrency > 1 && { concurrency }) };
    const handle = system.subscribe(role, restartable ? () => trigger : trigger, callback, options);
    await clock.advance(0);
    for (const { name, event, state } of steps) {
      const [id] = name.split(' ');
      const [code] = id.split('.');
      const awaited = waiting.get(id);
      const failures = system.eventsOf('subscription.failed').length;
      waiting.delete(id);
      if (name === 'UNSUBSCRIBE') handle.unsubscribe();
      else if (name === 'DRAIN') system.stop({ drainMs: 60_000 });
      else if (event.error) awaited.reject(new RolechartError('failed', 'Oh.'));
      else if (code in STAGES) awaited.resolve(code === 'pull' ? { ...event.output, value: `${pulled++}` } : 'reply');
      await clock.advance(code === 'pause' ? 100 : 0);
      if (name === 'pull gives an item') running++;
      if (code === 'callback' || (code === 'ask' && event.error)) running--;
      draining ||= name === 'DRAIN';
      const place = stateName(state).split('.').at(-1);
      const reported = system.eventsOf('subscription.failed').slice(failures);
      expect(
        reported.map(({ stage }) => stage),
        name,
      ).toEqual(event.error ? [STAGES[code]] : []);
      if (['completed', 'failed', 'unsubscribed'].includes(place)) {
        expect([system.eventsOf('subscription.ended'), open], name).toMatchObject([[{ reason: place }], 0]);
        continue;
      }
      expect([...waiting.keys()].filter((key) => key !== 'pull').length, name).toBe(running);
      if (!draining) expect(waiting.has('pull'), name).toBe(TAKING.includes(place));
    }
  },
  breakages: {
    'pull never ends': overriding(
      RoleSubscription.prototype,
      'pull',
      (pull) =>
        function (...given) {
          return pull.apply(this, given).then(() => ({ done: false }));
        },
    ),
    'ask asks nobody': overriding(RoleSubscription.prototype, 'ask', () => async () => {}),
    'callback hides its failure': overriding(
      RoleSubscription.prototype,
      'callBack',
      (callBack) =>
        function (item) {
          return callBack.call(this, item).catch(() => {});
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
