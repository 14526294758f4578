/** "RCht", in the header's field for the program that a file belongs to. */
export const APPLICATION_ID = 0x52436874;

/**
 * `details` is apart from `runs` since each commit rewrites the run's row, and an input may be large. A row of `journal`
 * is one commit as text, or many of them deflated; its `cursor` is that of its last entry. The text rows are those
 * after the cursor `packed`, and have `loose` characters in all.
 */
const FORMAT_1 = `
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
`;

/**
 * `strings` has what was cut out of a run's texts, deflated. One that is not `kept` belongs only to the checkpoint, and
 * goes with it. `waits` and `ids` are an index of the journal, which is right while `indexed` equals `cursor`. For any
 * other run, it is made anew when it is needed. So this step reads no journal, and a process of format 1 that is still
 * writing cannot spoil the index.
 */
const FORMAT_2 = `
  ALTER TABLE store.runs ADD COLUMN indexed INTEGER NOT NULL DEFAULT 0;
  CREATE INDEX store.runs_not_indexed ON runs (key) WHERE indexed <> cursor AND status = 'active';
  CREATE INDEX store.runs_by_status ON runs (owner, status, kind) WHERE owner IS NOT NULL;
  CREATE TABLE store.strings (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    kept INTEGER NOT NULL,
    deflated BLOB NOT NULL,
    PRIMARY KEY (run, hash)
  );
  CREATE INDEX store.strings_of_checkpoint ON strings (run) WHERE NOT kept;
  CREATE TABLE store.checkpoints (
    run INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    cursor INTEGER NOT NULL,
    hash TEXT NOT NULL,
    text TEXT NOT NULL
  );
  CREATE TABLE store.ids (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    hash TEXT NOT NULL,
    cursor INTEGER NOT NULL,
    PRIMARY KEY (run, hash)
  ) WITHOUT ROWID;
  CREATE TABLE store.waits (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    id TEXT NOT NULL,
    reply_id TEXT,
    owner TEXT,
    name TEXT NOT NULL,
    opened_at INTEGER NOT NULL,
    cursor INTEGER NOT NULL,
    wait TEXT NOT NULL,
    PRIMARY KEY (run, id)
  );
  CREATE INDEX store.waits_by_time ON waits (opened_at, run, cursor);
  CREATE INDEX store.waits_by_owner ON waits (owner, opened_at, run, cursor);
  CREATE INDEX store.waits_by_name ON waits (name, opened_at, run, cursor);
`;

const STEPS = [FORMAT_1, FORMAT_2];

export const FORMAT = STEPS.length;

/** From an older format, or from 0 for an empty file. */
export const upgradeFrom = (format: number): string =>
  `${STEPS.slice(format).join('')} PRAGMA store.user_version = ${FORMAT};`;
