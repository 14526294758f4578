import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { RolechartError } from '../../runtime/api/errors.ts';
import { killTree } from '../project/process-tree.ts';
import type { Environment } from './environment.ts';

export interface ShellOptions {
  cwd: string;
  /** The command's whole environment. */
  env: Environment;
  timeoutMs: number;
  signal?: AbortSignal;
  /** In characters, half from the start and half from the end. Default 30,000. */
  maxOutput?: number;
}

export interface Outcome {
  /** `undefined` if the command was killed. */
  exitCode: number | undefined;
  timedOut: boolean;
  /** Standard output and standard error, in the order of writing. */
  output: string;
}

/** The watcher's read ends when this process does, even by SIGKILL, and it then takes the whole group with it. */
const WATCHED = 'exec 3<&0; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & sh -c "$1" 2>&1 </dev/null 3<&-';

/** Keeps the start and the end of an output of any length. */
function cappedOutput(limit: number): { add(chunk: string): void; text(): string } {
  const half = Math.ceil(limit / 2);
  let head = '';
  let tail = '';
  let length = 0;
  return {
    add(chunk) {
      const room = half - head.length;
      head += chunk.slice(0, room);
      tail = (tail + chunk.slice(room)).slice(-half);
      length += chunk.length;
    },
    text() {
      const dropped = length - head.length - tail.length;
      const gap = dropped > 0 ? `\n[${dropped} characters left out]\n` : '';
      // Through bytes, since a cut can fall inside a character.
      return stripVTControlCharacters(Buffer.from(`${head}${gap}${tail}`).toString())
        .replace(/^\s*\n/, '')
        .trimEnd();
    },
  };
}

/** Runs shell text with no input, unconfined, and then ends all that it started. */
export async function runShell(
  command: string,
  { cwd, env, timeoutMs, signal, maxOutput = 30_000 }: ShellOptions,
): Promise<Outcome> {
  signal?.throwIfAborted();
  const child = execa('sh', ['-c', WATCHED, 'sh', command], {
    cwd,
    env,
    extendEnv: false,
    detached: true,
    buffer: false,
    reject: false,
    stderr: 'ignore',
  });
  const { pid } = child;
  if (pid === undefined) throw new RolechartError('command', `The command cannot start: ${(await child).message}`);
  const output = cappedOutput(maxOutput);
  child.stdout.setEncoding('utf8').on('data', output.add);

  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs);
  await once(child, 'exit', { signal: AbortSignal.any([signal ?? [], timeout.signal].flat()) }).catch(() => {});
  clearTimeout(timer);
  await killTree(pid);
  // A daemon that has lost its parent could hold the pipe open for ever.
  await Promise.race([child, sleep(1000, undefined, { ref: false })]);
  child.stdout.destroy();
  signal?.throwIfAborted();

  const timedOut = timeout.signal.aborted;
  return { exitCode: timedOut ? undefined : (child.exitCode ?? undefined), timedOut, output: output.text() };
}
