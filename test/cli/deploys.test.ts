import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createSystem } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { expect, test, vi } from 'vitest';
import { tempPath } from '../sqlite/files.ts';
import { deferred, never } from '../support.ts';
import { rolechart } from './command.ts';
import { chargeBy, model, releaseOf } from './shop.ts';

const SHOP = fileURLToPath(new URL('shop.ts', import.meta.url));

/** A store that `fill` has used, and the command on it. */
async function shop(fill) {
  const [path, LEDGER] = [tempPath(), tempPath()];
  const store = sqlite(path);
  const system = createSystem({ store, model });
  await fill(system, releaseOf('1'), store);
  await system.stop();
  return {
    path,
    effects: () => (existsSync(LEDGER) ? readFileSync(LEDGER, 'utf8').trim().split('\n') : []),
    run: (args, env = {}) => rolechart(args, { env: { ROLECHART_STORE: path, LEDGER, ...env } }),
  };
}

const asked = (handle) => vi.waitFor(async () => expect(await handle.waiting()).toHaveLength(1), { timeout: 60_000 });

async function cutShort(system, id) {
  const begun = deferred();
  const charge = chargeBy(() => begun.resolve() ?? never());
  await system.start(charge, 'card', { id }).ready;
  await begun;
}

test('check --store names the runs that new code would stop, and does and writes nothing', async () => {
  const { path, run, effects } = await shop(async (system, { sale, seller, greeter }, store) => {
    await asked(system.start(sale, 'reserve', { id: 'reserved' }));
    await asked(system.start(sale, 'plain', { id: 'plain' }));
    await system.open(seller, 'chat').tell('reserve');
    await asked(system.open(seller, 'chat'));
    await system.open(greeter, 'idle').ask('Hello');
    await cutShort(system, 'in-flight');
    await store.create({ id: 'unbegun', kind: 'workflow', name: 'charge', input: 'card', createdAt: 1 });
  });
  const before = readFileSync(path);

  const same = await run(['check', SHOP, '--store']);
  expect([same.code, same.stdout]).toEqual([0, '6 unfinished runs checked: none would stop.\n']);
  const renamed = await run(['check', SHOP, '--store', path], { RELEASE: '2', ROLECHART_STORE: 'elsewhere' });
  const difference = 'would stop: the journal has the step "reserve 1", and the code asked for the step "reserve 2"';
  expect([renamed.code, ...renamed.stdout.split('\n').slice(0, 3)]).toEqual([
    1,
    `chat (Seller) ${difference} instead.`,
    `reserved (sale) ${difference} instead.`,
    '6 unfinished runs checked: 2 would stop.',
  ]);
  const kept = await run(['check', SHOP, '--store', '--workflow', 'sale', '--json'], { RELEASE: '2', KEEP: 'yes' });
  expect([kept.code, JSON.parse(kept.stdout)]).toEqual([0, { passed: true, checked: 2, runs: [] }]);

  expect(effects()).toEqual([]);
  expect(readFileSync(path).equals(before)).toBe(true);
});

test('check --store fails for a run whose definition or version is gone', async () => {
  const { run } = await shop(async (_, __, store) => {
    await store.create({ id: 'old', kind: 'workflow', name: 'gone', createdAt: 1 });
    await store.create({ id: 'new', kind: 'workflow', name: 'sale', version: 3, createdAt: 2 });
  });
  const { code, stdout } = await run(['check', SHOP, '--store']);
  expect(code).toBe(1);
  expect(stdout).toMatch(/^new \(sale\) would stop: it began on version 3.*\nold \(gone\) .* no workflow named gone/);
});

test.for(['sale', 'seller'])('a stranded %s says how to go on, and does with --force', async (name) => {
  const { run, effects } = await shop(async (system, release) => {
    if (name === 'sale') return asked(system.start(release.sale, 'reserve', { id: 'it' }));
    await system.open(release.seller, 'it').tell('reserve');
    await asked(system.open(release.seller, 'it'));
  });
  const env = { RELEASE: '2' };
  const stranded = await run(['answer', 'it', 'yes', '--module', SHOP], env);
  expect([stranded.code, effects()]).toEqual([1, []]);
  expect(stranded.stderr).toContain('To cancel it: rolechart cancel it\n');
  const forced = await run(stranded.stderr.match(/anyway: rolechart (.*)/)[1].split(' '), env);
  expect([forced.code, effects()]).toEqual([0, ['reserve']]);
  expect(forced.stdout).toContain('waits for "approval"');
});

test('a step in doubt is shown, and settled by the printed commands', async () => {
  const { run, effects } = await shop(async (system) => {
    await cutShort(system, 'paid');
    await cutShort(system, 'unpaid');
  });
  const failed = await run(['resume', 'paid', '--module', SHOP]);
  expect(failed.code).toBe(1);
  expect(failed.stderr).toMatch(/"charge" is in doubt\.\n +If it happened: rolechart settle paid --result <json>\n/);
  const shown = await run(['show', 'unpaid']);
  expect(shown.stdout).toMatch(/in doubt, unless a process is running it now.\n.*\n.* rolechart settle unpaid --again/);

  const wrong = await Promise.all(
    [[], ['--result', 'ch_1'], ['--again', '--step', 'x']].map((more) => run(['settle', 'paid', ...more])),
  );
  expect(wrong.map(({ code }) => code)).toEqual([2, 2, 2]);
  expect(wrong[2].stderr).toContain('as --step, by name or key: charge (');

  expect((await run(['settle', 'paid', '--result', 'null'])).stdout).toContain('rolechart resume paid --module');
  expect([(await run(['resume', 'paid', '--module', SHOP])).code, effects()]).toEqual([0, []]);
  await run(['settle', 'unpaid', '--again']);
  expect([(await run(['resume', 'unpaid', '--module', SHOP])).code, effects()]).toEqual([0, ['charge']]);
});
