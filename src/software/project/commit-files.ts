import type { Project, SoftwareOutput, Written } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { currentVersion } from './files.ts';
import { entries, git, ignoredAmong, literal } from './git.ts';
import { currentBranch, findRepository, outOfReach, standingLock, unfinishedWork } from './repository.ts';

type Place = Pick<Project, 'dir' | 'head' | 'branch'>;

export interface CommitOptions {
  /** Whether a path is left out if git ignores it. */
  mayBeIgnored(path: string): boolean;
  /** Runs the repository's hooks. */
  hooks?: boolean;
  /** A branch to make for the commit, if there is anything to commit. */
  newBranch?: string;
  /** Called before the index changes, with the commit that is checked out. */
  beforeStaging?(head: string | null, paths: readonly string[]): Promise<void>;
}

const fault = (message: string): RolechartError => new RolechartError('git', message);

async function settingsOf(dir: string): Promise<{ identity: string[]; signs: boolean }> {
  const settings = entries(await git(dir, ['config', '--list', '-z']));
  const last = (key: string): string | undefined =>
    settings.findLast((setting) => `${setting}\n`.startsWith(`${key}\n`))?.slice(key.length + 1);
  const identity = Object.entries({ 'user.name': 'Rolechart', 'user.email': 'rolechart@localhost' })
    .filter(([key]) => !last(key))
    .map(([key, value]) => `${key}=${value}`);
  return { identity, signs: /^(?:true|yes|on|1|)$/i.test(last('commit.gpgsign') ?? 'false') };
}

/** Makes a commit that no branch leads to, and so meets what would stop the real one: a lock, a key, a full disk. */
export async function rehearseCommit({ dir, branch = null }: Place): Promise<void> {
  const [lock, { identity, signs }, tree] = await Promise.all([
    standingLock(dir, branch),
    settingsOf(dir),
    git(dir, ['hash-object', '-t', 'tree', '/dev/null']),
  ]);
  if (lock) throw fault(lock);
  const command = ['commit-tree', ...(signs ? ['-S'] : []), '-m', 'Can Rolechart commit here?', tree.trim()];
  await git(dir, command, { config: identity }).catch((error: Error) => {
    throw fault(`A trial commit failed, so the run's own would too. ${error.message}`);
  });
}

/** Returns the commit that is checked out, if the run's commit belongs on top of it. */
async function assertInPlace({ dir, head: base, branch }: Place): Promise<string | null> {
  const [repository, now] = await Promise.all([findRepository(dir), currentBranch(dir)]);
  if (!repository) throw fault(`${dir} is no longer in a git repository.`);
  const problem = (await unfinishedWork(dir, repository)) ?? (await standingLock(dir, now));
  if (problem) throw fault(problem);
  const { head } = repository;
  // Runs that release 0.1.0 stored do not know their branch.
  if (branch === undefined) return head;
  const hasLeft = async (): Promise<boolean> =>
    head !== base && (await git(dir, ['merge-base', `${base}`, 'HEAD'], { answers: [1] })).trim() !== base;
  if (now !== branch || (branch === null && (await hasLeft()))) {
    const [began, found] = [branch ?? base, now ?? head];
    throw fault(
      `The run began on ${began}, and ${found} is checked out now. Nothing was committed. Check out ${began}.`,
    );
  }
  return head;
}

/**
 * Commits these files and no others, and leaves what else is staged as it is. It can be repeated after any fault, and
 * after a crash it finds the commit that it made.
 */
export async function commitFiles(
  place: Place,
  written: Written,
  message: string,
  { mayBeIgnored, hooks, newBranch, beforeStaging }: CommitOptions,
): Promise<Pick<SoftwareOutput, 'changed' | 'commit'>> {
  const { dir, head: base } = place;
  const paths = Object.keys(written);
  const [ignored, { identity }] = await Promise.all([ignoredAmong(dir, paths.filter(mayBeIgnored)), settingsOf(dir)]);
  const ours = paths.filter((path) => !ignored.has(path));
  if (ours.length === 0) return { changed: [], commit: null };
  const hasBranched = newBranch !== undefined && (await currentBranch(dir)) === newBranch;
  const [head, [hidden]] = await Promise.all([
    assertInPlace(hasBranched ? { ...place, branch: newBranch } : place),
    outOfReach(dir, ours),
  ]);
  if (hidden) throw fault(`${hidden[0]} cannot be committed: ${hidden[1]}.`);
  const namesIn = async (...command: string[]): Promise<string[]> =>
    entries(
      await git(dir, [...command, '--name-only', '--no-renames', '--relative', '-z', '--', ...ours.map(literal)]),
    );

  await beforeStaging?.(head, ours);
  // Unlike `git add`, this takes a deleted file that git never knew.
  await git(dir, ['update-index', '--add', '--remove', '--verbose', '-z', '--stdin'], {
    input: `${ours.join('\0')}\0`,
  });
  const changed = await namesIn('diff', '--cached');
  // Ours from before a crash, or the user's own commits of these files.
  const range = base ? `${base}..HEAD` : 'HEAD';
  const earlier = head === base ? [] : await namesIn('log', '--root', '--format=', '--no-show-signature', range);
  const present = new Set([...changed, ...earlier]);
  const lost = ours.find((path) => !present.has(path) && currentVersion(dir, path) !== written[path]);
  if (lost) {
    throw fault(`The run's change to ${lost} is gone, as after "git stash". Nothing was committed. Bring it back.`);
  }

  if (changed.length === 0) {
    if (earlier.length === 0) return { changed, commit: null };
    const commit = await git(dir, ['rev-list', '-1', range, '--', ...ours.map(literal)]);
    return { changed: [...present].sort(), commit: commit.trim() };
  }
  if (newBranch !== undefined && !hasBranched) await git(dir, ['switch', `--create=${newBranch}`]);
  const command = ['commit', '--only', '--cleanup=whitespace', '--file=-', '--', ...changed.map(literal)];
  await git(dir, command, { input: message, config: identity, hooks });
  // A hook that stages a file does so in the index of that commit alone, and the user's would then take it back.
  if (hooks) await git(dir, ['reset', '--quiet', '--', ...changed.map(literal)]);
  return { changed, commit: (await git(dir, ['rev-parse', 'HEAD'])).trim() };
}
