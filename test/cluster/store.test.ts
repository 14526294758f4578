import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { postgres } from 'rolechart/cluster';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { storeContract } from '../runtime/store-contract.ts';
import { failureOf } from '../support.ts';
import { query, startPostgres } from './postgres.ts';

let server = null;
beforeAll(async () => {
  server = await startPostgres();
  return server.stop;
});

const RUN = { id: 'run', kind: 'workflow', name: 'flow', createdAt: 5 };

function connect(url) {
  const store = postgres(url);
  onTestFinished(() => store.close());
  return store;
}

storeContract(async () => {
  const url = await server.database();
  return () => postgres(url);
});

test('many processes may make the tables at once', async () => {
  const url = await server.database();
  const records = await Promise.all(Array.from({ length: 8 }, () => connect(url).create(RUN)));
  expect(records.map(({ id }) => id)).toEqual(Array(8).fill('run'));
});

test('a newer or foreign schema is refused and left as it is', async () => {
  const [newer, foreign] = [await server.database(), await server.database()];
  await connect(newer).create(RUN);
  await query(newer, 'UPDATE rolechart.format SET version = 3');
  await expect(connect(newer).delete('run')).rejects.toThrow(/has format 3.*Upgrade/);
  expect(await query(newer, 'SELECT id FROM rolechart.runs')).toEqual([{ id: 'run' }]);
  await query(foreign, 'CREATE SCHEMA rolechart; CREATE TABLE rolechart.runs (laps int)');
  await expect(connect(foreign).create(RUN)).rejects.toThrow(/is not ours/);
  expect(await query(foreign, "SELECT FROM pg_tables WHERE schemaname = 'rolechart'")).toHaveLength(1);
});

test('a wrong password, database or URL is an error that holds no password', async () => {
  const url = await server.database();
  const errors = [
    await failureOf(connect(url.replace(server.password, 'hunter2')).get('run')),
    await failureOf(connect(`${url}_nothing`).get('run')),
  ];
  expect(errors).toMatchObject([
    { code: 'store', message: expect.stringContaining('password authentication failed') },
    { code: 'store', message: expect.stringContaining('does not exist') },
  ]);
  for (const { message } of errors) expect(message).not.toMatch(new RegExp(`hunter2|${server.password}`));
  expect(() => postgres(undefined)).toThrow(/named by a URL/);
});

test('a letter that is posted while its run is released leaves it due', async () => {
  const url = await server.database();
  const [store, other] = [connect(url), connect(url)];
  for (let round = 0; round < 50; round++) {
    const { id } = await store.create({ ...RUN, id: randomUUID() });
    const lease = await store.claim(id, 60_000);
    await Promise.all([other.post(id, { id: 'a', command: { type: 'cancel' } }), store.release(lease, undefined)]);
    expect((await store.get(id)).dueAt).toBe(0);
  }
});

test('a commit and a watcher outlast a crash of the server, and a commit that is sent twice is stored once', async () => {
  const url = await server.database();
  const [store, other] = [connect(url), connect(url)];
  await store.create(RUN);
  const lease = await store.claim('run', 60_000);
  const commit = { entries: [{ type: 'role.started', at: 1, cursor: 1 }], handled: [] };
  let seen = [];
  await other.get('run');
  onTestFinished(
    other.watch('run', 'entries', async () => {
      seen = await other.read('run', 0);
    }),
  );
  await server.crash();
  await expect(connect(url).get('run')).rejects.toThrow(/ECONNREFUSED/);
  await Promise.all([store.append(lease, commit), setTimeout(500).then(server.begin)]);
  await vi.waitFor(() => expect(seen).toEqual(commit.entries), { timeout: 60_000 });
  await store.append(lease, commit);
  expect(await store.read('run', 0)).toEqual(commit.entries);
});

test('a long string is stored once for a run, and checkpoints leave none behind', async () => {
  const url = await server.database();
  const [store, result] = [connect(url), randomUUID().repeat(10)];
  await store.create({ ...RUN, input: result });
  const lease = await store.claim('run', 60_000);
  for (let cursor = 1; cursor <= 5; cursor++) {
    const entries = [{ type: 'tool.ended', result, private: { result: { value: result } }, at: 1, cursor }];
    await store.append(lease, { entries, handled: [], checkpoint: JSON.stringify([result, `${cursor}`.repeat(300)]) });
  }
  const texts = [
    'details FROM rolechart.runs',
    'entries FROM rolechart.journal',
    'text FROM rolechart.checkpoints',
    'text FROM rolechart.strings',
  ];
  const all = JSON.stringify(await query(url, texts.map((from) => `SELECT ${from}`).join(' UNION ALL ')));
  expect([all.split(result).length - 1, all.match(/(\d)\1{299}/g)]).toEqual([1, ['5'.repeat(300)]]);
  await query(url, 'DELETE FROM rolechart.strings');
  for (const read of [() => store.get('run'), () => store.read('run', 0), () => store.checkpoint('run')]) {
    await expect(read()).rejects.toThrow(/is damaged/);
  }
});

test('a commit that arrives again after later ones changes nothing', async () => {
  const store = connect(await server.database());
  await store.create(RUN);
  const lease = await store.claim('run', 60_000);
  const opens = {
    entries: [{ type: 'wait.opened', wait: { id: 'a' }, at: 1, cursor: 1 }],
    handled: [],
    checkpoint: '1',
  };
  const closes = { entries: [{ type: 'wait.closed', waitId: 'a', at: 2, cursor: 2 }], handled: [], checkpoint: '2' };
  for (const commit of [opens, closes, opens]) await store.append(lease, commit);
  expect(await store.get('run')).toMatchObject({ cursor: 2, updatedAt: 2 });
  expect([await store.checkpoint('run'), await store.waits()]).toEqual([{ cursor: 2, text: '2' }, { waits: [] }]);
});
