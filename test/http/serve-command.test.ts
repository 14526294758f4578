import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { sqlite } from 'rolechart/sqlite';
import { expect, test } from 'vitest';
import { rolechart } from '../cli/command.ts';
import { clientOf, publish, served, shout, TASKS, tempDir } from './served.ts';

const MODULE = fileURLToPath(new URL('fixtures/shop.ts', import.meta.url));

test('serve keeps a waiting turn in SQLite from one process to the next, behind its token', async () => {
  const store = join(tempDir(), 'runs.db');
  async function start() {
    const command = rolechart(['serve', MODULE, '--port', '0', '--store', store, '--limit', 'bodyBytes=99'], {
      env: { ROLECHART_TOKEN: 'tok\n' },
    });
    const [, url] = await command.said(/at (http:\/\/127\.0\.0\.1:\d+)\n/);
    return { command, api: clientOf(url, { authorization: 'Bearer tok' }).as('ada') };
  }
  const first = await start();
  expect((await clientOf(first.api.url).as('ada').get('/runs')).status).toBe(401);
  expect((await first.api.post('/ap/v1/agent/tasks', { input: 'x'.repeat(99) })).status).toBe(413);
  const steps = `/ap/v1/agent/tasks/${(await first.api.post('/ap/v1/agent/tasks', { input: 'buy' })).body.task_id}/steps`;
  expect((await first.api.post(steps)).body.status).toBe('running');
  first.command.child.kill('SIGTERM');
  expect(await first.command).toMatchObject({ code: 0, stderr: '' });

  const second = await start();
  expect((await second.api.post(steps, { input: 'two' })).body.output).toBe('Sold two to ada. Token: none.');
});

test('serve refuses an open address with no token, and a module with nothing to serve', async () => {
  const empty = join(tempDir(), 'empty.mjs');
  writeFileSync(empty, 'export default 1;');
  const [open, nothing] = await Promise.all([
    rolechart(['serve', MODULE, '--host', '0.0.0.0']),
    rolechart(['serve', empty]),
  ]);
  expect(open).toMatchObject({ code: 2, stderr: expect.stringContaining('set ROLECHART_TOKEN') });
  expect(nothing).toMatchObject({ code: 2, stderr: expect.stringContaining('exports no role and no workflow') });
});

test("prune takes an Agent Protocol task with its run and never alone, and resume names the task's work", async () => {
  const path = join(tempDir(), 'runs.db');
  const api = await served({ agent: shout, store: sqlite(path) });
  const waiting = await served({ agent: publish, store: sqlite(path) });
  const taskOf = async ({ post }) => (await post(TASKS, { input: 'owls' })).body.task_id;
  const [done, unbegun, inUse] = [await taskOf(api), await taskOf(api), await taskOf(waiting)];
  await api.post(`${TASKS}/${done}/steps`);
  await waiting.post(`${TASKS}/${inUse}/steps`);
  const command = (...args) => rolechart([...args, '--store', path]);
  const [all, resumed] = await Promise.all([
    command('prune', '--older-than', '0', '--all', '--dry-run', '--json'),
    command('resume', `agent-protocol/${inUse}`),
  ]);
  expect(JSON.parse(all.stdout).ids.sort()).toEqual([done, inUse, `agent-protocol/${unbegun}`].sort());
  expect(resumed.stderr).toContain(`its work is ${inUse}.`);
  await command('prune', '--older-than', '0');
  expect((await api.get(TASKS)).body.tasks).toMatchObject([{ task_id: unbegun }]);
});
