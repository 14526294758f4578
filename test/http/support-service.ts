import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

/** Runs examples/support/main.ts as its own process. The staff's token is `staff`, and `paid` has the refunds that it prints. */
export async function supportService(dir, port = '0') {
  const child = spawn(process.execPath, ['--import', 'tsx', 'examples/support/main.ts'], {
    cwd: fileURLToPath(new URL('../..', import.meta.url)),
    env: { ...process.env, OPENAI_API_KEY: '', DATA_DIR: dir, PORT: port, STAFF_TOKEN: 'staff' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(child, 'close');
  const stop = async (signal) => {
    child.kill(signal);
    return (await ended)[0];
  };
  onTestFinished(() => stop('SIGKILL'));
  const paid = [];
  createInterface(child.stdout).on('line', (line) => line.startsWith('{') && paid.push(JSON.parse(line)));
  const [output] = await Promise.race([once(child.stdout, 'data'), ended]);
  const url = new URL(/http:\S+/.exec(output)[0]);
  return { url: url.origin, port: url.port, stop, paid };
}
