import type { AnyActorRef } from 'xstate';
import type { Message } from '../../../machines/message.ts';
import { CancelledError, type RolechartError, recordError, typedError, UsageError } from '../api/errors.ts';
import type { Origin } from '../api/events.ts';
import type { Hooks } from '../api/hooks.ts';
import type { Role, RoleHandle } from '../api/roles.ts';
import { synchronous } from '../base/async.ts';
import { attachment } from '../base/attach.ts';
import { revised } from '../base/message.ts';
import { findVersion } from '../base/versions.ts';
import { RoleDriver } from '../charts/role-driver.ts';
import { listHooks } from '../env/hooks.ts';
import type { PastRole } from '../journal/replay-state.ts';
import { overriding, type Policy } from '../supervisor/policy.ts';
import type { Child, Supervisor } from '../supervisor/supervisor.ts';
import type { RoleHub } from './hub.ts';
import { Mailbox } from './mailbox.ts';
import { Memory } from './memory.ts';
import type { Session } from './session.ts';
import { Host } from './session.ts';
import type { Turn, TurnRequest } from './turn.ts';

export interface RoleInstanceOptions {
  readonly session: Session;
  readonly supervisor: Supervisor;
  readonly role: Role;
  readonly id: string;
  readonly name: string;
  readonly policy: Policy;
}

/** A role that has been spawned. Its memory, mailbox and hubs outlive the actor of its chart, which a crash replaces. */
export class RoleInstance implements Child {
  readonly session: Session;
  readonly supervisor: Supervisor;
  /** The version that it is on. */
  role!: Role;
  hooks!: readonly Hooks[];
  readonly id: string;
  readonly name: string;
  readonly origin: Origin;
  readonly policy: Policy;
  readonly memory: Memory;
  readonly mailbox: Mailbox;
  readonly chart: RoleDriver<Host>;
  hubs: Set<RoleHub> | undefined;
  /** The turn under way. */
  turn: Turn | undefined;
  /** The turns of others that its turn waits for: its edges in the wait-for graph. */
  awaited: Set<Turn> | undefined;
  onStop: Set<(reason: RolechartError | undefined) => void> | undefined;
  #state: 'new' | 'up' | 'down' | 'stopped' = 'new';
  #stopReason: RolechartError | undefined;
  /** The version that it moves to before its next turn. */
  #newest: Role;
  #advancing = false;
  #pausing = false;
  #listeners: (() => void)[] | undefined;

  constructor({ session, supervisor, role, id, name, policy }: RoleInstanceOptions) {
    this.session = session;
    this.supervisor = supervisor;
    this.#newest = role;
    this.id = id;
    this.name = name;
    this.origin = { ...(session.run && session.origin), role: name, roleId: id };
    this.policy = overriding(policy, role.supervision);
    const past = session.run?.replay.roles.get(id);
    this.memory = new Memory(past?.memory.slice(), past?.earlier);
    this.#become(past ? versionToResume(role, past) : role);
    this.mailbox = new Mailbox(this, past);
    if (this.mailbox.first?.started) this.turn = this.mailbox.remove(this.mailbox.first);
    this.chart = new RoleDriver(new Host(session, this), this);
    session.run?.roles.add(this);
  }

  /** Whether its chart is saved when idle, and may restart after a change: a conversation has no end to wait for. */
  get lasts(): boolean {
    return this.session.run?.kind === 'role' && this.session.recorder.kind === 'durable' && this.id === this.name;
  }

  get earlierCrashes(): readonly number[] | undefined {
    return this.session.run?.replay.roles.get(this.id)?.crashes;
  }

  get stopped(): boolean {
    return this.#state === 'stopped';
  }

  get busy(): boolean {
    return this.turn !== undefined || this.mailbox.size > 0;
  }

  /** Whether it only waits, so that its run can be suspended. */
  get parked(): boolean {
    return this.#state === 'up' && (this.turn ? this.turn.running : !this.busy) && this.chart.parked;
  }

  throwIfStopped(): void {
    if (this.stopped) throw this.#whyStopped();
  }

  /** Queues a turn, whatever the mailbox's limit. */
  enqueue(request: TurnRequest): Turn {
    this.throwIfStopped();
    const turn = this.mailbox.add(request);
    this.#advance();
    return turn;
  }

  remember(message: Message, turn?: Turn, isNew?: boolean): void {
    const { recorder } = this.session;
    if (!this.memory.add(message, isNew)) return;
    recorder.note({ type: 'note.remembered', message: recorder.refer(message) }, (turn ?? this).origin);
  }

  /** Remembers the message as its hooks pass it, and returns that, or nothing if it is refused or known. */
  observe(heard: Message, isNew = false): Message | undefined {
    if (this.stopped || (!isNew && this.memory.has(heard.id))) return undefined;
    let message = heard;
    try {
      for (const { observe } of this.hooks) {
        const given = synchronous(observe?.(message, { role: this.name }), 'An observe hook');
        if (given === null) return undefined;
        if (given === undefined || given === message) continue;
        message = revised(message, given);
      }
    } catch (error) {
      this.session.env.warn('An observe hook failed, so the message was refused.', error, this.origin);
      return undefined;
    }
    this.remember(message, undefined, isNew && message.id === heard.id);
    return message;
  }

  /** With no id, the turn under way, or else the one that is about to start. */
  findTurn(replyId?: string): Turn | undefined {
    if (replyId === undefined) return this.turn ?? this.mailbox.first;
    return this.turn?.replyId === replyId ? this.turn : this.mailbox.find(replyId);
  }

  chartIsIdle(): void {
    if (this.turn) this.turn.chartIsIdle();
    else {
      this.chart.checkpoint();
      this.#advance();
    }
  }

  turnEnded(turn: Turn): void {
    if (turn === this.turn) this.turn = undefined;
    if (!this.turn && this.#state === 'up') this.chart.checkpoint();
    // A turn with no action in it has awaited nothing, and two such roles could wake each other without a pause.
    if (turn.started && turn.action === undefined) this.#advanceLater();
    else this.#advance();
    this.#changed();
  }

  /** Resolves when a turn has ended, or the role has stopped. */
  nextChange(): Promise<void> {
    this.#listeners ??= [];
    return new Promise((resolve) => this.#listeners?.push(resolve));
  }

  drained(): Promise<void> | undefined {
    return this.busy ? this.nextChange().then(() => this.drained()) : undefined;
  }

  start(parent: AnyActorRef): void {
    if (this.#state === 'down') this.session.emit({ type: 'role.restarted' }, this);
    else if (!this.session.run?.replay.roles.has(this.id)) this.session.emit({ type: 'role.started' }, this);
    const { session, turn: resumed } = this;
    if (resumed) session.claims?.expect(resumed.replyId);
    this.chart.open(parent);
  }

  /** Its chart has been replayed, and is about to start. */
  chartIsReady(start: () => void): void {
    const { session, turn: resumed } = this;
    this.#state = 'up';
    start();
    if (resumed && !session.closed) {
      const { turnEvent } = this.chart;
      if (turnEvent?.replyId === resumed.replyId) resumed.message = turnEvent.message;
      // With its chart idle, the turn would end or start again, and neither may happen in a replay.
      if (this.chart.idle) session.whenLive(() => void (resumed.result || resumed.begin()));
      else resumed.begin();
    }
    session.whenLive(() => this.#advance());
  }

  /** Its next turn is taken by this definition. */
  moveTo(role: Role): void {
    this.#newest = role;
  }

  warn(text: string, error: unknown): void {
    this.session.env.warn(text, error, this.origin);
  }

  exited(): void {
    const { status, error } = this.chart.actor?.getSnapshot() ?? {};
    if (status === 'error') this.crash(error);
    if (status === 'done') this.crash(new Error("its chart reached a final state, which a role's chart must not."));
  }

  crash(thrown: unknown): void {
    if (this.#state !== 'up' || this.session.closed) return;
    const error = typedError(thrown, this.name);
    this.session.emit({ type: 'role.crashed', error: recordError(error) }, this.turn ?? this);
    this.session.env.warn(`${this.name} crashed.`, thrown, this.turn?.origin ?? this.origin);
    this.takeDown(error);
    this.supervisor.crashed(this, error, this.policy);
  }

  takeDown(reason: RolechartError): void {
    if (this.#state !== 'up') return;
    this.#state = 'down';
    this.turn?.abort(reason);
    this.chart.discard();
  }

  stop(reason?: RolechartError): void {
    this.#state = 'stopped';
    this.#stopReason = reason;
    for (const listener of this.onStop ?? []) listener(reason);
    for (const hub of this.hubs ?? []) hub.remove(this);
    this.turn?.abort(this.#whyStopped());
    for (let turn = this.mailbox.first; turn; turn = this.mailbox.first) turn.abort(this.#whyStopped());
    this.chart.close();
    if (this.session.mainRole === this) void this.session.close(reason);
    this.session.run?.roles.delete(this);
    this.session.emit(
      { type: 'role.stopped', error: reason?.code === 'gave_up' ? recordError(reason) : undefined },
      this,
    );
    this.#changed();
  }

  #whyStopped(): RolechartError {
    this.#stopReason ??= new CancelledError('stopped', `${this.name} has been stopped.`);
    return this.#stopReason;
  }

  #advance(): void {
    if (this.#advancing) return;
    this.#advancing = true;
    while (this.mailbox.first && this.#ready()) {
      if (this.role !== this.#newest) {
        this.#upgrade();
        continue;
      }
      this.turn = this.mailbox.remove(this.mailbox.first);
      this.turn.begin();
    }
    this.#advancing = false;
  }

  #ready(): boolean {
    const { closed, replaying } = this.session;
    return !this.turn && !this.#pausing && this.#state === 'up' && !closed && !replaying && this.chart.idle;
  }

  #become(role: Role): void {
    const { hooks } = this.session.env;
    this.role = role;
    this.hooks = role.hooks ? [...hooks, ...listHooks(role.hooks)] : hooks;
  }

  /** A chart whose context cannot be noted stays on its version. */
  #upgrade(): void {
    if (!this.chart.moveTo(this.#newest, () => this.#become(this.#newest))) this.#newest = this.role;
    else this.session.upgraded(this);
  }

  #advanceLater(): void {
    this.#pausing = true;
    void Promise.resolve(this.session.env.yieldToEventLoop()).then(() => {
      this.#pausing = false;
      this.#advance();
    });
  }

  #changed(): void {
    const listeners = this.#listeners;
    this.#listeners = undefined;
    for (const listener of listeners ?? []) listener();
  }
}

/** The one that its open turn began on, or else the one whose chart took the steps. */
function versionToResume(role: Role, { open, version }: PastRole): Role {
  const [turn] = open.values();
  return findVersion(role, turn?.started ? turn.roleVersion : version) ?? role;
}

/** Behind each handle that `spawn` has returned. */
export const instances = attachment<object, RoleInstance>();

export function instanceOf(handle: RoleHandle): RoleInstance {
  const instance = instances.get(Object(handle));
  if (instance) return instance;
  throw new UsageError('invalid_argument', 'Expected a spawned role, which is what system.spawn(role) returns.');
}
