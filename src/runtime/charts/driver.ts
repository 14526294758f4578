import { isDeepStrictEqual } from 'node:util';
import type {
  AnyActorLogic,
  AnyActorRef,
  AnyActorScope,
  AnyMachineSnapshot,
  AnyStateMachine,
  EventObject,
} from 'xstate';
import { recordError, StoreError } from '../api/errors.ts';
import type { Origin } from '../api/events.ts';
import { attachment } from '../base/attach.ts';
import { toJson } from '../base/json.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import type { Session } from '../core/session.ts';
import type { Private } from '../journal/entries.ts';
import type { ChartStep } from '../journal/replay-state.ts';
import * as xstate from '../xstate/internals.ts';
import { Timers } from './timers.ts';

/** Something under a chart that can say whether it only waits for a person, a timer or another role. */
export interface Parked {
  readonly parked: boolean;
}

/** The charts and tasks behind the actors that we know. Any other actor counts as busy. */
export const driverOf = attachment<AnyActorRef, ChartDriver | Parked>();

/** Children whose end a replay has seen. One whose `onDone` has no target stays in `children`, and must not start. */
const finished = new WeakSet<AnyActorRef>();

/** Drives one actor of a machine: journals each event that it takes, and after a resume feeds them to it again. */
export class ChartDriver implements xstate.Interpreter, Parked {
  readonly session: Session;
  readonly path: string;
  /** The role whose chart this is, or is part of. */
  readonly instance: RoleInstance | undefined;
  actor: AnyActorRef | undefined;
  protected history: readonly ChartStep[] | undefined;
  /** Together they name the event that it is taking, and so the children which that event starts. */
  protected epoch: string;
  protected steps = 0;
  #timers: Timers | undefined;
  #replayTime: number | undefined;
  #resumed = false;
  #live = false;

  constructor(session: Session, path: string, instance?: RoleInstance) {
    this.session = session;
    this.path = this.epoch = path;
    this.instance = instance;
    this.history = session.staging?.replay.charts.get(path);
  }

  get origin(): Origin {
    return this.instance?.turn?.origin ?? this.instance?.origin ?? { runId: this.session.staging?.runId };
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
    return `${this.epoch}/${childId}@${this.steps}`;
  }

  initial(machine: AnyStateMachine, scope: AnyActorScope, input: unknown): AnyMachineSnapshot {
    this.actor = scope.self;
    driverOf.set(scope.self, this);
    xstate.interceptActions(scope, (action) => this.interceptAction(action));
    const resumed = this.history && this.#replay(this.history, machine, scope, input);
    this.history = undefined;
    this.#resumed = resumed !== undefined;
    return resumed ?? this.enter(machine, scope, input);
  }

  start(snapshot: AnyMachineSnapshot, scope: AnyActorScope): void {
    // XState leaves the children of a machine running when one of its actions throws.
    const dispose = (): void => {
      if (this.actor === scope.self) this.dropTimers();
      for (const child of xstate.childrenOf(scope.self.getSnapshot())) xstate.stopActor(child);
    };
    scope.self.subscribe({ error: dispose, complete: dispose });
    if (!this.#resumed) this.record({ type: xstate.INIT_EVENT }, snapshot);
    else for (const watcher of this.session.env.chartWatchers) watcher(this, snapshot.value);
    this.#live = true;
    this.#timers?.arm();
    for (const child of this.#activeChildren()) child.start();
  }

  transition(
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    event: EventObject,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    if (event.type === xstate.STOP_EVENT) return xstate.stopped(machine, before, event, scope);
    const after = this.step(machine, before, event, scope);
    if (after.status !== 'error') this.record(event, after);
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
    this.#timers ??= new Timers(this.session.env.clock, (timer, event, to) => {
      this.session.note({ type: 'note.timer', chart: this.path, timer }, this.origin);
      xstate.relay(this.actor, to ?? (this.actor as AnyActorRef), event);
    });
    if (this.#live) this.#timers.arm();
    this.#timers.set(delayed, this.#replayTime ?? this.session.env.clock.now());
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

  protected record(event: EventObject, { value }: AnyMachineSnapshot): void {
    const hidden = this.session.durable ? this.toStore(event) : undefined;
    const body = { type: 'state', chart: this.path, trigger: event.type, state: value } as const;
    for (const watcher of this.session.env.chartWatchers) watcher(this);
    this.session.emit(body, this.instance?.turn ?? this, hidden);
  }

  protected toStore(event: EventObject): Private {
    const thrown = xstate.isErrorEvent(event) && event.error instanceof Error ? recordError(event.error) : undefined;
    const json = toJson(thrown ? { ...event, error: undefined } : event, `In a stored run, the event ${event.type}`);
    return { event: json as unknown as EventObject, thrown };
  }

  #activeChildren(): AnyActorRef[] {
    const children = this.actor ? xstate.childrenOf(this.actor.getSnapshot()) : [];
    return children.filter((child) => !finished.has(child) && child.getSnapshot().status === 'active');
  }

  #replay(
    history: readonly ChartStep[],
    machine: AnyStateMachine,
    liveScope: AnyActorScope,
    input: unknown,
  ): AnyMachineSnapshot | undefined {
    const scope = xstate.mutedScope(liveScope, (action) => this.interceptAction(action));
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
        const ended = snapshot.children[xstate.endedChildId(past.event) ?? ''];
        if (ended) finished.add(ended);
        if (past.event.type !== xstate.INIT_EVENT) snapshot = this.step(machine, snapshot, past.event, scope);
        if (snapshot.status !== 'error' && isDeepStrictEqual(snapshot.value, past.state)) continue;
        const [now, then] = [JSON.stringify(snapshot.value), JSON.stringify(past.state)];
        throw snapshot.error ?? new Error(`${past.event.type} now leads to ${now}, but it led to ${then}.`);
      }
    } catch (cause) {
      const text = `The chart of ${this.path} has changed since the run was stored: ${recordError(cause).message}`;
      const error = new StoreError('chart_changed', `${text} Go on with the chart as it was.`, { cause });
      this.session.staging?.abandon(error);
      throw error;
    } finally {
      this.#replayTime = undefined;
    }
    return snapshot;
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
  return new ChartDriver(above.session, above.keyOf(self.id), above.instance);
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
