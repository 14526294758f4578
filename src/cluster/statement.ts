import type { JournalIndex } from '../runtime/store/journal-index.ts';
import { hashOf, type LongStrings } from '../runtime/store/long-strings.ts';
import type { JournalRow } from '../runtime/store/sql-rows.ts';

/**
 * Builds the one statement that writes to all the tables of a run, with only the parts that have something to do. They
 * act on the run in `target`, a part that the caller adds first, and do nothing if that has no row. Each part sees the
 * tables as they were, so no two may touch the same row.
 */
export class Statement {
  readonly values: unknown[] = [];
  readonly #parts: string[] = [];

  /** The placeholder for a value. */
  $(value: unknown, type: string): string {
    return `$${this.values.push(value)}::${type}`;
  }

  with(name: string, sql: string): void {
    this.#parts.push(`${name} AS (${sql})`);
  }

  ending(sql: string): string {
    return `WITH ${this.#parts.join(', ')} ${sql}`;
  }

  addRows(rows: readonly JournalRow[]): void {
    if (rows.length === 0) return;
    const given = this.#table(rows, { cursor: 'int', entries: 'text' });
    this.with('rows', `INSERT INTO rolechart.journal SELECT key, given.* FROM target, ${given}`);
  }

  /** Those that are not `kept` are for the checkpoint alone. */
  addStrings(kept: LongStrings, ofCheckpoint: LongStrings = new Map()): void {
    const rows = [...new Map([...ofCheckpoint, ...kept])].map(([hash, text]) => ({ hash, kept: kept.has(hash), text }));
    if (rows.length === 0) return;
    this.with(
      'strings',
      `INSERT INTO rolechart.strings AS old SELECT key, given.*
      FROM target, ${this.#table(rows, { hash: 'text', kept: 'boolean', text: 'text' })}
      ON CONFLICT (run, hash) DO UPDATE SET kept = true WHERE excluded.kept AND NOT old.kept`,
    );
  }

  /** Of the strings that only the last checkpoint had, all go but those in `needed`. */
  setCheckpoint(cursor: number | undefined, text: string | null, needed: readonly string[]): void {
    this.with(
      'checkpoint',
      text === null
        ? `DELETE FROM rolechart.checkpoints WHERE ${OF_TARGET}`
        : `INSERT INTO rolechart.checkpoints SELECT key, coalesce(${this.$(cursor, 'int')}, cursor), ${this.$(text, 'text')}
          FROM target ON CONFLICT (run) DO UPDATE SET cursor = excluded.cursor, text = excluded.text`,
    );
    this.with(
      'unneeded',
      `DELETE FROM rolechart.strings WHERE ${OF_TARGET} AND NOT kept AND hash <> ALL(${this.$(needed, 'text[]')})`,
    );
  }

  /** With `whole`, the index is of the whole journal, and no other wait is open. */
  addIndex(index: JournalIndex, { whole = false } = {}): void {
    const ids = Array.from(index.ids, ([id, cursor]) => ({ hash: hashOf(id), cursor }));
    if (ids.length > 0) {
      // After an upgrade, a later mention may be indexed before the first.
      this.with(
        'ids',
        `INSERT INTO rolechart.ids AS old SELECT key, given.* FROM target, ${this.#table(ids, { hash: 'text', cursor: 'int' })}
        ON CONFLICT (run, hash) DO UPDATE SET cursor = excluded.cursor WHERE excluded.cursor < old.cursor`,
      );
    }
    const { opened, closed, endedTurns, closesAll } = index.waits();
    const waits = opened.map(({ wait, at, cursor }) => ({
      id: wait.id,
      turn: wait.replyId,
      at,
      cursor,
      wait: JSON.stringify(wait),
    }));
    if (whole || closesAll || closed.length + endedTurns.length > 0) {
      const closes =
        whole || closesAll
          ? 'true'
          : `id = ANY(${this.$(closed, 'text[]')}) OR reply_id = ANY(${this.$(endedTurns, 'text[]')})`;
      const stillOpen = this.$(
        waits.map(({ id }) => id),
        'text[]',
      );
      this.with('closed', `DELETE FROM rolechart.waits WHERE ${OF_TARGET} AND (${closes}) AND id <> ALL(${stillOpen})`);
    }
    if (waits.length === 0) return;
    const given = this.#table(waits, { id: 'text', turn: 'text', at: 'float8', cursor: 'int', wait: 'text' });
    this.with(
      'opened',
      `INSERT INTO rolechart.waits SELECT key, given.id, turn, owner, name, at, given.cursor, wait FROM target, ${given}
      ON CONFLICT (run, id) DO UPDATE SET opened_at = excluded.opened_at, cursor = excluded.cursor, wait = excluded.wait`,
    );
  }

  /** A table named `given`. One row goes as it is, since the texts of an array have to be escaped. */
  #table<Row extends object>(rows: readonly Row[], types: Record<keyof Row & string, string>): string {
    const columns = Object.entries<string>(types) as [keyof Row, string][];
    const [only] = rows.length === 1 ? rows : [];
    const source = only
      ? `(VALUES (${columns.map(([name, type]) => this.$(only[name], type))}))`
      : `unnest(${columns.map(([name, type]) =>
          this.$(
            rows.map((row) => row[name]),
            `${type}[]`,
          ),
        )})`;
    return `${source} AS given (${Object.keys(types)})`;
  }
}

const OF_TARGET = 'run = (SELECT key FROM target)';
