import { UsageError } from '../api/errors.ts';
import type { OpenWait, WaitPage } from '../api/runs.ts';

/** What waits are sorted by: when one was opened, the store's number for its run, and its cursor. */
export type WaitPlace = readonly [at: number, run: number, cursor: number];

export function placeAfter(after: string | undefined): WaitPlace {
  if (after === undefined) return [Number.MIN_SAFE_INTEGER, 0, 0];
  const [at, run, cursor] = /^(-?\d{1,16}(?:\.\d{1,22})?)_(\d{1,15})_(\d{1,9})$/.exec(after)?.slice(1) ?? [];
  if (cursor === undefined) throw new UsageError('invalid_argument', '`after` must be the `next` of a page of waits.');
  return [Number(at), Number(run), Number(cursor)];
}

/** `found` has one more than `limit` if there is another page. */
export function waitPage(found: readonly (OpenWait & { place: WaitPlace })[], limit: number): WaitPage {
  const waits = found.slice(0, limit).map(({ place: _, ...wait }) => wait);
  return { waits, next: found.length > limit ? found[limit - 1]?.place.join('_') : undefined };
}
