import { UsageError } from '../api/errors.ts';
import type { Wait } from '../api/events.ts';
import type { NewRun } from '../api/runs.ts';

/** A wait's run must match all that is given. */
export interface WaitFilter extends Partial<Pick<NewRun, 'owner' | 'kind' | 'name'>> {
  /** The `next` of the page before. Unlike an offset, it skips nothing when waits are answered meanwhile. */
  readonly after?: string;
  readonly offset?: number;
  /** Default 100. */
  readonly limit?: number;
}

/** With the owner, kind and name of its run. */
export interface OpenWait extends Pick<NewRun, 'owner' | 'kind' | 'name'> {
  readonly runId: string;
  readonly openedAt: number;
  readonly wait: Wait;
}

export interface WaitPage {
  /** The oldest first. */
  readonly waits: readonly OpenWait[];
  /** Set if there are more. */
  readonly next?: string;
}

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
