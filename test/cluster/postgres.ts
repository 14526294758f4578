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

async function freePort() {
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

/** A PostgreSQL server in a temporary folder, on loopback, with a password. */
export async function startPostgres({ fsync = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-postgres-'));
  const [data, password, port] = [join(folder, 'data'), randomUUID(), await freePort()];
  const idOfNobody = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: idOfNobody('-u'), gid: idOfNobody('-g') } : undefined;
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH } };
  writeFileSync(join(folder, 'password'), password);
  if (user) for (const path of [folder, join(folder, 'password')]) chownSync(path, user.uid, user.gid);
  const flags = ['--username=test', '--pwfile=password', '--auth=password', '--encoding=UTF8', '--no-sync'];
  execFileSync(program('initdb'), [...flags, data], options);

  let server = null;
  const begin = () =>
    new Promise((resolve, reject) => {
      const settings = ['-D', data, '-p', String(port), '-h', '127.0.0.1', '-k', '', '-c', `fsync=${fsync}`];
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
