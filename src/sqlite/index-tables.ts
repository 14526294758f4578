import type { WaitFilter, WaitPage } from '../runtime/api/runs.ts';
import type { JournalIndex } from '../runtime/store/journal-index.ts';
import { hashOf } from '../runtime/store/long-strings.ts';
import { type WaitRow, waitsQuery } from '../runtime/store/sql-rows.ts';
import type { StoreFile } from './file.ts';

/** The open waits and the ids of each run. Call it within a transaction. */
export class IndexTables {
  readonly #file: StoreFile;

  constructor(file: StoreFile) {
    this.#file = file;
  }

  add(key: number, index: JournalIndex): void {
    const file = this.#file;
    for (const [id, cursor] of index.ids) {
      // After an upgrade, a later mention may be indexed before the first.
      const sql = 'INSERT INTO ids VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cursor = min(cursor, excluded.cursor)';
      file.run(sql, key, hashOf(id), cursor);
    }
    const { opened, closed, endedTurns, closesAll } = index.waits();
    if (closesAll) file.run('DELETE FROM waits WHERE run = ?', key);
    for (const id of closed) file.run('DELETE FROM waits WHERE run = ? AND id = ?', key, id);
    for (const id of endedTurns) file.run('DELETE FROM waits WHERE run = ? AND reply_id = ?', key, id);
    for (const { wait, at, cursor } of opened) {
      const sql = 'REPLACE INTO waits SELECT key, ?, ?, owner, name, ?, ?, ? FROM runs WHERE key = ?';
      file.run(sql, wait.id, wait.replyId ?? null, at, cursor, JSON.stringify(wait), key);
    }
  }

  /** With the index of a whole journal. Returns false if the journal has grown since. */
  replace(runId: string, whole: JournalIndex): boolean {
    const sql = 'UPDATE runs SET indexed = cursor WHERE id = ? AND cursor = ? RETURNING key';
    const [run] = this.#file.all<{ key: number }>(sql, runId, whole.cursor);
    if (!run) return false;
    this.#file.run('DELETE FROM waits WHERE run = ?', run.key);
    this.add(run.key, whole);
    return true;
  }

  behind(afterKey: number, limit: number): { key: number; id: string }[] {
    const sql = `SELECT key, id FROM runs INDEXED BY runs_not_indexed
      WHERE indexed <> cursor AND status = 'active' AND key > ? ORDER BY key LIMIT ?`;
    return this.#file.all(sql, afterKey, limit);
  }

  /** Nothing if the run's index is behind. */
  locate(key: number, id: string): { cursor: number | null } | undefined {
    if (this.#file.isOld) return undefined;
    const sql = `SELECT (SELECT cursor FROM ids WHERE run = key AND hash = ?) AS cursor
      FROM runs WHERE key = ? AND indexed = runs.cursor`;
    return this.#file.one(sql, hashOf(id), key);
  }

  waits(filter: WaitFilter): WaitPage {
    const { sql, values, toPage } = waitsQuery(filter, '', '?');
    return toPage(this.#file.all<WaitRow>(sql, ...values));
  }
}
