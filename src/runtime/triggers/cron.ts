import type { MessageInput } from '../../../machines/message.ts';
import { recordError, UsageError } from '../api/errors.ts';
import { Observable } from '../base/rxjs.ts';
import { type Schedule, scheduleOf } from './schedule.ts';

/** A timer stands still while the machine sleeps, and does not follow its clock, so the time is read this often. */
const CHECK_MS = 30_000;

/**
 * A trigger that gives `message` on a schedule, such as '0 9 * * MON-FRI'. A sixth field in front is for seconds.
 * The time zone, such as 'Europe/Oslo', is by default the machine's.
 */
export function cron<Item extends MessageInput>(
  pattern: string,
  message: Item,
  { timezone }: { timezone?: string } = {},
): Observable<Item> {
  let next: Schedule;
  try {
    next = scheduleOf(pattern, timezone);
    if (next(Date.now() + 1) === undefined) throw new Error('it never comes due.');
  } catch (cause) {
    throw new UsageError('invalid_argument', `The schedule "${pattern}" is not valid: ${recordError(cause).message}`, {
      cause,
    });
  }
  return new Observable((subscriber) => {
    let timer: NodeJS.Timeout | undefined;
    const waitFor = (due: number | undefined): void => {
      if (due === undefined) subscriber.complete();
      else if (!subscriber.closed)
        timer = setTimeout(() => wake(due), Math.min(Math.max(due - Date.now(), 0), CHECK_MS));
    };
    const wake = (due: number): void => {
      const now = Date.now();
      if (now >= due) subscriber.next(message);
      // From now, so that all the times that a sleep has missed make one.
      waitFor(now >= due ? next(now + 1) : due);
    };
    waitFor(next(Date.now() + 1));
    return () => clearTimeout(timer);
  });
}
