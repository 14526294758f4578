import type { StateValue } from 'xstate';
import type { Json } from '../../../machines/message.ts';
import type { RunPhase } from '../../../machines/runtime/run.ts';
import type { Budget } from '../api/budget.ts';
import type { Clock } from '../api/clock.ts';
import { type BudgetError, type RolechartError, UsageError } from '../api/errors.ts';
import type { EventBody, Origin, SystemEvent } from '../api/events.ts';
import type { Role } from '../api/roles.ts';
import { Ledger } from '../base/budget.ts';
import type { ChartDriver, ChartHost } from '../charts/driver.ts';
import type { Env } from '../env/env.ts';
import type { Private } from '../journal/entries.ts';
import type { Recorder } from '../journal/recorder.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import type { Transcript } from '../journal/transcript.ts';
import type { Claims } from '../replay/claims.ts';
import type { Policy } from '../supervisor/policy.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import type { Controls } from './effects.ts';
import type { RoleHub } from './hub.ts';
import { Invocation } from './invocation.ts';
import { RoleInstance } from './role-instance.ts';
import type { Turn } from './turn.ts';
import { Waits } from './waits.ts';

/** What a session has when it is a run or a conversation. */
export interface RunState {
  readonly id: string;
  readonly kind: 'workflow' | 'role';
  /** What the ids of its turns and waits are made from. A fork has that of the original, to find those it began with. */
  readonly seed: string;
  readonly phase: RunPhase;
  readonly context: Json | undefined;
  /** Where it stood when this process took it up. */
  readonly replay: ReplayState;
  /** Set if it was resumed. */
  readonly claims: Claims | undefined;
  readonly transcript: Transcript;
  readonly hubs: Map<string, RoleHub>;
  /** Children included. */
  readonly roles: Set<RoleInstance>;
  readonly turnListeners: Set<(turn: Turn) => void>;
  /** The reply ids of stored open turns that no role has taken up yet. */
  readonly dormant: Set<string>;
  /** Ends the waits and turns from before a resume that this effect or turn has ended without coming to. */
  dropUnclaimed(invocation: Invocation): void;
  /** Suspends it as soon as that is safe, and wakes it again. */
  replayAgain(): void;
  /** Ends a run as failed. A conversation continues: only its turns fail. */
  fail(error: RolechartError): void;
  /** Like `fail`. Returns true if that comes after this cascade, which must then leave what was refused as it is. */
  overspend(error: BudgetError): boolean;
}

export interface SessionOptions {
  readonly env: Env;
  readonly controls: Controls;
  /** Of the workflow, or of the role that the others help. */
  readonly name: string;
  readonly budget: Budget;
  readonly policy: Policy;
  readonly recorder: Recorder;
  readonly run?: RunState;
  /** Called when it first needs a supervisor for its roles. */
  readonly supervise: () => Supervisor;
}

/** Roles that share a budget, a journal and an end: a run, a conversation, or a spawned role and those that it asks. */
export class Session {
  readonly env: Env;
  readonly controls: Controls;
  readonly name: string;
  readonly budget: Budget;
  readonly policy: Policy;
  readonly recorder: Recorder;
  readonly run: RunState | undefined;
  readonly ledger: Ledger;
  /** The role of a conversation, or the spawned role. */
  mainRole: RoleInstance | undefined;
  /** No turn starts any more. */
  closed = false;
  closedBy: RolechartError | undefined;
  readonly #supervise: () => Supervisor;
  #supervisor: Supervisor | undefined;
  #roles: Map<string, RoleInstance> | undefined;
  #outdated: Set<RoleInstance> | undefined;
  #waits: Waits | undefined;

  constructor({ env, controls, name, budget, policy, recorder, run, supervise }: SessionOptions) {
    this.env = env;
    this.controls = controls;
    this.name = name;
    this.budget = budget;
    this.policy = policy;
    this.recorder = recorder;
    this.run = run;
    this.ledger = new Ledger(run?.replay.usage);
    this.#supervise = supervise;
  }

  get supervisor(): Supervisor {
    this.#supervisor ??= this.#supervise();
    return this.#supervisor;
  }

  get waits(): Waits {
    this.#waits ??= new Waits(this);
    return this.#waits;
  }

  get claims(): Claims | undefined {
    return this.run?.claims;
  }

  /** Its code has yet to claim all of its journal. */
  get replaying(): boolean {
    return this.claims?.live === false;
  }

  whenLive(callback: () => void): void {
    if (this.claims) this.claims.whenLive(callback);
    else callback();
  }

  get origin(): Origin {
    return { runId: this.run?.id };
  }

  /** The one of that name, started on first use. */
  instance(role: Role): RoleInstance {
    const known = role.name === this.mainRole?.name ? this.mainRole : this.#roles?.get(role.name);
    // A helper that the old version of the main role began with is that version's, even if it has none of its own.
    if (known && this.#outdated?.delete(known)) known.moveTo(role);
    if (known) return known;
    const instance = this.createRole(role);
    this.supervisor.spawn(instance);
    return instance;
  }

  /** That role has moved to a newer version. */
  upgraded(instance: RoleInstance): void {
    if (instance !== this.mainRole) return;
    this.#outdated = new Set([...(this.#roles?.values() ?? [])].filter((other) => other !== instance));
  }

  /** The caller spawns it. */
  createRole(role: Role): RoleInstance {
    const { mainRole, supervisor, policy } = this;
    const id = mainRole && !this.run ? `${mainRole.id}/${role.name}` : role.name;
    const instance = new RoleInstance({ session: this, supervisor, role, id, name: role.name, policy });
    this.#roles ??= new Map();
    this.#roles.set(role.name, instance);
    return instance;
  }

  /** Records the event and tells the listeners. `about` is a turn, or whom else it concerns. Returns its cursor. */
  emit(
    body: EventBody,
    about: Pick<Turn, 'origin'> & Partial<Pick<Turn, 'events'>>,
    hidden?: () => Private,
  ): number | undefined {
    // A turn's stream has the waits of its helpers too, or its reader would wait for a question that it was never shown.
    const stream = about.events ?? (body.type.startsWith('wait.') ? this.mainRole?.turn?.events : undefined);
    // A suspended run continues elsewhere or later, so listeners must not hear its turns end.
    if (this.run ? this.run.phase === 'suspended' : !stream && !this.env.events.observed) return undefined;
    // Not a spread, which is several times slower where it meets so many shapes.
    let event: SystemEvent = Object.assign({}, body, about.origin, { at: this.env.clock.now() });
    const cursor = this.recorder.record(event, hidden);
    if (cursor) event = Object.assign({}, event, { cursor });
    for (const watcher of this.controls.eventWatchers) watcher(event, hidden);
    this.env.events.next(event);
    stream?.next(event);
    return cursor;
  }

  /** What to await before an effect, so that it starts only after its intent is stored. */
  committed(): Promise<void> | undefined {
    return this.recorder.stored()?.then(() => this.env.yieldToEventLoop()) ?? this.env.yieldToEventLoop();
  }

  close(reason?: RolechartError): Promise<void> | undefined {
    this.closed = true;
    this.closedBy = reason;
    this.claims?.close();
    if (this.run) this.#waits?.stopTimers();
    return this.#supervisor?.stop(reason);
  }
}

export type Chart = ChartDriver<Host>;

/** A session as its charts see it: those of one role, or with no `instance`, the workflow's. */
export class Host implements ChartHost {
  readonly session: Session;
  readonly instance: RoleInstance | undefined;
  readonly clock: Clock;
  readonly recorder: Recorder;
  readonly replay: ReplayState | undefined;
  readonly claims: Claims | undefined;

  constructor(session: Session, instance?: RoleInstance) {
    this.session = session;
    this.instance = instance;
    this.clock = session.env.clock;
    this.recorder = session.recorder;
    this.replay = session.run?.replay;
    this.claims = session.claims;
  }

  get origin(): Origin {
    return (this.instance?.turn ?? this.instance ?? this.session).origin;
  }

  stepped(chart: Chart, trigger: string, state: StateValue, hidden: () => Private): void {
    for (const watcher of this.session.controls.chartWatchers) watcher(chart);
    this.session.emit({ type: 'state', chart: chart.path, trigger, state }, this.instance?.turn ?? this, hidden);
  }

  resumed(chart: Chart, state: StateValue): void {
    for (const watcher of this.session.controls.chartWatchers) watcher(chart, state);
  }

  diverged(error: RolechartError): void {
    this.claims?.fail(error);
  }

  warn(text: string, error: unknown): void {
    this.session.env.warn(text, error, this.origin);
  }

  get closedBy(): RolechartError | undefined {
    return this.session.closedBy;
  }

  invoke(key: string, id: string, input: unknown): Invocation {
    const turn = this.instance?.turn;
    if (this.instance && !turn) throw new UsageError('invalid_argument', `"${id}" was invoked outside a turn.`);
    const task = new Invocation(this.session, turn, key, turn?.invocation);
    task.input = input;
    return task;
  }
}
