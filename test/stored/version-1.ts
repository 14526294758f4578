import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { DatabaseSync } from '@photostructure/sqlite';

/** Where the projects were when the samples were made. A run stores the absolute path of its folder. */
const PROJECTS = '/tmp/rolechart-samples';

export const fixture = (name) => new URL(`fixtures/version-1/${name}`, import.meta.url);
const textOf = (name) => readFileSync(fixture(name), 'utf8');

/** A sample's rows, with `dir` in place of the folder of its project. */
export function sample(name, dir = PROJECTS) {
  const text = textOf(`${name}.jsonl`).replaceAll(`${PROJECTS}/${name}`, dir.replaceAll('\\', '/'));
  const [head, ...lines] = text.trimEnd().split('\n');
  const commits = lines.map((line) => ({ cursor: JSON.parse(line).at(-1).cursor, entries: line.slice(1, -1) }));
  return { ...JSON.parse(head), commits };
}

/** With the same commits, and the same times on its files, by which a run tells that nobody has edited them. */
export function restoreProject(name, dir) {
  const { branch, history, files } = JSON.parse(textOf(`${name}.project.json`));
  const git = (args, input) => execFileSync('git', args, { cwd: dir, input, stdio: 'pipe' });
  git(['init', '--initial-branch', branch]);
  git(['fast-import'], history.join('\n'));
  for (const [path, { text, mtimeMs }] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
    utimesSync(join(dir, path), mtimeMs / 1000, mtimeMs / 1000);
  }
  git(['reset']);
}

const insert = (table, row, mark) =>
  `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).map((_, index) => mark + (index + 1))})`;

/** Makes a file of format 1. As in the release, a journal is deflated unless its driver was killed. */
export function loadSqlite(path, samples) {
  const db = new DatabaseSync(path);
  const add = (table, row) => db.prepare(insert(table, row, '?')).run(...Object.values(row)).lastInsertRowid;
  db.exec(textOf('sqlite.sql'));
  for (const { run, inbox, commits } of samples) {
    const { details, epoch, leased_at, leased_until, letters, ...columns } = run;
    const texts = commits.map(({ entries }) => entries);
    const lease = leased_until
      ? { leased_until: 1, holder: 'elsewhere 1', loose: texts.join('').length }
      : { packed: run.cursor };
    const key = add('runs', { ...columns, ...lease, epoch: 7 });
    add('details', { key, details });
    for (const row of leased_until ? commits : [{ cursor: run.cursor, entries: deflateSync(texts.join()) }]) {
      add('journal', { run: key, ...row });
    }
    for (const letter of inbox) add('inbox', { run: key, ...letter });
  }
  db.exec('PRAGMA journal_mode = WAL');
  db.close();
  return path;
}

/** Makes the tables of format 1 in an empty database. `query(sql, values)` resolves with rows. */
export async function loadPostgres(query, samples) {
  await query(textOf('postgres.sql'));
  const add = (table, row) => query(`${insert(`rolechart.${table}`, row, '$')} RETURNING *`, Object.values(row));
  for (const { run, inbox, commits } of samples) {
    // The lease of a driver that was killed has run out, whatever today's date is.
    const [{ key }] = await add('runs', { ...run, leased_until: run.leased_until && new Date(0) });
    for (const row of commits) await add('journal', { run: key, ...row });
    for (const letter of inbox) await add('inbox', { run: key, ...letter });
  }
  await query("SELECT setval('rolechart.epochs', 1000)");
}
