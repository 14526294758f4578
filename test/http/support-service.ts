import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

/** Runs examples/support/main.ts as its own process. The staff's token is `staff`. */
export async function supportService(dir, port = '0') {
  const child = spawn(process.execPath, ['--import', 'tsx', 'examples/support/main.ts'], {
    cwd: fileURLToPath(new URL('../..', import.meta.url)),
    env: { ...process.env, OPENAI_API_KEY: '', DATA_DIR: dir, PORT: port, STAFF_TOKEN: 'staff' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'exit');
  const stop = async (signal) => {
    child.kill(signal);
    return (await ended)[0];
  };
  onTestFinished(() => stop('SIGKILL'));
  const [output] = await Promise.race([once(child.stdout, 'data'), ended]);
  const url = new URL(/http:\S+/.exec(output)[0]);
  return { url: url.origin, port: url.port, stop };
}

export const refundsIn = (dir, folder = join(dir, 'refunds')) =>
  existsSync(folder) ? readdirSync(folder).map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8'))) : [];
