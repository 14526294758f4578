import type {
  AnyActorRef,
  AnyActorScope,
  AnyMachineSnapshot,
  AnyStateMachine,
  EventObject,
  MachineContext,
} from 'xstate';
import type { RoleEvent } from '../../../machines/protocol.ts';
import type { Result } from '../api/errors.ts';
import type { Origin } from '../api/events.ts';
import type { Role } from '../api/roles.ts';
import type { Private } from '../journal/entries.ts';
import * as xstate from '../xstate/internals.ts';
import { ChartDriver, type ChartHost, withDriver } from './driver.ts';

type TurnEvent = RoleEvent & { type: 'TURN' };

/** The role that a chart works for. */
export interface RoleHost {
  readonly id: string;
  readonly origin: Origin;
  readonly role: Pick<Role, 'machine' | 'stateless'>;
  readonly turn: { readonly replyId: string; entered(replyId: string): void } | undefined;
  chartIsIdle(): void;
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
  #aborting = false;

  constructor(host: Host, owner: RoleHost) {
    super(host, owner.id);
    this.#owner = owner;
    if (!owner.role.stateless || !this.history) return;
    const turnStart = this.history.findLastIndex(
      (past) => past.kind === 'event' && isTurn(past.event) && past.event.replyId === owner.turn?.replyId,
    );
    this.history = turnStart < 0 ? undefined : this.history.slice(turnStart);
  }

  get idle(): boolean {
    return !this.#aborting && this.actor?.getSnapshot().hasTag?.('idle') === true;
  }

  open(parent: AnyActorRef): void {
    xstate.createChild(withDriver(this.#owner.role.machine), { parent, id: this.path, owner: this }).start();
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

  protected override enter(machine: AnyStateMachine, scope: AnyActorScope, input: unknown): AnyMachineSnapshot {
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
