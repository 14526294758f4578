import type { Progress } from '../testing/check/options.ts';
import { clockTime, counted, safeLine } from './terminal.ts';

const REDRAW_MS = 100;
const LOG_MS = 10_000;

/** Shows a search on standard error: at a terminal as one line that is redrawn, and in a log now and then. */
export function progressLine(
  workflow: string,
  stderr: NodeJS.WriteStream = process.stderr,
): { show(progress: Progress): void; clear(): void } {
  const start = performance.now();
  let shownAt = start;
  const clear = (): void => void (stderr.isTTY && shownAt > start && stderr.write('\r\u001b[K'));
  const show = ({ schedules, sampled, queued, problems }: Progress): void => {
    const now = performance.now();
    if (now - shownAt < (stderr.isTTY ? REDRAW_MS : LOG_MS)) return;
    shownAt = now;
    const counts = [
      counted(schedules, 'schedule'),
      ...(sampled > 0 ? [counted(sampled, 'sample')] : []),
      `at least ${queued.toLocaleString('en-US')} to go`,
      counted(problems, 'problem'),
    ];
    const line = safeLine(`${clockTime(now - start)} ${workflow}: ${counts.join(', ')}`);
    clear();
    stderr.write(stderr.isTTY ? line.slice(0, (stderr.columns || 80) - 1) : `${line}\n`);
  };
  return { show, clear };
}
