import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { memoryStore, RolechartError, team } from 'rolechart';
import { startViewer } from 'rolechart/inspect';
import { sqlite } from 'rolechart/sqlite';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { viewStore } from '../../src/inspect/viewer/viewer.ts';
import { eventually, forecaster } from '../inspect/support.ts';
import { fixture, loadSqlite, sample } from '../stored/version-1.ts';
import { actor, echo, never, testSystem } from '../support.ts';
import { LIT, visit } from './visit.ts';

/** A live viewer of a system with no store, or a viewer of the store. */
async function systemAndViewer(kind, options, definition) {
  const store = kind === 'stored' ? memoryStore() : undefined;
  const system = testSystem({ store, ...options });
  return [system, await (store ? viewStore(store, async () => definition) : startViewer(system))];
}

test.each(['live', 'stored'])('failed, waiting and cancelled runs say so, and can be filtered: %s', async (kind) => {
  const acts = {
    failed: () => Promise.reject(new RolechartError('no_stock', 'Sold out.')),
    waiting: ({ wait }) => wait('approval'),
    cancelled: never,
    running: never,
  };
  const alice = actor('Alice', (scope) => acts[scope.message.content](scope), { on: ['Request'] });
  const desk = team({ name: 'desk', roles: [alice] });
  const [system, viewer] = await systemAndViewer(kind, {}, desk);
  const runs = Object.keys(acts).map((id) => system.start(desk, id, { id }));
  await eventually(() => expect(system.eventsOf('action.started')).toHaveLength(4));
  await runs[2].cancel();
  const page = await visit(viewer);
  await page.shows('td .pill', Object.keys(acts).reverse());
  for (const status of ['Failed', 'Waiting']) {
    await page.press(status, 'tab');
    await page.shows('td.id', [status.toLowerCase()]);
  }
  for (const status of ['failed', 'waiting', 'cancelled']) {
    await page.click('#all-runs, [role="tab"]');
    await page.press(status, 'link');
    await page.shows('#run-status, .actor.run', [status, `desk${status}`]);
  }
});

test('a run whose process was killed says so, once its lease has run out', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'rolechart-killed-'));
  const file = join(folder, 'runs.db');
  const child = spawn(process.execPath, [
    '--import',
    'tsx',
    fileURLToPath(new URL('viewer-victim.ts', import.meta.url)),
    file,
  ]);
  const store = sqlite(file);
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await store.close();
    await rm(folder, { recursive: true });
  });
  await once(child.stdout, 'data');
  const page = await visit(
    viewStore(store, async () => undefined),
    '#run=victim',
  );
  await page.shows('#run-status, .streaming b', ['running', 'Alice']);
  child.kill('SIGKILL');
  await page.shows('#run-status, .row .pill, .streaming', ['killed', 'killed', 'killed']);
  await page.shows('#states li', ['idle', 'thinking']);
  await page.click('#all-runs');
  await page.press('Failed', 'tab');
  await page.shows('td .pill', ['killed']);
});

test.each(['live', 'stored'])('conversations have their ids, owners, costs, errors and charts: %s', async (kind) => {
  const usage = { inputTokens: 1000, outputTokens: 0 };
  const script = ({ messages }) => {
    const { role, content: city } = messages.at(-1);
    return role === 'tool'
      ? { text: 'Done.', usage }
      : { toolCalls: [{ name: 'weather', arguments: { city } }], usage };
  };
  const alice = forecaster(({ city }) => (city === 'city 3' ? Promise.reject(new Error('No station.')) : 'Rain.'));
  const model = scripted(script, { usdPerMillion: { input: 5, output: 5 } });
  const [system, viewer] = await systemAndViewer(kind, { model }, alice);
  for (let n = 0; n < 6; n++) await system.open(alice, `c${n}`, { owner: `user ${n}` }).ask(`city ${n}`);
  const page = await visit(viewer);
  await page.shows('td.id', ['c5', 'c4', 'c3', 'c2', 'c1', 'c0']);
  const cells = ['c3', 'Alice', 'idle1 error', 'city 3No station.', 'user 3', '1', '2,000', '$0.0100'];
  await page.shows('tr:has(.errors) td:not(.updated)', cells);
  await page.fill('[type="search"]', 'USER 4');
  await page.shows('td.id', ['c4']);
  await page.fill('[type="search"]', 'city');
  await page.press('With errors', 'tab');
  await page.shows('td.id', ['c3']);
  await page.waitForURL(/filter=errors/);
  await page.click('td a');
  await page.shows('.line.error p, .row .pill', ['No station.', 'failed']);
  await page.click('.actor.run');
  await page.shows(LIT, ['idle']);
  await page.goBack();
  await page.shows('td.id', ['c3']);
});

test.each(['live', 'stored'])('all of 105 conversations can be reached: %s', async (kind) => {
  const alice = echo('Alice');
  const [system, viewer] = await systemAndViewer(kind, {}, alice);
  for (let n = 1; n <= 105; n++) await system.open(alice, `c${n}`).ask(`question ${n}`);
  const page = await visit(viewer);
  for (const range of ['1–50', '51–100']) {
    await page.shows('#range', [`${range} of 105`]);
    await page.press('Older');
  }
  await page.shows('td.id', ['c5', 'c4', 'c3', 'c2', 'c1']);
  await page.press('c1', 'link');
  await page.shows('.message p', ['question 1', 'Alice: question 1']);
  await page.goto(`${viewer.url}#run=c106`);
  await page.shows('#notice', ['There is no run with the id "c106".']);
});

test('every run that the release 0.1.0 stored is listed, and opens', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'rolechart-old-'));
  const names = (await readdir(fixture(''))).flatMap((file) => /^(.*)\.jsonl$/.exec(file)?.[1] ?? []);
  const samples = names.map((name) => sample(name));
  loadSqlite(join(folder, 'runs.db'), samples);
  const store = sqlite(join(folder, 'runs.db'));
  onTestFinished(() => store.close().then(() => rm(folder, { recursive: true })));
  const page = await visit(viewStore(store, async () => undefined));
  await page.shows('td.id', samples.map(({ run }) => run.id).reverse());
  const statuses = await page.locator('td .pill').allTextContents();
  expect(statuses).toEqual(expect.arrayContaining(['killed', 'waiting', 'suspended']));
  for (const { run } of samples) {
    await page.evaluate((id) => location.assign(`#run=${id}`), run.id);
    await page.shows('#run-id, #run-status, #notice', [run.id, statuses.pop(), '']);
  }
});
