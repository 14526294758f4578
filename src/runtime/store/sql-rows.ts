import type { NewRun, RunFilter, RunRecord, RunStatus } from '../api/runs.ts';
import type { Entry } from '../journal/entries.ts';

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

export function toRecord({ id, kind, name, owner, status, cursor, details, ...row }: RunRow): RunRecord {
  const times = { createdAt: row.created_at, updatedAt: row.updated_at, dueAt: row.due_at ?? undefined };
  return { ...JSON.parse(details), id, kind, name, owner: owner ?? undefined, status, cursor, ...times };
}

/** A condition in SQL, and the values of its placeholders, which `mark` spells. */
export function conditionOf(filter: RunFilter, mark: (position: number) => string): [string, (string | number)[]] {
  const { owner, kind, name, status, updatedBefore } = filter;
  const tests = { 'owner =': owner, 'kind =': kind, 'name =': name, 'status =': status, 'updated_at <': updatedBefore };
  const given = Object.entries(tests).filter((test): test is [string, string | number] => test[1] !== undefined);
  const condition = given.map(([test], index) => `${test} ${mark(index + 1)}`).join(' AND ');
  return [condition || 'true', given.map(([, value]) => value)];
}

/** JSON with no brackets around it, so that commits join with a comma. */
export const toText = (entries: readonly Entry[]): string => JSON.stringify(entries).slice(1, -1);

export function entriesAfter(cursor: number, texts: Iterable<string>, limit = Number.POSITIVE_INFINITY): Entry[] {
  const entries: Entry[] = [];
  for (const text of texts) {
    for (const entry of JSON.parse(`[${text}]`) as Entry[]) {
      if (entry.cursor > cursor && entries.length < limit) entries.push(entry);
    }
  }
  return entries;
}
