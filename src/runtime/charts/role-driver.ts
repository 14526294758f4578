import { randomUUID } from 'node:crypto';
import type {
  AnyActorRef,
  AnyActorScope,
  AnyMachineSnapshot,
  AnyStateMachine,
  EventObject,
  MachineContext,
  StateValue,
} from 'xstate';
import type { Json } from '../../../machines/message.ts';
import type { RoleEvent } from '../../../machines/protocol.ts';
import type { Result, RolechartError } from '../api/errors.ts';
import { recordError } from '../api/errors.ts';
import type { Origin } from '../api/events.ts';
import type { Role } from '../api/roles.ts';
import { synchronous } from '../base/async.ts';
import { missingVersion } from '../base/versions.ts';
import type { Idle, IdleNote, Private } from '../journal/entries.ts';
import { decode, encode, patchOf } from '../journal/idle-context.ts';
import { diverged } from '../replay/claims.ts';
import * as xstate from '../xstate/internals.ts';
import { ChartDriver, type ChartHost } from './driver.ts';

type TurnEvent = RoleEvent & { type: 'TURN' };

/** The role that a chart works for. */
export interface RoleHost {
  readonly id: string;
  readonly origin: Origin;
  readonly role: Role;
  readonly lasts: boolean;
  readonly turn: { readonly replyId: string; entered(replyId: string): void } | undefined;
  chartIsReady(start: () => void): void;
  chartIsIdle(): void;
  warn(text: string, error: unknown): void;
  crash(error: unknown): void;
}

const isTurn = (event: EventObject): event is TurnEvent => event.type === 'TURN';

/** Our stateless charts begin with no action and no child, so all their actors can share one first snapshot. */
const firstSnapshots = new WeakMap<AnyStateMachine, AnyMachineSnapshot>();

/** A role's own chart, and the protocol between it and the runtime. It outlives the actors that crash. */
export class RoleDriver<Host extends ChartHost> extends ChartDriver<Host> {
  readonly #owner: RoleHost;
  /** The last one that it took. */
  turnEvent: TurnEvent | undefined;
  /** What it made of that turn. `ignored` means that it has no transition for it. */
  result: Result<unknown, unknown> | 'ignored' | undefined;
  #idleContext: MachineContext | undefined;
  /** Where its next actor begins, if not in the initial state. */
  #base: { readonly state?: StateValue; readonly context: MachineContext } | undefined;
  /** What the journal has of its last idle. */
  #noted: Idle | undefined;
  /** It has taken steps that a replay from that note would need. */
  #changed: 'no' | 'partly noted' | 'yes' = 'no';
  #parent: AnyActorRef | undefined;
  #aborting = false;

  constructor(host: Host, owner: RoleHost) {
    super(host, owner.id);
    this.#owner = owner;
    const past = host.replay?.roles.get(owner.id);
    this.#noted = past?.idle;
    if (!owner.role.stateless && past?.base) {
      this.#base = { state: past.base.state, context: decode(past.base.context) as MachineContext };
      this.epoch = past.base.epoch ?? this.epoch;
    }
    // Its turn was ended before it was needed again, and the journal has that after what was read.
    if (!owner.turn && [...(past?.open.values() ?? [])].some(({ started }) => started))
      this.history &&= [...this.history, { kind: 'reset' }];
    if (!owner.role.stateless || !this.history) return;
    const turnStart = this.history.findLastIndex(
      (past) => past.kind === 'event' && isTurn(past.event) && past.event.replyId === owner.turn?.replyId,
    );
    this.history = turnStart < 0 ? undefined : this.history.slice(turnStart);
  }

  get idle(): boolean {
    return !this.#aborting && this.actor?.getSnapshot().hasTag?.('idle') === true;
  }

  /** What stands for all its steps so far. It is null if there is no such thing. */
  get summary(): Idle | undefined | null {
    if (this.#owner.role.stateless) return undefined;
    return this.#changed === 'no' ? this.#noted : null;
  }

  open(parent: AnyActorRef): void {
    const isFirst = !this.#parent;
    this.#parent = parent;
    if (isFirst && !this.#fitsVersion()) return;
    this.create(this.#owner.role.machine, { parent, id: this.path }, this.#owner.role.stateless);
    this.launch((start) => this.#owner.chartIsReady(start));
  }

  /** Notes an idle chart, so that the turns so far are never replayed. */
  checkpoint(): void {
    if (this.#changed !== 'yes' || !this.#owner.lasts || !this.idle) return;
    const snapshot = this.actor?.getSnapshot();
    const context = encode(snapshot.context);
    const isWhole =
      !this.hasTimers && xstate.childrenOf(snapshot).length + Object.keys(snapshot.historyValue).length === 0;
    if (context !== undefined) this.#note(snapshot.value, context, isWhole ? {} : { partial: true });
    this.#changed = context !== undefined && isWhole ? 'no' : 'partly noted';
  }

  /** Starts the chart of a newer version with this one's context. Returns false if that cannot be noted. */
  moveTo(role: Role, become: () => void): boolean {
    const { stateless, version = 1 } = this.#owner.role;
    const { value, context } = this.actor?.getSnapshot() ?? {};
    const encoded = stateless ? undefined : encode(context);
    if (!stateless && encoded === undefined) return false;
    const migrated = this.#migrated(role, encoded, version);
    if (migrated === undefined) return false;
    this.close();
    become();
    this.#restart(value, migrated);
    this.open(this.#parent as AnyActorRef);
    return true;
  }

  run(event: Omit<TurnEvent, 'type'>, sender: AnyActorRef | undefined): void {
    if (this.actor) xstate.relay(sender, this.actor, { type: 'TURN', ...event });
  }

  abort(): void {
    this.#aborting = true;
    if (this.actor) xstate.relay(undefined, this.actor, { type: 'ABORT' });
  }

  close(): void {
    this.dropTimers();
    if (this.actor) xstate.stopActor(this.actor);
  }

  /** The next actor starts with the context of the last idle. */
  discard(): void {
    this.close();
    this.reset();
    this.#aborting = false;
    this.host.recorder.note({ type: 'note.reset', chart: this.path }, this.#owner.origin);
  }

  override transition(
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    event: EventObject,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    const after = super.transition(machine, before, event, scope);
    if (isTurn(event)) this.#owner.turn?.entered(event.replyId);
    // Deferred, so that the snapshot is in place and the children of the states that it left are stopped.
    if (after.status === 'active') scope.defer(() => this.#stepped(event));
    return after;
  }

  protected override recover(error: RolechartError): boolean {
    const { lasts, turn } = this.#owner;
    if (!lasts || (turn && this.host.replay?.roles.get(this.path)?.open.get(turn.replyId)?.memoryLength !== undefined))
      return false;
    const kept = this.#noted ? 'the context that was noted last' : 'its initial context';
    this.#owner.warn(
      `The chart of ${this.path} has changed, so it starts over, with its memory and ${kept}.`,
      error.cause,
    );
    this.#restart(this.#noted?.state, this.#noted?.context ?? {});
    return true;
  }

  protected override enter(machine: AnyStateMachine, scope: AnyActorScope, input: unknown): AnyMachineSnapshot {
    const base = this.#base;
    this.#base = undefined;
    if (base) {
      const nodes = base.state === undefined ? [] : xstate.nodesAt(machine, base.state);
      const isIdle = nodes.some(({ tags }) => tags.includes('idle'));
      return this.#noteIdle(xstate.enterAt(machine, scope, isIdle ? nodes : [], base.context));
    }
    const known = firstSnapshots.get(machine);
    const snapshot = known ?? super.enter(machine, scope, input);
    if (!known && this.#owner.role.stateless) firstSnapshots.set(machine, snapshot);
    return this.#noteIdle(this.#idleContext ? { ...snapshot, context: this.#idleContext } : snapshot);
  }

  protected override step(
    machine: AnyStateMachine,
    before: AnyMachineSnapshot,
    event: EventObject,
    scope: AnyActorScope,
  ): AnyMachineSnapshot {
    if (isTurn(event)) {
      // Keys count from the start of the turn, so that a replay of this turn alone arrives at the same ones.
      this.epoch = `${this.path}/${event.replyId}`;
      this.steps = 0;
      this.turnEvent = event;
      this.result = undefined;
    }
    if (!this.#owner.role.stateless) this.#changed = 'yes';
    const after = super.step(machine, before, event, scope);
    if (isTurn(event) && after === before && !this.result && !before.can(event)) this.result = 'ignored';
    return this.#noteIdle(after);
  }

  protected override interceptAction(action: xstate.ChartAction): boolean {
    const event: { type: string; output?: unknown; error?: unknown } = action.info.event;
    if (action.type === 'reply') this.result = { value: action.params ?? event.output };
    if (action.type === 'fail') this.result = { error: action.params ?? event.error };
    return super.interceptAction(action);
  }

  protected override toStore(event: EventObject): Private {
    if (!isTurn(event)) return super.toStore(event);
    const { message, ...rest } = event;
    return { event: rest, message: this.host.recorder.refer(message) };
  }

  /** Deals with a version that the code no longer has. Returns false if the run cannot continue. */
  #fitsVersion(): boolean {
    const { role, turn } = this.#owner;
    const { replay } = this.host;
    const past = replay?.roles.get(this.path);
    const began = turn ? (past?.open.get(turn.replyId)?.roleVersion ?? 1) : past?.version;
    if (!past || began === (role.version ?? 1) || (turn && replay?.forced)) return true;
    // After a rollback the context may have a shape that this code would misread.
    const isNewer = past.idle && (began as number) > (role.version ?? 1) && !role.stateless && !replay?.forced;
    if (turn || isNewer) this.host.diverged(diverged(missingVersion(role, began)));
    if (turn || isNewer) return false;
    if (!past.idle) return true;
    const context = this.#migrated(role, past.idle.context, began as number);
    if (context !== undefined) this.#restart(past.idle.state, context);
    return context !== undefined;
  }

  /** Nothing, and the run stops, if the role's `migrate` fails. */
  #migrated(role: Role, context: Json | undefined, version: number): Json | undefined {
    if (context === undefined || !role.migrate || version >= (role.version ?? 1)) return context ?? {};
    try {
      const given = synchronous(role.migrate(decode(context) as MachineContext, version), '`migrate`');
      const migrated = typeof given === 'object' && given ? encode(given) : undefined;
      if (migrated === undefined) throw new TypeError('it must return a context of plain data');
      return migrated;
    } catch (cause) {
      this.host.diverged(diverged(`the \`migrate\` of ${role.name} failed: ${recordError(cause).message}`, cause));
      return undefined;
    }
  }

  #restart(state: StateValue | undefined, context: Json): void {
    this.reset();
    this.history = this.#idleContext = undefined;
    this.steps = 0;
    this.epoch = `${this.path}/${randomUUID()}`;
    if (this.#owner.role.stateless) return;
    this.#base = { state, context: decode(context) as MachineContext };
    this.#note(state, context, { epoch: this.epoch });
    this.#changed = 'yes';
  }

  #note(state: StateValue | undefined, context: Json, more: Pick<IdleNote, 'partial' | 'epoch'>): void {
    const { role, origin } = this.#owner;
    const patch = patchOf(this.#noted?.context, context);
    this.#noted = { state, context, roleVersion: role.version, at: this.host.clock.now() };
    this.host.recorder.note(
      { type: 'note.idle', chart: this.path, state, patch, roleVersion: role.version, ...more },
      origin,
    );
  }

  #noteIdle(snapshot: AnyMachineSnapshot): AnyMachineSnapshot {
    if (!this.#owner.role.stateless && snapshot.status === 'active' && snapshot.hasTag('idle'))
      this.#idleContext = snapshot.context;
    return snapshot;
  }

  #stepped(event: EventObject): void {
    const aborted = this.#aborting && event.type === 'ABORT';
    if (aborted) this.#aborting = false;
    if (this.idle) this.#owner.chartIsIdle();
    else if (aborted) this.#owner.crash(new Error('its chart was not idle after ABORT.'));
  }
}
