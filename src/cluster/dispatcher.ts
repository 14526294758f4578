import { setTimeout } from 'node:timers/promises';
import type { Job, JobProgress, PostgresConnectionOptions, PostgresQueueBackend, Queue, Worker } from 'bullmq';
import type { Pool, PoolClient, PoolConfig } from 'pg';
import { digest } from '../runtime/base/json.ts';
import { missingPackage } from '../runtime/base/optional-import.ts';
import { LEASE_MS } from '../runtime/runs/lease.ts';
import type { Dispatcher, Service, Wake } from '../runtime/store/dispatcher.ts';
import { Connections, databaseError, PATIENCE_MS, RETRY_MS } from './connection.ts';

interface Activate {
  readonly runId: string;
}

type RunQueue = Queue<Activate, void, string, Activate, void, string, PostgresQueueBackend, PostgresConnectionOptions>;
type RunWorker = Worker<Activate, void, string, PostgresQueueBackend, JobProgress, PostgresConnectionOptions>;

interface Backend {
  readonly bullmq: typeof import('bullmq');
  readonly pool: Pool;
  readonly connections: Connections;
}

/** How long BullMQ gets to close. A job that it leaves behind is retried as stalled. */
const CLOSE_MS = 3000;

const WORKER_OPTIONS = {
  lockDuration: LEASE_MS,
  lockRenewTime: LEASE_MS / 3,
  stalledInterval: 1000,
  // A run outlives any number of workers.
  maxStalledCount: 1_000_000,
  runRetryDelay: RETRY_MS,
};

/** A queue for each workflow or role, so that a worker is only given what it has the code for. */
const queueName = ({ kind, name }: Wake['of']): string => `rolechart-${digest(`${kind} ${name}`)}`;

/**
 * One BullMQ job for each activation. The store alone says what is due and who may write: a job that is lost is made
 * again by the workers' sweep, and one too many finds the run leased.
 */
export class QueueDispatcher implements Dispatcher {
  readonly inProcess = false;
  readonly #url: string;
  readonly #concurrency: number;
  readonly #queues = new Map<string, RunQueue>();
  readonly #workers: RunWorker[] = [];
  #backend: Promise<Backend> | undefined;
  #paused = false;

  constructor(url: string, concurrency: number) {
    this.#url = url;
    this.#concurrency = concurrency;
  }

  async wake({ runId, of, at = 0 }: Wake): Promise<void> {
    // Left to the sweep. A delayed job would stand in the way of an earlier one for the same run.
    if (at > Date.now()) return;
    const { bullmq, pool } = await this.#connected();
    const name = queueName(of);
    const queue: RunQueue =
      this.#queues.get(name) ??
      new bullmq.Queue<Activate, void, string, Activate, void, string, PostgresQueueBackend, PostgresConnectionOptions>(
        name,
        { connection: pool },
        bullmq.createPostgresBackend,
      ).on('error', () => {});
    this.#queues.set(name, queue);
    const once = { deduplication: { id: digest(runId), keepLastIfActive: true } };
    await queue.add('activate', { runId }, { ...once, removeOnComplete: true, removeOnFail: true }).catch(async () => {
      // A queue that was made during an outage never gets ready. The run is stored, so the sweep will find it.
      if (this.#queues.get(name) === queue && this.#queues.delete(name)) queue.close().catch(() => {});
    });
  }

  async serve({ of, activate, warn }: Service): Promise<void> {
    const { bullmq, pool } = await this.#connected();
    const work = async ({ data, stalledCounter }: Job<Activate>): Promise<void> => {
      // The lease of a dead worker may last a little longer than its job's lock. The run keeps its place meanwhile.
      const until = Date.now() + (stalledCounter > 0 ? LEASE_MS / 2 : 0);
      while (!(await activate(data.runId)) && Date.now() < until && !this.#paused) await setTimeout(RETRY_MS);
    };
    // Each worker keeps one connection, to listen.
    pool.options.max++;
    const options = { ...WORKER_OPTIONS, connection: pool, concurrency: this.#concurrency };
    const worker: RunWorker = new bullmq.Worker(queueName(of), work, options, bullmq.createPostgresBackend);
    let lastWarning = 0;
    worker.on('error', (error) => {
      if (Date.now() - lastWarning > LEASE_MS) warn(error);
      lastWarning = Date.now();
    });
    this.#workers.push(worker);
    await worker.waitUntilReady().catch((error) => Promise.reject(databaseError(error, 'bullmq')));
  }

  pause(): void {
    this.#paused = true;
    for (const worker of this.#workers) worker.pause(true).catch(() => {});
  }

  async close(): Promise<void> {
    const backend = await this.#backend?.catch(() => undefined);
    const closing = [...this.#workers.splice(0), ...this.#queues.values()].map((part) => part.close());
    this.#queues.clear();
    this.#backend = undefined;
    await backend?.connections.close(
      Promise.allSettled(closing).then(() => backend.pool.end()),
      CLOSE_MS,
    );
    // If the server did not answer, so that BullMQ does not connect again.
    if (backend && !backend.pool.ending) backend.pool.end().catch(() => {});
  }

  #connected(): Promise<Backend> {
    this.#backend ??= connect(this.#url).catch((error) => {
      this.#backend = undefined;
      throw databaseError(error, 'bullmq');
    });
    return this.#backend;
  }
}

/** One pool for all queues, which BullMQ would otherwise give one each. */
async function connect(url: string): Promise<Backend> {
  let bullmq: Backend['bullmq'];
  try {
    bullmq = await import('bullmq');
  } catch (cause) {
    throw missingPackage('bullmq', 'a cluster', cause);
  }
  const connections = new Connections(url);
  const pool = await connections.pool({
    max: 5,
    query_timeout: PATIENCE_MS,
    // Not by the option `options`, which one in the URL replaces, and which a pooler refuses or drops.
    verify: (client: PoolClient, done: (error?: Error) => void) =>
      client.query(`SET search_path = ${bullmq.DEFAULT_SCHEMA}`).then(() => done(), done),
  } as PoolConfig);
  try {
    const client = await pool.connect();
    await migrate(bullmq, client).finally(() => client.release(true));
    return { bullmq, pool, connections };
  } catch (error) {
    await connections.close(pool.end());
    throw error;
  }
}

/** BullMQ begins with CREATE SCHEMA IF NOT EXISTS, which a role that only owns that schema may not say. */
async function migrate({ runMigrations, DEFAULT_SCHEMA }: Backend['bullmq'], client: PoolClient): Promise<void> {
  const exists = (await client.query('SELECT FROM pg_namespace WHERE nspname = $1', [DEFAULT_SCHEMA])).rows.length > 0;
  const query = (sql: string, values?: unknown[]): Promise<unknown> =>
    client.query(exists && sql.startsWith('CREATE SCHEMA IF NOT EXISTS') ? '' : sql, values);
  await runMigrations({ query } as PoolClient);
}
