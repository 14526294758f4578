import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { cluster, postgres } from 'rolechart/cluster';
import { createHandler } from 'rolechart/http';
import { beforeAll, expect, test, vi } from 'vitest';
import { rolechart } from '../cli/command.ts';
import { actor, contents, deferred, echo, failureOf, testSystem } from '../support.ts';
import { until } from '../trials/chaos.ts';
import { startPostgres } from './postgres.ts';

const SHOP = fileURLToPath(new URL('../http/fixtures/shop.ts', import.meta.url));

let server = null;
beforeAll(async () => {
  server = await startPostgres();
  return server.stop;
});

async function whileFrozen(work) {
  const thaw = await server.freeze();
  try {
    return await work();
  } finally {
    thaw();
  }
}

/** A conversation whose step ends when `gate` does. */
async function paying(options) {
  const gate = deferred();
  const pay = vi.fn(() => gate);
  const clerk = actor('Clerk', ({ step }) => step('pay', pay));
  const system = testSystem(options);
  await system.recover([clerk]);
  const asked = system.open(clerk, 'chat').ask('Pay.');
  asked.catch(() => {});
  await until(() => pay.mock.calls.length > 0);
  return { gate, pay, clerk, system, asked };
}

test('a freeze that is longer than a query waits, and shorter than the outage, is not noticed', async () => {
  const { gate, pay, clerk, system, asked } = await paying({ store: postgres(await server.database()) });
  await whileFrozen(() => setTimeout(12_000, gate.resolve('Paid.')));
  expect((await asked).content).toBe('Paid.');
  expect(contents(await system.open(clerk, 'chat').memory())).toEqual(['Pay.', 'Paid.']);
  expect(pay).toHaveBeenCalledOnce();
});

test('while the server stays frozen, calls fail, health answers, and systems and workers stop', async () => {
  const url = await server.database();
  const busy = await paying({ store: postgres(await server.database()) });
  const worker = await paying(cluster(await server.database()));
  const [idle, client] = [testSystem({ store: postgres(url) }), testSystem(cluster(await server.database()))];
  await Promise.all([idle.list(), client.open(echo('Eve'), 'chat').ready]);
  const handler = createHandler({ system: idle, serve: [echo('Eve')] });
  const command = rolechart(['worker', SHOP, '--store', await server.database(), '--drain', '1']);
  await command.said(/Shop/);

  await whileFrozen(async () => {
    const began = Date.now();
    for (const { gate } of [busy, worker]) gate.resolve('Paid.');
    command.child.kill('SIGTERM');
    const calls = [
      idle.list(),
      client.open(echo('Eve'), 'chat').ask('Hi'),
      testSystem({ store: postgres(url) }).list(),
    ];
    const failures = Promise.all([...calls, busy.asked].map(failureOf));
    const health = handler(new Request('http://localhost/health'));
    expect(await Promise.race([health, calls[0]])).toMatchObject({ status: 500 });
    await Promise.all([idle, worker.system].map((system) => system.stop({ drainMs: 1000 })));
    expect((await failures).map(({ code }) => code)).toEqual(Array(4).fill('store'));
    expect(Date.now() - began).toBeGreaterThan(29_000);
    await Promise.all([client, busy.system].map((system) => system.stop()));
    expect(await command).toMatchObject({ code: 0 });
  });
  expect(await testSystem({ store: postgres(url) }).list()).toMatchObject({ total: 0 });
});
