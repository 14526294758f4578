import { copyFileSync, existsSync, readdirSync, rmdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { backupOf, readBackup } from './files.ts';
import { entries, git, literal } from './git.ts';
import { currentBranch, findRepository, unfinishedWork } from './repository.ts';
import { changedAmong, restore, textIn } from './snapshot.ts';
import { restoreStaged, stagedPatchOf } from './staged.ts';
import { foldersAbove } from './test-command.ts';
import { loggedWrites, versionOnDisk } from './write-log.ts';

export interface Undone {
  /** The files that are as they were before the run again. */
  restored: string[];
  /** The commit that was taken off its branch. */
  commit: string | null;
}

const refused = (why: string): RolechartError => new RolechartError('cannot_undo', `${why} Nothing was undone.`);

/** Whether the run's commit is there to be taken back. Throws if that would rewrite what came after it, or is public. */
async function isOnTop(project: Project, commit: string, head: string | null): Promise<boolean> {
  const { dir, branch = null, newBranch: own = branch } = project;
  const holders = await git(dir, ['for-each-ref', '--format=%(refname)', `--contains=${commit}`], { answers: [129] });
  const revert = `Use: git revert ${commit.slice(0, 7)}.`;
  if (/^refs\/remotes\//m.test(holders)) throw refused(`The run's commit has been pushed. ${revert}`);
  if (head === commit) {
    if ((await currentBranch(dir)) === own) return true;
    const where = own ?? 'a detached HEAD';
    throw refused(
      `The run committed on ${where}, which is not checked out. Check it out, or ${revert.replace('U', 'u')}`,
    );
  }
  if (!/^refs\/heads\//m.test(holders)) return false;
  throw refused(
    `The run's commit is not the last one of what is checked out. Check its branch out, or ${revert.replace('U', 'u')}`,
  );
}

async function dropCommit({ dir, branch, newBranch }: Project, commit: string): Promise<void> {
  const tip = async (name: string): Promise<string> =>
    (await git(dir, ['rev-parse', '--quiet', '--verify', name], { answers: [1] })).trim();
  const parent = await tip(`${commit}^`);
  await git(dir, ['update-ref', '-m', 'rolechart undo', ...(parent ? ['HEAD', parent] : ['-d', 'HEAD']), commit]);
  if (!branch || !newBranch || (await currentBranch(dir)) !== newBranch) return;
  if ((await tip(`refs/heads/${branch}`)) !== parent) return;
  await git(dir, ['symbolic-ref', 'HEAD', `refs/heads/${branch}`]);
  await git(dir, ['update-ref', '-d', `refs/heads/${newBranch}`]);
}

/** Takes back a run's commit and its changes, and brings back what was uncommitted before it. It loses no later edit. */
export async function undoRun(project: Project, commit: string | null): Promise<Undone> {
  const { dir, snapshot } = project;
  if (!snapshot) throw refused('This run is from a release that kept no snapshot.');
  const repository = existsSync(dir) ? await findRepository(dir) : undefined;
  if (!repository) throw refused(`There is no git repository at ${dir}.`);
  const isKept = (await git(dir, ['cat-file', '-t', snapshot], { answers: [128] })).trim() === 'tree';
  const writes = loggedWrites(project);
  if (!isKept || (commit && writes.size === 0)) throw refused("The run's snapshot has been cleaned away.");
  const unfinished = await unfinishedWork(dir, repository);
  if (unfinished) throw refused(unfinished);
  const paths = [...writes.keys()];
  if (paths.length === 0) return { restored: [], commit: null };

  const isCommitted = commit !== null && (await isOnTop(project, commit, repository.head));
  // A commit that failed has left the run's files staged.
  const isStaged = commit === null && repository.head === project.head && existsSync(stagedPatchOf(project));
  const files = await changedAmong(project, paths);
  const names = ['--name-only', '--relative', '-z', '--', ...paths.map(literal)];
  const edited = new Set([
    ...files.map(({ path }) => path).filter((path) => !writes.get(path)?.includes(versionOnDisk(dir, path))),
    ...(isCommitted ? entries(await git(dir, ['diff', '--cached', ...names])) : []),
    ...(isStaged ? entries(await git(dir, ['diff', ...names])) : []),
  ]);
  if (edited.size > 0) throw refused(`That would lose later edits to ${[...edited].slice(0, 10).join(', ')}.`);

  if (isCommitted) await dropCommit(project, commit);
  await restore(dir, snapshot, files);
  for (const { path, existed } of files) {
    // Git may convert line ends on the way. The backup has the very bytes.
    const backup = readBackup(project, path);
    if (existed && backup !== null && backup === (await textIn(project, path)))
      copyFileSync(backupOf(project, path), join(dir, path));
    for (const folder of foldersAbove(path)
      .slice(0, -1)
      .map((name) => join(dir, name))) {
      if (existsSync(folder) && readdirSync(folder).length === 0) rmdirSync(folder);
    }
  }
  if (isCommitted || isStaged) await restoreStaged(project, paths);
  return { restored: files.map(({ path }) => path), commit: isCommitted ? commit : null };
}
