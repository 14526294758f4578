import type { RoleSystem } from '../../runtime/system.ts';
import { loopIn } from './cycles.ts';
import { type Finding, Findings } from './findings.ts';
import { judge, placeOf } from './judge.ts';
import type { Problem, Replay } from './options.ts';
import { type PlayOptions, Schedule, type Subject } from './schedule.ts';
import { traceOf } from './trace.ts';

/** A schedule as it is kept, to be played again. */
export interface Route {
  readonly inputIndex: number;
  readonly labels: readonly string[];
}

export interface Witness extends Route {
  readonly trace: readonly string[];
}

export const witnessOf = (schedule: Schedule): Witness => ({
  inputIndex: schedule.inputIndex,
  labels: schedule.labels,
  trace: traceOf(schedule).map(({ text }) => text),
});

/** Plays the route on a new system, and looks for the finding on the way. */
export function replay(
  subject: Subject,
  { kind, identity, inputIndex, labels }: Finding & Route,
  options?: PlayOptions,
): Promise<Replay> {
  return new Schedule(subject, inputIndex, new Findings(), options).play(async (schedule) => {
    const found: (Finding | undefined)[] = await judge(schedule);
    for (const label of labels) {
      if (!(await schedule.make(label))) break;
      found.push(...(await judge(schedule)));
    }
    const isWhole = schedule.made.length === labels.length;
    found.push(loopIn(schedule, isWhole && labels.length > subject.settings.maxMoves));
    const reproduced =
      kind === 'unwoken'
        ? isWhole && !schedule.findings.woken.has(identity)
        : (kind === 'stuck' && isWhole && !schedule.ending && placeOf(schedule) === identity) ||
          found.some((again) => again?.kind === kind && again.identity === identity);
    const lines = traceOf(schedule);
    const [trace, at] = [lines.map(({ text }) => text), lines.map((line) => line.at)];
    return { reproduced, trace, at, events: [...schedule.stage.events] };
  });
}

export const problemOf = (subject: Subject, found: Finding & Witness): Problem => ({
  kind: found.kind,
  message: found.message,
  trace: found.trace,
  replay: (options) => replay(subject, found, options),
});

/** As `problem.replay()`, for a viewer. `onSystem` gets each system before it starts: a restart makes a second. */
export const replayWith = (problem: Problem, onSystem: (system: RoleSystem) => void): Promise<Replay> =>
  problem.replay({ onSystem } as PlayOptions);
