import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort, unprivileged } from './postgres.ts';

/** A PgBouncer in front of this database, until the test ends. Resolves with the URL through it. */
export async function behindPgBouncer(direct, { mode = 'session', settings = [] } = {}) {
  const [url, port, folder] = [new URL(direct), await freePort(), mkdtempSync(join(tmpdir(), 'rolechart-pgbouncer-'))];
  const config = [
    ...['[databases]', `* = host=127.0.0.1 port=${url.port}`],
    ...['[pgbouncer]', 'listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', `pool_mode = ${mode}`],
    ...['auth_type = plain', 'auth_file = users', 'default_pool_size = 40', ...settings],
  ];
  const files = { 'config.ini': config.join('\n'), users: `"${url.username}" "${url.password}"\n` };
  const child = spawn('pgbouncer', ['config.ini'], {
    ...unprivileged(folder, files),
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  onTestFinished(async () => {
    if (child.kill('SIGKILL')) await once(child, 'close');
    rmSync(folder, { recursive: true });
  });
  await new Promise((resolve, reject) => {
    let log = '';
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-2000);
      if (log.includes('process up')) resolve();
    });
    child.on('error', reject).on('exit', () => reject(new Error(`PgBouncer did not start:\n${log}`)));
  });
  url.port = port;
  return url.href;
}
