import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { rolechart } from '../cli/command.ts';
import { clientOf } from '../http/served.ts';
import { startPostgres } from './postgres.ts';

const MODULE = fileURLToPath(new URL('../http/fixtures/shop.ts', import.meta.url));
const CHAT = '/roles/Shop/conversations/c';

const postgres = await startPostgres();
afterAll(() => postgres.stop());

async function serve(url, ...flags) {
  const [, address] = await rolechart(['serve', MODULE, '--port', '0', '--store', url, ...flags]).said(/at (\S+)\n/);
  return clientOf(address).as('ada');
}

test('two servers on one PostgreSQL share a conversation, its stream and its tasks', async () => {
  const url = await postgres.database();
  const [one, other] = await Promise.all([serve(url), serve(url)]);
  const stream = await other.events(`${CHAT}/events`);
  await one.post(`${CHAT}/messages`, { content: 'buy' });
  const { wait } = (await stream.until('wait.opened')).at(-1);
  expect((await other.post(`${CHAT}/waits/${wait.id}`, { value: 'two' })).status).toBe(204);
  expect((await stream.until('turn.ended')).at(-1).reply.content).toMatch(/^Sold two to ada/);

  const task = { input: 'a \0 b', additional_input: { z: 1, a: 2 } };
  const { body } = await one.post('/ap/v1/agent/tasks', task, { 'idempotency-key': 'k' });
  expect((await other.post('/ap/v1/agent/tasks', task, { 'idempotency-key': 'k' })).body).toEqual(body);
  expect((await other.get('/ap/v1/agent/tasks')).body.tasks).toMatchObject([task]);
});

test('with --use-workers, nothing is done until a worker comes', async () => {
  const url = await postgres.database();
  const api = await serve(url, '--use-workers');
  const sent = api.post(`${CHAT}/messages?wait=true`, { content: 'buy' });
  await expect.poll(async () => (await api.get('/roles/Shop/conversations')).body.total, { timeout: 30_000 }).toBe(1);
  expect((await api.get(CHAT)).body.cursor).toBe(0);
  rolechart(['worker', MODULE, '--store', url]);
  expect((await sent).body).toMatchObject({ status: 'waiting', waits: [{ name: 'amount' }] });
});
