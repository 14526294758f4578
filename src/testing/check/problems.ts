import type { StageOptions } from '../stage.ts';
import { loopIn } from './cycles.ts';
import { type Finding, Findings } from './findings.ts';
import { judge } from './judge.ts';
import type { Problem, Replay } from './options.ts';
import { Schedule, type Subject } from './schedule.ts';
import { traceOf } from './trace.ts';

/** A schedule as it is kept, to be shown and played again. */
export interface Witness {
  readonly inputIndex: number;
  readonly labels: readonly string[];
  readonly trace: readonly string[];
}

export const witnessOf = (schedule: Schedule): Witness => ({
  inputIndex: schedule.inputIndex,
  labels: schedule.labels,
  trace: traceOf(schedule),
});

export function problemOf(
  subject: Subject,
  { kind, message, identity }: Finding,
  { inputIndex, labels, trace }: Witness,
): Problem {
  const replay = (options?: StageOptions): Promise<Replay> =>
    new Schedule(subject, inputIndex, new Findings(), options).play(async (schedule) => {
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
          : found.some((again) => again?.kind === kind && again.identity === identity);
      return { reproduced, trace: traceOf(schedule), events: [...schedule.stage.events] };
    });
  return { kind, message, trace, replay };
}
