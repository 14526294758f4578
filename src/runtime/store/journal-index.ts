import type { Wait } from '../api/events.ts';
import { type Entry, withoutVoided } from '../journal/entries.ts';

const PAGE = 5000;
const MAX_TRIES = 10;
const BATCH = 50;

export interface OpenedWait {
  readonly wait: Wait;
  readonly at: number;
  readonly cursor: number;
}

/** What a stretch of a journal does to a run's open waits. */
export interface WaitChanges {
  /** Those that it opens and leaves open. */
  readonly opened: readonly OpenedWait[];
  /** Of those before it, it closes these, or those of these turns, or all. */
  readonly closed: readonly string[];
  readonly endedTurns: readonly string[];
  readonly closesAll: boolean;
}

/** What `locate` knows the key of an answer by. Callers choose both it and the ids of messages. */
export const answerId = (key: string): string => `answer ${key}`;

/** What a store finds without reading a journal, gathered from one commit or from all of them. */
export class JournalIndex {
  /** Where each id of a turn or a message, or key of an answer, first stands. */
  readonly ids = new Map<string, number>();
  readonly #ofWaits: Entry[] = [];
  /** Of the last entry. */
  cursor = 0;
  /** It voids entries, so only the whole journal says which waits are open. */
  voids = false;

  add(entries: readonly Entry[]): this {
    for (const entry of entries) {
      const { type, cursor, replyId } = entry;
      this.cursor = cursor;
      if (type === 'turn.queued') {
        this.#place(replyId);
        this.#place(entry.message.id);
      } else if (type === 'note.remembered') {
        this.#place(typeof entry.message === 'string' ? entry.message : entry.message.id);
      } else if (type === 'turn.ended' || type === 'run.ended') {
        // Without the reply, or a long journal would be kept in memory.
        this.#ofWaits.push({ type, cursor, replyId } as Entry);
      } else if (type === 'wait.opened' || type === 'wait.closed' || type === 'run.resumed') {
        this.#ofWaits.push(entry);
        this.#place(entry.private?.answerKey && answerId(entry.private.answerKey));
        this.voids ||= Boolean(entry.private?.voids?.length);
      }
    }
    return this;
  }

  waits(): WaitChanges {
    const opened = new Map<string, OpenedWait>();
    const [closed, endedTurns]: [string[], string[]] = [[], []];
    let closesAll = false;
    for (const entry of this.voids ? withoutVoided(this.#ofWaits) : this.#ofWaits) {
      if (entry.type === 'wait.opened') {
        opened.set(entry.wait.id, { wait: entry.wait, at: entry.at, cursor: entry.cursor });
      } else if (entry.type === 'wait.closed') {
        opened.delete(entry.waitId);
        closed.push(entry.waitId);
      } else if (entry.type === 'turn.ended' && entry.replyId !== undefined) {
        for (const [id, { wait }] of opened) if (wait.replyId === entry.replyId) opened.delete(id);
        endedTurns.push(entry.replyId);
      } else if (entry.type === 'run.ended') {
        opened.clear();
        closesAll = true;
      }
    }
    return { opened: [...opened.values()], closed, endedTurns, closesAll };
  }

  #place(id: string | undefined): void {
    if (id !== undefined && !this.ids.has(id)) this.ids.set(id, this.cursor);
  }
}

/**
 * Indexes a whole journal, for a run that format 1 stored or whose entries were voided. `save` refuses if the
 * journal has grown meanwhile. A run that keeps growing is left for the next time.
 */
export async function rebuildIndex(
  read: (after: number, limit: number) => Promise<readonly Entry[]>,
  save: (index: JournalIndex) => Promise<boolean>,
): Promise<JournalIndex> {
  const index = new JournalIndex();
  for (let tries = 0; tries < MAX_TRIES; ) {
    const entries = await read(index.cursor, PAGE);
    index.add(entries);
    if (entries.length === PAGE) continue;
    if (await save(index)) break;
    tries++;
  }
  return index;
}

/** Gives a function that rebuilds all indexes that are behind. `behind` lists their runs, in the order of `key`. */
export function reindexer(
  behind: (afterKey: number, limit: number) => Promise<readonly { key: number | string; id: string }[]>,
  rebuild: (runId: string) => Promise<unknown>,
): () => Promise<void> {
  const rebuildAll = async (): Promise<void> => {
    for (let runs = await behind(0, BATCH); runs.length > 0; runs = await behind(Number(runs.at(-1)?.key), BATCH)) {
      const results = await Promise.allSettled(runs.map(({ id }) => rebuild(id)));
      for (const [position, result] of results.entries()) {
        if (result.status === 'fulfilled') continue;
        // It is no fault if the run was deleted meanwhile.
        const key = Number(runs[position]?.key);
        if (Number((await behind(key - 1, 1))[0]?.key) === key) throw result.reason;
      }
    }
  };
  let current: Promise<void> | undefined;
  return () =>
    (current ??= rebuildAll().finally(() => {
      current = undefined;
    }));
}
