import { UsageError } from '../runtime/api/errors.ts';
import { conditionOf, entriesAfter, type RunRow, toRecord, toRow, toText } from '../runtime/store/sql-rows.ts';
import { DEFAULT_PAGE, firstRecord, type Lease, leaseLost, noSuchRun, type Store } from '../runtime/store/store.ts';
import { type Topic, Watchers } from '../runtime/store/watchers.ts';
import { Database } from './database.ts';
import { CHANNEL } from './format.ts';
import { Listener } from './listener.ts';

const MAX_CURSOR = 2 ** 31 - 1;

const HELD = 'id = $1 AND epoch = $2';
/** By the server's clock. Nobody could renew while it was down, so after a start the holders have time to. */
const FREE = `(leased_until IS NULL OR leased_until < now()
  AND (leased_at > pg_postmaster_start_time() OR now() > pg_postmaster_start_time() + interval '3 s'))`;

const leaseFor = (ms: string): string => `leased_at = now(), leased_until = now() + ${ms} * interval '1 ms'`;
const notify = (topic: Topic): string => `pg_notify('${CHANNEL}', '${topic} ' || $1)`;

/** Keeps runs in the schema `rolechart` of a PostgreSQL database, which is made on first use. */
export function postgres(url: string): Store {
  if (typeof url !== 'string' || !/^postgres(ql)?:\/\//i.test(url)) {
    throw new UsageError('invalid_argument', 'A database is named by a URL such as postgres://user@host/name.');
  }
  const database = new Database(url);
  const watchers = new Watchers();
  const listener = new Listener(url, watchers);

  const get: Store['get'] = async (runId) =>
    (await database.query<RunRow>('SELECT * FROM rolechart.runs WHERE id = $1', runId)).map(toRecord)[0];
  const ifHeld = async <Row>({ runId, epoch }: Lease, sql: string, ...values: unknown[]): Promise<Row> => {
    const [row] = await database.query<Row>(sql, runId, epoch, ...values);
    if (!row) throw leaseLost(runId);
    return row;
  };

  return {
    get,
    async create(run, entries = []) {
      const row = toRow(firstRecord(run, entries));
      const marks = Object.keys(row).map((_, index) => `$${index + 2}`);
      const [made] = await database.query<RunRow>(
        `WITH made AS (INSERT INTO rolechart.runs (${Object.keys(row)}) VALUES (${marks}) ON CONFLICT DO NOTHING RETURNING *),
          added AS (INSERT INTO rolechart.journal SELECT key, cursor, $1 FROM made WHERE cursor > 0)
        SELECT * FROM made`,
        toText(entries),
        ...Object.values(row),
      );
      const record = made ? toRecord(made) : await get(run.id);
      if (!record) throw noSuchRun(run.id);
      return record;
    },
    async list({ limit = DEFAULT_PAGE, offset = 0, ...filter } = {}) {
      const [condition, values] = conditionOf(filter, (position) => `$${position + 2}`);
      const rows = await database.query<RunRow & { total: number }>(
        `SELECT * FROM (SELECT count(*)::int AS total FROM rolechart.runs WHERE ${condition}) AS counted
        LEFT JOIN (SELECT * FROM rolechart.runs WHERE ${condition} ORDER BY key DESC LIMIT $1 OFFSET $2) AS page ON true
        ORDER BY key DESC`,
        limit,
        offset,
        ...values,
      );
      return { runs: rows.filter(({ id }) => id !== null).map(toRecord), total: rows[0]?.total ?? 0 };
    },
    async due({ kind, name }, by, limit) {
      const rows = await database.query<{ id: string }>(
        `SELECT id FROM rolechart.runs WHERE kind = $1 AND name = $2 AND due_at <= $3 AND status = 'active' AND ${FREE}
        ORDER BY leased_until, key LIMIT $4`,
        kind,
        name,
        by,
        limit,
      );
      return rows.map(({ id }) => id);
    },
    delete: async (runId) =>
      (await database.query(`DELETE FROM rolechart.runs WHERE id = $1 RETURNING ${notify('entries')}`, runId)).length >
      0,
    async claim(runId, leaseMs) {
      const [claimed] = await database.query<{ epoch: string }>(
        `UPDATE rolechart.runs SET epoch = nextval('rolechart.epochs'), ${leaseFor('$2')}, due_at = 0
        WHERE id = $1 AND ${FREE} RETURNING epoch`,
        runId,
        leaseMs,
      );
      if (!claimed && !(await get(runId))) throw noSuchRun(runId);
      return claimed && { runId, epoch: Number(claimed.epoch) };
    },
    async renew(lease, leaseMs) {
      await ifHeld(lease, `UPDATE rolechart.runs SET ${leaseFor('$3')} WHERE ${HELD} RETURNING 1`, leaseMs);
    },
    async append(lease, { entries, handled, status }) {
      const last = entries.at(-1);
      await ifHeld(
        lease,
        `WITH held AS (SELECT key FROM rolechart.runs WHERE ${HELD} FOR NO KEY UPDATE),
          added AS (INSERT INTO rolechart.journal SELECT key, $3::int, $4 FROM held WHERE $4 <> '' ON CONFLICT DO NOTHING),
          gone AS (DELETE FROM rolechart.inbox WHERE run = (SELECT key FROM held) AND id = ANY($5) RETURNING 1)
        UPDATE rolechart.runs SET cursor = greatest($3, cursor), updated_at = coalesce($6, updated_at),
          status = coalesce($7, status), letters = letters - (SELECT count(*) FROM gone)
        WHERE key = (SELECT key FROM held) RETURNING ${notify('entries')}`,
        ...[last?.cursor, toText(entries), handled, last?.at, status],
      );
    },
    async release(lease, dueAt) {
      const released = await ifHeld<Pick<RunRow, 'due_at'>>(
        lease,
        `UPDATE rolechart.runs SET epoch = NULL, leased_until = NULL,
          due_at = CASE WHEN status <> 'active' THEN NULL WHEN letters > 0 THEN 0 ELSE $3::float8 END
        WHERE ${HELD} RETURNING due_at`,
        dueAt,
      );
      return released.due_at ?? undefined;
    },
    async read(runId, after, limit = MAX_CURSOR) {
      const rows = await database.query<{ entries: string | null }>(
        `SELECT entries FROM rolechart.runs LEFT JOIN rolechart.journal AS j ON run = key AND j.cursor > $2::int
          AND j.cursor <= coalesce((SELECT min(cursor) FROM rolechart.journal WHERE run = key AND cursor >= $3::int), $3)
        WHERE id = $1 ORDER BY j.cursor`,
        ...[runId, Math.min(after, MAX_CURSOR), Math.min(after + limit, MAX_CURSOR)],
      );
      if (rows.length === 0) throw noSuchRun(runId);
      return entriesAfter(
        after,
        rows.map(({ entries }) => entries ?? ''),
        limit,
      );
    },
    async post(runId, { id, command }) {
      const posted = await database.query(
        `WITH added AS (
          INSERT INTO rolechart.inbox (run, id, command) SELECT key, $2, $3 FROM rolechart.runs WHERE id = $1
          ON CONFLICT DO NOTHING RETURNING 1)
        UPDATE rolechart.runs SET letters = letters + (SELECT count(*) FROM added),
          due_at = CASE WHEN status = 'active' THEN 0 END
        WHERE id = $1 RETURNING ${notify('letters')}`,
        ...[runId, id, JSON.stringify(command)],
      );
      if (posted.length === 0) throw noSuchRun(runId);
    },
    async inbox(runId) {
      const rows = await database.query<{ id: string; command: string }>(
        'SELECT id, command FROM rolechart.inbox WHERE run = (SELECT key FROM rolechart.runs WHERE id = $1) ORDER BY position',
        runId,
      );
      return rows.map(({ id, command }) => ({ id, command: JSON.parse(command) }));
    },
    watch(...given) {
      listener.start();
      return watchers.add(...given);
    },
    async close() {
      // Another system may share the store, and still be watching.
      await Promise.all([watchers.idle && listener.close(), database.close()]);
    },
  };
}
