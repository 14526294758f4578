import { loadCroner } from './croner.cjs';

/** The first time at or after `from` at which a job is due, if there is one. Both are in ms since 1970. */
export type Schedule = (from: number) => number | undefined;

/** No zone changes its offset twice in this time. */
const DAY_MS = 86_400_000;

/** How far a zone's clocks are ahead of UTC at a time, in ms. */
type OffsetAt = (time: number) => number;

function offsetsOf(timeZone: string | undefined): OffsetAt {
  const { format } = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  return (time) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format(time)) ?? [];
    return (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
  };
}

/** The first time after `from`, and up to `to`, that has another offset. */
function changeBetween(offsetAt: OffsetAt, from: number, to: number): number | undefined {
  const offset = offsetAt(from);
  if (offsetAt(to) === offset) return undefined;
  let [before, after] = [from, to];
  while (after - before > 1) {
    const middle = Math.floor((before + after) / 2);
    if (offsetAt(middle) === offset) before = middle;
    else after = middle;
  }
  return after;
}

/** Whether the clocks have shown the same time already, and been set back since. */
function isRepeated(offsetAt: OffsetAt, time: number): boolean {
  const earlier = offsetAt(time - DAY_MS);
  const setBack = earlier - offsetAt(time);
  return setBack > 0 && offsetAt(time - setBack) === earlier;
}

/** Whether its hours are `*` or ranges, and not single ones such as `2`, `2,14` or every sixth. */
function isInterval(pattern: string): boolean {
  const parsed = new (loadCroner().CronPattern)(pattern);
  const fields = parsed.pattern.trim().split(/\s+/);
  return parsed.hour.every(Boolean) || /^(\d+-\d+(\/1)?(,|$))+$/.test(fields[fields.length === 5 ? 1 : 2] as string);
}

/** Throws if the pattern or the zone is not valid. */
export function scheduleOf(pattern: string, timezone: string | undefined): Schedule {
  const { Cron } = loadCroner();
  const offsetAt = offsetsOf(timezone || undefined);
  const once = new Cron(pattern, { timezone }).getOnce()?.getTime();
  if (once !== undefined) return (from) => (from <= once ? once : undefined);

  // Given a zone, the library finds times in the past while an hour is repeated. So it only reads the calendar.
  const calendar = new Cron(pattern, { utcOffset: 0 });
  const keepsRhythm = isInterval(pattern);

  return (start) => {
    for (let from = start; ; ) {
      const offset = offsetAt(from);
      const shown = calendar.nextRun(new Date(from + offset - 1))?.getTime() ?? Number.POSITIVE_INFINITY;
      const due = shown - offset;
      const change = changeBetween(offsetAt, from, Math.min(due, from + DAY_MS));
      if (change !== undefined) {
        const isSkipped = shown < change + offsetAt(change);
        if (isSkipped && !keepsRhythm) return change;
        from = change;
      } else if (due === Number.POSITIVE_INFINITY) return undefined;
      else if (due > from + DAY_MS) from = due - DAY_MS;
      else if (!keepsRhythm && isRepeated(offsetAt, due)) from = due + 1;
      else return due;
    }
  };
}
