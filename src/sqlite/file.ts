import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'libsql';
import { recordError, StoreError } from '../runtime/api/errors.ts';
import { APPLICATION_ID, FORMAT, TABLES } from './format.ts';

type Value = string | number | Buffer | null;

const BUSY_MS = 5000;
/** A larger file would be slow to open. Damage in it is found when its page is read. */
const CHECKED_WHOLE_BYTES = 64 * 2 ** 20;

/** One store file, opened when it is needed. Every fault leaves here as a `StoreError` that names the file. */
export class StoreFile {
  readonly #path: string;
  readonly #sync: string;
  readonly #statements = new Map<string, Database.Statement>();
  // libsql keeps a database's file open until the collector has taken each of its statements. DETACH closes it at once.
  readonly #db = new Database(':memory:', { timeout: BUSY_MS });
  #syncNow: string | undefined;
  #attached = false;
  #openings = 0;
  #checked = false;
  #damage: StoreError | undefined;

  constructor(path: string, sync: 'full' | 'normal') {
    this.#path = path;
    this.#sync = sync;
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepared(sql).all(values) as Row[];
  }

  /** For a query with at most one row, which libsql gives much faster this way. */
  one<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#prepared(sql).get(values) as Row | undefined;
  }

  /** Returns how many rows it changed. */
  run(sql: string, ...values: Value[]): number {
    return this.#prepared(sql).run(values).changes;
  }

  /** All that `work` reads is of one moment. */
  reading<Result>(work: () => Result): Result {
    return this.#using(() => this.#transaction('DEFERRED', work));
  }

  /** All that `work` writes is stored, or none of it. */
  writing<Result>(work: () => Result, sync = this.#sync): Result {
    return this.#using(() => {
      if (sync !== this.#syncNow) this.#db.exec(`PRAGMA store.synchronous = ${sync}`);
      this.#syncNow = sync;
      return this.#transaction('IMMEDIATE', work);
    });
  }

  /** The same, but it does not wait for the disk. A power cut ends every lease anyway. */
  leasing<Result>(work: () => Result): Result {
    return this.writing(work, 'normal');
  }

  /** Differs from the last if another connection has written since. Nothing if the file cannot be read. */
  version(): string | undefined {
    try {
      return this.#using(() => `${this.#openings} ${this.#pragma('data_version')}`);
    } catch {
      return undefined;
    }
  }

  close(): void {
    if (!this.#attached) return;
    this.#attached = false;
    this.#statements.clear();
    this.#db.exec('DETACH store');
  }

  #using<Result>(work: () => Result): Result {
    if (this.#damage) throw this.#damage;
    try {
      if (!this.#attached) this.#open();
      return work();
    } catch (error) {
      throw error instanceof StoreError ? error : this.#explain(error);
    }
  }

  #prepared(sql: string): Database.Statement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#db.prepare(sql));
    return this.#statements.get(sql) as Database.Statement;
  }

  #pragma(name: string): unknown {
    return Object.values(this.all<object>(`PRAGMA store.${name}`)[0] ?? {})[0];
  }

  #transaction<Result>(mode: string, work: () => Result): Result {
    this.#db.exec(`BEGIN ${mode}`);
    try {
      const result = work();
      this.#db.exec('COMMIT');
      return result;
    } finally {
      // After a full disk SQLite has rolled back by itself.
      if (this.#db.inTransaction) this.#db.exec('ROLLBACK');
    }
  }

  #open(): void {
    if (!existsSync(this.#path)) {
      // It holds what people and models said. SQLite gives its two side files the same mode.
      mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
      writeFileSync(this.#path, '', { flag: 'a', mode: 0o600 });
    }
    // SQLite takes a file of one byte for an empty database.
    if (statSync(this.#path).size === 1) throw this.#foreign();
    this.run('ATTACH ? AS store', this.#path);
    this.#attached = true;
    this.#openings++;
    this.#syncNow = this.#sync;
    try {
      const empty = this.#transaction('DEFERRED', () => this.#inspect());
      this.#db.exec(`PRAGMA foreign_keys = ON; PRAGMA store.synchronous = ${this.#sync}`);
      // So that deleting runs gives the room back.
      if (empty) this.#db.exec('PRAGMA store.auto_vacuum = INCREMENTAL');
      // Another process may have made the tables meanwhile.
      if (empty) this.#transaction('IMMEDIATE', () => this.#inspect() && this.#db.exec(TABLES));
      this.#useLog();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** SQLite does not wait for this lock as it does for others, and two processes may open a new file at once. */
  #useLog(): void {
    for (const deadline = Date.now() + BUSY_MS; ; ) {
      try {
        this.#db.exec('PRAGMA store.journal_mode = WAL');
        return;
      } catch (error) {
        if (recordError(error).code !== 'SQLITE_BUSY' || Date.now() > deadline) throw error;
      }
    }
  }

  /** Returns whether it is empty, and throws unless it is that or ours. It only reads. */
  #inspect(): boolean {
    const [application, format] = [this.#pragma('application_id'), Number(this.#pragma('user_version'))];
    if (application === 0 && format === 0 && this.all('SELECT 1 FROM store.sqlite_schema').length === 0) return true;
    if (application !== APPLICATION_ID) throw this.#foreign();
    if (format > FORMAT) {
      const text = `has format ${format}, and this Rolechart reads up to ${FORMAT}. Upgrade Rolechart to open it.`;
      throw new StoreError('store', `The store ${this.#path} ${text}`);
    }
    if (!this.#checked && statSync(this.#path).size <= CHECKED_WHOLE_BYTES) {
      const verdict = String(this.#pragma('quick_check(1)'));
      if (verdict !== 'ok') throw this.#damaged(verdict.split('\n').at(-1));
    }
    this.#checked = true;
    return false;
  }

  #explain(cause: unknown): StoreError {
    const { name, code = '', message } = recordError(cause);
    if (code === 'SQLITE_NOTADB') return this.#foreign();
    if (/^(SQLITE_CORRUPT|Z_)/.test(code) || name === 'SyntaxError') return this.#damaged(message);
    const hint = /^(SQLITE_FULL|SQLITE_IOERR|ENOSPC)/.test(code)
      ? ' Is the disk full? What was stored before is kept, and the run can go on once there is room.'
      : '';
    return new StoreError('store', `The store ${this.#path} failed: ${message}.${hint}`, { cause });
  }

  #foreign(): StoreError {
    return new StoreError('store', `${this.#path} is not a Rolechart store, and was left as it is. Give another path.`);
  }

  /** From now on nothing is written, since that could spread the damage. */
  #damaged(detail: string | undefined): StoreError {
    const text = `The store ${this.#path} is damaged (${detail}), and was left as it is.`;
    this.#damage = new StoreError('store', `${text} Restore a backup, or give another path.`);
    return this.#damage;
  }
}
