import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { z } from 'zod';
import type { RunRecord } from '../runtime/api/runs.ts';
import { parse } from '../runtime/base/validate.ts';
import type { Entry } from '../runtime/journal/entries.ts';
import { JournalIndex, rebuildIndex, reindexer } from '../runtime/store/journal-index.ts';
import { cutStrings } from '../runtime/store/long-strings.ts';
import { conditionOf, type RunRow, toRecord, toRow } from '../runtime/store/sql-rows.ts';
import {
  DEFAULT_PAGE,
  firstRecord,
  type Lease,
  leaseLost,
  noSuchRun,
  readRange,
  type Store,
} from '../runtime/store/store.ts';
import { Watchers } from '../runtime/store/watchers.ts';
import { StoreFile } from './file.ts';
import { groupCommit } from './group-commit.ts';
import { hasDied, THIS_PROCESS } from './holder.ts';
import { IndexTables } from './index-tables.ts';
import { type JournalState, JournalTable } from './journal-table.ts';
import { LONG_CHARS, StringTable } from './string-table.ts';

export interface SqliteOptions {
  /**
   * With `full`, the default, every commit waits for the disk. `normal` is faster and survives any crash of the process,
   * but a power cut may lose the last commits, so that their effects run again.
   */
  readonly sync?: 'full' | 'normal';
}

/** The columns needed to lease and schedule a run. */
interface Slot extends JournalState, Pick<RunRow, 'status'> {
  readonly epoch: number;
  readonly leased_until: number;
  readonly holder: string | null;
}

const RECORDS = 'SELECT * FROM runs JOIN details USING (key)';
const POLL_MS = 100;
const MAX_CURSOR = 2 ** 50;
/** How many of the last entries a claim checks. Reading more would hold up the process. */
const CHECKED_ENTRIES = 5000;

const fileName = z
  .string()
  .min(1)
  .refine((path) => path !== ':memory:', 'expected a file. For a store in memory, use memoryStore()')
  .refine((path) => !/^[a-z][\w+.-]+:\/\//i.test(path), "expected a file's path, not a URL");
const optionsSchema = z.strictObject({ path: fileName, sync: z.enum(['full', 'normal']).default('full') });

const isHeld = ({ leased_until, holder }: Slot): boolean => leased_until > Date.now() && !hasDied(holder);

/** Keeps runs in one file, which is made on first use. The processes of one machine may share it. */
export function sqlite(path: string, options: SqliteOptions = {}): Store {
  const { sync } = parse(optionsSchema, { ...options, path }, 'The call of sqlite()');
  const file = new StoreFile(resolve(path), sync);
  const inGroup = groupCommit(file);
  const strings = new StringTable(file);
  const journal = new JournalTable(file, strings);
  const index = new IndexTables(file);
  const watchers = new Watchers(() => poll(file, () => watchers.notifyAll()));

  const find = (runId: string): Slot | undefined =>
    file.one('SELECT key, status, cursor, epoch, leased_until, holder, packed, loose FROM runs WHERE id = ?', runId);
  const slotOf = (runId: string): Slot => {
    const slot = find(runId);
    if (!slot) throw noSuchRun(runId);
    return slot;
  };
  const leased = ({ runId, epoch }: Lease): Slot => {
    const slot = find(runId);
    if (slot?.epoch !== epoch) throw leaseLost(runId);
    return slot;
  };
  const recordIn = (row: RunRow & Pick<Slot, 'key'>): RunRecord =>
    toRecord(row, strings.parsed(row.key, (gaps) => gaps.parse(row.details))[0]);
  const recordOf = (runId: string): RunRecord | undefined => {
    const row = file.one<RunRow & Slot>(`${RECORDS} WHERE id = ?`, runId);
    return row && recordIn(row);
  };
  /** What a claim has read, for the read that follows it. */
  let justClaimed: { epoch: number; cursor: number; after: number; entries: Entry[] } | undefined;
  const read: Store['read'] = async (runId, after, limit = MAX_CURSOR) =>
    file.reading(() => {
      const [slot, known] = [slotOf(runId), justClaimed];
      justClaimed = undefined;
      const isKnown = known?.epoch === slot.epoch && known.cursor === slot.cursor && known.after === after;
      return isKnown ? known.entries.slice(0, limit) : journal.read(slot, after, Math.min(after + limit, slot.cursor));
    });
  const reindex = (runId: string): Promise<JournalIndex> =>
    rebuildIndex(
      (after, limit) => read(runId, after, limit),
      async (whole) => file.isOld || inGroup(() => index.replace(runId, whole)),
    );
  const reindexAll = reindexer(async (after, limit) => file.reading(() => index.behind(after, limit)), reindex);

  const store: Store = {
    create: async (run, entries = []) =>
      file.writing(() => {
        if (!find(run.id)) {
          const { details, ...row } = toRow(firstRecord(run, entries));
          // Epochs start anywhere, so that no lease of a deleted run fits a new one of the same id.
          const values = [...Object.values(row), row.cursor, randomInt(2 ** 40)];
          file.run(
            `INSERT INTO runs (${Object.keys(row)}, indexed, epoch) VALUES (${values.map(() => '?')})`,
            ...values,
          );
          const slot = slotOf(run.id);
          const text = strings.keep(slot.key, (cut) => cutStrings(details, LONG_CHARS, cut));
          file.run('INSERT INTO details VALUES (?, ?)', slot.key, text);
          journal.add(slot, entries, run.createdAt, true);
          index.add(slot.key, new JournalIndex().add(entries));
        }
        return recordOf(run.id) as RunRecord;
      }),
    get: async (runId) => file.reading(() => recordOf(runId)),
    async list({ limit = DEFAULT_PAGE, offset = 0, ...filter } = {}) {
      const [condition, values] = conditionOf(filter, () => '?');
      return file.reading(() => ({
        runs: file
          .all<RunRow & Slot>(
            `${RECORDS} WHERE ${condition} ORDER BY key DESC LIMIT ? OFFSET ?`,
            ...values,
            limit,
            offset,
          )
          .map(recordIn),
        total:
          file.one<{ total: number }>(`SELECT count(*) AS total FROM runs WHERE ${condition}`, ...values)?.total ?? 0,
      }));
    },
    idsStartingWith: async (prefix, limit) =>
      file
        .reading(() => file.all<{ id: string }>('SELECT id FROM runs WHERE id >= ? ORDER BY id LIMIT ?', prefix, limit))
        .flatMap(({ id }) => (id.startsWith(prefix) ? [id] : [])),
    async waits(filter = {}) {
      if (file.isOld) file.writing(() => {});
      await reindexAll();
      return file.reading(() => index.waits(filter));
    },
    async due({ kind, name }, by, limit) {
      const isDue = "FROM runs WHERE kind = ? AND name = ? AND due_at <= ? AND status = 'active'";
      return file.reading(() => {
        const holders = file.all<Pick<Slot, 'holder'>>(`SELECT DISTINCT holder ${isDue}`, kind, name, by);
        const dead = JSON.stringify(holders.map(({ holder }) => holder).filter(hasDied));
        const sql = `SELECT id ${isDue} AND (leased_until <= ? OR holder IN (SELECT value FROM json_each(?))) LIMIT ?`;
        return file.all<{ id: string }>(sql, kind, name, by, Date.now(), dead, limit).map(({ id }) => id);
      });
    },
    async delete(runId) {
      const found = file.writing(() => {
        const deleted = file.run('DELETE FROM runs WHERE id = ?', runId);
        file.all('PRAGMA store.incremental_vacuum');
        return deleted > 0;
      });
      watchers.notify(runId, 'entries');
      return found;
    },
    async claim(runId, leaseMs) {
      // Read before anything is written, so that a file with a damaged journal is left as it is.
      const checked = file.reading(() => {
        const slot = slotOf(runId);
        if (isHeld(slot)) return undefined;
        const { cursor } = slot;
        const after = Math.max(journal.checkpointCursor(slot.key), cursor - CHECKED_ENTRIES);
        return { cursor, after, entries: journal.read(slot, after, cursor) };
      });
      if (!checked) return undefined;
      return file.leasing(() => {
        const slot = slotOf(runId);
        const { key, epoch } = slot;
        if (isHeld(slot)) return undefined;
        justClaimed = { epoch: epoch + 1, ...checked };
        const sql = 'UPDATE runs SET epoch = epoch + 1, leased_until = ?, holder = ?, due_at = 0 WHERE key = ?';
        file.run(sql, Date.now() + leaseMs, THIS_PROCESS, key);
        return { runId, epoch: epoch + 1 };
      });
    },
    async renew(lease, leaseMs) {
      file.leasing(() =>
        file.run('UPDATE runs SET leased_until = ? WHERE key = ?', Date.now() + leaseMs, leased(lease).key),
      );
    },
    async append(lease, { entries, handled, status, checkpoint }) {
      const stored = await inGroup(() => {
        const slot = find(lease.runId);
        if (slot?.epoch !== lease.epoch) return false;
        const changes = new JournalIndex().add(entries);
        journal.add(slot, entries, entries.at(-1)?.at ?? 0, !changes.voids);
        index.add(slot.key, changes);
        if (checkpoint !== undefined) journal.setCheckpoint(slot.key, changes.cursor || slot.cursor, checkpoint);
        for (const id of handled) file.run('DELETE FROM inbox WHERE run = ? AND id = ?', slot.key, id);
        if (status) file.run('UPDATE runs SET status = ? WHERE key = ?', status, slot.key);
        return true;
      });
      if (!stored) throw leaseLost(lease.runId);
      watchers.notify(lease.runId, 'entries');
    },
    release: async (lease, wanted) =>
      file.leasing(() => {
        const slot = leased(lease);
        const hasCommands = file.one('SELECT 1 FROM inbox WHERE run = ? LIMIT 1', slot.key) !== undefined;
        const dueAt = slot.status !== 'active' ? undefined : hasCommands ? 0 : wanted;
        const sql = 'UPDATE runs SET epoch = epoch + 1, leased_until = 0, holder = NULL, due_at = ? WHERE key = ?';
        file.run(sql, dueAt ?? null, slot.key);
        if (slot.loose > 0) journal.pack(slot);
        return dueAt;
      }),
    read,
    range: (runId, range) => readRange(store, runId, range),
    async locate(runId, id) {
      const found = file.reading(() => index.locate(slotOf(runId).key, id));
      return found ? (found.cursor ?? undefined) : (await reindex(runId)).ids.get(id);
    },
    checkpoint: async (runId) =>
      file.reading(() => {
        const slot = find(runId);
        return slot && journal.checkpoint(slot.key);
      }),
    async post(runId, { id, command }) {
      file.writing(() => {
        const { key } = slotOf(runId);
        file.run('INSERT INTO inbox (run, id, command) VALUES (?, ?, ?)', key, id, JSON.stringify(command));
        file.run("UPDATE runs SET due_at = 0 WHERE key = ? AND status = 'active'", key);
      });
      watchers.notify(runId, 'letters');
    },
    async inbox(runId) {
      const sql = 'SELECT id, command FROM inbox WHERE run = (SELECT key FROM runs WHERE id = ?) ORDER BY position';
      return file.reading(() =>
        file
          .all<{ id: string; command: string }>(sql, runId)
          .map(({ id, command }) => ({ id, command: JSON.parse(command) })),
      );
    },
    watch: watchers.add,
    close: async () => file.close(),
  };
  return store;
}

/** SQLite tells nobody of another process's commit, but counts them. Returns how to stop. */
function poll(file: StoreFile, changed: () => void): () => void {
  let seen: string | undefined;
  const timer = setInterval(() => {
    const version = file.version();
    // No version means that the file cannot be read. The listeners get that error when they read.
    if (version === undefined || version !== seen) changed();
    seen = version;
  }, POLL_MS);
  return () => clearInterval(timer);
}
