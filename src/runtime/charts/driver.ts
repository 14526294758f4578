import type {
  AnyActorLogic,
  AnyActorRef,
  AnyActorScope,
  AnyMachineSnapshot,
  AnyStateMachine,
  EventObject,
  StateValue,
} from 'xstate';
import type { Clock } from '../api/clock.ts';
import { type Result, type RolechartError, recordError } from '../api/errors.ts';
import type { Origin } from '../api/events.ts';
import { attachment } from '../base/attach.ts';
import type { Private } from '../journal/entries.ts';
import type { Recorder } from '../journal/recorder.ts';
import type { ChartStep, ReplayState } from '../journal/replay-state.ts';
import type { Claims } from '../replay/claims.ts';
import { diverged } from '../replay/claims.ts';
import { endedChildId, INIT_EVENT, isErrorEvent, STOP_EVENT } from '../xstate/events.ts';
import * as xstate from '../xstate/internals.ts';
import type { EventStep } from './replay.ts';
import { checkStep, redirected } from './replay.ts';
import { Timers } from './timers.ts';

/** Something under a chart that can say whether it only waits for a person, a timer or another role. */
export interface Parked {
  readonly parked: boolean;
}

/** The code of a task, as its chart sees it. */
export interface TaskCode extends Parked {
  readonly ended: boolean;
  /** Calls `run` soon, and `settle` with how that ends, unless it is aborted first. */
  start(run: () => unknown, settle: (result: Result<unknown, Error>) => void): void;
  abort(reason: RolechartError): void;
}

/** What a chart needs of the session that it is part of. */
export interface ChartHost {
  readonly clock: Clock;
  readonly origin: Origin;
  readonly recorder: Recorder;
  readonly replay: ReplayState | undefined;
  readonly claims: Claims | undefined;
  stepped(chart: ChartDriver, trigger: string, state: StateValue, hidden: () => Private): void;
  resumed(chart: ChartDriver, state: StateValue): void;
  /** The chart no longer goes the way that its journal tells. */
  diverged(error: RolechartError): void;
  invoke(key: string, id: string): TaskCode;
}

/** The charts and tasks behind the actors that we know. Any other actor counts as busy. */
export const driverOf = attachment<AnyActorRef, ChartDriver | Parked>();

export const tasks = new WeakSet<object>();

export const isTask = (logic: unknown): boolean => tasks.has(logic as object);

/** Children whose end a replay has seen. One whose `onDone` has no target stays in `children`, and must not start. */
const finished = new WeakSet<AnyActorRef>();

/** Drives one actor of a machine: journals each event that it takes, and after a resume feeds them to it again. */
export class ChartDriver<Host extends ChartHost = ChartHost> implements xstate.Interpreter, Parked {
  readonly host: Host;
  readonly path: string;
  actor: AnyActorRef | undefined;
  protected history: readonly ChartStep[] | undefined;
  /** Together they name the event that it is taking, and so the children which that event starts. */
  protected epoch: string;
  protected steps = 0;
  #timers: Timers | undefined;
  #replayTime: number | undefined;
  /** The rest of a replay that has had to let other work run. It yields the snapshot so far. */
  #replaying: Generator<AnyMachineSnapshot, AnyMachineSnapshot> | undefined;
  #failure: RolechartError | undefined;
  #resumed = false;
  #live = false;

  constructor(host: Host, path: string) {
    this.host = host;
    this.path = this.epoch = path;
    this.history = host.replay?.charts.get(path);
  }

  get parked(): boolean {
    return this.#activeChildren().every((child) => driverOf.get(child)?.parked);
  }

  /** When its first timer fires, nested charts included. */
  get dueAt(): number {
    const nested = this.#activeChildren().map((child) => driverOf.get(child));
    const times = nested.flatMap((chart) => (chart instanceof ChartDriver ? [chart.dueAt] : []));
    return Math.min(this.#timers?.dueAt ?? Number.POSITIVE_INFINITY, ...times);
  }

  /** For a child that the event under way starts. */
  keyOf(childId: string): string {
    const key = `${this.epoch}/${childId}@${this.steps}`;
    if (this.host.claims?.live === false) this.host.claims.left.add(key);
    return key;
  }

  initial(machine: AnyStateMachine, scope: AnyActorScope, input: unknown): AnyMachineSnapshot {
    const { history } = this;
    this.actor = scope.self;
    this.history = undefined;
    this.#resumed = false;
    driverOf.set(scope.self, this);
    xstate.interceptActions(scope, (action) => this.interceptAction(action));
    if (!history) return this.enter(machine, scope, input);
    this.#replaying = this.#replay(history, machine, scope, input);
    return this.#replaySlice();
  }

  /** Starts its actor once the replay has come to its end. */
  launch(around: (start: () => void) => void = (start) => start()): void {
    const { actor, host } = this;
    if (!actor || xstate.isStopped(actor)) return;
    if (this.#replaying) {
      host.claims?.nextSlice(() => {
        xstate.setSnapshot(actor, this.#replaySlice());
        this.launch(around);
      });
    } else if (this.#failure) host.diverged(this.#failure);
    else around(() => actor.start());
  }

  start(snapshot: AnyMachineSnapshot, scope: AnyActorScope): void {
    // XState leaves the children of a machine running when one of its actions throws.
    const dispose = (): void => {
      if (this.actor === scope.self) this.dropTimers();
      for (const child of xstate.childrenOf(scope.self.getSnapshot())) xstate.stopActor(child);
    };
    scope.self.subscribe({ error: dispose, complete: dispose });
    if (this.#failure) this.host.diverged(this.#failure);
    if (!this.#resumed) this.record({ type: INIT_EVENT }, snapshot);
    else this.host.resumed(this, snapshot.value);
    const { claims } = this.host;
    claims?.left.delete(this.path);
    const whenLive = (act: () => void): void => (claims ? claims.whenLive(act) : act());
    whenLive(() => {
      if (this.actor !== scope.self || xstate.isStopped(scope.self)) return;
      this.#live = true;
      this.#timers?.arm();
    });
    for (const child of this.#activeChildren()) {
      const nested = driverOf.get(child);
      if (nested instanceof ChartDriver) nested.launch();
      else if (isTask(xstate.makingOf(child).logic)) child.start();
      // Any other actor does what the journal knows nothing of.
      else whenLive(() => void (xstate.isStopped(child) || child.start()));
    }
  }

  transition(
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    event: EventObject,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    if (event.type === STOP_EVENT) return xstate.stopped(machine, before, event, scope);
    const after = this.step(machine, before, event, scope);
    if (after.status !== 'error') this.record(event, after, before);
    return after;
  }

  /** The first snapshot, live or in a replay. */
  protected enter(machine: AnyStateMachine, scope: AnyActorScope, input: unknown): AnyMachineSnapshot {
    return machine.getInitialSnapshot(scope, input);
  }

  /** The next snapshot, live or in a replay. */
  protected step(
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    event: EventObject,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    this.steps++;
    return machine.transition(before, event, scope);
  }

  /** Sees each action, live or in a replay. Returns whether that was all there is to do. */
  protected interceptAction(action: xstate.ChartAction): boolean {
    const cancelledId = xstate.cancelledIdOf(action);
    if (cancelledId !== undefined) this.#timers?.cancel(cancelledId);
    const delayed = xstate.delayedEventOf(action);
    if (!delayed) return cancelledId !== undefined;
    this.#timers ??= new Timers(this.host.clock, (timer, event, to) => {
      this.host.recorder.note({ type: 'note.timer', chart: this.path, timer }, this.host.origin);
      xstate.relay(this.actor, to ?? (this.actor as AnyActorRef), event);
    });
    if (this.#live) this.#timers.arm();
    this.#timers.set(delayed, this.#replayTime ?? this.host.clock.now());
    return true;
  }

  /** Forgets an actor that has crashed, live or in a replay. */
  protected reset(): void {
    this.steps++;
    this.dropTimers();
  }

  protected dropTimers(): void {
    this.#timers?.clear();
    this.#timers = undefined;
    this.#live = false;
  }

  /** Its replay has failed. Returns whether it starts anew instead. */
  protected recover(_error: RolechartError): boolean {
    return false;
  }

  protected get hasTimers(): boolean {
    return Boolean(this.#timers?.ids.length);
  }

  protected record(event: EventObject, after: AnyMachineSnapshot, before?: AnyMachineSnapshot): void {
    this.host.stepped(this, event.type, after.value, () => {
      const invoked = xstate.unnamedChildren(after).filter(([id]) => before?.children[id] !== after.children[id]);
      return invoked.length > 0
        ? { ...this.toStore(event), invoked: Object.fromEntries(invoked) }
        : this.toStore(event);
    });
  }

  protected toStore(event: EventObject): Private {
    const thrown = isErrorEvent(event) && event.error instanceof Error ? recordError(event.error) : undefined;
    const stored = thrown ? { ...event, error: undefined } : event;
    return { event: this.host.recorder.storable(stored, `the event ${event.type}`), thrown };
  }

  #activeChildren(): AnyActorRef[] {
    const children = this.actor ? xstate.childrenOf(this.actor.getSnapshot()) : [];
    return children.filter((child) => !finished.has(child) && child.getSnapshot().status === 'active');
  }

  #replaySlice(): AnyMachineSnapshot {
    const { done, value } = (this.#replaying as Generator<AnyMachineSnapshot, AnyMachineSnapshot>).next();
    if (done) this.#replaying = undefined;
    return value;
  }

  *#replay(
    history: readonly ChartStep[],
    machine: AnyStateMachine,
    liveScope: AnyActorScope,
    input: unknown,
  ): Generator<AnyMachineSnapshot, AnyMachineSnapshot> {
    const { claims } = this.host;
    const scope = xstate.mutedScope(liveScope, (action) => this.interceptAction(action));
    // XState itself starts the children of a live step, at once.
    const mayYield = claims?.live === false || !chartAbove(liveScope.self);
    let snapshot: AnyMachineSnapshot | undefined;
    try {
      for (const past of history) {
        if (past.kind === 'timer') this.#timers?.cancel(past.timer);
        if (past.kind === 'reset') {
          this.reset();
          snapshot = undefined;
        }
        if (past.kind !== 'event') continue;
        this.#replayTime = past.at;
        snapshot ??= this.enter(machine, scope, input);
        snapshot = this.#replayStep(past, machine, snapshot, scope);
        if (mayYield && claims?.sliceIsOver) yield snapshot;
      }
    } catch (cause) {
      const error = diverged(`the chart of ${this.path} has changed, and ${recordError(cause).message}`, cause);
      if (this.recover(error)) snapshot = undefined;
      else this.#failure = error;
    }
    this.#replayTime = undefined;
    this.#resumed = snapshot !== undefined;
    return snapshot ?? this.enter(machine, this.#failure ? scope : liveScope, input);
  }

  #replayStep(
    past: EventStep,
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    const isForced = past.cursor < (this.host.replay?.forced?.cursor ?? 0);
    const event = isForced ? redirected(past.event, before, this.#timers?.ids ?? []) : past.event;
    const ended = before.children?.[endedChildId(event) ?? ''];
    if (ended) finished.add(ended);
    const isFirst = event.type === INIT_EVENT || past.state === undefined;
    const after = isFirst || before.status !== 'active' ? before : this.step(machine, before, event, scope);
    if (after.status === 'error') throw after.error;
    if (!isForced) checkStep(past, after);
    return after;
  }
}

/** The chart that invoked or spawned this actor, if the runtime drives it. */
export function chartAbove(actor: AnyActorRef): ChartDriver | undefined {
  const parent = xstate.parentOf(actor);
  const chart = parent && driverOf.get(parent);
  return chart instanceof ChartDriver ? chart : undefined;
}

function chartOf(self: AnyActorRef): ChartDriver {
  const known = xstate.ownerOf(self) ?? driverOf.get(self);
  if (known instanceof ChartDriver) return known;
  const above = chartAbove(self) as ChartDriver;
  return new ChartDriver(above.host, above.keyOf(self.id));
}

const logics = new WeakMap<AnyStateMachine, AnyActorLogic>();

/** The machine as logic that a `ChartDriver` drives, and likewise each machine that is named in its `setup`. */
export function withDriver(machine: AnyStateMachine): AnyActorLogic {
  let logic = logics.get(machine);
  if (!logic) {
    const nested = Object.entries(machine.implementations.actors).flatMap(([name, actor]) =>
      xstate.isMachine(actor) ? [[name, withDriver(actor)]] : [],
    );
    logic = xstate.interpreted(
      nested.length > 0 ? machine.provide({ actors: Object.fromEntries(nested) }) : machine,
      chartOf,
    );
    logics.set(machine, logic);
  }
  return logic;
}
