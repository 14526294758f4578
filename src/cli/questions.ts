import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import type { Json } from '../../machines/message.ts';
import type { EventOf, Wait } from '../runtime/api/events.ts';
import type { Attended } from '../runtime/api/roles.ts';
import type { Display } from './display.ts';
import type { OutputFlags } from './flags.ts';
import { screenFor } from './terminal.ts';

const TYPED_AHEAD_MS = 50;

/** Shows text that is safe for a terminal, and gives the line that is typed. */
export type Prompt = (text: string) => Promise<string>;

/** Gets the answer to a wait from the person at the terminal. */
export type Questioner = (wait: Wait, prompt: Prompt) => Promise<Json>;

export const isAtTerminal = (flags: OutputFlags): boolean =>
  process.stdin.isTTY === true && screenFor(flags).isTTY === true;

/** The terminal keeps its own line editing, so Ctrl-C stays a signal. The end of input rejects. */
async function readLine(text: string, screen: NodeJS.WriteStream, signal: AbortSignal): Promise<string> {
  const lines = createInterface({ input: process.stdin, terminal: false });
  const closed = new AbortController();
  lines.once('close', () => closed.abort());
  try {
    // What was typed before the question was shown is no answer to it.
    await setTimeout(TYPED_AHEAD_MS, undefined, { signal });
    screen.write(text);
    const [line] = await once(lines, 'line', { signal: AbortSignal.any([signal, closed.signal]) });
    return String(line).trim();
  } finally {
    lines.close();
  }
}

export interface Attendance {
  readonly run: Pick<Attended, 'waiting' | 'answer'>;
  readonly ask: Questioner;
  /** The id of a wait that is being answered already. */
  readonly answered?: string;
}

/** Returns a listener for waits, which puts each to the user after those before it, unless the viewer answers first. */
export function attend(
  { run, ask, answered }: Attendance,
  display: Display,
  flags: OutputFlags,
  signal: AbortSignal,
): (event: EventOf<'wait.opened' | 'wait.closed'>) => Promise<void> {
  let queue = Promise.resolve();
  const open = new Map<string, AbortController>();
  const put = async (wait: Wait, closed: AbortSignal): Promise<void> => {
    // The events of a resumed run tell of waits that were answered long ago.
    if (wait.id === answered || !(await run.waiting()).some(({ id }) => id === wait.id)) return;
    const screen = screenFor(flags);
    const prompt: Prompt = (text) => display.aside(() => readLine(text, screen, AbortSignal.any([signal, closed])));
    try {
      await run.answer(wait.id, await ask(wait, prompt));
    } catch (error) {
      if (!closed.aborted) throw error;
      screen.write('\nThis needs no answer any more.\n');
    }
  };
  return async (event) => {
    if (event.type === 'wait.closed') return open.get(event.waitId)?.abort();
    const closed = new AbortController();
    open.set(event.wait.id, closed);
    queue = queue.then(() => put(event.wait, closed.signal));
    return queue;
  };
}
