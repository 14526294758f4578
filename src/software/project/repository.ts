import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { entries, git, literal } from './git.ts';
import { folded } from './paths.ts';

export interface Repository {
  gitDir: string;
  head: string | null;
}

/** The repository that `dir` is the root of, or that tracks files in it. */
export async function findRepository(dir: string): Promise<Repository | undefined> {
  const query = ['rev-parse', '--absolute-git-dir', '--show-prefix', '--quiet', '--verify', 'HEAD'];
  const found = await git(dir, query, { answers: [1, 128] });
  const [gitDir, prefix, head] = found.split('\n');
  // A repository that git will not open, such as another user's, is not to be made anew. This fails with the reason.
  if (!gitDir && existsSync(join(dir, '.git'))) await git(dir, ['status']);
  return gitDir && (!prefix || (await git(dir, ['ls-files'])) !== '') ? { gitDir, head: head || null } : undefined;
}

/** The branch that is checked out, or `null` for a detached HEAD. */
export async function currentBranch(dir: string): Promise<string | null> {
  const ref = await git(dir, ['symbolic-ref', '--quiet', 'HEAD'], { answers: [1] });
  return ref.trim().replace(/^refs\/heads\//, '') || null;
}

/** What the user must finish before a commit of some files only is possible, and harmless. */
export async function unfinishedWork(dir: string, { gitDir, head }: Repository): Promise<string | undefined> {
  if (['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'].some((name) => existsSync(join(gitDir, name)))) {
    return `${dir} is in the middle of a merge, a cherry-pick or a revert. Finish or abort that first.`;
  }
  // Staging such a file would mark its conflict as resolved, and aborting a rebase would drop the run's commit.
  const [conflict] = head ? entries(await git(dir, ['ls-files', '--unmerged', '--full-name', '-z', ':/'])) : [];
  return conflict && `${dir} has a conflict in ${conflict.split('\t')[1]}. Resolve that first.`;
}

/** A lock that would stop a commit. An editor's `git status` holds one for a moment, so it is given two seconds. */
export async function standingLock(dir: string, branch: string | null): Promise<string | undefined> {
  const names = ['index', 'HEAD', ...(branch === null ? [] : [`refs/heads/${branch}`])];
  const answer = await git(dir, ['rev-parse', ...names.flatMap((name) => ['--git-path', `${name}.lock`])]);
  const locks = answer.trimEnd().split('\n');
  const find = (): string | undefined => locks.map((path) => resolve(dir, path)).find(existsSync);
  for (let tries = 0; tries < 20 && find(); tries++) await sleep(100);
  const lock = find();
  return lock && `${lock} is in the way of a commit. If no git command is running, delete it.`;
}

/** Why git would not commit a change to each entry of the index, for those where it would not. */
export async function hiddenEntries(dir: string, pathspecs: readonly string[]): Promise<Map<string, string>> {
  const hidden = new Map<string, string>();
  for (const entry of entries(await git(dir, ['ls-files', '--stage', '-v', '-z', '--', ...pathspecs]))) {
    const [tag = '', mode] = entry.split(' ', 2);
    const path = entry.slice(entry.indexOf('\t') + 1);
    if (mode === '160000') hidden.set(path, 'it belongs to a submodule');
    else if (tag.toUpperCase() === 'S' && !existsSync(join(dir, path))) {
      hidden.set(path, 'it is left out of this sparse checkout (see "git sparse-checkout add")');
    } else if (tag !== 'H' && tag !== 'M') {
      const mark = tag.toUpperCase() === 'S' ? 'skip-worktree' : 'assume-unchanged';
      hidden.set(path, `git is told to overlook its changes (see "git update-index --no-${mark}")`);
    }
  }
  return hidden;
}

/** Those of the paths whose changes git would overlook, or that it knows and the disk lacks, each with the reason. */
export async function outOfReach(dir: string, paths: readonly string[]): Promise<Map<string, string>> {
  if (paths.length === 0) return new Map();
  // The whole of each top folder, because the entry in the way can be above a path or, in another case, beside it.
  const tops = new Set(paths.map((path) => literal(path.split('/', 1)[0] as string)));
  const hidden = [...(await hiddenEntries(dir, [...tops]))];
  const reasons = new Map(hidden.map(([path, reason]) => [folded(path), reason]));
  return new Map(
    paths.flatMap((path) => {
      const names = folded(path).split('/');
      const reason = names.map((_, depth) => reasons.get(names.slice(0, depth + 1).join('/'))).find(Boolean);
      return reason ? [[path, reason] as const] : [];
    }),
  );
}
