import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';

const DEBIAN = '/usr/lib/postgresql';

/** Debian keeps the server's programs off the PATH. */
const program = (name) =>
  existsSync(DEBIAN) ? join(DEBIAN, String(Math.max(...readdirSync(DEBIAN).map(Number))), 'bin', name) : name;

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export async function query(url, sql, values) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** PostgreSQL and PgBouncer refuse to run as root. Gives the files to whoever runs them, and returns how to spawn. */
export function unprivileged(folder, files) {
  const idOfNobody = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  const user = process.getuid() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined;
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o600 });
  if (user) for (const name of ['.', ...Object.keys(files)]) chownSync(join(folder, name), user.uid, user.gid);
  return { ...user, cwd: folder, env: { PATH: `${process.env.PATH}:/usr/sbin` } };
}

/** A PostgreSQL server in a temporary folder, on loopback, with a password. `tls` has a `cert` and a `key`. */
export async function startPostgres({ fsync = false, tls = undefined } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-postgres-'));
  const [data, password, port] = [join(folder, 'data'), randomUUID(), await freePort()];
  const options = unprivileged(folder, { password, ...tls });
  const flags = ['--username=test', '--pwfile=password', '--auth=password', '--encoding=UTF8', '--no-sync'];
  execFileSync(program('initdb'), [...flags, data], options);

  let server = null;
  const begin = () =>
    new Promise((resolve, reject) => {
      const settings = ['-D', data, '-p', String(port), '-h', '127.0.0.1', '-k', '', '-c', `fsync=${fsync}`];
      if (tls) settings.push('-l', '-c', `ssl_cert_file=${folder}/cert`, '-c', `ssl_key_file=${folder}/key`);
      server = spawn(program('postgres'), settings, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
      let log = '';
      server.stderr.on('data', (text) => {
        log = (log + text).slice(-2000);
        if (log.includes('ready to accept connections')) resolve();
      });
      server.on('exit', () => reject(new Error(`PostgreSQL did not start:\n${log}`)));
    });
  // SIGQUIT is as a crash: there is no checkpoint, and the next start recovers.
  const crash = () => server.kill('SIGQUIT') && once(server, 'close');
  const urlOf = (database) => `postgres://test:${password}@127.0.0.1:${port}/${database}`;
  let databases = 0;
  await begin();
  return {
    password,
    begin,
    crash,
    /** Stops the server and the process of each connection where they stand. Resolves with how to thaw them. */
    async freeze() {
      const asking = new pg.Client(urlOf('postgres'));
      await asking.connect();
      server.kill('SIGSTOP');
      const { rows } = await asking.query('SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');
      await asking.end();
      const signal = (name) => {
        for (const { pid } of [...rows, server]) process.kill(pid, name);
      };
      signal('SIGSTOP');
      return () => signal('SIGCONT');
    },
    /** Resolves with the URL of a new, empty database. */
    async database() {
      const name = `test_${++databases}`;
      await query(urlOf('postgres'), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async stop() {
      await crash();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
