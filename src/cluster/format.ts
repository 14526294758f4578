export const FORMAT = 1;

export const CHANNEL = 'rolechart';

/**
 * A row of `journal` is one commit, and its `cursor` is that of the last entry. `letters` counts a run's inbox: a
 * statement that has waited for the run's row sees that row anew, but no other table. JSON is kept as text, since jsonb
 * refuses \u0000.
 */
export const TABLES = `
  SELECT pg_advisory_xact_lock(hashtext('rolechart'));
  CREATE SCHEMA IF NOT EXISTS rolechart;
  CREATE TABLE IF NOT EXISTS rolechart.format (version integer PRIMARY KEY);
  INSERT INTO rolechart.format SELECT ${FORMAT} WHERE NOT EXISTS (SELECT FROM rolechart.format);
  CREATE SEQUENCE IF NOT EXISTS rolechart.epochs;
  CREATE TABLE IF NOT EXISTS rolechart.runs (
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
  CREATE INDEX IF NOT EXISTS runs_by_owner ON rolechart.runs (owner, key) WHERE owner IS NOT NULL;
  CREATE INDEX IF NOT EXISTS runs_by_due ON rolechart.runs (kind, name, due_at) WHERE due_at IS NOT NULL;
  CREATE TABLE IF NOT EXISTS rolechart.journal (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    cursor integer NOT NULL,
    entries text NOT NULL,
    PRIMARY KEY (run, cursor)
  );
  CREATE TABLE IF NOT EXISTS rolechart.inbox (
    run bigint NOT NULL REFERENCES rolechart.runs ON DELETE CASCADE,
    id text NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY,
    command text NOT NULL,
    PRIMARY KEY (run, id)
  );
`;
