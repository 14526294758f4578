import { simpleGit } from 'simple-git';
import { RolechartError } from '../../runtime/api/errors.ts';

interface GitOptions {
  /** Exit codes that are an answer, such as "no match". */
  answers?: readonly number[];
  input?: string;
  config?: string[];
  /** Runs the repository's hooks. */
  hooks?: boolean;
}

const IDENTITY = ['AUTHOR', 'COMMITTER'].flatMap((who) => ['NAME', 'EMAIL', 'DATE'].map((key) => `GIT_${who}_${key}`));

/** simple-git waits 50 ms after a command that prints nothing, so callers prefer forms that always print. */
export async function git(dir: string, args: string[], options: GitOptions = {}): Promise<string> {
  const { answers, input, config = [], hooks } = options;
  try {
    const client = simpleGit({
      baseDir: dir,
      config: [
        // A hook could run code that a model wrote, with the user's whole environment.
        ...(hooks ? [] : ['core.hooksPath=/dev/null']),
        // So could the settings of a folder that a model has made to look like a bare repository.
        'safe.bareRepository=explicit',
        ...config,
      ],
      allowConfig: ['core.hooksPath', 'safe.bareRepository'],
      allowEnvironment: [...IDENTITY, 'GIT_CONFIG_GLOBAL', 'GIT_CONFIG_NOSYSTEM'],
      completion: { onClose: true, onExit: false },
      input: () => input,
      // By itself, simple-git takes a failure that prints nothing for a success.
      errors: (error, { exitCode, stdErr, stdOut }) =>
        exitCode === 0 || answers?.includes(exitCode) ? undefined : (error ?? Buffer.concat([...stdErr, ...stdOut])),
    });
    return await client.raw(args);
  } catch (cause) {
    const { message } = cause as Error;
    const reason = message.includes('spawn git ENOENT') ? 'git is not installed' : message.trim();
    const command = args.find((arg) => !arg.startsWith('-'));
    throw new RolechartError('git', `git ${command} failed in ${dir}: ${reason}`, { cause });
  }
}

export const entries = (output: string): string[] => output.split('\0').filter(Boolean);

/** Makes a name such as `[id].js` stand for itself alone. */
export const literal = (path: string): string => `:(literal)${path}`;

/** Those of the paths that an ignore rule matches, whether or not they exist or are tracked. */
export async function ignoredAmong(dir: string, paths: readonly string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const query = ['check-ignore', '--no-index', '--verbose', '--non-matching', '--stdin', '-z'];
  // Four fields for each path: the file of the rule, its line, its pattern, and the path.
  const fields = (await git(dir, query, { answers: [1], input: paths.join('\0') })).split('\0');
  return new Set(paths.filter((_, at) => /^[^!]/.test(fields[4 * at + 2] ?? '')));
}
