import { appendFileSync, existsSync, lstatSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Project, Version, Written } from '../../../machines/software/types.ts';
import { digest } from '../../runtime/base/json.ts';

const logOf = ({ backupDir }: Project): string => join(backupDir, 'writes.jsonl');

/** Notes what a file is about to become. An undo goes by this, since a run that was killed has no result. */
export function logWrite(project: Project, path: string, version: Version): void {
  mkdirSync(project.backupDir, { recursive: true });
  appendFileSync(logOf(project), `${JSON.stringify([path, version])}\n`);
}

/** Every version that the run has given each file. */
export function loggedWrites(project: Project): Map<string, Version[]> {
  const writes = new Map<string, Version[]>();
  // A last line with no end was cut short, and its write never began.
  const lines = existsSync(logOf(project)) ? readFileSync(logOf(project), 'utf8').split('\n').slice(0, -1) : [];
  for (const [path, version] of lines.map((line) => JSON.parse(line) as [string, Version])) {
    writes.set(path, [...(writes.get(path) ?? []), version]);
  }
  return writes;
}

/** The version of any file, text or not. */
export function versionOnDisk(dir: string, path: string): Version {
  const found = lstatSync(join(dir, path), { throwIfNoEntry: false });
  return found ? digest(found.isFile() ? readFileSync(join(dir, path), 'utf8') : '\0').slice(0, 16) : null;
}

/** Runs a program of the user's that may reformat the run's files. Their new versions then count as the run's. */
export async function rewrittenBy<Result>(
  project: Project,
  written: Written,
  action: () => Promise<Result>,
): Promise<{ result: Result; versions: Written }> {
  const isAsLeft = (path: string): boolean => versionOnDisk(project.dir, path) === written[path];
  const untouched = Object.keys(written).filter(isAsLeft);
  const result = await action();
  const versions = untouched
    .filter((path) => !isAsLeft(path))
    .map((path) => [path, versionOnDisk(project.dir, path)] as const);
  for (const [path, version] of versions) logWrite(project, path, version);
  return { result, versions: Object.fromEntries(versions) };
}
