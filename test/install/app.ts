import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { inject } from 'vitest';
import { writeFiles } from '../recipes/recipe.ts';

/** A user's project with these files, and with the tarball and these packages installed. */
export async function appWith(name, files, packages = []) {
  const tarball = inject('tarball');
  const cwd = writeFiles(join(dirname(tarball), name), { 'package.json': '{ "type": "module" }', ...files });
  const run = execa({ cwd, preferLocal: true, env: { NEXT_TELEMETRY_DISABLED: '1' } });
  await run`npm install --no-audit --no-fund ${tarball} ${packages}`;
  return { cwd, run };
}
