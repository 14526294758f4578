import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { deflateSync, inflateSync } from 'node:zlib';
import { z } from 'zod';
import type { RunRecord } from '../runtime/api/runs.ts';
import { parse } from '../runtime/base/validate.ts';
import type { Entry } from '../runtime/journal/entries.ts';
import { conditionOf, entriesAfter, type RunRow, toRecord, toRow, toText } from '../runtime/store/sql-rows.ts';
import { DEFAULT_PAGE, firstRecord, type Lease, leaseLost, noSuchRun, type Store } from '../runtime/store/store.ts';
import { Watchers } from '../runtime/store/watchers.ts';
import { StoreFile } from './file.ts';
import { groupCommit } from './group-commit.ts';
import { hasDied, THIS_PROCESS } from './holder.ts';

export interface SqliteOptions {
  /**
   * With `full`, the default, every commit waits for the disk. `normal` is faster and survives any crash of the process,
   * but a power cut may take back the last commits, so that their effects run again.
   */
  readonly sync?: 'full' | 'normal';
}

/** The columns by which a run is driven. */
interface Slot extends Pick<RunRow, 'status' | 'cursor'> {
  readonly key: number;
  readonly epoch: number;
  readonly leased_until: number;
  readonly holder: string | null;
  readonly packed: number;
  readonly loose: number;
}

const RECORDS = 'SELECT * FROM runs JOIN details USING (key)';
const POLL_MS = 100;
const MAX_CURSOR = 2 ** 50;
/** Commits are deflated together, since what repeats is mostly between them: at this size, or when a lease ends. */
const PACK_CHARS = 96 * 1024;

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
  const recordOf = (runId: string): RunRecord | undefined => {
    const row = file.one<RunRow>(`${RECORDS} WHERE id = ?`, runId);
    return row && toRecord(row);
  };
  /** The rows that hold the entries after `after` and up to `until`. */
  function* texts(key: number, after: number, until = MAX_CURSOR): Iterable<string> {
    const sql = `SELECT entries FROM journal WHERE run = ?1 AND cursor > ?2
      AND cursor <= coalesce((SELECT min(cursor) FROM journal WHERE run = ?1 AND cursor >= ?3), ?3) ORDER BY cursor`;
    // One at a time, so that each text is garbage before the next is made.
    for (const { entries } of file.all<{ entries: string | ArrayBuffer }>(sql, key, after, until)) {
      yield typeof entries === 'string' ? entries : inflateSync(entries, { chunkSize: 2 * PACK_CHARS }).toString();
    }
  }
  /** What a claim has read, for the read that follows it. */
  let justClaimed: { epoch: number; entries: Entry[] } | undefined;
  const journalOf = ({ key, epoch, cursor }: Slot, after: number, limit = MAX_CURSOR): Entry[] => {
    const known = justClaimed;
    justClaimed = undefined;
    if (after >= cursor) return [];
    if (known?.epoch === epoch && known.entries.length === cursor) return known.entries.slice(after, after + limit);
    return entriesAfter(after, texts(key, after, after + limit), limit);
  };
  const pack = ({ key, packed }: Slot, cursor: number): void => {
    const deflated = deflateSync([...texts(key, packed)].join(), { level: 3 });
    file.run('DELETE FROM journal WHERE run = ? AND cursor > ?', key, packed);
    file.run('INSERT INTO journal VALUES (?, ?, ?)', key, cursor, deflated);
    file.run('UPDATE runs SET packed = ?, loose = 0 WHERE key = ?', cursor, key);
  };
  const add = (slot: Slot, entries: readonly Entry[], at = entries.at(-1)?.at): void => {
    const cursor = entries.at(-1)?.cursor;
    if (cursor === undefined || at === undefined) return;
    const text = toText(entries);
    const loose = slot.loose + text.length;
    file.run('INSERT INTO journal VALUES (?, ?, ?)', slot.key, cursor, text);
    file.run('UPDATE runs SET cursor = ?, updated_at = ?, loose = ? WHERE key = ?', cursor, at, loose, slot.key);
    if (loose >= PACK_CHARS) pack(slot, cursor);
  };

  return {
    create: async (run, entries = []) =>
      file.writing(() => {
        if (!find(run.id)) {
          const { details, ...row } = toRow(firstRecord(run, entries));
          // Epochs start anywhere, so that no lease of a deleted run fits a new one of the same id.
          const values = [...Object.values(row), randomInt(2 ** 40)];
          file.run(`INSERT INTO runs (${Object.keys(row)}, epoch) VALUES (${values.map(() => '?')})`, ...values);
          const slot = slotOf(run.id);
          file.run('INSERT INTO details VALUES (?, ?)', slot.key, details);
          add(slot, entries, run.createdAt);
        }
        return recordOf(run.id) as RunRecord;
      }),
    get: async (runId) => file.reading(() => recordOf(runId)),
    async list({ limit = DEFAULT_PAGE, offset = 0, ...filter } = {}) {
      const [condition, values] = conditionOf(filter, () => '?');
      return file.reading(() => ({
        runs: file
          .all<RunRow>(`${RECORDS} WHERE ${condition} ORDER BY key DESC LIMIT ? OFFSET ?`, ...values, limit, offset)
          .map(toRecord),
        total:
          file.one<{ total: number }>(`SELECT count(*) AS total FROM runs WHERE ${condition}`, ...values)?.total ?? 0,
      }));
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
      const entries = file.reading(() => {
        const slot = slotOf(runId);
        return isHeld(slot) ? undefined : journalOf(slot, 0);
      });
      if (!entries) return undefined;
      return file.leasing(() => {
        const slot = slotOf(runId);
        const { key, epoch } = slot;
        if (isHeld(slot)) return undefined;
        justClaimed = { epoch: epoch + 1, entries };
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
    async append(lease, { entries, handled, status }) {
      const stored = await inGroup(() => {
        const slot = find(lease.runId);
        if (slot?.epoch !== lease.epoch) return false;
        add(slot, entries);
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
        const hasLetters = file.one('SELECT 1 FROM inbox WHERE run = ? LIMIT 1', slot.key) !== undefined;
        const dueAt = slot.status !== 'active' ? undefined : hasLetters ? 0 : wanted;
        const sql = 'UPDATE runs SET epoch = epoch + 1, leased_until = 0, holder = NULL, due_at = ? WHERE key = ?';
        file.run(sql, dueAt ?? null, slot.key);
        if (slot.loose > 0) pack(slot, slot.cursor);
        return dueAt;
      }),
    read: async (runId, after, limit) => file.reading(() => journalOf(slotOf(runId), after, limit)),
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
}

/** SQLite tells nobody of another process's commit, but counts them. Returns how to stop. */
function poll(file: StoreFile, changed: () => void): () => void {
  let seen: string | undefined;
  const timer = setInterval(() => {
    const version = file.version();
    // With no version the file has a fault, which the listeners meet when they read.
    if (version === undefined || version !== seen) changed();
    seen = version;
  }, POLL_MS);
  return () => clearInterval(timer);
}
