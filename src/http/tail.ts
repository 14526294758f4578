import type { Entry } from '../runtime/journal/entries.ts';
import { type Exchange, History } from './history.ts';

/** About three turns. Each further read is as long as all before it. */
const FIRST_READ = 48;

/** The last entries of a journal, and what they come to. Its ledger is of these alone. */
export interface Tail {
  readonly history: History;
  readonly entries: readonly Entry[];
}

export type Read = (after: number, limit: number) => Promise<readonly Entry[]>;

/** Turns run in order, so once one has started, none that was queued before it is open. */
export const hasAllOpen = ({ exchanges }: History): boolean => [...exchanges.values()].some(({ started }) => started);

/** Reads back from the cursor `end` until it has enough, so that the cost does not grow with what lies before. */
export async function readBack(
  read: Read,
  mainRole: string | undefined,
  end: number,
  enough: (history: History, first: number) => boolean,
): Promise<Tail> {
  let entries: readonly Entry[] = [];
  for (let start = end; ; ) {
    const count = Math.min(start, Math.max(FIRST_READ, entries.length));
    start -= count;
    if (count > 0) entries = [...(await read(start, count)), ...entries];
    const history = new History(mainRole);
    for (const entry of entries) history.apply(entry);
    if (start === 0 || enough(history, start + 1)) return { history, entries };
  }
}

export interface Paged {
  /** How many turns. */
  readonly limit: number;
  /** The `before` of the page that follows this one in time. */
  readonly before?: number;
}

export interface Page extends Tail {
  /** The oldest first. */
  readonly exchanges: readonly Exchange[];
  /** Set if there are earlier turns. */
  readonly before: number | undefined;
}

/** The latest turns of a conversation whose journal ends at the cursor `last`, or those before a cursor. */
export async function readPage(read: Read, mainRole: string, last: number, { limit, before }: Paged): Promise<Page> {
  const end = Math.min(last, (before ?? Number.POSITIVE_INFINITY) - 1);
  const tail = await readBack(read, mainRole, end, (history) => history.exchanges.size > limit && hasAllOpen(history));
  const { history } = tail;
  const all = [...history.exchanges.values()];
  const exchanges = all.slice(-limit);
  let { entries } = tail;
  // A turn may have ended after the next was queued.
  while (history.cursor < last && exchanges.some(({ ended }) => !ended)) {
    const more = await read(history.cursor, Math.max(FIRST_READ, entries.length));
    if (more.length === 0) break;
    for (const entry of more) history.apply(entry);
    entries = [...entries, ...more];
  }
  return { history, entries, exchanges, before: all.length > limit ? exchanges[0]?.cursor : undefined };
}
