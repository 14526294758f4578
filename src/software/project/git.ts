import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { simpleGit } from 'simple-git';
import type { Commit } from '../../../machines/software/team.ts';
import { RolechartError } from '../../runtime/api/errors.ts';

interface GitOptions {
  /** Exit codes that are an answer, such as "no match". */
  answers?: readonly number[];
  input?: string;
  config?: string[];
}

const IDENTITY = ['AUTHOR', 'COMMITTER'].flatMap((who) => ['NAME', 'EMAIL', 'DATE'].map((key) => `GIT_${who}_${key}`));

/** simple-git waits 50 ms after a command that prints nothing, so callers prefer forms that always print. */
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

/** Those of the paths that an ignore rule matches, whether or not they exist or are tracked. */
export async function ignoredAmong(dir: string, paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const query = ['check-ignore', '--no-index', '--verbose', '--non-matching', '--stdin', '-z'];
  // Four fields for each path: the file of the rule, its line, its pattern, and the path.
  const fields = (await git(dir, query, { answers: [1], input: paths.join('\0') })).split('\0');
  return new Set(paths.filter((_, at) => /^[^!]/.test(fields[4 * at + 2] ?? '')));
}

async function missingIdentity(dir: string): Promise<string[]> {
  const settings = entries(await git(dir, ['config', '--list', '-z']));
  return Object.entries({ 'user.name': 'Rolechart', 'user.email': 'rolechart@localhost' })
    .filter(([key]) => !settings.findLast((setting) => setting.startsWith(`${key}\n`))?.slice(key.length + 1))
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
  mayBeIgnored: (path: string) => boolean,
): Promise<Commit> {
  const [ignored, identity] = await Promise.all([ignoredAmong(dir, paths.filter(mayBeIgnored)), missingIdentity(dir)]);
  const ours = paths.filter((path) => !ignored.has(path));
  if (ours.length === 0) return { changed: [], commit: null };
  const head = async (): Promise<string | null> => (await findRepository(dir))?.head ?? null;
  const namesIn = async (...command: string[]): Promise<string[]> =>
    entries(
      await git(dir, [...command, '--name-only', '--no-renames', '--relative', '-z', '--', ...ours.map(literal)]),
    );

  // Unlike `git add`, this takes a deleted file that git never knew.
  await git(dir, ['update-index', '--add', '--remove', '--verbose', '-z', '--stdin'], {
    input: `${ours.join('\0')}\0`,
  });
  const changed = await namesIn('diff', '--cached');
  if (changed.length === 0) {
    const commit = await head();
    const committed = commit === base ? [] : await namesIn('diff-tree', '--root', '-r', '--no-commit-id', 'HEAD');
    return { changed: committed, commit: committed.length > 0 ? commit : null };
  }

  const command = ['commit', '--only', '--cleanup=whitespace', '--file=-', '--', ...changed.map(literal)];
  await git(dir, command, { input: message, config: identity });
  return { changed, commit: await head() };
}
