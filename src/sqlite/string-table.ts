import { deflateSync, inflateSync } from 'node:zlib';
import { Gaps, type LongStrings } from '../runtime/store/long-strings.ts';
import type { StoreFile } from './file.ts';

/** Shorter strings cost less where they stand, since a journal's rows are deflated and that takes out what repeats. */
export const LONG_CHARS = 2048;

/** The long strings of each run, once each. Call it within a transaction. */
export class StringTable {
  readonly #file: StoreFile;

  constructor(file: StoreFile) {
    this.#file = file;
  }

  /** Stores the strings that `cut` takes out, for as long as the run. */
  keep<Result>(key: number, cut: (strings: LongStrings) => Result): Result {
    const strings: LongStrings = new Map();
    const result = cut(strings);
    this.#add(key, strings, 1);
    return result;
  }

  /** Stores those of a new checkpoint, and drops those that only the last one had. */
  setForCheckpoint(key: number, strings: LongStrings): void {
    for (const { hash } of this.#file.all<{ hash: string }>(
      'SELECT hash FROM strings INDEXED BY strings_of_checkpoint WHERE run = ? AND NOT kept',
      key,
    )) {
      if (!strings.has(hash)) this.#file.run('DELETE FROM strings WHERE run = ? AND hash = ?', key, hash);
    }
    this.#add(key, strings, 0);
  }

  get(key: number, hashes: readonly string[]): LongStrings {
    const sql = 'SELECT deflated FROM strings WHERE run = ? AND hash = ?';
    return new Map(
      hashes.map((hash) => {
        const row = this.#file.one<{ deflated: Uint8Array }>(sql, key, hash);
        if (!row) throw this.#file.damaged('a text is missing');
        return [hash, inflateSync(row.deflated).toString()];
      }),
    );
  }

  /** What `parse` gives, with its strings put back. */
  parsed<Result>(key: number, parse: (gaps: Gaps) => Result): Result {
    const gaps = new Gaps();
    const result = parse(gaps);
    gaps.fill(this.get(key, gaps.hashes));
    return result;
  }

  #add(key: number, strings: LongStrings, kept: 0 | 1): void {
    const file = this.#file;
    for (const [hash, text] of strings) {
      const known = file.one<{ kept: number }>('SELECT kept FROM strings WHERE run = ? AND hash = ?', key, hash);
      if (!known) file.run('INSERT INTO strings VALUES (?, ?, ?, ?)', key, hash, kept, deflateSync(text, { level: 1 }));
      else if (known.kept < kept) file.run('UPDATE strings SET kept = 1 WHERE run = ? AND hash = ?', key, hash);
    }
  }
}
