import { virtualClock } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { testSystem } from '../support.ts';
import { chart } from './planted.ts';

test('timers fire in the order in which they are due, those that a promise sets too', async () => {
  const clock = virtualClock(1000);
  const fired = [];
  const note = (name) => () => fired.push(`${name} at ${clock.now()}`);
  clock.setTimeout(note('c'), 30);
  clock.setTimeout(() => Promise.resolve().then(() => clock.setTimeout(note('b'), 5)), 10);
  clock.setTimeout(note('a'), 10);
  clock.clearTimeout(clock.setTimeout(note('cleared'), 1));
  await clock.advance(29);
  expect([fired, clock.now(), clock.pending]).toEqual([['a at 1010', 'b at 1015'], 1029, 1]);
});

test("a month passes at once for a run's chart", async () => {
  const month = 30 * 86_400_000;
  const clock = virtualClock(new Date('2030-01-01'));
  const system = testSystem({ clock });
  system.start(chart('sleep', { initial: 'a', states: { a: { after: { [month]: 'b' } }, b: { type: 'final' } } }));
  await clock.advance(month);
  expect(system.eventsOf('run.ended')).toMatchObject([{ status: 'done', at: Date.parse('2030-01-31') }]);
});

test('time that cannot pass is an error, not a hang', async () => {
  const clock = virtualClock();
  await expect(clock.advance(-1)).rejects.toThrow('0 or more');
  const again = () => clock.setTimeout(again, 0);
  again();
  await expect(clock.advance(1)).rejects.toThrow('no time passes');
});
