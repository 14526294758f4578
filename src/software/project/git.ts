import { simpleGit } from 'simple-git';
import type { Commit } from '../../../machines/software-team.ts';
import { RolechartError } from '../../runtime/errors.ts';

interface GitOptions {
  /** Exit codes that are an answer, such as "no match". */
  answers?: readonly number[];
  input?: string;
  config?: string[];
}

const IDENTITY = ['AUTHOR', 'COMMITTER'].flatMap((who) => ['NAME', 'EMAIL', 'DATE'].map((key) => `GIT_${who}_${key}`));

export async function git(dir: string, args: string[], { answers, input, config }: GitOptions = {}): Promise<string> {
  const client = simpleGit({
    baseDir: dir,
    // A hook could run code that a model wrote, with the user's whole environment.
    config: ['core.hooksPath=/dev/null', ...(config ?? [])],
    allowConfig: ['core.hooksPath'],
    allowEnvironment: [...IDENTITY, 'GIT_CONFIG_GLOBAL', 'GIT_CONFIG_NOSYSTEM'],
    completion: { onClose: true, onExit: false },
    input: () => input,
    // By itself, simple-git takes a failure that prints nothing for a success.
    errors: (error, { exitCode, stdErr, stdOut }) =>
      exitCode === 0 || answers?.includes(exitCode) ? undefined : (error ?? Buffer.concat([...stdErr, ...stdOut])),
  });
  return client.raw(args).catch((cause: Error) => {
    const reason = cause.message.includes('spawn git ENOENT') ? 'git is not installed' : cause.message.trim();
    const command = args.find((arg) => !arg.startsWith('-'));
    throw new RolechartError('git', `git ${command} failed in ${dir}: ${reason}`, { cause });
  });
}

export const entries = (output: string): string[] => output.split('\0').filter(Boolean);

/** Makes a name such as `[id].js` stand for itself alone. */
export const literal = (path: string): string => `:(literal)${path}`;

export const resolveCommit = async (dir: string, name: string): Promise<string | null> =>
  (await git(dir, ['rev-parse', '--quiet', '--verify', name], { answers: [1] })).trim() || null;

/** The `.git` folder of the repository that `dir` is the root of, or that tracks files in it. */
export async function findGitDir(dir: string): Promise<string | undefined> {
  const found = await git(dir, ['rev-parse', '--absolute-git-dir', '--show-prefix']).catch((error: Error) => {
    if (/not a git repository/i.test(error.message)) return '';
    throw error;
  });
  const [gitDir, prefix] = found.split('\n');
  return gitDir && (!prefix || (await git(dir, ['ls-files'])) !== '') ? gitDir : undefined;
}

/** Those of the paths that an ignore rule matches, whether or not they exist or are tracked. */
export async function ignoredAmong(dir: string, paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const input = paths.join('\0');
  return new Set(entries(await git(dir, ['check-ignore', '--no-index', '--stdin', '-z'], { answers: [1], input })));
}

async function missingIdentity(dir: string): Promise<string[]> {
  const known = await git(dir, ['config', '--get-regexp', '^user\\.(name|email)$', '.'], { answers: [1] });
  return Object.entries({ 'user.name': 'Rolechart', 'user.email': 'rolechart@localhost' })
    .filter(([key]) => !known.split('\n').some((line) => line.startsWith(`${key} `)))
    .map(([key, value]) => `${key}=${value}`);
}

/**
 * Commits these files and no others, and leaves what else is staged as it is. `base` is the commit that the run began
 * on: when it is repeated after a crash, it finds the commit that it made.
 */
export async function commitFiles(
  dir: string,
  paths: readonly string[],
  message: string,
  base: string | null,
): Promise<Commit> {
  const [ignored, head] = await Promise.all([ignoredAmong(dir, paths), resolveCommit(dir, 'HEAD')]);
  const ours = paths.filter((path) => !ignored.has(path));
  if (ours.length === 0) return { changed: [], commit: null };

  // Unlike `git add`, this takes a deleted file that git never knew.
  await git(dir, ['update-index', '--add', '--remove', '-z', '--stdin'], { input: `${ours.join('\0')}\0` });
  const namesIn = async (command: string[]): Promise<string[]> =>
    entries(
      await git(dir, [...command, '--name-only', '--no-renames', '--relative', '-z', '--', ...ours.map(literal)]),
    );
  const changed = await namesIn(['diff', '--cached']);
  if (changed.length === 0) {
    const committed = head === base ? [] : await namesIn(['diff-tree', '--root', '-r', '--no-commit-id', 'HEAD']);
    return { changed: committed, commit: committed.length > 0 ? head : null };
  }

  const options = { input: message, config: await missingIdentity(dir) };
  await git(dir, ['commit', '--only', '--cleanup=whitespace', '--file=-', '--', ...changed.map(literal)], options);
  return { changed, commit: await resolveCommit(dir, 'HEAD') };
}
