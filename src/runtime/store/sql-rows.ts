import type { NewRun, RunFilter, RunRecord, RunStatus, WaitFilter, WaitPage } from '../api/runs.ts';
import type { Entry } from '../journal/entries.ts';
import { cutStrings, type Gaps, type LongStrings } from './long-strings.ts';
import { placeAfter, waitPage } from './open-waits.ts';
import { DEFAULT_PAGE } from './store.ts';

/** A run as the SQL stores hold it. */
export interface RunRow {
  readonly id: string;
  readonly kind: NewRun['kind'];
  readonly name: string;
  readonly owner: string | null;
  readonly status: RunStatus;
  readonly cursor: number;
  readonly created_at: number;
  readonly updated_at: number;
  readonly due_at: number | null;
  /** The rest of the `NewRun`, as JSON. */
  readonly details: string;
}

export function toRow({
  id,
  kind,
  name,
  owner,
  status,
  cursor,
  createdAt,
  updatedAt,
  dueAt,
  ...rest
}: RunRecord): RunRow {
  const times = { created_at: createdAt, updated_at: updatedAt, due_at: dueAt ?? null };
  return { id, kind, name, owner: owner ?? null, status, cursor, ...times, details: JSON.stringify(rest) };
}

/** `details` is the row's, parsed and with its long strings. */
export function toRecord({ id, kind, name, owner, status, cursor, ...row }: RunRow, details?: object): RunRecord {
  const times = { createdAt: row.created_at, updatedAt: row.updated_at, dueAt: row.due_at ?? undefined };
  return { ...details, id, kind, name, owner: owner ?? undefined, status, cursor, ...times };
}

/** A condition in SQL, and the values of its placeholders, which `mark` spells. */
export function conditionOf(filter: RunFilter, mark: (position: number) => string): [string, (string | number)[]] {
  const { owner, kind, name, status, updatedBefore } = filter;
  const tests = { 'owner =': owner, 'kind =': kind, 'name =': name, 'status =': status, 'updated_at <': updatedBefore };
  const given = Object.entries(tests).filter((test): test is [string, string | number] => test[1] !== undefined);
  const condition = given.map(([test], index) => `${test} ${mark(index + 1)}`).join(' AND ');
  return [condition || 'true', given.map(([, value]) => value)];
}

/** About the most that a row of a journal holds, and so that is read in vain for one entry. */
export const ROW_CHARS = 96 * 1024;

export interface JournalRow {
  /** Of its last entry. */
  readonly cursor: number;
  /** JSON with no brackets around it, so that rows join with a comma. */
  readonly entries: string;
}

/** One row for a usual commit, and many for a fork. Strings of `minChars` or more go into `strings`. */
export function toJournalRows(entries: readonly Entry[], minChars: number, strings: LongStrings): JournalRow[] {
  const rows: { cursor: number; entries: string }[] = [];
  for (const entry of entries) {
    const text = cutStrings(JSON.stringify(entry), minChars, strings);
    const last = rows.at(-1);
    if (!last || last.entries.length >= ROW_CHARS) rows.push({ cursor: entry.cursor, entries: text });
    else Object.assign(last, { cursor: entry.cursor, entries: `${last.entries},${text}` });
  }
  return rows;
}

/** The entries of these rows after one cursor, and up to another. */
export function entriesIn(texts: Iterable<string>, after: number, until: number, gaps: Gaps): Entry[] {
  const entries: Entry[] = [];
  const isWanted = ({ cursor }: Entry): boolean => cursor > after && cursor <= until;
  for (const text of texts) for (const entry of gaps.parse(text, isWanted)) entries.push(entry);
  return entries;
}

/** An open wait as the SQL stores give it. */
export interface WaitRow extends Pick<RunRow, 'owner' | 'kind' | 'name' | 'cursor'> {
  readonly run: number | string;
  readonly run_id: string;
  readonly opened_at: number;
  readonly wait: string;
}

interface WaitsQuery {
  readonly sql: string;
  readonly values: (string | number)[];
  toPage(rows: readonly WaitRow[]): WaitPage;
}

/** `schema` goes before a table's name, and `mark` before the number of a placeholder. */
export function waitsQuery(filter: WaitFilter, schema: string, mark: string): WaitsQuery {
  const { owner, kind, name, after, offset = 0, limit = DEFAULT_PAGE } = filter;
  const values: (string | number)[] = [];
  const bind = (value: string | number): string => mark + values.push(value);
  const tests = Object.entries({ 'w.owner': owner, 'w.name': name, kind }).flatMap(([column, value]) =>
    value === undefined ? [] : `AND ${column} = ${bind(value)}`,
  );
  // CROSS JOIN has SQLite go through the waits, and never through the runs.
  const sql = `SELECT run, runs.id AS run_id, w.owner, kind, w.name, opened_at, w.cursor, wait
    FROM ${schema}waits AS w CROSS JOIN ${schema}runs
    WHERE key = run AND status = 'active' ${tests.join(' ')} AND (opened_at, run, w.cursor) > (${placeAfter(after).map(bind)})
    ORDER BY opened_at, run, w.cursor LIMIT ${bind(limit + 1)} OFFSET ${bind(offset)}`;
  const toWait = ({ run, run_id, owner, kind, name, opened_at, cursor, wait }: WaitRow) => ({
    ...{ runId: run_id, owner: owner ?? undefined, kind, name, openedAt: opened_at, wait: JSON.parse(wait) },
    place: [opened_at, Number(run), cursor] as const,
  });
  return { sql, values, toPage: (rows) => waitPage(rows.map(toWait), limit) };
}
