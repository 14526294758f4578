import type { Result } from '../api/errors.ts';
import { type Asked, isWithin, type Recorded, type RecordedWork } from './recorded.ts';
import type { Sequencer } from './sequencer.ts';

/** The code of a chart's task, or code within it. */
export interface Code {
  readonly key: string;
  readonly ended: boolean;
  readonly task: Code;
  readonly sequencer: Sequencer;
  /** The parts of it that wait for nothing of the runtime's. */
  readonly working: readonly unknown[];
  park<Value>(outcome: Promise<Value>, abandon: () => void): Promise<Value>;
}

export interface Claim extends Asked {
  readonly parent: string;
  /** The same for those that came with no pause between them. */
  readonly tick: number;
  /** Lets the code go on, with the id under which the journal has it or will have it. */
  readonly grant: (id: string) => void;
}

/** By `at`, the item was asked for, or it got its result. */
interface Moment {
  readonly at: number;
  readonly item: Recorded;
  readonly isResult: boolean;
}

const isFinished = ({ state }: Recorded): boolean => typeof state === 'object';

const isAlike = (item: Recorded, other: Asked & { parent?: string }): boolean =>
  item.label === other.label && item.parent === other.parent && (item.schema ?? other.schema) === other.schema;

/** Follows one task's code through what the journal has of it, and gives it the results in their order. */
export class TaskReplay {
  readonly task: Code;
  /** Recorded, and not yet asked for. */
  readonly expected = new Set<Recorded>();
  /** Asked for, and not recorded. */
  readonly held = new Set<Claim>();
  /** The task, or effects in it, whose code has returned or thrown. */
  readonly returned = new Map<string, Result<unknown, unknown>>();
  /** The code has stopped since it was last given anything, so what it asks for now comes after I/O of its own. */
  stalled = false;
  readonly #work: RecordedWork;
  readonly #adopted: Set<string>;
  readonly #claimed = new Map<Recorded, Claim>();
  readonly #late = new WeakSet<Claim>();
  /** Those that may be matched by order, by the moment at which they were asked for. */
  readonly #peers = new Map<number, Recorded[]>();
  #arrived: Claim[] = [];
  #moments: Moment[] = [];
  #next = 0;
  #ordered = true;

  /** `adopted` gets the ids that were matched by order. */
  constructor(task: Code, work: RecordedWork, adopted: Set<string>) {
    this.task = task;
    this.#work = work;
    this.#adopted = adopted;
  }

  get done(): boolean {
    return this.task.ended || this.#next === this.#moments.length;
  }

  /** What it cannot get past. */
  get missing(): Recorded | undefined {
    return this.done ? undefined : this.#moments[this.#next]?.item;
  }

  expect(all: readonly Recorded[]): void {
    // What a hook did that was added later is recorded after its tool's work, and asked for before it.
    const isLate = (item: Recorded): boolean =>
      all.some((other) => other.parent === item.parent && other.cursor < item.cursor && !other.ofHook);
    const items = all.filter((item) => !(item.ofHook && isFinished(item) && isLate(item)));
    const results = items.filter(isFinished).map((item) => ({ at: item.endedAt as number, item, isResult: true }));
    const requests = items.flatMap((item) => {
      this.expected.add(item);
      if (item.label === undefined) return isFinished(item) ? [] : { at: Number.MAX_VALUE, item, isResult: false };
      const after = item.after ?? results.reduce((last, { at }) => (at < item.cursor && at > last ? at : last), 0);
      if (!this.#peers.get(after + 0.5)?.push(item)) this.#peers.set(after + 0.5, [item]);
      return { at: after + 0.5, item, isResult: false };
    });
    this.#moments = [...results, ...requests].sort((a, b) => a.at - b.at);
  }

  ask(claim: Claim): void {
    this.#arrived.push(claim);
    if (this.stalled) this.#late.add(claim);
  }

  /** Gives the code at most one result. Returns whether the code has anything new to go on with. */
  advance(waitedLong = false): boolean {
    const moved = this.#takeArrived() || this.#giveNext(waitedLong) || (waitedLong && this.#skipAhead());
    this.stalled = !moved;
    return moved;
  }

  /** What the journal does not have may now begin. */
  release(): void {
    for (const claim of [...this.held, ...this.#arrived]) claim.grant(claim.id);
  }

  #takeArrived(): boolean {
    let moved = false;
    for (const claim of this.#arrived.splice(0)) {
      const item = this.#work.get(claim.id);
      if (item) moved = this.#take(item, claim) || moved;
      else this.held.add(claim);
    }
    return moved;
  }

  #take(item: Recorded, claim: Claim): boolean {
    const mustWait = this.expected.delete(item) && isFinished(item);
    if (mustWait) this.#claimed.set(item, claim);
    else claim.grant(item.id);
    return !mustWait;
  }

  #giveNext(waitedLong: boolean): boolean {
    if (!this.#ordered && this.#skipAhead()) return true;
    for (; !this.done; this.#next++) {
      const { item, at, isResult } = this.#moments[this.#next] as Moment;
      if (this.expected.has(item)) {
        const claims = [...this.held].filter((claim) => item.label !== undefined && isAlike(item, claim));
        if (claims.length > 0 && this.#matchByOrder(item, at, claims, waitedLong)) return true;
        const mayCome = this.task.working.length > 0 || (claims.length > 0 && !waitedLong);
        if (item.required || ((isFinished(item) || item.wait) && mayCome)) return false;
        if (isFinished(item)) this.expected.delete(item);
      } else if (isResult && this.#give(item)) return true;
    }
    return false;
  }

  /** For calls whose text has changed: only if as many were begun together as the journal has for that moment. */
  #matchByOrder(item: Recorded, at: number, claims: readonly Claim[], waitedLong: boolean): boolean {
    const peers = (this.#peers.get(at) ?? []).filter((peer) => this.expected.has(peer) && isAlike(item, peer));
    const items = peers.length === claims.length ? peers : peers.filter(isFinished);
    const [first] = claims as [Claim];
    if (!this.#ordered || items.length !== claims.length || claims.some(({ tick }) => tick !== first.tick))
      return false;
    // After I/O of its own, a branch may have overtaken the one that the journal means.
    if (this.#late.has(first) && !waitedLong && !this.#isUnmistakable(item, peers.length)) return false;
    for (const [index, claim] of claims.entries()) {
      const match = items[index] as Recorded;
      this.held.delete(claim);
      this.#adopted.add(match.id);
      this.#take(match, claim);
    }
    return true;
  }

  /** No others of its kind are left, and the code went on from these to a person. */
  #isUnmistakable(item: Recorded, count: number): boolean {
    const rest = [...this.expected];
    return rest.filter((other) => isAlike(item, other)).length === count && rest.some(({ wait }) => wait);
  }

  /** The code asks in another order now, say with less in parallel. What it has asked for by id is still right. */
  #skipAhead(): boolean {
    const [first] = this.#claimed.keys();
    if (first) this.#ordered = false;
    return first !== undefined && this.#give(first);
  }

  #give(item: Recorded): boolean {
    const claim = this.#claimed.get(item);
    if (!claim) return false;
    this.#claimed.delete(item);
    this.task.sequencer.after = Math.max(this.task.sequencer.after, item.endedAt as number);
    claim.grant(item.id);
    return true;
  }

  /** The key of the code that has returned without asking for this. */
  returnedWithout(item: Recorded): string | undefined {
    return [...this.returned.keys()].find((key) => isWithin(item.parent, key));
  }
}
