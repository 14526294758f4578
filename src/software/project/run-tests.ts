import { once } from 'node:events';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import type { TestCommand, TestRun } from '../../../machines/software/qa-context.ts';
import type { Project } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { killTree } from './process-tree.ts';
import { languageRunBy } from './test-command.ts';

const HEAD_CHARS = 3000;
const TAIL_CHARS = 3000;
const NOT_FOUND = 127;

/** A list of what to pass on, because no list of what to hold back knows every secret's name. */
const HARMLESS =
  /^(?:PATH|HOME|USER|LOGNAME|LANG|LC_[A-Z]+|TZ|TMPDIR|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(?:ROOT|VERSION)|GO(?:ROOT|PATH|CACHE|MODCACHE)|(?:CARGO|RUSTUP|JAVA)_HOME|DOTNET_ROOT)$/;

/** The watcher's read ends when this process does, even by SIGKILL, and it then takes the whole group with it. */
const WATCHED = 'exec 3<&0; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & sh -c "$1" 2>&1 </dev/null 3<&-';

function environment({ dir, sourceDir }: Project): Record<string, string | undefined> {
  return {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => HARMLESS.test(name))),
    CI: '1',
    NO_COLOR: '1',
    // Python's cache goes by seconds and sizes, so it can hide a quick repair of the same length.
    PYTHONDONTWRITEBYTECODE: '1',
    PYTHONPATH: [...new Set([dir, join(dir, sourceDir), join(dir, sourceDir, 'src')])].join(delimiter),
  };
}

/** Keeps the start and the end of an output of any length. */
function cappedOutput(): { add(chunk: string): void; text(): string } {
  let head = '';
  let tail = '';
  let length = 0;
  return {
    add(chunk) {
      const room = HEAD_CHARS - head.length;
      head += chunk.slice(0, room);
      tail = (tail + chunk.slice(room)).slice(-TAIL_CHARS);
      length += chunk.length;
    },
    text() {
      const dropped = length - head.length - tail.length;
      return stripVTControlCharacters(
        `${head}${dropped > 0 ? `\n[${dropped} characters left out]\n` : ''}${tail}`,
      ).trim();
    },
  };
}

export async function runTests(
  project: Project,
  { command, cwd }: TestCommand,
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<TestRun> {
  signal.throwIfAborted();
  const child = execa('sh', ['-c', WATCHED, 'sh', command], {
    cwd: join(project.dir, cwd),
    env: environment(project),
    extendEnv: false,
    detached: true,
    buffer: false,
    reject: false,
    stderr: 'ignore',
  });
  const { pid } = child;
  if (pid === undefined) throw new RolechartError('test_command', `The tests cannot start: ${(await child).message}`);
  const output = cappedOutput();
  child.stdout.setEncoding('utf8').on('data', output.add);

  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs);
  await once(child, 'exit', { signal: AbortSignal.any([signal, timeout.signal]) }).catch(() => {});
  clearTimeout(timer);
  await killTree(pid);
  // A daemon that has lost its parent could hold the pipe open for ever.
  await Promise.race([child, sleep(1000, undefined, { ref: false })]);
  child.stdout.destroy();
  signal.throwIfAborted();

  const { exitCode } = child;
  if (exitCode === NOT_FOUND) {
    throw new RolechartError('test_command', `The test command "${command}" was not found.\n${output.text()}`);
  }
  const ending = timeout.signal.aborted
    ? `was stopped after ${timeoutMs / 1000} s`
    : `exited with ${exitCode ?? child.signalCode}`;
  // Without the folder's own path, a model names files as the project does.
  const printed = output.text().replaceAll(`file://${project.dir}/`, '').replaceAll(`${project.dir}/`, '');
  const passed = exitCode === 0 && !timeout.signal.aborted && !languageRunBy(command)?.ranNothing?.test(printed);
  return { passed, report: `The test command ${ending}.\n\n${printed}` };
}
