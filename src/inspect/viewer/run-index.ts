import { setImmediate } from 'node:timers/promises';
import { recordError } from '../../runtime/api/errors.ts';
import type { RunRecord } from '../../runtime/api/runs.ts';
import { eventOf } from '../../runtime/journal/entries.ts';
import { workIdOf } from '../../runtime/store/companion.ts';
import type { Store } from '../../runtime/store/store.ts';
import { shorten } from '../charts/text.ts';
import { RUNS_PER_PAGE, type RunList, type RunQuery, type RunSummary, type Status } from './protocol.ts';
import { BRIEF, mentions, passes, Tally } from './tally.ts';

export type StoreReader = Pick<Store, 'get' | 'list' | 'read' | 'due' | 'inbox'>;

const [RECORDS_AT_ONCE, ENTRIES_AT_ONCE, TALLIES_KEPT] = [500, 5000, 50_000];

/** So many runs of one name can be told from those that a process is driving. */
const MAX_DUE = 10_000;

interface Counted {
  readonly tally: Tally;
  cursor: number;
}

export function inputOf({ input }: Pick<RunRecord, 'input'>): string | undefined {
  const { request, topic, content = input } = Object(input);
  const main = request ?? topic ?? content;
  return main === undefined ? undefined : shorten(typeof main === 'string' ? main : JSON.stringify(main), BRIEF);
}

/** Sums up a store's runs. A record has no cost, errors or waits, so each journal is read, and later only its new entries. */
export class RunIndex {
  readonly #store: StoreReader;
  readonly #counted = new Map<string, Counted>();

  constructor(store: StoreReader) {
    this.#store = store;
  }

  async list({ search, filter, page }: RunQuery, signal: AbortSignal): Promise<RunList> {
    const isPlain = search.trim() === '' && filter === 'all';
    const summarize = this.summarizer();
    const isWork = (record: RunRecord): boolean => workIdOf(record) === undefined;
    if (isPlain) {
      const { runs, total } = await this.#store.list({ offset: page * RUNS_PER_PAGE, limit: RUNS_PER_PAGE });
      const summaries: RunSummary[] = [];
      for (const record of runs.filter(isWork)) summaries.push(await summarize(record));
      return { runs: summaries, hasMore: total > (page + 1) * RUNS_PER_PAGE, total };
    }
    const found: RunRecord[] = [];
    const end = (page + 1) * RUNS_PER_PAGE;
    for await (const record of this.#records(filter === 'waiting' ? 'active' : undefined)) {
      signal.throwIfAborted();
      if (!isWork(record) || (filter === 'failed' && ['done', 'cancelled'].includes(record.status))) continue;
      // A conversation has no input but its first message, which is in its journal.
      const isNamed = mentions({ ...record, input: inputOf(record) }, search);
      if (!isNamed && (record.kind === 'workflow' || !mentions(await summarize(record), search))) continue;
      if (filter !== 'all' && !passes(await summarize(record), filter)) continue;
      if (found.push(record) > end) break;
    }
    const runs: RunSummary[] = [];
    for (const record of found.slice(end - RUNS_PER_PAGE, end)) runs.push(await summarize(record));
    return { runs, hasMore: found.length > end, total: found.length > end ? undefined : found.length };
  }

  /** For one moment: it asks the store only once which runs of a name nobody drives. */
  summarizer(): (record: RunRecord) => Promise<RunSummary> {
    const due = new Map<string, Promise<readonly string[]>>();
    const isDue = async ({ id, kind, name }: RunRecord): Promise<boolean> => {
      const key = `${kind} ${name}`;
      if (!due.has(key)) due.set(key, this.#store.due({ kind, name }, Date.now(), MAX_DUE));
      return (await due.get(key))?.includes(id) ?? false;
    };
    return async (record) => {
      const { id, name, owner, updatedAt } = record;
      const known = { name, owner, updatedAt };
      try {
        const summary = (await this.#tally(record)).summary(id);
        const status = await this.#statusOf(record, summary.status, isDue);
        return { ...summary, ...known, status, input: inputOf(record) ?? summary.input };
      } catch (cause) {
        // A journal that cannot be read must not hide the other runs.
        const status = record.status === 'active' ? 'suspended' : record.status;
        return { ...new Tally().summary(id), ...known, status, errors: 1, error: recordError(cause).message };
      }
    };
  }

  /** A journal that stops in the middle does not say whether a process is still writing it. */
  async #statusOf(record: RunRecord, told: Status, isDue: (record: RunRecord) => Promise<boolean>): Promise<Status> {
    const { id, status, dueAt, cursor, kind } = record;
    if (status !== 'active') return status;
    if (told !== 'running' && !(cursor === 0 && kind === 'workflow')) return told;
    if (dueAt === undefined) return 'waiting';
    if (dueAt > Date.now()) return 'sleeping';
    if (!(await isDue(record))) return 'running';
    // A claim makes a run due at 0, and only a process that lets go in order sets a time. So do a letter and a fork.
    const isUnclaimed = cursor === 0 || (record.forkedFrom !== undefined && record.updatedAt === record.createdAt);
    return dueAt > 0 || isUnclaimed || (await this.#store.inbox(id)).length > 0 ? 'suspended' : 'killed';
  }

  async #tally({ id, createdAt, cursor }: RunRecord): Promise<Tally> {
    const key = `${createdAt} ${id}`;
    const counted = this.#counted.get(key) ?? { tally: new Tally(), cursor: 0 };
    this.#counted.delete(key);
    this.#counted.set(key, counted);
    if (this.#counted.size > TALLIES_KEPT) this.#counted.delete(this.#counted.keys().next().value as string);
    while (counted.cursor < cursor) {
      const entries = await this.#store.read(id, counted.cursor, ENTRIES_AT_ONCE);
      if (entries.length === 0) break;
      // Another request may have counted some of them meanwhile.
      for (const entry of entries.filter((each) => each.cursor > counted.cursor)) {
        const event = eventOf(entry);
        if (event) counted.tally.add(event);
        counted.cursor = entry.cursor;
      }
    }
    return counted.tally;
  }

  async *#records(status: 'active' | undefined): AsyncGenerator<RunRecord> {
    // A run that starts meanwhile moves the others down.
    const seen = new Set<string>();
    for (let offset = 0, total = 1; offset < total; offset += RECORDS_AT_ONCE) {
      const page = await this.#store.list({ status, offset, limit: RECORDS_AT_ONCE });
      total = page.total;
      for (const record of page.runs) if (seen.size < seen.add(record.id).size) yield record;
      // SQLite answers at once, and the viewer may be in the process that does the work.
      await setImmediate();
    }
  }
}
