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
import { digest } from '../base/json.ts';
import type { Private } from '../journal/entries.ts';
import type { Recorder } from '../journal/recorder.ts';
import type { ChartStep, ReplayState } from '../journal/replay-state.ts';
import type { Claims } from '../replay/claims.ts';
import { diverged } from '../replay/claims.ts';
import { endedChildId, INIT_EVENT, isErrorEvent, STOP_EVENT } from '../xstate/events.ts';
import * as xstate from '../xstate/internals.ts';
import { ownSystem, withoutSends } from '../xstate/own-system.ts';
import { unpacked } from '../xstate/stored-events.ts';
import { isFaultOfChart, strict } from '../xstate/strict.ts';
import { ReducerDriver } from './reducer.ts';
import type { EventStep } from './replay.ts';
import { checkStep, redirected, storedEvent } from './replay.ts';
import { Timers } from './timers.ts';

/** Something under a chart that can say whether it only waits for a person, a timer or another role. */
export interface Parked {
  readonly parked: boolean;
}

/** A child with a journal of its own. A replay keeps it in step with its chart, which may read its state. */
export interface Follower {
  /** Replays what it did before that cursor. Returns false if it has first to let other work run. */
  catchUp(cursor: number): boolean;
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
  /** Its charts share their `systemId`s. */
  readonly session: { readonly run: object | undefined };
  stepped(chart: ChartDriver, trigger: string, state: StateValue, hidden: () => Private): void;
  resumed(chart: ChartDriver, state: StateValue): void;
  /** The chart no longer goes the way that its journal tells. */
  diverged(error: RolechartError): void;
  /** Why all of its charts are being stopped, if they are. */
  readonly closedBy: RolechartError | undefined;
  invoke(key: string, id: string, input: unknown): TaskCode;
  warn(text: string, error: unknown): void;
}

/** The charts and tasks behind the actors that we know. Any other actor counts as busy. */
export const driverOf = attachment<AnyActorRef, ChartDriver | Parked>();

export const tasks = new WeakSet<object>();

export const isTask = (logic: unknown): boolean => tasks.has(logic as object);

/** Children whose end a replay has seen. One whose `onDone` has no target stays in `children`, and must not start. */
const finished = new WeakSet<AnyActorRef>();

/** Drives one actor of a machine: journals each event that it takes, and after a resume feeds them to it again. */
export class ChartDriver<Host extends ChartHost = ChartHost> implements xstate.Interpreter, Parked, Follower {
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
  /** The cursor at which its replay waits for that of its parent. */
  #until = Number.POSITIVE_INFINITY;
  #isAhead = false;
  /** While it replays, the children that do so too. */
  #followers: Map<AnyActorRef, Follower> | undefined;
  /** In the step under way. */
  #unnamed = 0;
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
    return Math.min(this.#timers?.dueAt ?? Number.POSITIVE_INFINITY, ...this.#nested().map(({ dueAt }) => dueAt));
  }

  /** Fires one timer that is due by that time, its own or a nested chart's. */
  fireDue(by: number): void {
    const nested = this.#nested().find(({ dueAt }) => dueAt <= by);
    (nested ?? this.#timers)?.fireDue(by);
  }

  /** The events that its timers will send. */
  get delayedEvents(): EventObject[] {
    return this.#timers?.events ?? [];
  }

  /** For a child that the event under way starts. */
  pathOf(childId: string): string {
    return `${this.epoch}/${childId}@${this.steps}`;
  }

  /** The same, for a child within which the journal may have effects. */
  keyOf(childId: string, input?: unknown): string {
    const key = this.pathOf(childId);
    if (this.host.claims?.live === false) this.host.claims.left.set(key, input);
    return key;
  }

  /** Sees each of its children as it is made, and gives a journal to those that have a state of their own. */
  adopt(child: AnyActorRef): void {
    const { logic } = xstate.makingOf(child);
    xstate.nameIfUnnamed(child, () => `${this.#unnamed++}.${this.steps}.${digest(this.epoch).slice(0, 6)}`);
    let driver: ChartDriver | ReducerDriver | undefined;
    if (xstate.isReducerLogic(logic)) driver = new ReducerDriver(this.host, this.pathOf(child.id), child);
    else if (xstate.isMachine(logic)) {
      const isNamed = driven.has(logic);
      driver = new (isNamed ? ChartDriver : InlineDriver)(this.host, this.keyOf(child.id));
      if (this.#followers) driver.#until = 0;
      if (!isNamed) xstate.setLogic(child, withDriver(logic));
    }
    if (!driver) return;
    driverOf.set(child, driver);
    this.#followers?.set(child, driver);
  }

  catchUp(cursor: number): boolean {
    this.#until = cursor;
    if (this.#replaying) xstate.setSnapshot(this.actor as AnyActorRef, this.#replaySlice());
    return !this.#replaying || this.#isAhead;
  }

  /** Makes the actor of a workflow's or a role's chart. `isOurs` says that it has no use for a `systemId`. */
  protected create(
    machine: AnyStateMachine,
    options: { parent: AnyActorRef; id: string; input?: unknown },
    isOurs = false,
  ): void {
    const { session } = this.host;
    if (!isOurs && !systems.get(session))
      systems.set(
        session,
        ownSystem(options.parent.system, !session.run, (actor) => chartAbove(actor)?.adopt(actor)),
      );
    xstate.createChild(withDriver(machine), { ...options, owner: this }, isOurs ? undefined : systems.get(session));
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
    else around(() => (this.#resumed ? xstate.startUnheard(actor) : actor.start()));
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
      else if (nested instanceof ReducerDriver && this.#resumed) xstate.startUnheard(child);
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
    if (isErrorEvent(event) && isFaultOfChart(event.error)) throw event.error;
    this.steps++;
    this.#unnamed = 0;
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

  /** Its replay has failed. Returns whether it restarts instead. */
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
    return { event: storedEvent(this.host.recorder, stored, this.actor as AnyActorRef), thrown };
  }

  #activeChildren(): AnyActorRef[] {
    const children = this.actor ? xstate.childrenOf(this.actor.getSnapshot()) : [];
    return children.filter((child) => !finished.has(child) && child.getSnapshot().status === 'active');
  }

  #nested(): ChartDriver[] {
    return this.#activeChildren()
      .map((child) => driverOf.get(child))
      .filter((driver) => driver instanceof ChartDriver);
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
    this.#followers = new Map();
    try {
      for (const past of history) {
        if (past.kind === 'timer') this.#timers?.cancel(past.timer);
        if (past.kind === 'reset') {
          this.reset();
          snapshot = undefined;
        }
        if (past.kind !== 'event') continue;
        this.#replayTime = past.at;
        snapshot ??= withoutSends(() => this.enter(machine, scope, input));
        yield* this.#reach(past.cursor, snapshot);
        snapshot = this.#replayStep(past, machine, snapshot, scope);
        if (mayYield && claims?.sliceIsOver) yield snapshot;
      }
      if (snapshot) yield* this.#reach(Number.POSITIVE_INFINITY, snapshot);
    } catch (cause) {
      const error = diverged(`the chart of ${this.path} has changed, and ${recordError(cause).message}`, cause);
      if (this.recover(error)) snapshot = undefined;
      else this.#failure = error;
    }
    this.#replayTime = this.#followers = undefined;
    this.#resumed = snapshot !== undefined;
    return snapshot ?? this.enter(machine, this.#failure ? scope : liveScope, input);
  }

  /** Waits until its parent has come to that cursor, and then brings its own children there. */
  *#reach(cursor: number, snapshot: AnyMachineSnapshot): Generator<AnyMachineSnapshot> {
    // Its actions, and its children's, may read it through `self`.
    xstate.setSnapshot(this.actor as AnyActorRef, snapshot);
    for (;;) {
      const isDue = cursor <= this.#until;
      let areThere = true;
      for (const [child, follower] of this.#followers ?? []) {
        if (xstate.isStopped(child)) this.#followers?.delete(child);
        else areThere = follower.catchUp(Math.min(cursor, this.#until)) && areThere;
      }
      if (isDue && areThere) return;
      this.#isAhead = areThere;
      yield snapshot;
      this.#isAhead = false;
    }
  }

  #replayStep(
    past: EventStep,
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    const isForced = past.cursor < (this.host.replay?.forced?.cursor ?? 0);
    const stored = unpacked(past.event, scope.self);
    const event = isForced ? redirected(stored, before, this.#timers?.ids ?? []) : stored;
    const ended = before.children?.[endedChildId(event) ?? ''];
    if (ended) {
      finished.add(ended);
      xstate.unregister(ended);
    }
    const isFirst = event.type === INIT_EVENT || past.state === undefined;
    const after =
      isFirst || before.status !== 'active' ? before : withoutSends(() => this.step(machine, before, event, scope));
    if (after.status === 'error') throw after.error;
    if (!isForced) checkStep(past, after);
    return after;
  }
}

/** Of a machine that is spawned with no name in `setup`. Such a one has always been free to get events that are not JSON. */
class InlineDriver extends ChartDriver {
  #hasWarned = false;

  override get parked(): boolean {
    return !this.#hasWarned && super.parked;
  }

  protected override toStore(event: EventObject): Private {
    try {
      if (!this.#hasWarned) return super.toStore(event);
    } catch (error) {
      this.#hasWarned = true;
      this.host.warn(`A restart would put "${this.actor?.id}" back to the state that it had before this event.`, error);
    }
    return {};
  }
}

/** The chart that invoked or spawned this actor, if the runtime drives it. */
export function chartAbove(actor: AnyActorRef): ChartDriver | undefined {
  const parent = xstate.parentOf(actor);
  const chart = parent && driverOf.get(parent);
  return chart instanceof ChartDriver ? chart : undefined;
}

const chartOf = (self: AnyActorRef): ChartDriver => (xstate.ownerOf(self) ?? driverOf.get(self)) as ChartDriver;

const systems = attachment<object, AnyActorRef['system']>();
const logics = new WeakMap<AnyStateMachine['implementations'], AnyActorLogic>();
const driven = new WeakSet<AnyActorLogic>();

/** The machine as logic that a `ChartDriver` drives, and likewise each machine that is named in its `setup`. */
function withDriver(machine: AnyStateMachine): AnyActorLogic {
  let logic = logics.get(machine.implementations);
  if (!logic) {
    const actors = Object.entries(machine.implementations.actors).map(([name, actor]) => [
      name,
      xstate.isMachine(actor) ? withDriver(actor) : actor,
    ]);
    logic = xstate.interpreted(strict(machine, Object.fromEntries(actors)), chartOf);
    logics.set(machine.implementations, logic);
    driven.add(logic);
  }
  return logic;
}
