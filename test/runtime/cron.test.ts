import { cron } from 'rolechart';
import { take } from 'rxjs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { scheduleOf } from '../../src/runtime/triggers/schedule.ts';

const MINUTE = 60_000;
const iso = (time) => new Date(time).toISOString();

function startAt(time, pattern, timezone) {
  vi.useFakeTimers({ now: new Date(time) });
  onTestFinished(() => void vi.useRealTimers());
  const fired = [];
  const subscription = cron(pattern, 'x', { timezone }).subscribe(() => fired.push(iso(Date.now()).slice(11, 16)));
  return { fired, subscription };
}

test('it fires on the schedule in its time zone, and leaves no timer', async () => {
  startAt('2027-01-01T07:59:00Z', '@yearly', 'UTC').subscription.unsubscribe();
  const fired = [];
  cron('0 9 * * *', 'Report', { timezone: 'Europe/Oslo' })
    .pipe(take(1))
    .subscribe((item) => fired.push([item, iso(Date.now())]));
  await vi.advanceTimersByTimeAsync(2 * MINUTE);
  expect(fired).toEqual([['Report', '2027-01-01T08:00:00.000Z']]);
  expect(vi.getTimerCount()).toBe(0);
});

test.each([
  ['every day', {}],
  ['0 0 31 2 *', {}],
  ['2020-01-01T00:00:00', {}],
  ['* * * * *', { timezone: 'Mars/Olympus' }],
])('it refuses %s %j', (pattern, options) => {
  expect(() => cron(pattern, 'x', options)).toThrow(`The schedule "${pattern}" is not valid`);
});

// Oslo's clocks change at 01:00 UTC: from 02:00 to 03:00 in March, and from 03:00 to 02:00 in October.
test.each([
  ['a job in the skipped hour runs just after it', '03-29T00:00', '30 2 * * *', ['01:00']],
  ['several there make one', '03-29T00:00', '*/10 2 * * *', ['01:00']],
  ['also with one that is due just after it', '03-29T00:00', '0 2,3 * * *', ['01:00']],
  ['an hourly job gets no extra run', '03-29T00:00', '30 * * * *', ['00:30', '01:30', '02:30']],
  ['a job in the repeated hour runs the first time', '10-25T00:00', '30 2 * * *', ['00:30']],
  ['and not the second, if it is started between them', '10-25T01:10', '30 2 * * *', []],
  ['every other hour is at fixed hours', '10-24T23:30', '0 */2 * * *', ['00:00']],
  ['an hourly job runs in both', '10-24T23:30', '@hourly', ['00:00', '01:00', '02:00']],
  ['so does one in a range of hours', '10-25T00:00', '30 2-5 * * *', ['00:30', '01:30', '02:30']],
  ['and one that has no later day', '10-25T00:00', '0 30 0-2 25 10 * 2026', ['00:30', '01:30']],
  ['one started in the second is not early', '10-25T01:10', '15 * * * *', ['01:15', '02:15', '03:15']],
  ['a date and time fires once', '10-25T00:00', '2026-10-25T03:30:00', ['02:30']],
])('%s', async (_, start, pattern, times) => {
  const { fired } = startAt(`2026-${start}Z`, pattern, 'Europe/Oslo');
  await vi.advanceTimersByTimeAsync(180 * MINUTE);
  expect(fired).toEqual(times);
});

test('nothing spins in the repeated hour', async () => {
  startAt('2026-10-25T01:10Z', '0 9 * * *', 'Europe/Oslo');
  for (let wakeUps = 0; wakeUps < 10; wakeUps++) await vi.advanceTimersToNextTimerAsync();
  expect(iso(Date.now())).toBe('2026-10-25T01:15:00.000Z');
});

test('the times that a sleep has missed make one, and a clock that is set back repeats none', async () => {
  const { fired } = startAt('2026-06-01T00:00Z', '*/10 * * * *', 'UTC');
  vi.setSystemTime(new Date('2026-06-01T05:01Z'));
  await vi.advanceTimersByTimeAsync(10 * MINUTE);
  vi.setSystemTime(new Date('2026-06-01T05:05Z'));
  await vi.advanceTimersByTimeAsync(16 * MINUTE);
  expect(fired).toEqual(['05:01', '05:10', '05:20']);
});

test('a schedule that has no more times completes', async () => {
  const { fired, subscription } = startAt('2026-06-01T00:00Z', '0 5 0 1 6 * 2026', 'UTC');
  await vi.advanceTimersByTimeAsync(10 * MINUTE);
  expect([fired, subscription.closed]).toEqual([['00:05'], true]);
});

test("with no zone given, it is the machine's", async () => {
  vi.stubEnv('TZ', 'America/New_York');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { fired } = startAt('2026-03-08T06:00Z', '30 2 * * *', undefined);
  await vi.advanceTimersByTimeAsync(180 * MINUTE);
  expect(fired).toEqual(['07:00']);
});

describe.each([
  'Europe/Oslo',
  'America/New_York',
  'America/Santiago', // changes at midnight
  'Australia/Lord_Howe', // by half an hour
  'Antarctica/Troll', // by two hours
  'Pacific/Chatham', // at a quarter to
  'Africa/Casablanca', // back first, for a month
  'Asia/Kolkata', // never
])('a year in %s', (timeZone) => {
  const [start, end, step] = [Date.UTC(2026, 0, 1), Date.UTC(2027, 0, 1), 15 * MINUTE];
  const { format } = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' });
  const shownAt = (time) => Date.parse(`${format(time).replace(' ', 'T')}Z`);

  test('has the runs of somebody who watches the clock', () => {
    const clock = Array.from({ length: (end - start) / step }, (_, at) => shownAt(start + at * step));
    const atFixedHours = (isDue) => {
      let latest = clock[0] - step;
      return (shown) => {
        const passed = [];
        for (; latest < shown; latest += step) passed.push(new Date(latest + step));
        return passed.some(isDue);
      };
    };
    const byInterval = (isDue) => (shown) => isDue(new Date(shown));
    const time = (date) => date.getUTCHours() * 100 + date.getUTCMinutes();
    for (const [pattern, fires] of [
      ['0 0 * * *', atFixedHours((date) => time(date) === 0)],
      ['30 1,23 * * *', atFixedHours((date) => [130, 2330].includes(time(date)))],
      ['15,45 2 * * SUN', atFixedHours((date) => [215, 245].includes(time(date)) && date.getUTCDay() === 0)],
      ['0 3 1 * *', atFixedHours((date) => time(date) === 300 && date.getUTCDate() === 1)],
      ['45 * * * SAT,SUN', byInterval((date) => time(date) % 100 === 45 && date.getUTCDay() % 6 === 0)],
      ['*/15 0-3 * * SUN', byInterval((date) => time(date) < 400 && date.getUTCDay() === 0)],
    ]) {
      const next = scheduleOf(pattern, timeZone);
      const times = [];
      for (let due = next(start); due < end; due = next(due + 1)) times.push(iso(due));
      expect(times, pattern).toEqual(clock.flatMap((shown, at) => (fires(shown) ? iso(start + at * step) : [])));
    }
  });
});
