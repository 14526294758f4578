import type { SystemEvent } from '../../runtime/api/events.ts';
import { brief, stateName } from '../text.ts';
import type { Schedule } from './schedule.ts';

const LONGEST_CYCLE = 60;
const LEAST_ROUNDS = 3;
const WORKFLOW_PATH = '/';

export interface Line {
  readonly text: string;
  /** How many events have happened by then. */
  readonly at: number;
}

/** The moves that were made, each followed by what came of it, indented. */
export function traceOf({ stage, made, ending }: Schedule): Line[] {
  let state: string | undefined;
  const lineOf = (event: SystemEvent): string | undefined => {
    switch (event.type) {
      case 'state': {
        if (event.chart !== WORKFLOW_PATH || stateName(event.state) === state) return undefined;
        state = stateName(event.state);
        return `the workflow is in ${state}`;
      }
      case 'turn.started':
        return `${event.role} takes a turn on ${event.cause}`;
      case 'turn.ended':
        return event.status === 'failed' ? `${event.role}'s turn fails (${event.error.code})` : undefined;
      case 'message.published':
        return event.role && `${event.role} publishes ${event.message.cause}`;
      case 'step.ended':
      case 'tool.ended':
        return event.error?.code === 'in_doubt' ? `the outcome of ${event.name} is in doubt` : undefined;
      case 'role.crashed':
        return `${event.role} crashes`;
      case 'role.restarted':
        return `${event.role} is restarted`;
      case 'run.ended':
        return event.status === 'done' ? 'the run is done' : `the run fails: ${brief(event.error.message)}`;
      default:
        return undefined;
    }
  };
  const moves = [{ move: { label: 'the run starts' }, eventCount: 0, lines: [] }, ...made];
  const lines = moves.flatMap(({ move, eventCount, lines: more }, place): Line[] => {
    const end = moves[place + 1]?.eventCount ?? stage.events.length;
    const told = stage.events.slice(eventCount, end).flatMap((event, count) => {
      const line = lineOf(event);
      return line ? { text: `  ${line}`, at: eventCount + count + 1 } : [];
    });
    return [
      { text: move.label, at: eventCount },
      ...more.map((line) => ({ text: `  ${line}`, at: eventCount })),
      ...told,
    ];
  });
  if (ending && 'error' in ending && ending.stranded)
    lines.push({ text: `  the run is stranded: ${ending.error.message}`, at: stage.events.length });
  return folded(lines);
}

/** Lines that come round again and again stand once. */
function folded(lines: readonly Line[]): Line[] {
  const kept: Line[] = [];
  for (let start = 0; start < lines.length; ) {
    const cycles = Array.from({ length: LONGEST_CYCLE }, (_, shorter) => {
      const length = shorter + 1;
      let end = start + length;
      while (end < lines.length && lines[end]?.text === lines[end - length]?.text) end++;
      return { length, rounds: Math.floor((end - start) / length) };
    });
    const { length = 1, rounds = 1 } = cycles.find((cycle) => cycle.rounds >= LEAST_ROUNDS) ?? {};
    kept.push(...lines.slice(start, start + length));
    start += length * rounds;
    if (rounds === 1) continue;
    const text = `… the last ${length === 1 ? 'line' : `${length} lines`} again, ${rounds - 1} more times`;
    kept.push({ text, at: (lines[start - 1] as Line).at });
  }
  return kept;
}
