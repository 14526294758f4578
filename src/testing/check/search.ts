import { type RunError, UsageError } from '../../runtime/api/errors.ts';
import { Queue } from '../../runtime/base/queue.ts';
import { type Cycle, cycleIn, goRound, type Point, pointOf } from './cycles.ts';
import { type Finding, Findings } from './findings.ts';
import { fingerprintOf } from './fingerprint.ts';
import { judge } from './judge.ts';
import type { Move } from './moves.ts';
import { type Witness, witnessOf } from './problems.ts';
import { Schedule, type Subject } from './schedule.ts';

/** A point with several moves, and what is known of the first effect that waits there. */
interface Fork {
  /** How many of that effect's moves have yet to show that they stay local. */
  unproven: number;
}

/** The way to a point that is still to be explored. Branches share the list of their trunk. */
interface Branch {
  readonly inputIndex: number;
  readonly trunk: readonly string[];
  readonly label?: string;
  /** Its move is one of the first effect's at this fork. */
  readonly proves?: Fork;
  /** Its move is another effect's. If the first stays local whatever it gives, nothing is lost by letting that go first. */
  readonly yieldsTo?: Fork;
}

/** A small search tries even the orders that cannot matter, since code may share a variable where it should not. */
const THOROUGH_SCHEDULES = 100;

/** Runs schedule after schedule, each from the start, those with fewer faults and shorter ways first. */
export class Search {
  readonly findings = new Findings();
  readonly endings: Record<string, number> = {};
  readonly problems = new Map<string, Finding & Witness>();
  /** The first schedule that came to an end. */
  first: Witness | undefined;
  /** By code, a schedule with no fault in it that failed so: its error, and the role whose turn failed last. */
  readonly failures = new Map<string, { readonly error: RunError; readonly role: string | undefined }>();
  schedules = 0;
  readonly #subject: Subject;
  /** By the number of faults on the way. */
  readonly #queues: Queue<Branch>[] = [];
  readonly #seen = new Set<string>();
  readonly #endless = new Map<string, boolean>();

  constructor(subject: Subject) {
    this.#subject = subject;
  }

  async run(): Promise<void> {
    const { maxSchedules, signal, prune } = this.#subject.settings;
    for (const inputIndex of this.#subject.inputs.keys()) this.#push({ inputIndex, trunk: [] }, 0);
    for (let branch = this.#next(); branch; branch = this.#next()) {
      if (prune && this.schedules >= THOROUGH_SCHEDULES && branch.yieldsTo?.unproven === 0) continue;
      if (signal?.aborted) return this.#gap('The search was called off.');
      if (this.schedules >= maxSchedules) {
        return this.#gap(`The search stopped after ${this.schedules} schedules (\`maxSchedules\`).`);
      }
      // A cycle is tried between two runs of the branch, since runs may share a world and so cannot overlap.
      for (let stop = await this.#explore(branch); stop; stop = await this.#explore(stop)) await this.#try(stop);
    }
  }

  #push(branch: Branch, faults: number): void {
    this.#queues[faults] ??= new Queue();
    this.#queues[faults].push(branch);
  }

  #next(): Branch | undefined {
    return this.#queues.find((queue) => queue?.size > 0)?.shift();
  }

  #play<Value>({ inputIndex }: Branch, drive: (schedule: Schedule) => Promise<Value>): Promise<Value> {
    this.schedules++;
    return new Schedule(this.#subject, inputIndex, this.findings).play(drive);
  }

  /** Follows the branch, and then the first move on offer, until it meets a known point or a cycle to try. */
  #explore(branch: Branch): Promise<(Branch & { cycle: Cycle }) | undefined> {
    const { maxMoves } = this.#subject.settings;
    return this.#play(branch, async (schedule) => {
      const points: Point[] = [];
      const advance = async (label: string, fork?: Fork): Promise<void> => {
        points.push(pointOf(schedule, label));
        await follow(schedule, label);
        if (fork && schedule.stayedLocal) fork.unproven--;
      };
      for (const label of branch.trunk) await advance(label);
      if (branch.label !== undefined) await advance(branch.label, branch.proves);
      for (;;) {
        for (const finding of await judge(schedule)) this.#note(finding, schedule);
        const first = schedule.moves.find(({ fault }) => !fault);
        if (!first) return this.#end(schedule);
        const cycle = cycleIn(schedule, points);
        if (cycle && !this.#endless.has(cycle.key))
          return { inputIndex: branch.inputIndex, trunk: schedule.labels, cycle };
        if (await this.#isKnown(schedule)) return undefined;
        // A cycle with a fault in it does end here, since the faults run out.
        if (cycle && !cycle.hasFault && this.#endless.get(cycle.key)) {
          return this.#gap('A cycle that has no end was followed once, and not further.');
        }
        if (points.length >= maxMoves) return this.#gap(`A schedule was left after ${maxMoves} moves (\`maxMoves\`).`);
        await advance(first.label, this.#fork(schedule, first));
      }
    });
  }

  async #isKnown(schedule: Schedule): Promise<boolean> {
    if (!this.#subject.settings.prune) return false;
    const fingerprint = await fingerprintOf(schedule);
    return this.#seen.size === this.#seen.add(fingerprint).size;
  }

  /** Leaves every move but the first for later. */
  #fork({ moves, faults, inputIndex, labels: trunk, settings }: Schedule, first: Move): Fork | undefined {
    const allowed = moves.filter(({ fault }) => !fault || faults.length < settings.maxFaults);
    const own = allowed.filter(({ ends }) => ends === first.ends);
    const fork = first.mayBeLocal && allowed.every(({ fault }) => !fault) ? { unproven: own.length } : undefined;
    for (const move of allowed) {
      const { label, fault, byCaller, byTimer } = move;
      const role = own.includes(move) ? { proves: fork } : byCaller || byTimer ? {} : { yieldsTo: fork };
      if (move !== first) this.#push({ inputIndex, trunk, label, ...role }, faults.length + (fault ? 1 : 0));
    }
    return fork;
  }

  #try({ cycle, ...branch }: Branch & { cycle: Cycle }): Promise<void> {
    return this.#play(branch, async (schedule) => {
      for (const label of branch.trunk) await follow(schedule, label);
      const finding = await goRound(schedule, cycle);
      if (finding && cycle.runsAway) this.#note(finding, schedule);
      this.#endless.set(cycle.key, finding !== undefined);
    });
  }

  #gap(why: string): undefined {
    this.findings.gaps.add(why);
  }

  #end(schedule: Schedule): undefined {
    const { ending } = schedule;
    const name = !ending ? 'stuck' : 'error' in ending ? ending.error.code : 'done';
    this.endings[name] = (this.endings[name] ?? 0) + 1;
    this.first ??= witnessOf(schedule);
    if (!ending || !('error' in ending) || schedule.faults.length > 0) return;
    const failed = schedule.stage.events.findLast((event) => event.type === 'turn.ended' && event.status === 'failed');
    this.failures.set(name, { error: ending.error, role: failed?.role });
  }

  #note(finding: Finding, schedule: Schedule): void {
    const key = `${finding.kind} ${finding.identity}`;
    const known = this.problems.get(key);
    if (!known || schedule.made.length < known.labels.length)
      this.problems.set(key, { ...finding, ...witnessOf(schedule) });
  }
}

async function follow(schedule: Schedule, label: string): Promise<void> {
  if (await schedule.make(label)) return;
  const way = [...schedule.labels, label].join('; ');
  const fix = 'Put back what the run changes in `beforeEach`, and keep chance, the time and I/O inside steps.';
  throw new UsageError(
    'conflict',
    `The run is not the same each time. The last of these moves is gone: ${way}. ${fix}`,
  );
}
