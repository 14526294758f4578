import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Project, Version, Written } from '../../../machines/software/types.ts';
import { saveFile } from './files.ts';
import { existsSafely } from './paths.ts';

/** The folders from the source folder down to a Python file. A `src` above a package is not one itself. */
function packagesOf(sourceDir: string, path: string): string[] {
  const names = path.endsWith('.py') ? path.split('/').slice(0, -1) : [];
  return names
    .map((_, depth) => names.slice(0, depth + 1).join('/'))
    .filter((folder) => sourceDir === '.' || `${folder}/`.startsWith(`${sourceDir}/`))
    .filter((folder) => folder !== 'src' || names.length === 1);
}

/** Gives the packages of a Python file their `__init__.py`, but for those that are `listed` to be written. */
export function addPackageMarkers(project: Project, path: string, listed: ReadonlySet<string>): Written {
  const written: Record<string, Version> = {};
  for (const folder of packagesOf(project.sourceDir, path)) {
    const marker = `${folder}/__init__.py`;
    const found = existsSafely(project.dir, marker) && statSync(join(project.dir, marker));
    // An empty one that is newer than the run is its own, from before a crash, and belongs in its commit.
    const isOurs = !found || (found.size === 0 && Math.floor(found.mtimeMs) > project.startedAt);
    if (isOurs && !listed.has(marker)) written[marker] = saveFile(project, marker, '', null);
  }
  return written;
}
