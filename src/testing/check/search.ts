import { UsageError } from '../../runtime/api/errors.ts';
import { Queue } from '../../runtime/base/queue.ts';
import { type Cycle, cycleIn, goRound, type Point } from './cycles.ts';
import { fingerprintOf, shapeOf } from './fingerprint.ts';
import { Node, waitingOf } from './graph.ts';
import { isExtra, type Move } from './moves.ts';
import { sample } from './sample.ts';
import { Schedule, type Subject } from './schedule.ts';
import { Tally } from './tally.ts';

/** A move on the way to a point, and where it was made from. Ways share the steps that they begin with. */
interface Step {
  readonly before: Step | undefined;
  readonly label: string;
  readonly shape: string;
  readonly offered: readonly string[];
  /** Not set for a move that is no edge of the graph. */
  readonly node: Node | undefined;
}

/** A point with several moves, and what is known of the effect whose move is made first. */
interface Fork {
  /** How many of that effect's moves have yet to show that they stay local. */
  unproven: number;
}

/** The way to a point that is still to be explored. */
interface Branch {
  readonly inputIndex: number;
  readonly last: Step | undefined;
  /** Its move is one of the first effect's at this fork. */
  readonly proves?: Fork;
  /** Its move is another effect's. If the first stays local whatever it gives, nothing is lost by letting that go first. */
  readonly yieldsTo?: Fork;
}

/** A small search tries even the orders that cannot matter, since code may share a variable where it should not. */
const THOROUGH_SCHEDULES = 100;
const MAX_SAMPLES = 1000;
/** With this many left that have no fault, and this many for each that was run, a search is out of reach. */
const [WIDE_QUEUE, WIDE_RATIO] = [1000, 10];

/** Runs schedule after schedule, each from the start, those with fewer faults and shorter ways first. */
export class Search {
  readonly tally = new Tally();
  readonly nodes: Node[] = [];
  readonly #subject: Subject;
  /** By the number of faults on the way. */
  readonly #queues: Queue<Branch>[] = [];
  /** How many of those are sure to be run. */
  #queued = 0;
  readonly #seen = new Map<string, Node>();
  readonly #endless = new Map<string, boolean>();
  /** Whether a move stayed local the last time. It only guides the choice of the move that is made first. */
  readonly #wasLocal = new Map<string, boolean>();

  constructor(subject: Subject) {
    this.#subject = subject;
  }

  async run(): Promise<void> {
    const { tally } = this;
    const { maxSchedules, signal, prune } = this.#subject.settings;
    let hasSampled = false;
    for (const inputIndex of this.#subject.starts.keys()) this.#push({ inputIndex, last: undefined }, 0);
    for (let branch = this.#next(); branch; branch = this.#next()) {
      const { last, yieldsTo } = branch;
      const isNeedless = prune && yieldsTo?.unproven === 0 && !this.#isSmall;
      // Early, since a search that is too large only ever gets to vary the first moves.
      if (!isNeedless && !hasSampled && this.#isTooLarge) {
        hasSampled = true;
        if (await this.#sample())
          return this.#gap('The search was heading past `maxSchedules`, so it ended when a sample found a problem.');
      }
      if (signal?.aborted) return this.#gap('The search was called off.');
      if (!isNeedless && tally.schedules >= maxSchedules)
        return this.#gap(`The search stopped after ${tally.schedules} schedules (\`maxSchedules\`).`);
      if (last?.node) last.node.unexplored--;
      if (isNeedless) continue;
      // A cycle is tried between two runs of the branch, since runs may share a world and so cannot overlap.
      for (let stop = await this.#explore(branch); stop; stop = await this.#explore(stop)) await this.#try(stop);
      this.#tell();
    }
  }

  get #isSmall(): boolean {
    return this.#queues.reduce((sum, { size }) => sum + size, this.tally.schedules) < THOROUGH_SCHEDULES;
  }

  get #isTooLarge(): boolean {
    const { schedules } = this.tally;
    const faultless = Math.min(this.#queued, this.#queues[0]?.size ?? 0);
    const isWide =
      this.#subject.settings.maxSchedules < Number.POSITIVE_INFINITY &&
      faultless >= Math.max(WIDE_QUEUE, WIDE_RATIO * schedules);
    return isWide || schedules + this.#queued >= this.#subject.settings.maxSchedules;
  }

  /** Returns whether it found a problem. */
  async #sample(): Promise<boolean> {
    const { tally } = this;
    const { maxSchedules, signal, samples = Math.min(MAX_SAMPLES, 10 * maxSchedules) } = this.#subject.settings;
    const known = tally.problems.size;
    while (tally.sampled < samples && tally.problems.size === known && !signal?.aborted) {
      await sample(this.#subject, tally);
      this.#tell();
    }
    return tally.problems.size > known;
  }

  #tell(): void {
    const { schedules, sampled, problems } = this.tally;
    this.#subject.settings.onProgress?.({ schedules, sampled, queued: this.#queued, problems: problems.size });
  }

  #push(branch: Branch, faults: number): void {
    this.#queues[faults] ??= new Queue();
    this.#queues[faults].push(branch);
    if (!branch.yieldsTo) this.#queued++;
  }

  #next(): Branch | undefined {
    const branch = this.#queues.find((queue) => queue?.size > 0)?.shift();
    if (branch && !branch.yieldsTo) this.#queued--;
    return branch;
  }

  /** Plays a new schedule up to the branch's point, and has `drive` go on from there. */
  #play<Value>(
    { inputIndex, last }: Branch,
    drive: (schedule: Schedule, points: Point[]) => Promise<Value>,
  ): Promise<Value> {
    const way: Step[] = [];
    for (let step = last; step; step = step.before) way.push(step);
    this.tally.schedules++;
    return new Schedule(this.#subject, inputIndex, this.tally.findings).play(async (schedule) => {
      const points: Point[] = [];
      for (const step of way.reverse()) await follow(schedule, step, points);
      return drive(schedule, points);
    });
  }

  /** Follows the branch, and then one move after another, until it meets a known point or a cycle to try. */
  #explore(branch: Branch): Promise<(Branch & { cycle: Cycle }) | undefined> {
    const { inputIndex, proves } = branch;
    return this.#play(branch, async (schedule, points) => {
      if (proves && schedule.stayedLocal) proves.unproven--;
      for (let { last } = branch; ; ) {
        await this.tally.look(schedule);
        this.tally.longest = Math.max(this.tally.longest, points.length);
        const first = this.#firstOf(schedule);
        const shape = shapeOf(schedule);
        const cycle = first && cycleIn(schedule, shape, points);
        if (cycle && !this.#endless.has(cycle.key)) return { inputIndex, last, cycle };
        // What happens late, after the end, does not end the run again.
        if (!first && (!points.at(-1)?.made?.optional || points.at(-1)?.made?.restarts)) this.tally.end(schedule);
        const node = await this.#visit(schedule, last);
        if (!node) return undefined;
        const gap = first && this.#whyNotOn(cycle, points);
        if (gap) {
          node.end = 'unknown';
          return this.#gap(gap);
        }
        node.waiting = waitingOf(schedule, () => offeredElsewhere(last, shape));
        last = await this.#fork(schedule, first, { before: last, shape, node }, points);
        if (!last) return undefined;
      }
    });
  }

  #whyNotOn(cycle: Cycle | undefined, { length }: readonly Point[]): string | undefined {
    const { maxMoves } = this.#subject.settings;
    // A cycle with a fault in it does end here, since the faults run out.
    if (cycle && !cycle.hasFault && this.#endless.get(cycle.key))
      return 'A cycle that has no end was followed once, and not further.';
    return length >= maxMoves ? `A schedule was left after ${maxMoves} moves (\`maxMoves\`).` : undefined;
  }

  /** A move that is likely to stay local, since then the other orders need not be tried. */
  #firstOf(schedule: Schedule): Move | undefined {
    const moves = schedule.moves.filter((move) => !isExtra(move));
    return moves.find((move) => move.mayBeLocal && this.#wasLocal.get(hintOf(schedule, move)) !== false) ?? moves[0];
  }

  /** Gives the node of a state that is new. */
  async #visit(schedule: Schedule, last: Step | undefined): Promise<Node | undefined> {
    const { ending, moves, settings } = schedule;
    const fingerprint = settings.prune && moves.length > 0 ? await fingerprintOf(schedule) : undefined;
    const known = fingerprint === undefined ? undefined : this.#seen.get(fingerprint);
    const node = known ?? new Node();
    if (ending) node.end = 'error' in ending ? 'failed' : 'done';
    node.link(last?.node);
    if (known) return undefined;
    if (fingerprint !== undefined) this.#seen.set(fingerprint, node);
    this.nodes.push(node);
    return node;
  }

  /** Makes the first move, and leaves the others for later. */
  async #fork(
    schedule: Schedule,
    first: Move | undefined,
    { before, shape, node }: Pick<Step, 'before' | 'shape'> & { node: Node },
    points: Point[],
  ): Promise<Step | undefined> {
    const { moves, inputIndex, settings } = schedule;
    const faults = schedule.faults.length;
    const offered = moves.map(({ label }) => label);
    const stepOf = (move: Move): Step => ({
      before,
      label: move.label,
      shape,
      offered,
      node: isExtra(move) ? undefined : node,
    });
    // A run that is stuck is a problem already, but it may still be stored.
    const allowed = moves.filter(
      ({ fault, restarts }) => !fault || (faults < settings.maxFaults && (first || restarts)),
    );
    const own = allowed.filter(({ ends }) => ends === first?.ends);
    const step = first && stepOf(first);
    let fork: Fork | undefined;
    if (first && step) {
      const hint = first.mayBeLocal && hintOf(schedule, first);
      await follow(schedule, step, points);
      if (hint) this.#wasLocal.set(hint, schedule.stayedLocal);
      const mayYield =
        own.every(({ mayBeLocal }) => mayBeLocal) && allowed.every(({ fault, restarts }) => !fault && !restarts);
      if (mayYield && schedule.stayedLocal && settings.prune) fork = { unproven: own.length - 1 };
    }
    for (const move of allowed.filter((one) => one !== first)) {
      const role = own.includes(move) ? { proves: fork } : move.byCaller || move.byTimer ? {} : { yieldsTo: fork };
      if (!isExtra(move)) node.unexplored++;
      this.#push({ inputIndex, last: stepOf(move), ...role }, faults + (move.fault ? 1 : 0));
    }
    return step;
  }

  #try({ cycle, ...branch }: Branch & { cycle: Cycle }): Promise<void> {
    return this.#play(branch, async (schedule) => {
      const finding = await goRound(schedule, cycle);
      if (finding && cycle.runsAway && !schedule.restarts.isOld) this.tally.note(finding, schedule);
      this.#endless.set(cycle.key, finding !== undefined);
    });
  }

  #gap(why: string): undefined {
    this.tally.findings.gaps.add(why);
  }
}

const hintOf = ({ history }: Schedule, { label, ends }: Move): string =>
  `${history.stable(Object(ends).effect.key)} ${label}`;

/** The moves that were on offer at the last point on the way that had another shape. */
function offeredElsewhere(last: Step | undefined, shape: string): readonly string[] {
  let step = last;
  while (step?.shape === shape) step = step.before;
  return step?.offered ?? [];
}

async function follow(schedule: Schedule, { label, shape, offered }: Step, points: Point[]): Promise<void> {
  const { moves, session } = schedule;
  const gone = offered.find((one) => !moves.some((move) => move.label === one));
  if (gone === undefined) {
    points.push({ shape, turns: session?.ledger.turns, moves, made: moves.find((move) => move.label === label) });
    await schedule.make(label);
    return;
  }
  const way = [...schedule.labels, gone].join('; ');
  const fix = 'Put back what the run changes in `beforeEach`, and keep chance, the time and I/O inside steps.';
  throw new UsageError(
    'conflict',
    `The run is not the same each time. The last of these moves is gone: ${way}. ${fix}`,
  );
}
