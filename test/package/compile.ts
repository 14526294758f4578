import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** A folder from which the project's packages resolve. */
export function scratchFolder() {
  mkdirSync(join(root, '.scratch'), { recursive: true });
  const folder = mkdtempSync(join(root, '.scratch/'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** What strict TypeScript finds wrong with these files, and with those that `include` matches. */
export function typeErrors(files, include = []) {
  const folder = scratchFolder();
  for (const [name, code] of Object.entries(files)) writeFileSync(join(folder, name), code);
  const config = {
    extends: join(root, 'tsconfig.json'),
    compilerOptions: { noEmit: true, declaration: false, moduleDetection: 'force' },
    include: ['.', ...include.map((path) => join(root, path))],
    // It runs in a browser, and has settings of its own.
    exclude: [join(root, 'examples/support/page')],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const { stdout, stderr } = spawnSync(process.execPath, [tsc, '-p', folder, '--pretty', 'false'], {
    encoding: 'utf8',
  });
  return `${stdout}${stderr}`.split('\n').filter(Boolean);
}
