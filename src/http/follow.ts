import type { SystemEvent } from '../runtime/api/events.ts';
import { type Entry, eventOf, type Item } from '../runtime/journal/entries.ts';
import type { RunService } from '../runtime/runs/service.ts';
import type { Drafts } from './drafts.ts';

/** The most that is held for one reader. One that falls further behind reads on from the store. */
export const BACKLOG = 256;

export interface Batch {
  readonly entries: readonly Entry[];
  /** Those of the entries that are events, with streamed text in between. */
  readonly events: readonly SystemEvent[];
}

/** Each entry after that cursor, once and in order, at the reader's pace. It ends with the run, or at the signal. */
export async function* follow(
  { runs, drafts }: { runs: RunService; drafts: Drafts },
  runId: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<Batch> {
  const join = drafts.joiner(runId);
  let cursor = after;
  let ended = false;

  const batchOf = (items: readonly Item[]): Batch => {
    const entries = items.filter((item): item is Entry => !('passing' in item));
    cursor = entries.at(-1)?.cursor ?? cursor;
    ended ||= entries.some(({ type }) => type === 'run.ended');
    const events = items.flatMap((item) => {
      const event = eventOf(item);
      return (event && join(event)) ?? [];
    });
    return { entries, events };
  };

  /** Until the reader falls behind. */
  async function* live(): AsyncGenerator<Batch> {
    let backlog: Item[] = drafts.of(runId).map((passing) => ({ passing, cursor }));
    let failure: { error: unknown } | undefined;
    let wake = (): void => {};
    const subscription = runs.feed.follow(runId, cursor).subscribe({
      next(item) {
        backlog.push(item);
        if (backlog.length >= BACKLOG) subscription.unsubscribe();
        wake();
      },
      error(error) {
        failure = { error };
      },
    });
    subscription.add(() => wake());
    // A reader that has stalled never comes back here, so the signal itself must let go.
    const leave = (): void => subscription.unsubscribe();
    signal.addEventListener('abort', leave);
    try {
      while (!signal.aborted && (backlog.length > 0 || !subscription.closed)) {
        if (backlog.length === 0) {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
          continue;
        }
        const items = backlog;
        backlog = [];
        yield batchOf(items);
      }
      if (failure) throw failure.error;
    } finally {
      signal.removeEventListener('abort', leave);
      leave();
    }
  }

  while (!ended && !signal.aborted) {
    const read = await runs.store.read(runId, cursor, BACKLOG + 1);
    // An end that has anything after it was voided by a resume.
    const page = read.slice(0, BACKLOG).filter((entry) => entry.type !== 'run.ended' || entry === read.at(-1));
    if (page.length > 0) yield batchOf(page);
    else yield* live();
  }
}
