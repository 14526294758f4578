import type { RunError } from '../../runtime/api/errors.ts';
import { type Finding, Findings } from './findings.ts';
import { judge } from './judge.ts';
import { type Witness, witnessOf } from './problems.ts';
import type { Schedule } from './schedule.ts';

/** What the schedules of one check came to, whether they were searched for or sampled. */
export class Tally {
  readonly findings = new Findings();
  readonly endings: Record<string, number> = {};
  readonly problems = new Map<string, Finding & Witness>();
  /** By code, a schedule with no fault in it that failed so: its error, and the role whose turn failed last. */
  readonly failures = new Map<string, { readonly error: RunError; readonly role: string | undefined }>();
  /** The first schedule that came to an end. */
  first: Witness | undefined;
  /** Of a run that was never deployed to: one that was done, or else the first. */
  oldEnding: Schedule['ending'];
  schedules = 0;
  sampled = 0;
  /** The most moves that a schedule has made. */
  longest = 1;

  /** Call it for each point that no schedule has been at by the same moves. */
  async look(schedule: Schedule, counts: (finding: Finding) => boolean = () => true): Promise<void> {
    schedule.noteWhatMayBeSent();
    for (const finding of await judge(schedule)) if (counts(finding)) this.note(finding, schedule);
  }

  note(finding: Finding, schedule: Schedule): void {
    const key = `${finding.kind} ${finding.identity}`;
    const known = this.problems.get(key);
    if (!known || schedule.made.length < known.labels.length)
      this.problems.set(key, { ...finding, ...witnessOf(schedule) });
  }

  /** The run has ended, or is stuck. */
  end(schedule: Schedule): void {
    const { ending, restarts, made } = schedule;
    this.longest = Math.max(this.longest, made.length);
    if (restarts.isOld) {
      if (!this.oldEnding || (ending && 'output' in ending)) this.oldEnding = ending;
      return;
    }
    const name = !ending ? 'stuck' : 'error' in ending ? ending.error.code : 'done';
    this.endings[name] = (this.endings[name] ?? 0) + 1;
    this.first ??= witnessOf(schedule);
    if (!ending || !('error' in ending) || schedule.faults.length > 0 || restarts.last) return;
    const failed = schedule.stage.events.findLast((event) => event.type === 'turn.ended' && event.status === 'failed');
    this.failures.set(name, { error: ending.error, role: failed?.role });
  }
}
