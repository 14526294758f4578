import type { PromiseActorLogic } from 'xstate';
import type { Json } from '../../../machines/message.ts';
import { CancelledError, isError, type Result, type RolechartError, recordError } from '../api/errors.ts';
import type { EventBody, Origin } from '../api/events.ts';
import type { HookInfo } from '../api/hooks.ts';
import { markHandled } from '../base/async.ts';
import { withSignal } from '../base/attach.ts';
import type { TaskCode } from '../charts/driver.ts';
import { type Task, taskActor } from '../charts/task-actor.ts';
import type { Private } from '../journal/entries.ts';
import { Sequencer } from '../replay/sequencer.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Session } from './session.ts';
import type { Turn } from './turn.ts';

/** How an effect stands to a resume. `paused` holds only while it waits for a person. */
export interface EffectState {
  readonly idempotent: boolean;
  paused: boolean;
  /** Its code goes on with one answer, while it is paused for another. */
  partlyAnswered?: boolean;
  /** The hooks of a tool are at work, and the tool has yet to run. */
  inHooks?: boolean;
  /** A new hook has ended the replay to do its effects, so the tool must not continue without another. */
  replayAgain?: boolean;
}

/**
 * One run of some code: a turn, an action in it, a tool or a step in that. They form a tree, in which each has a key
 * that is the same after a resume, and whatever ends takes all that it started with it.
 */
export class Invocation implements TaskCode {
  readonly session: Session;
  readonly turn: Turn | undefined;
  readonly key: string;
  readonly parent: Invocation | undefined;
  /** The one that a chart invoked: itself, or one around it. */
  readonly task: Invocation;
  /** Of a task: what its chart gave it. */
  input: unknown;
  /** Of a task: questions to put again before it does anything new, since their data has changed. */
  unconfirmed: (() => Promise<void>)[] | undefined;
  /** Set if this is the code of an effect. */
  effect: EffectState | undefined;
  /** For the roles that are spawned anywhere in the tree. Only the top has one. */
  supervisor: Supervisor | undefined;
  #ended = false;
  #reason: RolechartError | undefined;
  #controller: AbortController | undefined;
  #children: Set<Invocation> | undefined;
  #cleanups: Set<(reason: RolechartError) => void> | undefined;
  #occurrences: Map<string, number> | undefined;
  #sequencer: Sequencer | undefined;
  #confirming: Promise<void> | undefined;
  #parks = 0;

  constructor(session: Session, turn: Turn | undefined, key: string, parent?: Invocation) {
    this.session = session;
    this.turn = turn;
    this.key = key;
    this.parent = parent;
    this.task = parent && parent !== turn?.invocation ? parent.task : this;
    if (!parent) return;
    parent.#children ??= new Set();
    parent.#children.add(this);
  }

  get ended(): boolean {
    return this.#ended;
  }

  /** Made on demand, since most code never reads it and aborting one is slow. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  get origin(): Origin {
    return (this.turn ?? this.session).origin;
  }

  get context(): Json | undefined {
    return this.turn?.context ?? this.session.run?.context;
  }

  get sequencer(): Sequencer {
    this.task.#sequencer ??= new Sequencer();
    return this.task.#sequencer;
  }

  get ofHook(): true | undefined {
    return this.ancestors.some(({ effect }) => effect?.inHooks) || undefined;
  }

  /** Itself, then those around it. */
  get ancestors(): Invocation[] {
    return [this, ...(this.parent?.ancestors ?? [])];
  }

  /** Whether it only waits, so that it can be dropped now and run again later. */
  get parked(): boolean {
    const children = [...(this.#children ?? [])];
    if (this.#mustFinish || this.#sequencer?.busy) return false;
    return (this.#parks > 0 || children.length > 0) && children.every((child) => child.parked);
  }

  /** Whether it is an effect that would be in doubt if it were dropped now. */
  get #mustFinish(): boolean {
    return this.effect !== undefined && !this.effect.idempotent && !this.effect.paused;
  }

  /** Whether such an effect may be waiting for it, from around it or from another role. */
  get #isNeeded(): boolean {
    if (this.ancestors.some((outer) => outer.#mustFinish)) return true;
    const turns = this.turn ? [this.turn, ...this.turn.instance.mailbox] : [];
    return turns.flatMap(({ asker }) => asker ?? []).some((asker) => asker.#isNeeded);
  }

  /** How many things of the runtime's it waits for: effects, roles and people. */
  get awaited(): number {
    return this.#parks + (this.#children?.size ?? 0);
  }

  /** Those that wait for none, of itself and all that it started. */
  get working(): Invocation[] {
    if (this.awaited === 0) return this.#ended ? [] : [this];
    return [...(this.#children ?? [])].flatMap((child) => child.working);
  }

  throwIfEnded(): void {
    if (this.#ended) throw this.#reason ?? outlived();
  }

  /** By name and occurrence among equals. A plain counter would swap the results of a `Promise.all`. */
  nextKey(name: string): string {
    const key = this.peekKey(name);
    const counter = this.#counter;
    counter.set(name, (counter.get(name) ?? 0) + 1);
    return key;
  }

  peekKey(name: string): string {
    return `${this.key}/${name}#${this.#counter.get(name) ?? 0}`;
  }

  /** A tool that has a timeout shares the key of its call. */
  get #counter(): Map<string, number> {
    if (this.parent?.key === this.key) return this.parent.#counter;
    this.#occurrences ??= new Map();
    return this.#occurrences;
  }

  /** Returns the event's cursor, if it has one. */
  emit(body: EventBody, hidden?: () => Private): number | undefined {
    return this.session.emit(body, this.turn ?? this, hidden);
  }

  /** What to await before the code is given the result that has this cursor. */
  turnOf(cursor: number | undefined, first?: () => Promise<void> | undefined): Promise<void> | undefined {
    return cursor && this.session.recorder.kind === 'durable' ? this.sequencer.turnOf(cursor, first) : first?.();
  }

  /** What to await before acting on what people have answered. */
  confirmed(): Promise<void> | undefined {
    const { task } = this;
    if (!task.unconfirmed) return undefined;
    task.#confirming ??= (async () => {
      for (const confirm of task.unconfirmed ?? []) await confirm();
      task.unconfirmed = undefined;
    })();
    return this.park(task.#confirming, () => {});
  }

  /** What to await before an effect begins or continues. In a drain that is left to the next process. */
  cleared(): Promise<void> | undefined {
    const first = this.session.claims?.hold(this) ?? this.confirmed();
    if (first) return first.then(() => this.cleared());
    if (this.session.run?.phase !== 'draining' || this.#isNeeded) return undefined;
    return this.park(new Promise(() => {}), () => {});
  }

  /** Calls `cleanup` if it ends first. Returns how to take that back. */
  onEnd(cleanup: (reason: RolechartError) => void): () => void {
    this.#cleanups ??= new Set();
    this.#cleanups.add(cleanup);
    return () => void this.#cleanups?.delete(cleanup);
  }

  /** Awaits something that a resume would find again. If it ends first, `abandon` is called and this rejects. */
  park<Value>(outcome: Promise<Value>, abandon: (reason: RolechartError) => void): Promise<Value> {
    // Once it has ended, nothing else listens to the outcome.
    markHandled(outcome);
    if (this.#ended) return markHandled(Promise.reject(this.#reason ?? outlived()));
    this.#parks++;
    const parked = new Promise<Value>((resolve, reject) => {
      const forget = this.onEnd((reason) => {
        reject(reason);
        abandon(reason);
      });
      const done = (): void => {
        this.#parks--;
        forget();
      };
      outcome.then(done, done);
      outcome.then(resolve, reject);
    });
    return markHandled(parked);
  }

  start(run: () => unknown, settle: (result: Result<unknown, Error>) => void): void {
    const { claims, env } = this.session;
    const end = (result: Result<unknown, Error>): void => {
      if (this.#ended) return;
      const first = claims?.returned(this, result) ?? ('value' in result ? this.confirmed() : undefined);
      if (first)
        return void first.then(
          () => end(result),
          (error) => end({ error }),
        );
      this.close();
      settle(result);
    };
    claims?.enter(this);
    // Never at once: code that called back into the runtime would find it in the middle of a step.
    Promise.resolve(env.yieldToEventLoop())
      .then(() => {
        claims?.enter(this);
        return this.#ended ? undefined : run();
      })
      .then(
        (value) => end({ value }),
        (error) => end({ error: isError(error) ? error : new Error(recordError(error).message, { cause: error }) }),
      );
  }

  /** Its code has returned. Anything that it left running is aborted. */
  close(): void {
    if (this.#children?.size || this.#cleanups?.size) this.abort(outlived());
    else this.#end();
  }

  abort(reason: RolechartError): void {
    if (this.#ended) return;
    this.#reason = reason;
    this.#end();
    for (const child of this.#children ?? []) child.abort(reason);
    for (const cleanup of this.#cleanups ?? []) cleanup(reason);
    this.#controller?.abort(reason);
  }

  #end(): void {
    this.#ended = true;
    if (this.parent) this.parent.#children?.delete(this);
  }
}

const outlived = (): CancelledError =>
  new CancelledError('cancelled', 'The action or tool that started this has ended.');

/** An actor for a chart, whose code gets an invocation. */
export const task = <Output, Input>(run: Task<Invocation, Output, Input>): PromiseActorLogic<Output, Input> =>
  taskActor(run);

export function hookInfo(invocation: Invocation): HookInfo {
  return withSignal(invocation, {
    role: invocation.turn?.instance.name ?? invocation.session.name,
    replyId: invocation.turn?.replyId,
    context: invocation.context,
  });
}
