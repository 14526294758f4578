import { setTimeout } from 'node:timers/promises';
import type { Pool } from 'pg';
import { recordError, StoreError } from '../runtime/api/errors.ts';
import { databaseError, openPool, RETRY_MS } from './connection.ts';
import { FORMAT, TABLES } from './format.ts';

/** How long a server that was there may be away, as in a restart or a failover, before calls fail. */
const OUTAGE_MS = 30_000;

/** By SQLSTATE: a lost connection, a shutdown, a start, too many clients, a deadlock. Then Node's and pg's own. */
const PASSING = /^(08...|57P0[123]|53300|40P01|E[A-Z_]{3,}) |Connection terminated|not queryable|timeout/;

/**
 * Runs single statements, and again if the connection is lost, so each must be safe to repeat. There are no
 * transactions: a worker that froze inside one would keep its locks, and nobody could take its runs over.
 */
export class Database {
  readonly #url: string;
  #pool: Promise<Pool> | undefined;
  #reached = false;
  readonly #running = new Set<Promise<unknown>>();

  constructor(url: string) {
    this.#url = url;
  }

  query<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    const rows = this.#query<Row>(sql, values);
    const forget = (): boolean => this.#running.delete(rows);
    this.#running.add(rows);
    rows.then(forget, forget);
    return rows;
  }

  async close(): Promise<void> {
    // A pool that ends drops the queries that wait for a connection, without a word.
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
    const pool = this.#pool;
    this.#pool = undefined;
    await (await pool)?.end();
  }

  async #query<Row>(sql: string, values: unknown[]): Promise<Row[]> {
    for (let since: number | undefined; ; await setTimeout(RETRY_MS)) {
      try {
        this.#pool ??= this.#open();
        return (await (await this.#pool).query(sql, values)).rows;
      } catch (error) {
        const { code, message } = recordError(error);
        since ??= Date.now();
        const waits = this.#reached && PASSING.test(`${code} ${message}`) && Date.now() - since < OUTAGE_MS;
        if (!waits) throw databaseError(error);
      }
    }
  }

  async #open(): Promise<Pool> {
    let pool: Pool | undefined;
    try {
      pool = await openPool(this.#url, { max: 10 });
      await prepare(pool);
      this.#reached = true;
      return pool;
    } catch (error) {
      this.#pool = undefined;
      await pool?.end();
      throw error;
    }
  }
}

async function prepare(pool: Pool): Promise<void> {
  const { rows } = await pool.query("SELECT tablename FROM pg_tables WHERE schemaname = 'rolechart'");
  // Statements that are sent together are one transaction, which does not wait for this process.
  if (rows.length === 0) await pool.query(TABLES);
  else if (!rows.some(({ tablename }) => tablename === 'format')) {
    throw new StoreError('store', 'The schema "rolechart" of this database is not ours, and was left as it is.');
  }
  const [{ version }] = (await pool.query('SELECT max(version) AS version FROM rolechart.format')).rows;
  if (version <= FORMAT) return;
  const text = `has format ${version}, and this Rolechart reads up to ${FORMAT}. Upgrade Rolechart to open it.`;
  throw new StoreError('store', `The store in this database ${text}`);
}
