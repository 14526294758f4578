import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

/** Packs the project once for all the files of this folder. */
export default async function pack({ provide }) {
  const root = fileURLToPath(new URL('../..', import.meta.url));
  const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const folder = mkdtempSync(join(tmpdir(), 'rolechart install '));
  await execa({ cwd: root })`npm pack --pack-destination ${folder}`;
  provide('tarball', join(folder, `rolechart-${version}.tgz`));
  return () => rmSync(folder, { recursive: true });
}
