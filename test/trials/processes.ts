import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Runs a file of this repository with none of the user's variables. `ready` resolves at its first output. */
export function start(file, args, env) {
  const child = spawn(process.execPath, [...(file.endsWith('.ts') ? ['--import', 'tsx'] : []), file, ...args], {
    cwd: root,
    env: {
      PATH: process.env.PATH,
      TMPDIR: tmpdir(),
      TSX_TSCONFIG_PATH: 'tsconfig.json',
      GIT_CONFIG_NOSYSTEM: '1',
      ...env,
    },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  const early = ended.then(({ stderr }) => Promise.reject(new Error(`${file} ended before it was ready:\n${stderr}`)));
  const ready = Promise.race([once(child.stdout, 'data'), early]);
  ready.catch(() => {});
  return { child, ended, ready };
}

/** Makes one file of a program, in a folder of its own. It starts several times as quickly as through tsx. */
export async function bundled(file) {
  const folder = mkdtempSync(join(tmpdir(), 'rolechart-bundle-'));
  const outfile = join(folder, 'program.mjs');
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'));
  symlinkSync(join(root, 'src/software/prompts'), join(folder, 'prompts'));
  const banner = { js: "const require = (await import('node:module')).createRequire(import.meta.url);" };
  const options = { bundle: true, platform: 'node', format: 'esm', external: ['@photostructure/sqlite'], banner };
  await build({ entryPoints: [join(root, file)], outfile, ...options });
  return outfile;
}

/** Numbers from 0 to 1 that are the same for the same seed. */
export function randomFrom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}
