/** "RCht", in the header's field for the program that a file belongs to. */
export const APPLICATION_ID = 0x52436874;

export const FORMAT = 1;

/**
 * `details` is apart from `runs` since each commit rewrites the run's row, and an input may be large. A row of `journal`
 * is one commit as text, or many of them deflated; its `cursor` is that of its last entry. The text rows are those
 * after the cursor `packed`, and have `loose` characters in all.
 */
export const TABLES = `
  CREATE TABLE store.runs (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    owner TEXT,
    status TEXT NOT NULL,
    cursor INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    due_at INTEGER,
    epoch INTEGER NOT NULL,
    leased_until INTEGER NOT NULL DEFAULT 0,
    holder TEXT,
    packed INTEGER NOT NULL DEFAULT 0,
    loose INTEGER NOT NULL DEFAULT 0
  );
  CREATE INDEX store.runs_by_owner ON runs (owner) WHERE owner IS NOT NULL;
  CREATE INDEX store.runs_by_due ON runs (kind, name, due_at) WHERE due_at IS NOT NULL;
  CREATE TABLE store.details (key INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, details TEXT NOT NULL);
  CREATE TABLE store.journal (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    cursor INTEGER NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (run, cursor)
  );
  CREATE TABLE store.inbox (
    position INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    command TEXT NOT NULL
  );
  CREATE INDEX store.inbox_by_run ON inbox (run);
  PRAGMA store.application_id = ${APPLICATION_ID};
  PRAGMA store.user_version = ${FORMAT};
`;
