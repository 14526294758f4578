import { deflateSync, inflateSync } from 'node:zlib';
import type { Entry } from '../runtime/journal/entries.ts';
import { cutStrings, hashesIn, hashOf, type LongStrings, withStrings } from '../runtime/store/long-strings.ts';
import { entriesIn, ROW_CHARS, toJournalRows } from '../runtime/store/sql-rows.ts';
import type { Checkpoint } from '../runtime/store/store.ts';
import type { StoreFile } from './file.ts';
import { LONG_CHARS, type StringTable } from './string-table.ts';

/** The columns of a run that say where its journal stands. */
export interface JournalState {
  readonly key: number;
  readonly cursor: number;
  readonly packed: number;
  readonly loose: number;
}

/** The journal and the checkpoint of each run. Call it within a transaction. */
export class JournalTable {
  readonly #file: StoreFile;
  readonly #strings: StringTable;

  constructor(file: StoreFile, strings: StringTable) {
    this.#file = file;
    this.#strings = strings;
  }

  read({ key }: JournalState, after: number, until: number): Entry[] {
    if (after >= until) return [];
    return this.#strings.parsed(key, (gaps) => entriesIn(this.#texts(key, after, until), after, until, gaps));
  }

  /** `indexed` says whether an index that was right before these entries is right after them. */
  add({ key, packed, loose }: JournalState, entries: readonly Entry[], at: number, indexed: boolean): void {
    const sql = `UPDATE runs SET cursor = ?1, updated_at = ?2, loose = ?3,
      indexed = CASE WHEN ?4 AND indexed = cursor THEN ?1 ELSE indexed END WHERE key = ?5`;
    for (const row of this.#strings.keep(key, (strings) => toJournalRows(entries, LONG_CHARS, strings))) {
      const { cursor } = row;
      loose += row.entries.length;
      this.#file.run('INSERT INTO journal VALUES (?, ?, ?)', key, cursor, row.entries);
      this.#file.run(sql, cursor, at, loose, Number(indexed), key);
      if (loose < ROW_CHARS) continue;
      this.pack({ key, cursor, packed, loose });
      [packed, loose] = [cursor, 0];
    }
  }

  /** Commits are deflated together, since what repeats is mostly between them: when they fill a row, or a lease ends. */
  pack({ key, packed, cursor }: JournalState): void {
    const deflated = deflateSync([...this.#texts(key, packed, cursor)].join(), { level: 3 });
    this.#file.run('DELETE FROM journal WHERE run = ? AND cursor > ?', key, packed);
    this.#file.run('INSERT INTO journal VALUES (?, ?, ?)', key, cursor, deflated);
    this.#file.run('UPDATE runs SET packed = ?, loose = 0 WHERE key = ?', cursor, key);
  }

  checkpoint(key: number): Checkpoint | undefined {
    if (this.#file.isOld) return undefined;
    const row = this.#file.one<Checkpoint & { hash: string }>('SELECT * FROM checkpoints WHERE run = ?', key);
    if (!row) return undefined;
    if (hashOf(row.text) !== row.hash) throw this.#file.damaged('a checkpoint has changed');
    return { cursor: row.cursor, text: withStrings(row.text, this.#strings.get(key, hashesIn(row.text))) };
  }

  /** 0 if it has none. */
  checkpointCursor(key: number): number {
    if (this.#file.isOld) return 0;
    return this.#file.one<{ cursor: number }>('SELECT cursor FROM checkpoints WHERE run = ?', key)?.cursor ?? 0;
  }

  setCheckpoint(key: number, cursor: number, given: string | null): void {
    const strings: LongStrings = new Map();
    if (given === null) this.#file.run('DELETE FROM checkpoints WHERE run = ?', key);
    else {
      const text = cutStrings(given, LONG_CHARS, strings);
      this.#file.run('REPLACE INTO checkpoints VALUES (?, ?, ?, ?)', key, cursor, hashOf(text), text);
    }
    this.#strings.setForCheckpoint(key, strings);
  }

  /** The rows that hold the entries after `after` and up to `until`. */
  *#texts(key: number, after: number, until: number): Iterable<string> {
    const sql = `SELECT entries FROM journal WHERE run = ?1 AND cursor > ?2
      AND cursor <= coalesce((SELECT min(cursor) FROM journal WHERE run = ?1 AND cursor >= ?3), ?3) ORDER BY cursor`;
    // One at a time, so that each text is garbage before the next is made.
    for (const { entries } of this.#file.all<{ entries: string | Uint8Array }>(sql, key, after, until)) {
      yield typeof entries === 'string' ? entries : inflateSync(entries, { chunkSize: 2 * ROW_CHARS }).toString();
    }
  }
}
