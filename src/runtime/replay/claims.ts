import type { Clock } from '../api/clock.ts';
import type { Result, RolechartError } from '../api/errors.ts';
import { isOurs, recordError, StoreError } from '../api/errors.ts';
import { digest } from '../base/json.ts';
import type { Overrun } from '../journal/entries.ts';
import { type Asked, inputDigest, isWithin, type Recorded, type RecordedWork } from './recorded.ts';
import { microtasksDone } from './sequencer.ts';
import { type Code, TaskReplay } from './task-replay.ts';

/** How long code that only waits has to ask for the rest of its journal. */
export const CLAIM_MS = 5000;

/** A replay lets other work of the process run this often. */
const SLICE_MS = 50;

export interface ClaimsOptions {
  readonly work: RecordedWork;
  readonly clock: Clock;
  readonly soon: (callback: () => void) => void;
  /** The code has asked for all that the journal has. */
  readonly onClaimed: () => void;
  /** It has gone as far as it can for now. */
  readonly onStalled: () => void;
  /** `overruns` has the effects that are not idempotent and ran to their end without coming to their wait. */
  readonly onDiverged: (error: RolechartError, overruns: readonly Pick<Overrun, 'key' | 'source'>[]) => void;
  /** Those that this very code has left. */
  readonly overruns: readonly Overrun[];
}

export const diverged = (difference: string, cause?: unknown): StoreError =>
  new StoreError(
    'chart_changed',
    `The stored run does not fit this code: ${difference}. It is kept as it was. ` +
      'Run it on the code that stored it, or put that in `previous` and raise `version`. ' +
      'Otherwise cancel it, or resume it with `force`, which may repeat effects.',
    { cause },
  );

/** A run is stranded when the code no longer matches its journal. */
export const isStranded = (error: unknown): boolean => isOurs(error) && error.code === 'chart_changed';

/** Law 14. After a resume, nothing new begins until the code has claimed all that the journal has of unfinished work. */
export class Claims {
  readonly work: RecordedWork;
  /** Recorded ids that a request with another id has taken. */
  readonly adopted = new Set<string>();
  /** The keys of the tasks and nested charts that a replay has made, and that have not started, with their inputs. */
  readonly left = new Map<string, unknown>();
  /** The replay is over. */
  live = false;
  stalled = false;
  readonly #options: ClaimsOptions;
  readonly #tasks = new Map<string, TaskReplay>();
  /** A digest of the code of each paused effect that runs again. */
  readonly #sources = new Map<string, string>();
  #turns: (string | undefined)[] = [];
  #waiting: (() => void)[] = [];
  readonly #unfinished = new Set<TaskReplay>();
  #loading = 1;
  #tick = 0;
  #scheduled = false;
  #closed = false;
  #timer: unknown;
  #sliceEnd = performance.now() + SLICE_MS;

  constructor(options: ClaimsOptions) {
    this.#options = options;
    this.work = options.work;
  }

  get sliceIsOver(): boolean {
    return performance.now() > this.#sliceEnd;
  }

  /** Calls `goOn` once other work of the process has had its turn. */
  nextSlice(goOn: () => void): void {
    this.#loading++;
    this.#options.soon(() => {
      this.#sliceEnd = performance.now() + SLICE_MS;
      if (!this.#closed) goOn();
      this.loaded();
    });
  }

  /** The charts have been started, but for those that wait for another slice. */
  loaded(): void {
    if (--this.#loading > 0 || this.#closed || this.live) return;
    if (this.#turns.length + this.#unfinished.size === 0) this.#lift();
    else this.#schedule();
  }

  /** The chart that has this turn, or with none the workflow's, is here again. */
  expect(replyId: string | undefined): void {
    if (!this.live && this.work.of(replyId).length > 0) this.#turns.push(replyId);
  }

  whenLive(callback: () => void): void {
    if (this.live) callback();
    else this.#waiting.push(callback);
  }

  /** What to await before anything that the journal does not have. */
  hold(code: Code): Promise<void> | undefined {
    if (this.live) return undefined;
    this.#schedule();
    return code.park(new Promise((resolve) => this.whenLive(resolve)), () => {});
  }

  /** A task's chart has invoked it, or its code is about to run. */
  enter(task: Code): void {
    if (!this.live) this.#replayOf(task).stalled = false;
  }

  /** Resolves with the id to use: in its turn if the journal has the request, and otherwise once the replay is over. */
  claim(code: Code, request: Asked): Promise<string> | undefined {
    if (this.live) return undefined;
    const replay = this.#replayOf(code.task);
    const granted = new Promise<string>((grant) =>
      replay.ask({ ...request, parent: code.key, tick: this.#tick, grant }),
    );
    return code.park(granted, () => {});
  }

  /** An effect that was paused runs again up to its wait. If this code has run past that before, the run stops. */
  reenter(key: string, code: unknown): void {
    const source = digest(String(code));
    this.#sources.set(key, source);
    if (!this.#options.overruns.some((past) => past.key === key && past.source === source)) return;
    const what = `${this.work.get(key)?.name} ran to its end without coming to its wait, and must not run again`;
    this.#diverge(`${what} until a person has settled it`);
  }

  /** Like `hold`, for the outcome of a task or an effect. */
  returned(code: Code, outcome: Result<unknown, unknown>): Promise<void> | undefined {
    if (!this.live) this.#replayOf(code.task).returned.set(code.key, outcome);
    return this.hold(code);
  }

  /** What is recorded within this code, and has yet to be asked for. */
  unclaimed(code: Pick<Code, 'key' | 'task'>): Recorded[] {
    return [...(this.#tasks.get(code.task.key)?.expected ?? [])].filter(({ parent }) => isWithin(parent, code.key));
  }

  /** What is recorded within this code will not be asked for, and that is right. */
  waive(code: Pick<Code, 'key' | 'task'>, which: (item: Recorded) => boolean = () => true): void {
    const expected = this.#tasks.get(code.task.key)?.expected;
    for (const item of this.unclaimed(code)) if (which(item)) expected?.delete(item);
  }

  /** A chart does not fit its journal. The run stops after this cascade, which may be in the middle of a spawn. */
  fail(error: RolechartError): void {
    this.#loading++;
    void Promise.resolve().then(() => this.#options.onDiverged(error, []));
  }

  close(): void {
    this.#closed = true;
    this.#clearTimer();
  }

  #replayOf(task: Code): TaskReplay {
    const replay = this.#tasks.get(task.key) ?? new TaskReplay(task, this.work, this.adopted);
    this.#tasks.set(task.key, replay);
    this.#unfinished.add(replay);
    this.#schedule();
    return replay;
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void microtasksDone().then(() => {
      this.#scheduled = false;
      if (this.#closed || this.live || this.#loading > 0) return;
      if (this.sliceIsOver) this.nextSlice(() => {});
      else this.#advance(false);
    });
  }

  #advance(waitedLong: boolean): void {
    this.#tick++;
    this.#clearTimer();
    const items = this.#turns.splice(0).flatMap((replyId) => this.work.of(replyId));
    const [orphan] = this.#assign(items);
    const unbound = items.find((item) => this.#isUnbound(item));
    if (orphan)
      this.#diverge(`the journal has ${orphan.name} within "${orphan.parent}", which its chart does not invoke`);
    else if (unbound)
      this.#diverge(`${unbound.name} was answered, and its chart now gives another input to the code that asked`);
    if (orphan || unbound) return;
    const moved = [...this.#unfinished].filter((replay) => replay.advance(waitedLong));
    for (const replay of this.#unfinished) if (replay.done) this.#unfinished.delete(replay);
    this.stalled = moved.length === 0;
    if (!this.stalled) this.#schedule();
    else if (this.#unfinished.size === 0) this.#lift();
    else this.#stall(waitedLong);
  }

  /** Law 13, for a task that has ended: its code does not run again, so only its input shows that the data has changed. */
  #isUnbound({ task, state, required }: Recorded): boolean {
    if (!task || !required || typeof state !== 'object' || this.#tasks.has(task.key) || !this.left.has(task.key))
      return false;
    return inputDigest(this.left.get(task.key)) !== task.input;
  }

  /** Gives each task its part of the items. Returns the required ones that belong to none. */
  #assign(items: readonly Recorded[]): Recorded[] {
    const parts = new Map<TaskReplay, Recorded[]>();
    const orphans = items.filter((item) => {
      for (let key = item.parent; key; key = key.slice(0, Math.max(0, key.lastIndexOf('/')))) {
        const replay = this.#tasks.get(key);
        if (replay && !parts.get(replay)?.push(item)) parts.set(replay, [item]);
        if (replay || this.left.has(key) || this.work.get(key)?.endedAt) return false;
      }
      return item.required && item.parent !== undefined;
    });
    for (const [replay, part] of parts) replay.expect(part);
    return orphans;
  }

  #stall(waitedLong: boolean): void {
    const waiting = [...this.#unfinished].filter(({ task }) => task.working.length === 0);
    const lost = waiting.find((replay) => waitedLong || replay.returnedWithout(replay.missing as Recorded));
    if (lost) {
      const ranThrough = [...lost.expected].flatMap((item) => (item.wait && lost.returnedWithout(item)) ?? []);
      const returned = ranThrough.filter((key) => !('error' in (lost.returned.get(key) as object)));
      this.#diverge(differenceIn(lost), [...new Set(returned)]);
      return;
    }
    // Code that is doing its own I/O may take as long as it did the first time.
    if (waiting.length > 0) this.#timer = this.#options.clock.setTimeout(() => this.#advance(true), CLAIM_MS);
    this.#options.onStalled();
  }

  #diverge(difference: string, returned: readonly string[] = []): void {
    const overruns = returned.flatMap((key) =>
      this.#sources.has(key) ? { key, source: this.#sources.get(key) as string } : [],
    );
    this.#options.onDiverged(diverged(difference), overruns);
  }

  #lift(): void {
    this.#options.onClaimed();
    if (this.#closed) return;
    this.live = true;
    this.left.clear();
    for (const replay of this.#tasks.values()) replay.release();
    this.#tasks.clear();
    for (const callback of this.#waiting.splice(0)) if (!this.#closed) callback();
  }

  #clearTimer(): void {
    if (this.#timer !== undefined) this.#options.clock.clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}

function differenceIn(replay: TaskReplay): string {
  const item = replay.missing as Recorded;
  const outcome = replay.returned.get(replay.returnedWithout(item) ?? '');
  const [instead] = replay.held;
  const has = `the journal has ${item.name}, and the code`;
  if (outcome && 'error' in outcome) return `${has} threw before reaching it (${recordError(outcome.error).message})`;
  if (outcome) return `${has} returned without asking for it`;
  if (!instead) return `${has} did not ask for it within ${CLAIM_MS / 1000} s`;
  if (instead.name !== item.name) return `${has} asked for ${instead.name} instead`;
  return `${has} asked for it with different text, and the number, order, label or schema of the calls differs too`;
}
