import type { Topic } from '../runtime/store/watchers.ts';

export const CHANNEL = 'rolechart';

/** Tells the watchers of the run whose id is $1. */
export const notify = (topic: Topic): string => `pg_notify('${CHANNEL}', '${topic} ' || $1)`;

/**
 * A row of `journal` is one commit, and its `cursor` is that of the last entry. The column `letters` counts the
 * commands in a run's inbox, because a statement that has waited for the run's row rereads that row but no other table.
 * JSON is kept as text, since jsonb refuses \u0000.
 */
const FORMAT_1 = `
  CREATE TABLE rolechart.format (version integer PRIMARY KEY);
  INSERT INTO rolechart.format VALUES (1);
  CREATE SEQUENCE rolechart.epochs;
  CREATE TABLE rolechart.runs (
    key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text NOT NULL UNIQUE,
    kind text NOT NULL,
    name text NOT NULL,
    owner text,
    status text NOT NULL,
    cursor integer NOT NULL,
    created_at float8 NOT NULL,
    updated_at float8 NOT NULL,
    due_at float8,
    details text NOT NULL,
    epoch bigint,
    leased_at timestamptz,
    leased_until timestamptz,
    letters integer NOT NULL DEFAULT 0
  );
  CREATE INDEX runs_by_owner ON rolechart.runs (owner, key) WHERE owner IS NOT NULL;
  CREATE INDEX runs_by_due ON rolechart.runs (kind, name, due_at) WHERE due_at IS NOT NULL;
  CREATE TABLE rolechart.journal (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    cursor integer NOT NULL,
    entries text NOT NULL,
    PRIMARY KEY (run, cursor)
  );
  CREATE TABLE rolechart.inbox (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    id text NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    command text NOT NULL,
    PRIMARY KEY (run, id)
  );
`;

/**
 * `strings` has what was cut out of a run's texts. One that is not `kept` belongs only to the checkpoint, and goes with
 * it. `waits` and `ids` are an index of the journal, which is right unless the run is `behind`, and is then made anew
 * when it is needed. So this step reads no journal, and a worker of format 1 that is still writing cannot spoil the
 * index. `behind` is a column since an index that named `cursor` would have every commit write to all indexes.
 */
const FORMAT_2 = `
  ALTER TABLE rolechart.runs ADD indexed integer NOT NULL DEFAULT 0,
    ADD behind boolean GENERATED ALWAYS AS (indexed <> cursor) STORED;
  CREATE INDEX runs_not_indexed ON rolechart.runs (key) WHERE behind AND status = 'active';
  CREATE INDEX runs_active ON rolechart.runs (owner, kind, key) WHERE status = 'active';
  CREATE TABLE rolechart.strings (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    hash text COLLATE "C" NOT NULL,
    kept boolean NOT NULL,
    text text NOT NULL,
    PRIMARY KEY (run, hash)
  );
  CREATE INDEX strings_of_checkpoint ON rolechart.strings (run) WHERE NOT kept;
  CREATE TABLE rolechart.checkpoints (
    run bigint PRIMARY KEY REFERENCES rolechart.runs ON DELETE CASCADE,
    cursor integer NOT NULL,
    text text NOT NULL
  );
  CREATE TABLE rolechart.ids (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    hash text COLLATE "C" NOT NULL,
    cursor integer NOT NULL,
    PRIMARY KEY (run, hash)
  );
  CREATE TABLE rolechart.waits (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    id text NOT NULL,
    reply_id text,
    owner text,
    name text NOT NULL,
    opened_at float8 NOT NULL,
    cursor integer NOT NULL,
    wait text NOT NULL,
    PRIMARY KEY (run, id)
  );
  CREATE INDEX waits_by_time ON rolechart.waits (opened_at, run, cursor);
  CREATE INDEX waits_by_owner ON rolechart.waits (owner, opened_at, run, cursor);
  CREATE INDEX waits_by_name ON rolechart.waits (name, opened_at, run, cursor);
  UPDATE rolechart.format SET version = 2;
`;

export const FORMAT = 2;

/**
 * From an empty database or an older format. Statements that are sent together are one transaction, which does not wait
 * for this process: a kill leaves either format whole. The schema is made only if it is missing, since even IF NOT
 * EXISTS needs the right to make one. It does not wait long for a table, as behind a backup, since every lease's
 * renewal would wait behind it.
 */
export const UPGRADE = `
  SET LOCAL statement_timeout = 0;
  SELECT pg_advisory_xact_lock(hashtext('rolechart'));
  SET LOCAL lock_timeout = '2s';
  DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'rolechart') THEN CREATE SCHEMA rolechart; END IF;
    IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'rolechart') THEN ${FORMAT_1} END IF;
    IF (SELECT max(version) FROM rolechart.format) = 1 THEN ${FORMAT_2} END IF;
  END $$;
`;
