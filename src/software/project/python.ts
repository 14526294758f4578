import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Project, Written } from '../../../machines/software/types.ts';
import { saveFile } from './files.ts';
import { existsSafely } from './paths.ts';
import { outOfReach } from './repository.ts';

const MANIFESTS = ['pyproject.toml', 'setup.py', 'setup.cfg', 'Pipfile', 'manage.py', 'package.json'];

/**
 * The folders from the source folder down to a Python file. A project's root, which has its manifest, is no package:
 * a marker there would hide the real one. Nor is a folder above that root, or a `src` above a package.
 */
function packagesOf({ dir, sourceDir }: Project, path: string, listed: ReadonlySet<string>): string[] {
  const names = path.endsWith('.py') ? path.split('/').slice(0, -1) : [];
  const folders = names.map((_, depth) => names.slice(0, depth + 1).join('/'));
  const has = (file: string): boolean => listed.has(file) || existsSync(join(dir, file));
  const root = folders.findLastIndex((folder) => MANIFESTS.some((name) => has(`${folder}/${name}`)));
  return folders
    .slice(root + 1)
    .filter((folder, depth, all) => depth > 0 || basename(folder) !== 'src' || all.length === 1)
    .filter((folder) => sourceDir === '.' || `${folder}/`.startsWith(`${sourceDir}/`));
}

/** Gives the packages of a Python file their `__init__.py`, but for those that are `listed` to be written. */
export async function addPackageMarkers(project: Project, path: string, listed: ReadonlySet<string>): Promise<Written> {
  const markers = packagesOf(project, path, listed)
    .map((folder) => `${folder}/__init__.py`)
    .filter((marker) => {
      const found = existsSafely(project.dir, marker) && statSync(join(project.dir, marker));
      // An empty one that is newer than the run is its own, from before a crash, and belongs in its commit.
      const isOurs = !found || (found.size === 0 && Math.floor(found.mtimeMs) > project.startedAt);
      return isOurs && !listed.has(marker);
    });
  const hidden = await outOfReach(project.dir, markers);
  return Object.fromEntries(
    markers.filter((marker) => !hidden.has(marker)).map((marker) => [marker, saveFile(project, marker, '', null)]),
  );
}
