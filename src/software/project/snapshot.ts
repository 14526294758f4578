import { cpSync, existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { execa } from 'execa';
import type { Project } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { plain } from './files.ts';
import { entries } from './git.ts';
import { isEnvFile } from './paths.ts';

// A snapshot is a git tree. It is made with an index of its own, so the user's index and branches never see it.

export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const MAX_UNTRACKED_BYTES = 10_000_000;

/** What tools install or cache, even where no .gitignore says so. */
export const isInstalled = (path: string): boolean =>
  /(?:^|\/)(?:node_modules|__pycache__|\.venv|\.(?:pytest|mypy|ruff)_cache|[^/]+\.egg-info)\//.test(path);

type Git = (args: string[], paths?: readonly string[]) => Promise<string>;

const SETTINGS = ['-c', 'core.hooksPath=/dev/null', '-c', 'safe.bareRepository=explicit', '-c', 'core.quotePath=false'];

/** Not `git()`, which waits 50 ms after each command that prints nothing, as most of these do. */
export const gitIn =
  (dir: string, index?: string): Git =>
  async (args, paths) => {
    const inherited = Object.entries(process.env).filter(([name]) => !/^GIT_(?!CONFIG_)/.test(name));
    const { failed, stdout, stderr, shortMessage } = await execa('git', [...SETTINGS, ...args], {
      cwd: dir,
      env: { ...Object.fromEntries(inherited), GIT_INDEX_FILE: index },
      extendEnv: false,
      input: paths?.map((path) => `${path}\0`).join('') ?? '',
      stripFinalNewline: false,
      reject: false,
    });
    if (failed) throw new RolechartError('git', `git ${args[0]} failed in ${dir}: ${stderr?.trim() || shortMessage}`);
    return stdout;
  };

async function withIndex<Value>(dir: string, use: (git: Git, index: string) => Promise<Value>): Promise<Value> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'rolechart-')));
  const index = join(folder, 'index');
  return use(gitIn(dir, index), index).finally(() => rm(folder, { recursive: true, force: true }));
}

const STAGE = ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'];

const baseOf = ({ snapshot, head }: Pick<Project, 'snapshot' | 'head'>): string => snapshot ?? head ?? EMPTY_TREE;

/** The files as they are now, but for those that are ignored, installed, secret or very large. */
export const takeSnapshot = ({ dir, backupDir }: Project): Promise<string> =>
  withIndex(dir, async (git, index) => {
    const own = join(backupDir, '../../index');
    // Git goes by the time of the index to tell which files may have changed in the same instant.
    if (existsSync(own)) cpSync(own, index, { preserveTimestamps: true });
    const listed = entries(await git(['ls-files', '-zvcmod', '--exclude-standard']));
    const tagged = (tags: RegExp): string[] =>
      listed.flatMap((line) => (tags.test(line) && !isEnvFile(line.slice(2)) ? line.slice(2) : []));
    const sizeOf = (path: string): number => lstatSync(join(dir, path), { throwIfNoEntry: false })?.size ?? 0;
    // Git was told not to look at these.
    const unwatched = tagged(/^[hSs]/).filter((path) =>
      lstatSync(join(dir, path), { throwIfNoEntry: false })?.isFile(),
    );
    const untracked = tagged(/^\?/).filter(
      (path) => !path.endsWith('/') && !isInstalled(path) && sizeOf(path) < MAX_UNTRACKED_BYTES,
    );
    if (unwatched.length > 0) await git(['update-index', '--force-remove', '-z', '--stdin'], unwatched);
    const changed = [...tagged(/^[CR]/), ...unwatched, ...untracked];
    if (changed.length > 0) await git(STAGE, changed);
    return (await git(['write-tree'])).trim();
  });

export interface Difference {
  path: string;
  existed: boolean;
  exists: boolean;
}

export async function differences(dir: string, from: string | null, to: string): Promise<Difference[]> {
  const query = ['diff-tree', '-r', '-z', '--name-status', '--relative', '--ignore-submodules', from ?? EMPTY_TREE, to];
  const fields = entries(await gitIn(dir)(query));
  return fields.flatMap((status, at) =>
    at % 2 ? [] : { path: fields[at + 1] as string, existed: status !== 'A', exists: status !== 'D' },
  );
}

/** A file's text in a snapshot, by default the run's first. */
export async function textIn(
  { dir, ...project }: Project,
  path: string,
  tree = baseOf(project),
): Promise<string | null> {
  const git = gitIn(dir);
  const [, blob] = /^\d+ blob (\w+)/.exec(await git(['--literal-pathspecs', 'ls-tree', tree, '--', path])) ?? [];
  return blob ? plain(await git(['cat-file', 'blob', blob])) : null;
}

/** Puts files back as a snapshot has them. */
export async function restore(dir: string, tree: string, files: readonly Omit<Difference, 'exists'>[]): Promise<void> {
  const kept = files.filter(({ existed }) => existed).map(({ path }) => path);
  await withIndex(dir, async (git) => {
    await git(['read-tree', tree]);
    for (const { path, existed } of files) if (!existed) await rm(join(dir, path), { force: true });
    await git(['checkout-index', '--force', '-z', '--stdin'], kept);
  });
}

/** Runs a query on how these files differ from the run's first snapshot. */
const compare = (project: Project, paths: readonly string[], flags: string[]): Promise<string> =>
  withIndex(project.dir, async (git) => {
    await git(['read-tree', baseOf(project)]);
    await git(STAGE, paths);
    return git(['diff-index', '--cached', '--relative', ...flags, baseOf(project)]);
  });

export const diffOf = (project: Project, paths: readonly string[], linesAround = 3): Promise<string> =>
  compare(project, paths, ['--patch', `--unified=${linesAround}`]);

export async function changedAmong(project: Project, paths: readonly string[]): Promise<Omit<Difference, 'exists'>[]> {
  const fields = entries(await compare(project, paths, ['--name-status', '-z']));
  return fields.flatMap((status, at) => (at % 2 ? [] : { path: fields[at + 1] as string, existed: status !== 'A' }));
}

/** A link between the packages of a workspace is relative, and so leads to the old code in the copy. */
function link(from: string, to: string): void {
  const found = lstatSync(from);
  if (found.isDirectory() && /^(?:node_modules|@.+|\.bin)$/.test(basename(from))) {
    mkdirSync(to, { recursive: true });
    // A runner must write to its cache, and the copy may have no right to the real one.
    for (const name of readdirSync(from).filter((each) => !/^\.(?:vite|cache)/.test(each)))
      link(join(from, name), join(to, name));
  } else if (existsSync(dirname(to)) && !lstatSync(to, { throwIfNoEntry: false })) {
    symlinkSync(found.isSymbolicLink() ? readlinkSync(from) : from, to);
  }
}

/**
 * Lends a copy of the project as the run found it, with today's text of the files in `keeping`. What is ignored, such
 * as installed packages, is linked.
 */
export const withOldCode = <Value>(
  project: Project,
  keeping: readonly string[],
  use: (dir: string) => Promise<Value>,
): Promise<Value> =>
  withIndex(project.dir, async (git, index) => {
    const [top = '', prefix = ''] = (await git(['rev-parse', '--show-toplevel', '--show-prefix'])).split('\n');
    const copy = join(dirname(index), basename(top));
    const whole = gitIn(top, index);
    mkdirSync(join(copy, prefix), { recursive: true });
    await git(['read-tree', baseOf(project)]);
    await git(STAGE, keeping);
    await whole(['checkout-index', '--all', `--prefix=${copy}/`]);
    const others = (...flags: string[]): Promise<string> =>
      whole(['ls-files', '-zo', '--directory', '--exclude-standard', ...flags]);
    const linked = [...entries(await others('--ignored')), ...entries(await others()).filter(isInstalled)];
    for (const path of linked.map((name) => name.replace(/\/$/, ''))) link(join(top, path), join(copy, path));
    await gitIn(copy)(['init', '--quiet', '--template=']);
    return use(join(copy, prefix));
  });
