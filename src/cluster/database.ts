import type { Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import type { Pool, QueryConfig } from 'pg';
import { recordError, StoreError } from '../runtime/api/errors.ts';
import { settlesIn } from '../runtime/store/deadline.ts';
import { hashOf } from '../runtime/store/long-strings.ts';
import { Connections, databaseError, PATIENCE_MS, RETRY_MS } from './connection.ts';
import { FORMAT, UPGRADE } from './format.ts';

/** How long a server that was there may be away, as in a restart, a failover or a freeze, before calls fail. */
const OUTAGE_MS = 30_000;
/** The least that a call gets, once the outage has lasted that long. So a stop does not wait anew for each call. */
const PROBE_MS = 2000;
const UPGRADE_MS = 600_000;

/** By SQLSTATE: a lost connection, a shutdown, a start, too many clients, a deadlock. Then Node's and pg's own. */
const TRANSIENT = /^(08...|57P0[123]|53300|40P01|E[A-Z_]{3,}) |Connection terminated|not queryable|^(?!57014).*timeout/;

/** The server has no statement of that name, or has it already: the connection was not the same. */
const NOT_PREPARED = ['26000', '42P05'];

const silence = (): Error => Object.assign(new Error('the server does not answer'), { code: 'ETIMEDOUT' });

interface Opened {
  readonly pool: Pool;
  readonly connections: Connections;
}

/**
 * Runs single statements, and again if the connection is lost, so each must be safe to repeat. There are no
 * transactions: a worker that froze inside one would keep its locks, and nobody could take its runs over.
 */
export class Database {
  readonly #url: string;
  #opened: Promise<Opened> | undefined;
  /** 0 until the server was reached. */
  #format = 0;
  /** Planning a commit takes longer than storing it, so writes are prepared, unless a pooler loses them. */
  #prepares = true;
  #upgrading: Promise<unknown> | undefined;
  /** From the first attempt that failed to the last, with none between that was answered. */
  #outage: { readonly since: number; readonly last: number } | undefined;
  readonly #running = new Set<Promise<unknown>>();

  constructor(url: string) {
    this.#url = url;
  }

  /** For a statement that every format can answer. Reading upgrades nothing. */
  read<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return this.#tracked(this.#query({ text: sql, values }));
  }

  /** For one that writes, or needs the newest format. */
  write<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    const query = { text: sql, values, name: hashOf(sql) };
    if (this.#format === FORMAT) return this.#tracked(this.#query(query));
    this.#upgrading ??= this.#upgrade().finally(() => {
      this.#upgrading = undefined;
    });
    return this.#tracked(this.#upgrading.then(() => this.#query(query)));
  }

  /** Whether the store still has an older format. */
  async isOld(): Promise<boolean> {
    if (this.#format < FORMAT) this.#format = formatIn(await this.read(VERSION));
    return this.#format < FORMAT;
  }

  async close(): Promise<void> {
    // A pool that ends drops the queries that wait for a connection, without a word.
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
    const opening = this.#opened;
    this.#opened = undefined;
    const opened = await opening;
    await opened?.connections.close(opened.pool.end());
  }

  #tracked<Row>(rows: Promise<Row[]>): Promise<Row[]> {
    const forget = (): boolean => this.#running.delete(rows);
    this.#running.add(rows);
    rows.then(forget, forget);
    return rows;
  }

  async #upgrade(): Promise<void> {
    if (await this.isOld()) await this.#query({ text: UPGRADE }, UPGRADE_MS);
    await this.isOld();
  }

  async #query<Row>(query: QueryConfig, patienceMs?: number): Promise<Row[]> {
    const calledAt = Date.now();
    if (this.#outage && calledAt - this.#outage.last > OUTAGE_MS) this.#outage = undefined;
    const left = (): number => Math.min(this.#outage?.since ?? calledAt, calledAt) + OUTAGE_MS - Date.now();
    for (let first = true; ; first = false, await setTimeout(RETRY_MS)) {
      const began = Date.now();
      try {
        this.#opened ??= this.#open();
        const { pool } = await this.#opened;
        // The first attempt is cut short, since it may be only its connection that is dead.
        const ms = Math.max(PROBE_MS, Math.min(left(), first ? PATIENCE_MS : OUTAGE_MS));
        const rows = await attempt<Row>(pool, patienceMs ?? ms, this.#prepares ? query : { ...query, name: undefined });
        this.#outage = undefined;
        return rows;
      } catch (error) {
        const { code = '', message } = recordError(error);
        if (NOT_PREPARED.includes(code)) {
          this.#prepares = false;
          continue;
        }
        if (this.#format === 0 || !TRANSIENT.test(`${code} ${message}`)) throw databaseError(error);
        this.#outage = { since: this.#outage?.since ?? began, last: Date.now() };
        if (left() <= 0) throw databaseError(error);
      }
    }
  }

  async #open(): Promise<Opened> {
    const connections = new Connections(this.#url);
    let pool: Pool | undefined;
    try {
      pool = await connections.pool({ max: 10 });
      this.#format = await prepare(pool);
      return { pool, connections };
    } catch (error) {
      this.#opened = undefined;
      if (pool) await connections.close(pool.end());
      throw error;
    }
  }
}

/** Fails once the server has been silent for `ms`. A large answer may take longer, as long as it flows. */
async function attempt<Row>(pool: Pool, ms: number, query: string | QueryConfig): Promise<Row[]> {
  const [connecting, began] = [pool.connect(), Date.now()];
  if (!(await settlesIn(ms, connecting))) {
    connecting.then(
      (client) => client.release(),
      () => {},
    );
    throw silence();
  }
  const client = await connecting;
  const socket = client.connection.stream as Socket;
  const cut = (): void => void socket.destroy(silence());
  socket.setTimeout(Math.max(PROBE_MS, began + ms - Date.now())).once('timeout', cut);
  let broken = true;
  try {
    const { rows } = await client.query(query);
    broken = false;
    return rows;
  } finally {
    socket.setTimeout(0).off('timeout', cut);
    client.release(broken);
  }
}

const VERSION = 'SELECT max(version) AS version FROM rolechart.format';

function formatIn([row]: { version: number }[]): number {
  const version = row?.version ?? 0;
  if (version <= FORMAT) return version;
  const text = `has format ${version}, and this Rolechart reads up to ${FORMAT}. Upgrade Rolechart to open it.`;
  throw new StoreError('store', `The store in this database ${text}`);
}

/** Makes the tables if there are none, and resolves with their format. */
async function prepare(pool: Pool): Promise<number> {
  const sql = "SELECT tablename FROM pg_tables WHERE schemaname = 'rolechart'";
  const tables = await attempt<{ tablename: string }>(pool, PATIENCE_MS, sql);
  if (tables.length === 0) await attempt(pool, OUTAGE_MS, UPGRADE);
  else if (!tables.some(({ tablename }) => tablename === 'format')) {
    throw new StoreError('store', 'The schema "rolechart" of this database is not ours, and was left as it is.');
  }
  return formatIn(await attempt(pool, PATIENCE_MS, VERSION));
}
