import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type StatementSyncInstance } from '@photostructure/sqlite';
import { RolechartError, recordError, StoreError } from '../runtime/api/errors.ts';
import { APPLICATION_ID, FORMAT, upgradeFrom } from './format.ts';

type Value = string | number | Buffer | null;

const BUSY_MS = 5000;
/** Another process may be upgrading a large file. */
const UPGRADE_BUSY_MS = 120_000;
/** 16 MB. Each time that the log is written back, the disk is waited for twice. */
const LOG_PAGES = 4000;
/** A larger file would be slow to open. Damage in it is found when its page is read. */
const CHECKED_WHOLE_BYTES = 8 * 2 ** 20;

/** SQLite's primary result codes. */
const [BUSY, IOERR, CORRUPT, FULL, NOTADB] = [5, 10, 11, 13, 26];
const codeOf = (error: unknown): number => Object(error).errcode & 0xff;

/** One store file, opened when it is needed. Every error is thrown as a `StoreError` that names the file. */
export class StoreFile {
  readonly #path: string;
  readonly #sync: string;
  readonly #statements = new Map<string, StatementSyncInstance>();
  // The driver keeps a database's file open until the collector has taken each of its statements. DETACH closes it at once.
  readonly #db = new DatabaseSync(':memory:', { timeout: BUSY_MS });
  #syncNow: string | undefined;
  #attached = false;
  #openings = 0;
  #format = 0;
  #checked = false;
  #damage: StoreError | undefined;

  constructor(path: string, sync: 'full' | 'normal') {
    this.#path = path;
    this.#sync = sync;
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepared(sql).all(...values) as Row[];
  }

  one<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.#prepared(sql).get(...values) as Row | undefined;
  }

  /** Returns how many rows it changed. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.#prepared(sql).run(...values).changes);
  }

  /** Whether the file still has an older format. Reading leaves it so, and the first write upgrades it. */
  get isOld(): boolean {
    if (this.#format < FORMAT) this.#format = this.#using(() => Number(this.#pragma('user_version')));
    return this.#format < FORMAT;
  }

  /** All that `work` reads is of one moment. */
  reading<Result>(work: () => Result): Result {
    return this.#using(() => this.#transaction('DEFERRED', work));
  }

  /** All that `work` writes is stored, or none of it. */
  writing<Result>(work: () => Result, sync = this.#sync): Result {
    return this.#using(() => {
      if (this.#format < FORMAT) this.#upgrade();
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
      throw error instanceof RolechartError ? error : this.#explain(error);
    }
  }

  #prepared(sql: string): StatementSyncInstance {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#db.prepare(sql));
    return this.#statements.get(sql) as StatementSyncInstance;
  }

  #pragma(name: string): unknown {
    return Object.values(this.all<object>(`PRAGMA store.${name}`)[0] ?? {})[0];
  }

  #transaction<Result>(mode: string, work: () => Result): Result {
    this.run(`BEGIN ${mode}`);
    try {
      const result = work();
      this.run('COMMIT');
      return result;
    } finally {
      // After a full disk SQLite has rolled back by itself.
      if (this.#db.isTransaction) this.#db.exec('ROLLBACK');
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
      this.#format = this.#transaction('DEFERRED', () => this.#inspect());
      // On macOS a plain fsync leaves the data in the drive's cache.
      this.#db.exec(`PRAGMA foreign_keys = ON; PRAGMA fullfsync = ON; PRAGMA store.synchronous = ${this.#sync}`);
      this.#db.exec(`PRAGMA wal_autocheckpoint = ${LOG_PAGES}`);
      if (this.#format === 0) {
        // So that deleting runs gives the room back.
        this.#db.exec('PRAGMA store.auto_vacuum = INCREMENTAL');
        this.#upgrade();
      }
      this.#switchToWal();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** One transaction, so a kill leaves the old format whole. */
  #upgrade(): void {
    this.#db.exec(`PRAGMA busy_timeout = ${this.#format === 0 ? BUSY_MS : UPGRADE_BUSY_MS}`);
    try {
      this.#transaction('IMMEDIATE', () => {
        // Another process may have done it meanwhile.
        const format = this.#inspect();
        if (format < FORMAT) this.#db.exec(upgradeFrom(format));
      });
      this.#format = FORMAT;
    } finally {
      this.#db.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
    }
  }

  /** SQLite does not wait for this lock as it does for others, and two processes may open a new file at once. */
  #switchToWal(): void {
    for (const deadline = Date.now() + BUSY_MS; ; ) {
      try {
        this.#db.exec('PRAGMA store.journal_mode = WAL');
        return;
      } catch (error) {
        if (codeOf(error) !== BUSY || Date.now() > deadline) throw error;
      }
    }
  }

  /** Returns its format, or 0 if it is empty, and throws unless it is that or ours. It only reads. */
  #inspect(): number {
    const [application, format] = [this.#pragma('application_id'), Number(this.#pragma('user_version'))];
    if (application === 0 && format === 0 && this.all('SELECT 1 FROM store.sqlite_schema').length === 0) return 0;
    if (application !== APPLICATION_ID) throw this.#foreign();
    if (format > FORMAT) {
      const text = `has format ${format}, and this Rolechart reads up to ${FORMAT}. Upgrade Rolechart to open it.`;
      throw new StoreError('store', `The store ${this.#path} ${text}`);
    }
    if (!this.#checked && statSync(this.#path).size <= CHECKED_WHOLE_BYTES) {
      const verdict = String(this.#pragma('quick_check(1)'));
      if (verdict !== 'ok') throw this.damaged(verdict.split('\n').at(-1));
    }
    this.#checked = true;
    return format;
  }

  #explain(cause: unknown): StoreError {
    const { name, code = '', message } = recordError(cause);
    const result = codeOf(cause);
    if (result === NOTADB) return this.#foreign();
    if (result === CORRUPT || code.startsWith('Z_') || name === 'SyntaxError') return this.damaged(message);
    const hint =
      result === FULL || result === IOERR || code === 'ENOSPC'
        ? ' Is the disk full? What was stored before is kept, and the run can continue once there is room.'
        : '';
    return new StoreError('store', `The store ${this.#path} failed: ${message}.${hint}`, { cause });
  }

  #foreign(): StoreError {
    return new StoreError('store', `${this.#path} is not a Rolechart store, and was left as it is. Give another path.`);
  }

  /** From now on nothing is written, since that could spread the damage. */
  damaged(detail: string | undefined): StoreError {
    const text = `The store ${this.#path} is damaged (${detail}), and was left as it is.`;
    this.#damage = new StoreError('store', `${text} Restore a backup, or give another path.`);
    return this.#damage;
  }
}
