import { existsSync, mkdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../../../machines/software/types.ts';
import { entries, literal } from './git.ts';
import { EMPTY_TREE, gitIn } from './snapshot.ts';

// A commit replaces what the user had staged of the run's files. A patch keeps it, since git prunes loose objects.

export const stagedPatchOf = ({ backupDir }: Project): string => join(backupDir, 'staged.patch');

/** Returns the files whose staged text is neither committed nor in the snapshot. */
export async function keepStaged(project: Project, head: string | null, paths: readonly string[]): Promise<string[]> {
  const { dir, snapshot, backupDir } = project;
  const patch = stagedPatchOf(project);
  // When a commit is tried again, the index has the run's text already.
  if (!snapshot || existsSync(patch)) return [];
  const against = (tree: string, ...flags: string[]): Promise<string> =>
    gitIn(dir)(['diff-index', '--cached', ...flags, tree, '--', ...paths.map(literal)]);
  mkdirSync(backupDir, { recursive: true });
  await against(head ?? EMPTY_TREE, '--binary', `--output=${patch}.new`);
  renameSync(`${patch}.new`, patch);
  if (statSync(patch).size === 0) return [];
  const namesAgainst = async (tree: string): Promise<string[]> =>
    entries(await against(tree, '--name-only', '--relative', '-z'));
  const unlikeSnapshot = new Set(await namesAgainst(snapshot));
  return (await namesAgainst(head ?? EMPTY_TREE)).filter((path) => unlikeSnapshot.has(path));
}

/** Gives these files the entries in the index that they had before the commit. */
export async function restoreStaged(project: Project, paths: readonly string[]): Promise<void> {
  const git = gitIn(project.dir);
  const patch = stagedPatchOf(project);
  await git(['reset', '--quiet', '--', ...paths.map(literal)]);
  if (statSync(patch, { throwIfNoEntry: false })?.size) await git(['apply', '--cached', '--whitespace=nowarn', patch]);
  rmSync(patch, { force: true });
}
