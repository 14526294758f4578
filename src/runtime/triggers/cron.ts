import { Cron } from 'croner';
import { Observable } from 'rxjs';
import type { MessageInput } from '../../../machines/message.ts';
import { recordError, UsageError } from '../api/errors.ts';

/**
 * A trigger that gives `message` on a schedule, such as '0 9 * * MON-FRI'. A sixth field in front is for seconds.
 * The time zone, such as 'Europe/Oslo', is by default the machine's.
 */
export function cron<Item extends MessageInput>(
  pattern: string,
  message: Item,
  { timezone }: { timezone?: string } = {},
): Observable<Item> {
  try {
    if (!new Cron(pattern, { timezone }).nextRun()) throw new Error('it never comes due.');
  } catch (cause) {
    throw new UsageError('invalid_argument', `The schedule "${pattern}" is not valid: ${recordError(cause).message}`, {
      cause,
    });
  }
  return new Observable((subscriber) => {
    const job = new Cron(pattern, { timezone }, () => subscriber.next(message));
    return () => job.stop();
  });
}
