import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { agent, createSystem, tool } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { StoreFile } from '../../src/sqlite/file.ts';
import { contents, echo, failureOf, testSystem } from '../support.ts';
import { assertOnce, linesOf } from '../trials/kill.ts';
import { start } from '../trials/processes.ts';
import { tempPath } from './files.ts';

function execute(path, sql) {
  const database = new DatabaseSync(path);
  database.exec(sql);
  database.close();
}

async function talk(path, turns, role = echo('Eve')) {
  await using system = createSystem({ store: sqlite(path) });
  const conversation = system.open(role, 'talk');
  await conversation.ready;
  for (let turn = 0; turn < turns; turn++) await conversation.ask(randomBytes(750).toString('base64'));
}

const changed = (change) => async (path) => {
  await talk(path, 40);
  writeFileSync(path, change(readFileSync(path)));
};

/** Inside a page that is full of deflated entries, where SQLite's own check does not look. */
function flipInJournal(bytes) {
  const middles = Array.from({ length: bytes.length / 4096 }, (_, page) => page * 4096 + 2048);
  bytes[middles.findLast((at) => new Set(bytes.subarray(at - 2000, at + 2000)).size > 200)] ^= 1;
  return bytes;
}

test.each([
  ['a text file', (path) => writeFileSync(path, 'notes\n'.repeat(100)), /is not a Rolechart store/],
  ['a file of one byte', (path) => writeFileSync(path, 'x'), /is not a Rolechart store/],
  ["another program's database", (path) => execute(path, 'CREATE TABLE runs (laps)'), /is not a Rolechart store/],
  ['a newer store', (path) => talk(path, 1).then(() => execute(path, 'PRAGMA user_version = 3')), /format 3.*Upgrade/],
  ['a store that was cut short', changed((bytes) => bytes.subarray(0, bytes.length / 2)), /is damaged/],
  ['a store with a page of zeros', changed((bytes) => bytes.fill(0, 2 * 4096, 3 * 4096)), /is damaged/],
  ['a store with changed bytes in its journal', changed(flipInJournal), /is damaged/],
])('%s is refused by name, and left untouched', async (_, make, message) => {
  const path = tempPath();
  await make(path);
  const [bytes, files] = [readFileSync(path), readdirSync(dirname(path))];
  const error = await failureOf(talk(path, 1));
  expect(error).toMatchObject({ name: 'StoreError', code: 'store', message: expect.stringMatching(message) });
  expect(error.message).toContain(path);
  expect([readFileSync(path).equals(bytes), readdirSync(dirname(path))]).toEqual([true, files]);
});

test('a journal with a commit missing is not played', async () => {
  const path = tempPath();
  for (let visit = 0; visit < 3; visit++) await talk(path, 1);
  execute(path, 'DELETE FROM journal WHERE cursor = (SELECT min(cursor) FROM journal)');
  await expect(talk(path, 1)).rejects.toThrow(/damaged: entries are missing/);
});

test('a folder is refused, missing folders are made, and only the user can read the file', async () => {
  const folder = tempPath('folder');
  mkdirSync(folder);
  await expect(talk(folder, 1)).rejects.toMatchObject({ code: 'store', message: expect.stringContaining(folder) });
  const path = join(folder, "it's new?", 'å #1.db');
  await talk(path, 1);
  expect([statSync(path).mode & 0o777, readdirSync(dirname(path))]).toEqual([0o600, ['å #1.db']]);
});

test('a full disk fails the turn, and every turn that was acknowledged is there once there is room', async () => {
  const path = tempPath();
  const limited = ['-c', 'ulimit -f 2000 && exec "$@"', 'sh', process.execPath, '--import', 'tsx'];
  const { acknowledged, code, message } = JSON.parse(execFileSync('sh', [...limited, 'test/sqlite/fill.ts', path]));
  expect([acknowledged > 5, code, message]).toEqual([true, 'store', expect.stringContaining('Is the disk full?')]);
  const conversation = testSystem({ store: sqlite(path) }).open(echo('Eve'), 'talk');
  await conversation.ask('again');
  const said = contents(await conversation.memory());
  expect([said.filter((text) => text === 'ok').length, said.at(-1)]).toEqual([acknowledged, 'Eve: again']);
});

test('of three processes that start one run on a new file, one drives it, and all have its output', async () => {
  const ledger = tempPath('ledger');
  const env = { TRIAL_LEDGER: ledger, TRIAL_PACE_MS: '300' };
  const victims = [1, 2, 3].map(() => start('test/trials/victim.ts', ['agent', dirname(ledger)], env).ended);
  const [first, ...others] = await Promise.all(victims);
  expect([first.code, ...others]).toEqual([0, first, first]);
  expect(linesOf(ledger)).toHaveLength(26);
  assertOnce(linesOf(ledger));
});

test('the file grows with the turns and not with the prompts, and shrinks when a run is deleted', async () => {
  const path = tempPath();
  await talk(path, 0);
  const empty = statSync(path).size;
  const model = scripted(() => randomBytes(750).toString('base64'));
  await talk(path, 200, agent({ name: 'Eve', instructions: 'Talk.', model }));
  expect(statSync(path).size).toBeLessThan(200 * 4000);
  await testSystem({ store: sqlite(path) }).delete('talk');
  const store = sqlite(path);
  await store.get('talk');
  execute(path, 'PRAGMA wal_checkpoint(TRUNCATE)');
  await store.close();
  expect(statSync(path).size).toBe(empty);
});

test.each([
  ['full', 2],
  ['normal', 1],
])('with sync %s, SQLite has the fix for its WAL-reset race, and flushes the drive', (sync, synchronous) => {
  const file = new StoreFile(tempPath(), sync);
  const ask = (sql) => Object.values(file.writing(() => file.one(sql)))[0];
  const settings = ['fullfsync', 'store.synchronous', 'store.journal_mode'].map((name) => ask(`PRAGMA ${name}`));
  expect(settings).toEqual([1, synchronous, 'wal']);
  expect(ask('SELECT sqlite_version()').localeCompare('3.51.3', 'en', { numeric: true })).toBeGreaterThanOrEqual(0);
  file.close();
});

test.each([1000, 3000, 200_000])("a tool's result of %i characters is stored once", async (length) => {
  const path = tempPath();
  const look = tool({ name: 'look', run: () => randomBytes(length * 0.75).toString('base64') });
  const model = scripted(({ messages }) =>
    messages.at(-1).role === 'tool' ? 'Yes.' : { toolCalls: [{ name: 'look' }] },
  );
  await using system = createSystem({ store: sqlite(path), model });
  const chat = system.open(agent({ name: 'Eve', tools: [look] }), 'talk');
  for (let turn = 0; turn < 10; turn++) await chat.ask('Well?');
  await system.stop();
  const sql =
    'SELECT (SELECT total(length(entries)) FROM journal) + (SELECT total(length(deflated)) FROM strings) AS bytes';
  expect(new DatabaseSync(path).prepare(sql).get().bytes / 10).toBeLessThan(length + 800);
});

test('checkpoints leave nothing behind, and one that has changed is refused', async () => {
  const path = tempPath();
  const store = sqlite(path);
  await store.create({ id: 'run', kind: 'role', name: 'Eve', createdAt: 0 });
  const lease = await store.claim('run', 60_000);
  for (let round = 0; round < 100; round++) {
    const checkpoint = JSON.stringify([round, randomBytes(10_000).toString('base64')]);
    await store.append(lease, { entries: [], handled: [], checkpoint });
  }
  await store.close();
  expect(statSync(path).size).toBeLessThan(200_000);
  execute(path, "UPDATE checkpoints SET text = replace(text, '[99', '[98')");
  await expect(store.checkpoint('run')).rejects.toThrow(/is damaged/);
});
