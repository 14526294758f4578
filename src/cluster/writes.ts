import type { NewRun } from '../runtime/api/runs.ts';
import type { Entry } from '../runtime/journal/entries.ts';
import type { Commit } from '../runtime/journal/writer.ts';
import { JournalIndex } from '../runtime/store/journal-index.ts';
import { cutStrings, type LongStrings } from '../runtime/store/long-strings.ts';
import { type RunRow, toJournalRows, toRow } from '../runtime/store/sql-rows.ts';
import { firstRecord, type Lease, leaseLost } from '../runtime/store/store.ts';
import type { Database } from './database.ts';
import { notify } from './format.ts';
import { Statement } from './statement.ts';

/** From about here, a row of its own takes less room than the copies of a string. */
const LONG_CHARS = 200;
const MAX_REMEMBERED = 10_000;

/** What was stored under one lease, and need not be sent again. */
interface Sent {
  readonly kept: Set<string>;
  ofCheckpoint: Set<string>;
  cursor?: number;
}

const sentUnder = new WeakMap<Lease, Sent>();

const without = (strings: LongStrings, ...known: ReadonlySet<string>[]): LongStrings =>
  new Map([...strings].filter(([hash]) => !known.some((hashes) => hashes.has(hash))));

/** Resolves with its row, with the details whole, or with nothing if the id is taken. */
export async function create(database: Database, run: NewRun, entries: readonly Entry[]): Promise<RunRow | undefined> {
  const [statement, strings, row] = [new Statement(), new Map(), toRow(firstRecord(run, entries))];
  const columns = { ...row, details: cutStrings(row.details, LONG_CHARS, strings), indexed: row.cursor };
  const marks = Object.values(columns).map((value) => `$${statement.values.push(value)}`);
  statement.with(
    'target',
    `INSERT INTO rolechart.runs (${Object.keys(columns)}) VALUES (${marks}) ON CONFLICT DO NOTHING RETURNING key, owner, name`,
  );
  statement.addRows(toJournalRows(entries, LONG_CHARS, strings));
  statement.addStrings(strings);
  statement.addIndex(new JournalIndex().add(entries));
  const made = await database.write(statement.ending('SELECT FROM target'), ...statement.values);
  return made.length > 0 ? row : undefined;
}

export async function append(database: Database, lease: Lease, commit: Commit): Promise<void> {
  const { entries, handled, status, checkpoint } = commit;
  const sent: Sent = sentUnder.get(lease) ?? { kept: new Set(), ofCheckpoint: new Set() };
  const [statement, index, last] = [new Statement(), new JournalIndex().add(entries), entries.at(-1)];
  const [strings, ofCheckpoint]: [LongStrings, LongStrings] = [new Map(), new Map()];
  const $ = statement.$.bind(statement);
  const id = $(lease.runId, 'text');
  statement.with(
    'held',
    `SELECT key, owner, name, cursor FROM rolechart.runs WHERE id = ${id} AND epoch = ${$(lease.epoch, 'bigint')} FOR NO KEY UPDATE`,
  );
  // A commit whose answer was lost is sent again, and the first may even arrive after later ones.
  const newest = $(last ? last.cursor - 1 : sent.cursor, 'int');
  statement.with('target', `SELECT * FROM held WHERE cursor <= coalesce(${newest}, cursor)`);
  statement.addRows(toJournalRows(entries, LONG_CHARS, strings));
  statement.addIndex(index);
  if (checkpoint !== undefined) {
    const text = checkpoint && cutStrings(checkpoint, LONG_CHARS, ofCheckpoint);
    statement.setCheckpoint(last?.cursor, text, [...ofCheckpoint.keys(), ...strings.keys()]);
  }
  statement.addStrings(without(strings, sent.kept), without(ofCheckpoint, sent.kept, sent.ofCheckpoint));

  const changes = [`status = coalesce(${$(status, 'text')}, status)`];
  if (last) changes.push(`cursor = ${$(last.cursor, 'int')}`, `updated_at = ${$(last.at, 'float8')}`);
  if (last && !index.voids) {
    // By the row as it was when this statement began: it cannot see an index that was rebuilt since.
    const wasBehind = '(SELECT behind FROM rolechart.runs WHERE key = (SELECT key FROM target))';
    changes.push(`indexed = CASE WHEN ${wasBehind} THEN indexed ELSE ${$(last.cursor, 'int')} END`);
  }
  if (handled.length > 0) {
    const ids = $(handled, 'text[]');
    statement.with(
      'gone',
      `DELETE FROM rolechart.inbox WHERE run = (SELECT key FROM target) AND id = ANY(${ids}) RETURNING 1`,
    );
    changes.push('letters = letters - (SELECT count(*) FROM gone)');
  }
  statement.with('changed', `UPDATE rolechart.runs SET ${changes} WHERE key = (SELECT key FROM target)`);
  const held = await database.write(statement.ending(`SELECT ${notify('entries')} FROM held`), ...statement.values);
  if (held.length === 0) throw leaseLost(lease.runId);

  if (sent.kept.size > MAX_REMEMBERED) sent.kept.clear();
  for (const hash of strings.keys()) sent.kept.add(hash);
  if (checkpoint !== undefined) sent.ofCheckpoint = new Set(ofCheckpoint.keys());
  sent.cursor = last?.cursor ?? sent.cursor;
  sentUnder.set(lease, sent);
}

/** With the index of a whole journal. Resolves with false if the journal has grown since. */
export async function replaceIndex(database: Database, runId: string, whole: JournalIndex): Promise<boolean> {
  const statement = new Statement();
  const run = `id = ${statement.$(runId, 'text')} AND cursor = ${statement.$(whole.cursor, 'int')}`;
  statement.with(
    'target',
    `UPDATE rolechart.runs SET indexed = cursor WHERE ${run} AND behind RETURNING key, owner, name`,
  );
  statement.addIndex(whole, { whole: true });
  const sql = statement.ending(`SELECT FROM target UNION ALL SELECT FROM rolechart.runs WHERE ${run} AND NOT behind`);
  return (await database.write(sql, ...statement.values)).length > 0;
}
