import type { PromiseActorLogic } from 'xstate';
import type { Json } from '../../../machines/message.ts';
import { CancelledError, isError, type Result, type RolechartError, recordError } from '../api/errors.ts';
import type { EventBody, Origin } from '../api/events.ts';
import { markHandled } from '../base/async.ts';
import type { TaskCode } from '../charts/driver.ts';
import { type Task, taskActor } from '../charts/task-actor.ts';
import type { Private } from '../journal/entries.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Session } from './session.ts';
import type { Turn } from './turn.ts';

/** How an effect stands to a resume. `paused` holds only while it waits for a person. */
export interface EffectState {
  readonly idempotent: boolean;
  paused: boolean;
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
  #parks = 0;

  constructor(session: Session, turn: Turn | undefined, key: string, parent?: Invocation) {
    this.session = session;
    this.turn = turn;
    this.key = key;
    this.parent = parent;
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

  /** Itself, then those around it. */
  get ancestors(): Invocation[] {
    return [this, ...(this.parent?.ancestors ?? [])];
  }

  /** Whether it only waits, so that it can be dropped now and run again later. */
  get parked(): boolean {
    const children = [...(this.#children ?? [])];
    if (this.effect && !this.effect.idempotent && !this.effect.paused) return false;
    return (this.#parks > 0 || children.length > 0) && children.every((child) => child.parked);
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
    this.#occurrences ??= new Map();
    const occurrence = this.#occurrences.get(name) ?? 0;
    this.#occurrences.set(name, occurrence + 1);
    return `${this.key}/${name}#${occurrence}`;
  }

  emit(body: EventBody, hidden?: () => Private): void {
    this.session.emit(body, this.turn ?? this, hidden);
  }

  /** Calls `cleanup` if it ends first. Returns how to take that back. */
  onEnd(cleanup: (reason: RolechartError) => void): () => void {
    this.#cleanups ??= new Set();
    this.#cleanups.add(cleanup);
    return () => void this.#cleanups?.delete(cleanup);
  }

  /** Awaits something that a resume would find again. If it ends first, `abandon` is called and this rejects. */
  park<Value>(outcome: Promise<Value>, abandon: (reason: RolechartError) => void): Promise<Value> {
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
    const end = (result: Result<unknown, Error>): void => {
      if (this.#ended) return;
      this.close();
      settle(result);
    };
    // Never at once: code that called back into the runtime would find it in the middle of a step.
    Promise.resolve(this.session.env.yieldToEventLoop())
      .then(() => (this.#ended ? undefined : run()))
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
