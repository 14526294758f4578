import { StoreError, UsageError } from '../runtime/api/errors.ts';
import type { RunRecord } from '../runtime/api/runs.ts';
import { type JournalIndex, rebuildIndex, reindexer } from '../runtime/store/journal-index.ts';
import { Gaps, hashesIn, hashOf, type LongStrings, withStrings } from '../runtime/store/long-strings.ts';
import { conditionOf, entriesIn, type RunRow, toRecord, type WaitRow, waitsQuery } from '../runtime/store/sql-rows.ts';
import {
  type Checkpoint,
  DEFAULT_PAGE,
  type Lease,
  leaseLost,
  noSuchRun,
  readRange,
  type Store,
} from '../runtime/store/store.ts';
import { Watchers } from '../runtime/store/watchers.ts';
import { Database } from './database.ts';
import { notify } from './format.ts';
import { Listener } from './listener.ts';
import { append, create, replaceIndex } from './writes.ts';

type KeyedRow = RunRow & { readonly key: string };

const MAX_CURSOR = 2 ** 31 - 1;

const HELD = 'id = $1 AND epoch = $2';
/** By the server's clock. Nobody could renew while it was down, so after a start the holders have time to. */
const FREE = `(leased_until IS NULL OR leased_until < now()
  AND (leased_at > pg_postmaster_start_time() OR now() > pg_postmaster_start_time() + interval '3 s'))`;

const leaseFor = (ms: string): string => `leased_at = now(), leased_until = now() + ${ms} * interval '1 ms'`;

const damaged = (runId: string): StoreError =>
  new StoreError('store', `The run "${runId}" is damaged: a text is missing. Restore a backup.`);

/** Keeps runs in the schema `rolechart` of a PostgreSQL database, which is made on first use. */
export function postgres(url: string): Store {
  if (typeof url !== 'string' || !/^postgres(ql)?:\/\//i.test(url)) {
    throw new UsageError('invalid_argument', 'A database is named by a URL such as postgres://user@host/name.');
  }
  const database = new Database(url);
  const watchers = new Watchers();
  const listener = new Listener(url, watchers);

  /** Nothing if one is missing, as when its run was deleted or its checkpoint replaced since the text was read. */
  const stringsOf = async (key: string, hashes: readonly string[]): Promise<LongStrings | undefined> => {
    const sql = 'SELECT hash, text FROM rolechart.strings WHERE run = $1 AND hash = ANY($2)';
    const rows = hashes.length === 0 ? [] : await database.read<{ hash: string; text: string }>(sql, key, hashes);
    return rows.length === hashes.length ? new Map(rows.map(({ hash, text }) => [hash, text])) : undefined;
  };
  /** What `parse` gives, with its strings put back. Nothing if the run is gone. */
  const parsed = async <Result>(
    key: string,
    runId: string,
    parse: (gaps: Gaps) => Result,
  ): Promise<Result | undefined> => {
    const gaps = new Gaps();
    const result = parse(gaps);
    const strings = await stringsOf(key, gaps.hashes);
    if (strings) gaps.fill(strings);
    else if ((await database.read('SELECT FROM rolechart.runs WHERE key = $1', key)).length > 0) throw damaged(runId);
    return strings && result;
  };
  const recordIn = async (row: KeyedRow | undefined): Promise<RunRecord | undefined> => {
    const details = row && (await parsed(row.key, row.id, (gaps) => gaps.parse(row.details)[0]));
    return details && toRecord(row, details);
  };
  const get: Store['get'] = async (runId) =>
    recordIn((await database.read<KeyedRow>('SELECT * FROM rolechart.runs WHERE id = $1', runId))[0]);
  const read: Store['read'] = async (runId, after, limit = MAX_CURSOR) => {
    const until = Math.min(after + limit, MAX_CURSOR);
    const rows = await database.read<{ key: string; entries: string | null }>(
      `SELECT key, entries FROM rolechart.runs LEFT JOIN rolechart.journal AS j ON run = key AND j.cursor > $2::int
        AND j.cursor <= coalesce((SELECT min(cursor) FROM rolechart.journal WHERE run = key AND cursor >= $3::int), $3)
      WHERE id = $1 ORDER BY j.cursor`,
      ...[runId, Math.min(after, MAX_CURSOR), until],
    );
    const texts = rows.map(({ entries }) => entries ?? '');
    const entries = rows[0] && (await parsed(rows[0].key, runId, (gaps) => entriesIn(texts, after, until, gaps)));
    if (!entries) throw noSuchRun(runId);
    return entries;
  };
  const reindex = (runId: string): Promise<JournalIndex> =>
    rebuildIndex(
      (after, limit) => read(runId, after, limit),
      async (whole) => (await database.isOld()) || replaceIndex(database, runId, whole),
    );
  const reindexAll = reindexer(
    (after, limit) =>
      database.write(
        "SELECT key, id FROM rolechart.runs WHERE behind AND status = 'active' AND key > $1 ORDER BY key LIMIT $2",
        ...[after, limit],
      ),
    reindex,
  );
  const ifHeld = async <Row>({ runId, epoch }: Lease, sql: string, ...values: unknown[]): Promise<Row> => {
    const [row] = await database.write<Row>(sql, runId, epoch, ...values);
    if (!row) throw leaseLost(runId);
    return row;
  };

  const store: Store = {
    get,
    async create(run, entries = []) {
      const made = await create(database, run, entries);
      const record = made ? toRecord(made, JSON.parse(made.details)) : await get(run.id);
      if (!record) throw noSuchRun(run.id);
      return record;
    },
    async list({ limit = DEFAULT_PAGE, offset = 0, ...filter } = {}) {
      const [condition, values] = conditionOf(filter, (position) => `$${position + 2}`);
      const rows = await database.read<KeyedRow & { total: number }>(
        `SELECT * FROM (SELECT count(*)::int AS total FROM rolechart.runs WHERE ${condition}) AS counted
        LEFT JOIN (SELECT * FROM rolechart.runs WHERE ${condition} ORDER BY key DESC LIMIT $1 OFFSET $2) AS page ON true
        ORDER BY key DESC`,
        limit,
        offset,
        ...values,
      );
      const runs = await Promise.all(rows.filter(({ id }) => id !== null).map(recordIn));
      return { runs: runs.filter((run) => run !== undefined), total: rows[0]?.total ?? 0 };
    },
    async idsStartingWith(prefix, limit) {
      const sql = 'SELECT id FROM rolechart.runs WHERE starts_with(id, $1) LIMIT $2';
      return (await database.read<{ id: string }>(sql, prefix, limit)).map(({ id }) => id);
    },
    async waits(filter = {}) {
      const { sql, values, toPage } = waitsQuery(filter, 'rolechart.', '$');
      await reindexAll();
      return toPage(await database.read<WaitRow>(sql, ...values));
    },
    async due({ kind, name }, by, limit) {
      const rows = await database.read<{ id: string }>(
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
      (await database.write(`DELETE FROM rolechart.runs WHERE id = $1 RETURNING ${notify('entries')}`, runId)).length >
      0,
    async claim(runId, leaseMs) {
      const [claimed] = await database.write<{ epoch: string }>(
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
    append: (lease, commit) => append(database, lease, commit),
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
    read,
    range: (runId, range) => readRange(store, runId, range),
    async locate(runId, id) {
      const sql = `SELECT (SELECT cursor FROM rolechart.ids WHERE run = key AND hash = $2) AS cursor
        FROM rolechart.runs WHERE id = $1 AND NOT behind`;
      const [found] = (await database.isOld())
        ? []
        : await database.read<{ cursor: number | null }>(sql, runId, hashOf(id));
      return found ? (found.cursor ?? undefined) : (await reindex(runId)).ids.get(id);
    },
    async checkpoint(runId) {
      if (await database.isOld()) return undefined;
      const sql = 'SELECT * FROM rolechart.checkpoints WHERE run = (SELECT key FROM rolechart.runs WHERE id = $1)';
      for (let tried: string | undefined; ; ) {
        const [row] = await database.read<Checkpoint & { run: string }>(sql, runId);
        if (!row) return undefined;
        if (row.text === tried) throw damaged(runId);
        const strings = await stringsOf(row.run, hashesIn(row.text));
        if (strings) return { cursor: row.cursor, text: withStrings(row.text, strings) };
        tried = row.text;
      }
    },
    async post(runId, { id, command }) {
      const posted = await database.write(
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
      const rows = await database.read<{ id: string; command: string }>(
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
  return store;
}
