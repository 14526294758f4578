import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const tsx = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href;

/**
 * Starts the real command, with a home of its own and none of the user's variables. Awaiting it gives
 * `{ code, signal, stdout, stderr }`. Before that it has `child`, and `said(pattern)`, which waits for such output.
 */
export function rolechart(args, { env = {}, input = '', cwd = undefined } = {}) {
  const home = mkdtempSync(join(tmpdir(), 'rolechart-home-'));
  const child = spawn(process.execPath, ['--import', tsx, join(root, 'src/cli/main.ts'), ...args], {
    cwd: cwd ?? home,
    env: {
      PATH: process.env.PATH,
      HOME: home,
      // tsx keeps its cache there.
      TMPDIR: tmpdir(),
      TSX_TSCONFIG_PATH: join(root, 'tsconfig.json'),
      GIT_CONFIG_NOSYSTEM: '1',
      ...env,
    },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
    rmSync(home, { recursive: true, force: true });
  });

  async function said(pattern) {
    for (let over = false; ; over = await Promise.race([once(child, 'output').then(() => false), ended])) {
      const match = pattern.exec(output.stdout + output.stderr);
      if (match) return match;
      if (over) throw new Error(`The command ended without saying ${pattern}:\n${output.stdout}${output.stderr}`);
    }
  }
  return Object.assign(ended, { child, said });
}
