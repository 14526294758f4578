import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { team, workflow } from 'rolechart';
import { cluster } from 'rolechart/cluster';
import { scripted } from 'rolechart/testing';
import { firstValueFrom, lastValueFrom, toArray } from 'rxjs';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { rolechart } from '../cli/command.ts';
import { actor, contents, deferred, never, testSystem } from '../support.ts';
import { chaosTrial, startWorker, until } from '../trials/chaos.ts';
import { linesOf } from '../trials/kill.ts';
import { shopping } from '../trials/subjects.ts';
import { startPostgres } from './postgres.ts';

let server = null;
beforeAll(async () => {
  server = await startPostgres();
  return server.stop;
});

const solo = (run, name = 'solo') => team({ name, roles: [actor('Solo', run, { on: ['Request'] })] });

async function clusterOf(definitions, options) {
  const url = await server.database();
  const hire = async (served = definitions) => {
    const worker = testSystem({ ...options, ...cluster(url, { concurrency: 2 }) });
    await worker.recover(served);
    return worker;
  };
  return { url, hire, client: testSystem(cluster(url)) };
}

test('a run that was started before there was a worker is driven by one, and watched and answered from elsewhere', async () => {
  const flow = solo(async ({ wait, context }) => `${await wait('ok', { schema: z.boolean() })} for ${context}`);
  const { client, hire } = await clusterOf([flow]);
  const run = client.start(flow, 'go', { context: 'ann' });
  const events = lastValueFrom(run.events().pipe(toArray()));
  await run.ready;
  const worker = await hire();
  await until(() => worker.eventsOf('run.suspended').length > 0);
  const [wait] = await run.waiting();
  await expect(run.answer(wait.id, 'yes')).rejects.toMatchObject({ code: 'invalid_input' });
  await run.answer(wait.id, true);
  expect((await run.result).last.content).toBe('true for ann');
  expect((await events).map(({ type }) => type)).toEqual(expect.arrayContaining(['wait.opened', 'run.ended']));
  expect(client.events).toEqual([]);
});

test('a conversation is asked and interrupted, and a run cancelled, from elsewhere', async () => {
  const talker = actor('Talker', ({ message }) => (message.content === 'hang' ? never() : `re: ${message.content}`));
  const flow = solo(never);
  const { client, hire } = await clusterOf([talker, flow]);
  const worker = await hire();
  const talk = client.open(talker, 'talk');
  const [first, hanging] = [await talk.ask('x'.repeat(20_000)), talk.ask('hang')];
  await until(() => worker.eventsOf('turn.started').length === 2);
  await talk.interrupt();
  expect([first.content.length, (await hanging).interrupted]).toEqual([20_004, true]);
  const run = client.start(flow, 'go');
  await firstValueFrom(run.events());
  await run.cancel();
  await expect(run.result).rejects.toMatchObject({ code: 'cancelled' });
});

test('a timer fires after its run was put away, and an event that ends a run counts as taken', async () => {
  const machine = setup({}).createMachine({
    initial: 'asleep',
    states: { asleep: { after: { 3500: 'awake' } }, awake: { on: { END: 'end' } }, end: { type: 'final' } },
  });
  const flow = workflow({ name: 'timed', machine });
  const { client, hire } = await clusterOf([flow]);
  const worker = await hire();
  const run = client.start(flow, undefined);
  await until(() => worker.eventsOf('state').some(({ state }) => state === 'awake'));
  await run.send({ type: 'END' });
  await expect(run.result).resolves.toBeUndefined();
});

test('a worker is given only what it has the code for, and no more at a time than it wants', async () => {
  const gate = deferred();
  const [mine, other] = [solo(() => gate, 'mine'), solo(() => 'other', 'other')];
  const { client, hire } = await clusterOf([mine]);
  const worker = await hire();
  const [foreign, ...runs] = [other, mine, mine, mine].map((flow) => client.start(flow, 'go'));
  await until(() => worker.eventsOf('run.started').length >= 2);
  await hire([other]);
  await foreign.result;
  expect(worker.eventsOf('run.started').map(({ name }) => name)).toEqual(['mine', 'mine']);
  gate.resolve('done');
  await Promise.all(runs.map(({ result }) => result));
});

test('a run whose budget was spent on a worker goes on with a larger one, and is forked', async () => {
  const flow = solo(async ({ model }) => `${await model.text('a')}${await model.text('b'.repeat(400))}`);
  const model = scripted(['1', '2', '3', '4']);
  const { client, hire } = await clusterOf([flow], { model });
  await hire();
  const { result } = client.start(flow, 'go', { id: 'run', budget: { tokens: 50 } });
  await expect(result).rejects.toMatchObject({ code: 'budget' });
  const { last } = await client.resume(flow, 'run', { budget: { tokens: 500 } }).result;
  const forked = await client.fork(flow, 'run', { before: last.replyId }).result;
  expect(contents([last, forked.last])).toEqual(['12', '34']);
});

test('a worker that stops lets its step finish, starts no other, and leaves the run to the next', async () => {
  const gate = deferred();
  const [first, second] = [vi.fn(() => gate), vi.fn(() => 'b')];
  const flow = solo(async ({ step }) => (await step('first', first)) + (await step('second', second)));
  const { client, hire } = await clusterOf([flow]);
  const leaving = await hire();
  const run = client.start(flow, 'go');
  await until(() => first.mock.calls.length > 0);
  const stopped = leaving.stop({ drainMs: 100_000 });
  setTimeout(() => gate.resolve('a'), 200);
  await stopped;
  expect(second).not.toHaveBeenCalled();
  await hire();
  expect((await run.result).last.content).toBe('ab');
  expect([first.mock.calls.length, second.mock.calls.length]).toEqual([1, 1]);
});

test('on SIGTERM the worker command hands its runs over, with no effect repeated or in doubt', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-'));
  const { client, url } = await clusterOf([]);
  const env = { HOME: folder, TRIAL_LEDGER: join(folder, 'ledger'), TRIAL_PACE_MS: '400' };
  const workers = [startWorker(url, 'first', env)];
  onTestFinished(async () => {
    for (const { child, ended } of workers) child.kill('SIGKILL') && (await ended);
    rmSync(folder, { recursive: true });
  });
  const run = client.start(shopping, 'tea', { id: 'run' });
  await new Promise((resolve) => run.events().subscribe(({ type }) => type === 'tool.started' && resolve()));
  workers[0].child.kill('SIGTERM');
  expect(await workers[0].ended).toMatchObject({ code: 0, stderr: '' });
  const listed = await rolechart(['runs', '--database-url', url]);
  expect(listed.stdout).toMatch(/run +shopping +unfinished/);
  workers.push(startWorker(url, 'second', env));
  await run.result;
  const lines = linesOf(env.TRIAL_LEDGER);
  expect([lines.length, new Set(lines).size]).toEqual([26, 26]);
  expect((await lastValueFrom(run.events().pipe(toArray()))).filter(({ error }) => error)).toEqual([]);
});

test('runs outlast a frozen worker, a killed one and a crash of the server', { timeout: 600_000 }, async () => {
  const { finished, staleWrites, takeovers } = await chaosTrial(server, { count: 9, kills: 1, paceMs: 2500 });
  expect({ finished, staleWrites }).toEqual({ finished: 9, staleWrites: 0 });
  expect(takeovers.map(({ seconds }) => seconds > 0)).toEqual([true, true]);
});
