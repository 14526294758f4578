import { existsSync } from 'node:fs';
import { lstat, mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { execa } from 'execa';
import { RolechartError } from '../../runtime/api/errors.ts';
import { type Environment, withoutSecrets } from './environment.ts';
import { INSTALL_PROGRAMS, libraryFor, unavailable } from './library.ts';
import { existing, fileRules, isWithin, leadsThrough, survey } from './rules.ts';
import { type Outcome, runShell, type ShellOptions } from './shell.ts';

export interface ConfinedOptions extends Pick<ShellOptions, 'timeoutMs' | 'signal' | 'maxOutput'> {
  /** The folder that the command may change. */
  project: string;
  /** The folder that the project is a copy of, and has links into. It can be read as if it were the project. */
  origin?: string;
  /** Default: the project. */
  cwd?: string;
  /** Such as `registry.npmjs.org`, `*.pypi.org` or `10.0.0.5:8080`. With none, there is no network. */
  hosts?: readonly string[];
  /** Added to the harmless part of this process's environment. */
  env?: Environment;
  /** More folders that it may change, such as the one for a test report. */
  writable?: readonly string[];
}

/** Errors that the sandbox causes, and the way around each. */
const HINTS: readonly (readonly [RegExp, string])[] = [
  [
    /listen EPERM/,
    'The sandbox allows no Unix sockets. Listen on 127.0.0.1, and in place of "tsx" run "node --import tsx".',
  ],
  [
    /: unsupported file type/,
    'The sandbox hides that file, so git cannot compare it. Name the other paths: git diff -- <paths>.',
  ],
];

export const quoted = (words: readonly string[]): string =>
  words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');

/** A command may have taken the right to write from what it made. */
async function remove(path: string): Promise<void> {
  const attempt = (): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 3 });
  await attempt().catch(async () => {
    await execa('chmod', ['u+w', dirname(path)], { reject: false });
    if (!(await lstat(path)).isSymbolicLink()) await execa('chmod', ['-R', 'u+rwx', path], { reject: false });
    await attempt();
  });
}

async function withTemporaryFolder<Value>(use: (folder: string) => Promise<Value>): Promise<Value> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'rolechart-')));
  return use(folder).finally(() => remove(folder));
}

/**
 * Runs shell text in the operating system's sandbox. The library keeps its rules in a global, so each command gets a
 * process of its own. That starts in a private folder, because it puts stand-ins for protected files where it starts.
 */
export async function runConfined(command: string, options: ConfinedOptions): Promise<Outcome> {
  const { cwd = options.project, origin, hosts = [], writable = [], ...limits } = options;
  const project = await realpath(options.project);
  if (isWithin(project, await realpath(homedir()).catch(homedir))) {
    throw unavailable(`Commands cannot be confined to ${project}, since it holds your home folder and its keys.`);
  }

  const library = libraryFor(project);

  return withTemporaryFolder(async (folder) => {
    const [own, temporary, signs] = [join(folder, 'own'), join(folder, 'tmp'), join(folder, 'signs')];
    await Promise.all([own, temporary, signs].map((path) => mkdir(path)));
    const inherited = withoutSecrets(process.env);
    const { rules, repositories } = await fileRules(project, inherited, {
      readable: [library, own],
      writable: [temporary, signs, ...writable],
      origin: origin && (await realpath(origin)),
    });
    const filesystem = Object.entries(rules).map(([name, paths]) => [
      name,
      paths.map((path) => ({ path, literal: true })),
    ]);
    // The last two are for macOS, which has no loopback of the command's own.
    const network = {
      allowedDomains: hosts,
      deniedDomains: [],
      allowLocalBinding: true,
      allowUnixSockets: [temporary],
    };
    await writeFile(join(own, 'rules.json'), JSON.stringify({ network, filesystem: Object.fromEntries(filesystem) }));

    const variables = Object.entries({ ...variablesInside(project, temporary, hosts), ...options.env })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => `${name}=${value}`);
    const started = join(signs, 'started');
    // The last `exit` keeps a shell around the command: the library takes a death by SIGTERM for a success.
    const script = `: >${quoted([started])}; cd ${quoted([cwd])} && ${quoted(['env', ...variables, 'sh', '-c', command])}; exit $?`;
    await writeFile(join(own, 'command.sh'), script);
    const launch = [process.execPath, join(library, 'dist/cli.js'), '--settings', 'rules.json'];

    try {
      const outcome = await runShell(quoted([...launch, '-c', quoted(['sh', join(own, 'command.sh')])]), {
        ...limits,
        cwd: own,
        // The user's proxy is for the library, which gives the command its own. The project's programs come first
        // in the PATH of `npm run`, and must not stand in for those that set the sandbox up.
        env: { ...inherited, ...proxyVariables(), PATH: searchPath(project, false), TMPDIR: own },
      });
      if (!outcome.timedOut && !existsSync(started)) {
        const advice = outcome.output.includes('allowedDomains') ? '' : INSTALL_PROGRAMS;
        throw unavailable(`The sandbox cannot start: ${outcome.output}${advice}`);
      }
      const hints = HINTS.filter(([error]) => error.test(outcome.output)).map(([, hint]) => hint);
      return { ...outcome, output: [outcome.output, ...hints].join('\n\n') };
    } finally {
      await removeNewRepositories(project, repositories);
    }
  });
}

function variablesInside(project: string, temporary: string, hosts: readonly string[]): Environment {
  // Only the command's own loopback is reached directly. An allowed host is behind the proxy, wherever it is.
  const direct = ['localhost', '127.0.0.1', '::1'].filter((name) => !hosts.some((host) => host.split(':')[0] === name));
  return {
    PATH: searchPath(project, true),
    TMPDIR: temporary,
    XDG_CACHE_HOME: join(temporary, 'cache'),
    npm_config_cache: join(temporary, 'cache/npm'),
    GOCACHE: join(temporary, 'cache/go'),
    // The project is a mount of its own, and its repository may lie above it.
    GIT_DISCOVERY_ACROSS_FILESYSTEM: '1',
    NO_PROXY: direct.join(','),
    no_proxy: direct.join(','),
  };
}

const proxyVariables = (): Environment =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(?:https?|no)_proxy$/i.test(name)));

/** With links resolved, since one that lies in a hidden folder is not there for the command. */
const searchPath = (project: string, withProject: boolean): string =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => (leadsThrough(project, folder) ? (withProject ? [folder] : []) : existing([folder])))
    .join(delimiter);

/** A repository's settings can name programs, which the next `git status` would run outside the sandbox. */
async function removeNewRepositories(project: string, known: readonly string[]): Promise<void> {
  const made = (await survey(project)).repositories.filter((path) => !known.includes(path));
  await Promise.all(made.map(remove));
}

let works = false;

/** Why commands cannot be confined here, with what to install, or `undefined` if they can. It tries one. */
export async function sandboxProblem(): Promise<string | undefined> {
  try {
    if (!works) await withTemporaryFolder((project) => runConfined('true', { project, timeoutMs: 60_000 }));
    works = true;
    return undefined;
  } catch (error) {
    if (error instanceof RolechartError && error.code === 'sandbox_unavailable') return error.message;
    throw error;
  }
}
