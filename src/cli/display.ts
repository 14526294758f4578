import type { SystemEvent } from '../runtime/api/events.ts';
import type { OutputFlags } from './flags.ts';
import type { Progress } from './progress.ts';
import { screenFor } from './terminal.ts';

export interface Display {
  show(event: SystemEvent): void;
  /** Leaves the screen to `use`, such as a question, until that has settled. */
  aside<Value>(use: () => Promise<Value>): Promise<Value>;
  close(): void;
}

const FRAME_MS = 100;
const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const CALLS_SHOWN = 3;
const NEXT_SHOWN = 2;

/** A line for each role, with its work below it, and then the totals. The roles give way if there are too few `rows`. */
function frame(progress: Progress, now: number, rows: number): string[] {
  const nameWidth = Math.max(0, ...[...progress.roles.values()].map(({ name }) => name.length));
  const spinner = SPINNER[Math.floor(now / FRAME_MS) % SPINNER.length];
  const lines = [...progress.roles].flatMap(([id, { name, state, next }]) => {
    const work = progress.work(id);
    const choices = [...next.slice(0, NEXT_SHOWN), ...(next.length > NEXT_SHOWN ? ['…'] : [])];
    const details = [
      ...work.slice(0, CALLS_SHOWN),
      ...(work.length > CALLS_SHOWN ? [`and ${work.length - CALLS_SHOWN} more`] : []),
      ...(next.length > 0 ? [`next: ${choices.join(' or ')}`] : []),
    ];
    const mark = state === 'idle' ? '·' : spinner;
    return [`${mark} ${name.padEnd(nameWidth)}  ${state}`, ...details.map((detail) => `    ${detail}`)];
  });
  return ['', ...lines, progress.totals(now)].slice(-Math.max(1, rows - 1));
}

function plainDisplay(progress: Progress, screen: NodeJS.WriteStream): Display {
  return {
    show(event) {
      const line = progress.add(event);
      if (line) screen.write(`${line.text}\n`);
    },
    aside: (use) => use(),
    close() {},
  };
}

/** With wrapping off the terminal cuts each line itself, so a line takes one row however wide its characters are. */
const unwrapped = (lines: readonly string[]): string => `\x1b[?7l${lines.map((line) => `${line}\n`).join('')}\x1b[?7h`;

// Row by row: tmux keeps in its history whatever is erased at once from the top of the screen.
const erased = (rows: number): string => `\r\x1b[2K${'\x1b[A\x1b[2K'.repeat(rows)}`;

function liveDisplay(progress: Progress, screen: NodeJS.WriteStream): Display {
  let drawn = 0;
  /** Lines that wait while the screen is lent. */
  let held: string | undefined;
  // One write, so that nothing flickers and a kill leaves the terminal as it was.
  const draw = (above = ''): void => {
    if (held !== undefined) {
      held += above;
      return;
    }
    const lines = frame(progress, Date.now(), screen.rows);
    screen.write(erased(drawn) + above + unwrapped(lines));
    drawn = lines.length;
  };
  const timer = setInterval(draw, FRAME_MS);
  return {
    show(event) {
      const line = progress.add(event);
      if (line && !line.passing) draw(`${line.text}\n`);
    },
    aside(use) {
      screen.write(erased(drawn));
      drawn = 0;
      held = '';
      return use().finally(() => {
        screen.write(held ?? '');
        held = undefined;
      });
    },
    close() {
      clearInterval(timer);
      screen.write(erased(drawn));
    },
  };
}

/** Redraws in place on a terminal. Anywhere else, or beside a log on the same screen, it writes plain lines. */
export function openDisplay(progress: Progress, flags: OutputFlags): Display {
  const screen = screenFor(flags);
  const logsToScreen = (flags.log ?? (flags.logLevel && '-')) === '-' && process.stderr.isTTY;
  const isLive = screen.isTTY && screen.rows > 0 && process.env.TERM !== 'dumb' && !logsToScreen;
  const display = isLive ? liveDisplay(progress, screen) : plainDisplay(progress, screen);
  return {
    ...display,
    close() {
      display.close();
      if (progress.tokens > 0) screen.write(`${progress.totals(Date.now())}\n`);
    },
  };
}
