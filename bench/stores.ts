// Whether a store's calls cost more as it fills. Each figure is the time with 100,000 runs, over that with 100.
// npx tsx bench/stores.ts [memory] [sqlite] [postgres]; the last needs PostgreSQL's programs.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { postgres } from '../src/cluster/index.ts';
import { createHandler } from '../src/http/index.ts';
import { createSystem, memoryStore, role, type Store, team } from '../src/index.ts';
import { sqlite } from '../src/sqlite/index.ts';
import { startPostgres } from '../test/cluster/postgres.ts';

const SIZES = [100, 100_000];
const ROUNDS = 300;
const OWNER = 'ann';

const wanted = (name: string): boolean => process.argv.length === 2 || process.argv.includes(name);
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] as number;

const flow = team({
  name: 'flow',
  roles: [role({ name: 'Eve', actions: { Act: { on: ['Request'], run: () => 'ok' } } })],
});

/** One owner's ended runs, as many idle conversations, and 100 that wait. */
async function fill(store: Store, size: number): Promise<void> {
  const add = (id: string, kind: 'workflow' | 'role', body: object) =>
    store.create({ id, kind, name: 'flow', owner: OWNER, createdAt: 1 }, [{ ...body, at: 1, cursor: 1 } as never]);
  const addNext = async (n: number): Promise<void> => {
    await add(`run ${n}`, 'workflow', { type: 'run.ended', status: 'done' });
    await add(`chat ${n}`, 'role', { type: 'run.suspended' });
    if (n % (size / 100) === 0) await add(`asks ${n}`, 'role', { type: 'wait.opened', wait: { id: 'a', name: 'ok' } });
  };
  for (let n = 0; n < size; n += 10) await Promise.all(Array.from({ length: 10 }, (_, more) => addNext(n + more)));
}

async function callsOn(store: Store, size: number) {
  await fill(store, size);
  const system = createSystem({ store });
  const handler = createHandler({ system, serve: [flow], authenticate: () => ({ owner: OWNER }) });
  const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"input":"Go"}' };
  const calls = {
    async 'a run, started over HTTP'() {
      const response = await handler(new Request('http://localhost/workflows/flow/runs', post));
      if (!response.ok) throw new Error(await response.text());
      await system.open(flow, (await response.json()).id).result;
    },
    'a page of 20 waits': () => store.waits({ limit: 20 }),
    "a page of one owner's waits": () => store.waits({ owner: OWNER, limit: 20 }),
  };
  return { system, calls };
}

async function compare(name: string, open: () => Store | Promise<Store>): Promise<void> {
  const subjects = [];
  for (const size of SIZES) subjects.push(await callsOn(await open(), size));
  for (const call of Object.keys(subjects[0].calls)) {
    const times: number[][] = subjects.map(() => []);
    // In turns, so that both meet the same load.
    for (let round = 0; round < ROUNDS; round++) {
      for (const [index, { calls }] of subjects.entries()) {
        const began = performance.now();
        await calls[call]();
        times[index].push(performance.now() - began);
      }
    }
    const [few, many] = times.map(median);
    console.log(`${name}, ${call}: ${(many / few).toFixed(2)}× (${few.toFixed(2)} and ${many.toFixed(2)} ms)`);
  }
  for (const { system } of subjects) await system.stop();
}

if (wanted('memory')) await compare('In memory', memoryStore);
if (wanted('sqlite')) {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-bench-'));
  let files = 0;
  await compare('SQLite', () => sqlite(join(folder, `${++files}.db`), { sync: 'normal' })).finally(() =>
    rmSync(folder, { recursive: true }),
  );
}
if (wanted('postgres')) {
  const server = await startPostgres();
  await compare('PostgreSQL', async () => postgres(await server.database())).finally(server.stop);
}
