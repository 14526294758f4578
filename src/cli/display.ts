import type { SystemEvent } from '../runtime/events.ts';
import type { OutputFlags } from './flags.ts';
import type { Progress } from './progress.ts';
import { screenFor } from './terminal.ts';

export interface Display {
  show(event: SystemEvent): void;
  close(): void;
}

const FRAME_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

function fitted(line: string, columns: number): string {
  const characters = [...line.trimEnd()];
  return characters.length <= columns ? line.trimEnd() : `${characters.slice(0, columns - 1).join('')}…`;
}

/** A line for each role, with its next actions below it, and then the totals. */
export function frame(progress: Progress, now: number, columns: number): string {
  const nameWidth = Math.max(0, ...[...progress.roles.values()].map(({ name }) => name.length));
  const spinner = SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length];
  const lines = [...progress.roles].flatMap(([id, { name, state, next }]) => {
    const work = progress.work(id);
    const details = [
      ...work.slice(0, 3),
      ...(work.length > 3 ? [`and ${work.length - 3} more`] : []),
      ...(next.length > 0 ? [`next: ${next.join(', ')}`] : []),
    ];
    const mark = state === 'idle' ? '·' : spinner;
    return [`${mark} ${name.padEnd(nameWidth)}  ${state}`, ...details.map((detail) => `    ${detail}`)];
  });
  // Some terminals wrap as soon as the last column is written.
  return ['', ...lines, progress.totals(now)].map((line) => fitted(line, columns - 1)).join('\n');
}

function plainDisplay(progress: Progress, screen: NodeJS.WriteStream): Display {
  return {
    show(event) {
      const line = progress.add(event);
      if (line) screen.write(`${line.text}\n`);
    },
    close() {},
  };
}

async function liveDisplay(progress: Progress, screen: NodeJS.WriteStream): Promise<Display> {
  const { createLogUpdate } = await import('log-update');
  // A hidden cursor would stay hidden after kill -9.
  const update = createLogUpdate(screen, { showCursor: true });
  const draw = (): void => update(frame(progress, Date.now(), screen.columns));
  const timer = setInterval(draw, FRAME_MS);
  return {
    show(event) {
      const line = progress.add(event);
      if (!line || line.passing) return;
      // Not `persist`, which drops the start of a text that is taller than the terminal.
      update.clear();
      screen.write(`${line.text}\n`);
      draw();
    },
    close() {
      clearInterval(timer);
      update.clear();
    },
  };
}

/** Redraws in place on a terminal. Anywhere else, or beside a log on the same screen, it writes plain lines. */
export async function openDisplay(progress: Progress, flags: OutputFlags): Promise<Display> {
  const screen = screenFor(flags);
  const logsToScreen = (flags.log ?? (flags.logLevel && '-')) === '-' && process.stderr.isTTY;
  const isLive = screen.isTTY && screen.columns > 0 && process.env.TERM !== 'dumb' && !logsToScreen;
  const display = isLive ? await liveDisplay(progress, screen) : plainDisplay(progress, screen);
  return {
    show: display.show,
    close() {
      display.close();
      if (progress.tokens > 0) screen.write(`${progress.totals(Date.now())}\n`);
    },
  };
}
