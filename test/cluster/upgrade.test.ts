import pg from 'pg';
import { postgres } from 'rolechart/cluster';
import { beforeAll, expect, test } from 'vitest';
import { expectWhole, SAMPLES, upgrader, upgrades } from '../stored/upgrade-suite.ts';
import { loadPostgres } from '../stored/version-1.ts';
import { until } from '../trials/chaos.ts';
import { query, startPostgres } from './postgres.ts';

let server = null;
beforeAll(async () => {
  server = await startPostgres();
  return server.stop;
});

async function connected(url) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return client;
}

async function placeWith(samples) {
  const url = await server.database();
  const client = await connected(url);
  await loadPostgres(async (sql, values) => (await client.query(sql, values)).rows, samples);
  await client.end();
  return url;
}

const formatOf = async (url) => (await query(url, 'SELECT version FROM rolechart.format'))[0].version;

upgrades({
  placeWith,
  connect: postgres,
  formatOf,
  appendAsBefore: (url, id, entry) =>
    query(
      url,
      `WITH run AS (UPDATE rolechart.runs SET cursor = $2 WHERE id = $1 RETURNING key)
      INSERT INTO rolechart.journal SELECT key, $2, $3 FROM run`,
      [id, entry.cursor, JSON.stringify(entry)],
    ),
});

/** Starts an upgrade, and kills it once it waits to write to `table`. */
async function killedAt(url, table) {
  const holder = await connected(url);
  await holder.query(`BEGIN; LOCK rolechart.${table} IN SHARE MODE`);
  const { child, ended } = upgrader(url);
  await until(async () => (await query(url, 'SELECT FROM pg_locks WHERE NOT granted')).length > 0);
  child.kill('SIGKILL');
  await ended;
  return holder;
}

test('an upgrade whose process is killed at its last statement loses nothing', async () => {
  const url = await placeWith(SAMPLES);
  await (await killedAt(url, 'format')).end();
  await expectWhole(postgres(url));
});

test('nor does one whose server crashes there too', async () => {
  const url = await placeWith(SAMPLES);
  await killedAt(url, 'format');
  await server.crash();
  await server.begin();
  expect(await formatOf(url)).toBe(1);
  await expectWhole(postgres(url));
});

test('nor one that is killed while it indexes the old journals', async () => {
  const url = await placeWith(SAMPLES);
  const store = postgres(url);
  await store.delete('nothing');
  await killedAt(url, 'waits');
  await server.crash();
  await server.begin();
  await expectWhole(store);
});

test('an upgrade that has to wait for a backup lets other processes write meanwhile', async () => {
  const url = await placeWith(SAMPLES);
  const [backup, store] = [await connected(url), postgres(url)];
  await backup.query('BEGIN; LOCK rolechart.runs IN ACCESS SHARE MODE');
  const upgraded = store.delete('nothing');
  await until(async () => (await query(url, 'SELECT FROM pg_locks WHERE NOT granted')).length > 0);
  await query(url, 'UPDATE rolechart.runs SET leased_at = now()');
  expect(await formatOf(url)).toBe(1);
  await backup.end();
  await upgraded;
  await expectWhole(store);
});
