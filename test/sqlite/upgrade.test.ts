import { statSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { DatabaseSync } from '@photostructure/sqlite';
import { sqlite } from 'rolechart/sqlite';
import { expect, test } from 'vitest';
import { expectWhole, SAMPLES, upgrader, upgrades } from '../stored/upgrade-suite.ts';
import { loadSqlite } from '../stored/version-1.ts';
import { tempPath } from './files.ts';

function execute(path, sql, ...values) {
  const db = new DatabaseSync(path);
  const [row] = db.prepare(sql).all(...values);
  db.close();
  return row;
}

const placeWith = (samples) => loadSqlite(tempPath(), samples);
const formatOf = (path) => execute(path, 'PRAGMA user_version').user_version;

upgrades({
  placeWith,
  connect: sqlite,
  formatOf,
  appendAsBefore(path, id, entry) {
    execute(
      path,
      'INSERT INTO journal SELECT key, ?, ? FROM runs WHERE id = ?',
      entry.cursor,
      JSON.stringify(entry),
      id,
    );
    execute(path, 'UPDATE runs SET cursor = ? WHERE id = ?', entry.cursor, id);
  },
});

test('an upgrade that is killed with half its pages written loses nothing', async () => {
  // So many that the new index outgrows SQLite's cache, and goes to the log before the commit.
  const filler = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000)
    INSERT INTO runs (id, kind, name, owner, status, cursor, created_at, updated_at, epoch)
    SELECT i, 'workflow', 'flow', hex(randomblob(128)), 'done', 0, 0, 0, 0 FROM n`;
  const logSize = (path) => statSync(`${path}-wal`, { throwIfNoEntry: false })?.size ?? 0;
  async function killedUpgrade() {
    const path = placeWith(SAMPLES);
    execute(path, filler);
    execute(path, 'PRAGMA wal_checkpoint(TRUNCATE)');
    const { child, ended } = upgrader(path);
    while (logSize(path) === 0 && child.exitCode === null) await setTimeout(1);
    child.kill('SIGKILL');
    await ended;
    // On a loaded machine the kill may come too late.
    return logSize(path) > 0 && formatOf(path) === 1 ? path : killedUpgrade();
  }
  const path = await killedUpgrade();
  await expectWhole(sqlite(path));
  expect(execute(path, 'SELECT count(*) AS runs FROM runs').runs).toBe(30_000 + SAMPLES.length);
  expect([formatOf(path), execute(path, 'PRAGMA integrity_check').integrity_check]).toEqual([2, 'ok']);
});
