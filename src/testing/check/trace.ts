import type { SystemEvent } from '../../runtime/api/events.ts';
import { brief, stateName } from '../text.ts';
import type { Schedule } from './schedule.ts';

const LONGEST_CYCLE = 60;
const LEAST_ROUNDS = 3;

/** The moves that were made, each followed by what came of it, indented. */
export function traceOf({ stage, made, chart }: Schedule): string[] {
  let state: string | undefined;
  const lineOf = (event: SystemEvent): string | undefined => {
    switch (event.type) {
      case 'state': {
        if (event.chart !== chart?.path || stateName(event.state) === state) return undefined;
        state = stateName(event.state);
        return `the workflow is in ${state}`;
      }
      case 'turn.started':
        return `${event.role} takes a turn on ${event.cause}`;
      case 'turn.ended':
        return event.status === 'failed' ? `${event.role}'s turn fails (${event.error.code})` : undefined;
      case 'message.published':
        return event.role && `${event.role} publishes ${event.message.cause}`;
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
  const moves = [{ label: 'the run starts', eventCount: 0 }, ...made];
  const lines = moves.flatMap(({ label, eventCount }, place) => {
    const events = stage.events.slice(eventCount, moves[place + 1]?.eventCount);
    return [label, ...events.flatMap((event) => lineOf(event) ?? []).map((line) => `  ${line}`)];
  });
  return folded(lines);
}

/** Lines that come round again and again stand once. */
function folded(lines: readonly string[]): string[] {
  const kept: string[] = [];
  for (let start = 0; start < lines.length; ) {
    const cycles = Array.from({ length: LONGEST_CYCLE }, (_, shorter) => {
      const length = shorter + 1;
      let end = start + length;
      while (end < lines.length && lines[end] === lines[end - length]) end++;
      return { length, rounds: Math.floor((end - start) / length) };
    });
    const { length = 1, rounds = 1 } = cycles.find((cycle) => cycle.rounds >= LEAST_ROUNDS) ?? {};
    kept.push(...lines.slice(start, start + length));
    if (rounds > 1)
      kept.push(`… the last ${length === 1 ? 'line' : `${length} lines`} again, ${rounds - 1} more times`);
    start += length * rounds;
  }
  return kept;
}
