import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { git } from '../project/git.ts';
import { isEnvFile } from '../project/paths.ts';
import { type Environment, TOOLCHAIN_VARIABLES } from './environment.ts';

export type FileRules = Record<'denyRead' | 'allowRead' | 'allowWrite' | 'denyWrite', string[]>;

/** The home folder is hidden but for these, because no list of what to hide knows every place of a key. */
const TOOLS_IN_HOME = `.nvm .fnm .volta .bun/bin .deno/bin .asdf .nodenv .pyenv .rbenv .rvm .rustup .sdkman .nix-profile
  .cargo/bin .cargo/registry .cargo/git go/pkg sdk .m2/repository .nuget/packages .local/bin .local/lib .local/pipx
  .local/share/fnm .local/share/mise .local/share/pipx .local/share/pnpm .local/share/uv/python .local/share/uv/tools
  .local/share/virtualenvs .virtualenvs .cache/pypoetry/virtualenvs .cache/node/corepack .cache/ms-playwright
  Library/pnpm Library/Python Library/Caches/ms-playwright .tool-versions .config/git/ignore`.split(/\s+/);

/** Settings that tools need, and that sometimes hold a key. */
const SETTINGS_IN_HOME = ['.npmrc', '.config/pip/pip.conf', '.pip/pip.conf'];
const SETTINGS = /^\.(?:npmrc|yarnrc\.yml|pypirc)$/;
const KEY_FILES = /^(?:\.netrc|\.git-credentials|\.dev\.vars|id_(?:rsa|ecdsa|ed25519))$/;
const CREDENTIAL = /(?:auth|token|password|extraheader)\w*\s*[=:]\s*(?!["']?\$)\S|https?:\/\/[^\s/]+@/i;

const isFile = (path: string): boolean => existsSync(path) && statSync(path).isFile();

const holdsCredential = (path: string): boolean => isFile(path) && CREDENTIAL.test(readFileSync(path, 'utf8'));

export const isWithin = (folder: string, path: string): boolean => `${path}/`.startsWith(join(folder, '/'));

export const existing = (paths: readonly string[]): string[] => [
  ...new Set(paths.filter((path) => isAbsolute(path) && existsSync(path)).map((path) => realpathSync(path))),
];

/** Whether the way to `path` enters the folder, under any of its names. */
export const leadsThrough = (folder: string, path: string): boolean =>
  existing([path]).some((real) => isWithin(folder, real)) ||
  (dirname(path) !== path && leadsThrough(folder, dirname(path)));

function isSecret(path: string): boolean {
  const name = basename(path);
  // A Python environment is often called .env too.
  if (isEnvFile(name)) return !existsSync(join(path, 'pyvenv.cfg'));
  return KEY_FILES.test(name) || (SETTINGS.test(name) && holdsCredential(path));
}

/** Every `.git` and every file of secrets under a folder, ignored or not. */
export async function survey(dir: string): Promise<{ repositories: string[]; secrets: string[] }> {
  const found = { repositories: [] as string[], secrets: [] as string[] };
  const visit = async (folder: string, isInstalled: boolean): Promise<void> => {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
    // Or one command could lock a folder, and the next unlock it and read what the survey has missed.
    if (!entries) found.secrets.push(folder);
    const below = (entries ?? []).flatMap((entry) => {
      const { name } = entry;
      if (name.toLowerCase() === '.git') found.repositories.push(join(folder, name));
      else if (!isInstalled && isSecret(join(folder, name))) found.secrets.push(join(folder, name));
      else if (entry.isDirectory()) return visit(join(folder, name), isInstalled || name === 'node_modules');
      return [];
    });
    await Promise.all(below);
  };
  await visit(dir, false);
  return found;
}

function toolFolders(env: Environment): string[] {
  const programs = [...(env.PATH ?? '').split(delimiter), dirname(process.execPath)];
  // Not all that is beside a `bin`: ~/.cargo and ~/.docker keep their keys there.
  const libraries = programs
    .filter((folder) => basename(folder) === 'bin')
    .flatMap((folder) => ['lib', 'lib64', 'libexec', 'include', 'pyvenv.cfg'].map((name) => join(folder, '..', name)));
  return [
    ...programs,
    ...libraries,
    ...[...TOOLCHAIN_VARIABLES, 'NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE'].flatMap((name) => env[name] ?? []),
    ...TOOLS_IN_HOME.map((name) => join(homedir(), name)),
    ...SETTINGS_IN_HOME.map((name) => join(homedir(), name)).filter((path) => !holdsCredential(path)),
  ];
}

/** The library mounts a readable folder over a writable one inside it, so it is given what lies around that one. */
function around(folder: string, writable: readonly string[]): string[] {
  if (writable.some((path) => isWithin(path, folder))) return [];
  if (!writable.some((path) => isWithin(folder, path))) return [folder];
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => !entry.isSymbolicLink())
    .flatMap(({ name }) => around(join(folder, name), writable));
}

/** What a command in `project` may read and write, and the repositories that lie in the project now. */
export async function fileRules(
  project: string,
  env: Environment,
  { readable, writable, origin }: Record<'readable' | 'writable', readonly string[]> & { origin?: string },
): Promise<{ rules: FileRules; repositories: string[] }> {
  const query = ['rev-parse', '--show-toplevel', '--git-dir', '--git-common-dir'];
  const source = origin ?? project;
  const answer = await git(source, query, { answers: [128] });
  const [top = source, ...gitDirs] = answer.split('\n').flatMap((path) => (path ? resolve(source, path) : []));
  // On Linux a hidden folder is an empty one of the command's own, so tools that insist on /tmp or ~/.cache work.
  const shared = process.platform === 'linux' ? [tmpdir(), '/tmp', '/var/tmp', '/run/user', '/run/secrets'] : [];
  const hidden = existing([homedir(), ...shared]);
  const revealsNothing = (path: string): boolean => !hidden.some((folder) => isWithin(path, folder));
  // A package of a monorepo needs its siblings. A repository of the whole home folder is no monorepo.
  const root = revealsNothing(top) ? top : source;
  const roots = origin ? [root, resolve(project, relative(origin, top))] : [root];
  const found = await Promise.all(roots.map(survey));
  const repositories = found.flatMap((each) => each.repositories);
  const secrets = found.flatMap((each) => each.secrets);
  const configs = [...gitDirs, ...repositories].map((folder) => join(folder, 'config')).filter(holdsCredential);

  // An earlier command could have made a folder in the project a link to anywhere.
  const tools = toolFolders(env).filter((path) => !leadsThrough(project, path) && !leadsThrough(source, path));
  const allowWrite = existing([project, ...writable]);

  const rules = {
    denyRead: existing([...hidden, ...secrets, ...configs]),
    allowRead: existing([...roots, ...gitDirs, ...readable, ...tools])
      .filter(revealsNothing)
      .flatMap((path) => around(path, allowWrite))
      .filter((path) => !secrets.some((secret) => isWithin(secret, path))),
    allowWrite,
    // Git runs husky's own folder of hooks, which is ignored and so in no diff.
    denyWrite: existing([...repositories, ...gitDirs, ...secrets, join(root, '.husky/_'), join(project, '.rolechart')]),
  };
  return { rules, repositories };
}
