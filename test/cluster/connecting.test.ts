import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { cluster, postgres } from 'rolechart/cluster';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { tempPath } from '../sqlite/files.ts';
import { actor, contents, echo, failureOf, testSystem } from '../support.ts';
import { until } from '../trials/chaos.ts';
import { behindPgBouncer } from './pgbouncer.ts';
import { query, startPostgres } from './postgres.ts';

let server = null;
beforeAll(async () => {
  server = await startPostgres();
  return server.stop;
});

/** A worker is woken through the queue, waits, and is answered from elsewhere, which hears of it by LISTEN. */
async function expectToWork(url) {
  const clerk = actor('Clerk', async ({ wait }) => `Paid ${await wait('amount')}`);
  const [worker, client] = [testSystem(cluster(url)), testSystem(cluster(url))];
  await worker.recover([clerk]);
  const chat = client.open(clerk, 'chat');
  const asked = chat.ask('Pay.');
  await until(async () => (await chat.waiting()).length > 0);
  await chat.answer((await chat.waiting())[0].id, 45);
  expect((await asked).content).toBe('Paid 45');
  expect([...worker.eventsOf('warning'), ...client.events]).toEqual([]);
  await Promise.all([worker.stop(), client.stop()]);
}

const withOptions = (url, options) => `${url}?options=${encodeURIComponent(options)}`;

test('a cluster works behind PgBouncer in session mode', async () => {
  await expectToWork(await behindPgBouncer(await server.database()));
});

test('and behind one that drops the options of a URL', async () => {
  const url = await behindPgBouncer(await server.database(), { settings: ['ignore_startup_parameters = options'] });
  await expectToWork(withOptions(url, '-c statement_timeout=60000'));
});

test('in transaction mode, which loses prepared statements, a process can still drive its own runs', async () => {
  const url = await behindPgBouncer(await server.database(), { mode: 'transaction' });
  const [system, eve] = [testSystem({ store: postgres(url) }), echo('Eve')];
  const ids = Array.from('abcdefgh');
  const replies = await Promise.all(ids.map((id) => system.open(eve, id).ask(id)));
  expect(contents(replies)).toEqual(ids.map((id) => `Eve: ${id}`));
});

test("a URL's own options hold, and its search path moves nothing", async () => {
  const url = await server.database();
  await query(url, 'CREATE SCHEMA app; CREATE TABLE app.job (mine int); CREATE TABLE app.runs (mine int)');
  await expectToWork(withOptions(url, '-c search_path=app -c statement_timeout=60000'));
  expect(await query(url, "SELECT FROM pg_tables WHERE schemaname IN ('app', 'public')")).toHaveLength(2);
  const system = testSystem({ store: postgres(withOptions(url, '-c default_transaction_read_only=on')) });
  await expect(system.delete('chat')).rejects.toThrow(/read-only/);
});

test('a role needs only to own its schemas, and is told which one it lacks', async () => {
  const admin = await server.database();
  await query(admin, "CREATE ROLE app LOGIN PASSWORD 'its own'; REVOKE ALL ON SCHEMA public FROM public");
  const url = Object.assign(new URL(admin), { username: 'app', password: 'its own' }).href;
  await expect(testSystem({ store: postgres(url) }).list()).rejects.toThrow('CREATE SCHEMA rolechart AUTHORIZATION');
  await query(admin, 'CREATE SCHEMA rolechart AUTHORIZATION app');
  const eve = echo('Eve');
  expect(
    (
      await testSystem({ store: postgres(url) })
        .open(eve, 'alone')
        .ask('Well?')
    ).content,
  ).toBe('Eve: Well?');
  await expect(testSystem(cluster(url)).recover([eve])).rejects.toThrow('CREATE SCHEMA bullmq AUTHORIZATION');
  await query(admin, 'CREATE SCHEMA bullmq AUTHORIZATION app');
  await expectToWork(url);
});

test('sslmode checks the certificate unless the URL says not to', async () => {
  const [cert, key] = [tempPath('cert'), tempPath('key')];
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'pipe' });
  const secure = await startPostgres({ tls: { cert: readFileSync(cert), key: readFileSync(key) } });
  onTestFinished(secure.stop);
  const url = (await secure.database()).replace('127.0.0.1', 'localhost');
  const isEncrypted = async (parameters) => {
    const name = `${Math.random()}`;
    const store = postgres(`${url}?${parameters}&application_name=${name}`);
    const sql = 'SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1';
    return store
      .get('run')
      .then(async () => (await query(url, sql, [name]))[0].ssl)
      .finally(() => store.close());
  };
  for (const parameters of ['', 'sslmode=disable']) expect(await isEncrypted(parameters)).toBe(false);
  for (const parameters of ['sslmode=no-verify', 'sslmode=require&uselibpqcompat=true']) {
    expect(await isEncrypted(parameters)).toBe(true);
  }
  for (const mode of ['prefer', 'require', 'verify-full']) {
    const error = await failureOf(isEncrypted(`sslmode=${mode}`));
    expect(error).toMatchObject({ code: 'store', message: expect.stringMatching(/self-signed.*sslrootcert/) });
  }
  await expectToWork(`${url}?sslmode=verify-full&sslrootcert=${cert}`);
});
