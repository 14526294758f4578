// Jest runs a test in a realm of its own, where what Node makes is no `instanceof Error` or `Object`.
import { readFile } from 'node:fs/promises';
import { expect, test } from '@jest/globals';
import { agent, createSystem, cron, role, sequence } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { check, scripted, virtualClock } from 'rolechart/testing';
import { z } from 'zod';

test("an error of Node's keeps its message", async () => {
  const system = createSystem({ clock: virtualClock() });
  const reader = system.spawn(role({ name: 'Reader', actions: { Read: { run: () => readFile('none', 'utf8') } } }));
  await expect(reader.ask('Go')).rejects.toMatchObject({ code: 'crash', message: expect.stringContaining('ENOENT') });
  await system.stop();
});

test('a stored conversation has its data after a restart', async () => {
  const [alice, file] = [agent({ name: 'Alice' }), `${crypto.randomUUID()}.db`];
  const before = createSystem({ model: scripted([{ rain: true }]), store: sqlite(file) });
  await before.open(alice, 'c').ask('Rain?', { output: z.object({ rain: z.boolean() }) });
  await before.stop();
  const after = createSystem({ model: scripted(['Still.']), store: sqlite(file) });
  expect((await after.open(alice, 'c').ask('And now?')).content).toBe('Still.');
  expect((await after.open(alice, 'c').memory())[1].data).toEqual({ rain: true });
  await after.stop();
}, 60_000);

test('check explores a workflow', async () => {
  const report = await check(sequence({ roles: [agent({ name: 'Alice' })] }), { input: 'Go' });
  expect(report.problems).toEqual([]);
}, 60_000);

test('cron loads its library', () => {
  expect(() => cron('61 * * * *', 'tick')).toThrow('minute');
});
