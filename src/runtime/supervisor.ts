import {
  type Actor,
  type ActorOptions,
  type AnyActorRef,
  createActor,
  type EventObject,
  fromCallback,
  fromPromise,
} from 'xstate';
import { type Order, type Strategy, type SupervisorEvent, supervisorMachine } from '../../machines/supervisor.ts';
import type { Clock } from './clock.ts';
import { CrashError, type RolechartError } from './errors.ts';
import { attachment } from './short-lived.ts';
import type { Policy } from './supervision.ts';
import { endedChildId, parentOf, relay } from './xstate.ts';

/** Whatever a supervisor starts and stops: a role, a workflow's chart, a run or a subscription. */
export interface Child {
  /** Unique among its siblings, and the id of its actor. */
  readonly id: string;
  /** For people, if the id is not. */
  readonly name?: string;
  /** Creates its actor under `parent`. Called again for a restart. */
  start(parent: AnyActorRef): void;
  /** Its actor has reached a final state or an error. */
  exited?(): void;
  /** Takes it down until it is started again. Only a child that has this is restarted with its siblings. */
  halt?(reason: RolechartError): void;
  /** Resolves once it has no work left. Returns nothing if it has none now. */
  drained?(): Promise<void> | undefined;
  stop(reason?: RolechartError): void;
}

interface Ward {
  readonly child: Child;
  crashTimes?: number[];
  lastCrash?: RolechartError;
  restartTimer?: unknown;
  stopReason?: RolechartError;
}

export interface SupervisorOptions extends Pick<ActorOptions<typeof machine>, 'id' | 'parent' | 'inspect'> {
  readonly strategy: Strategy;
  readonly clock: Clock;
  /** It has given up on a child. */
  readonly escalate?: (error: CrashError) => void;
}

const nameOf = ({ name, id }: Child): string => name ?? id;

const supervisors = attachment<AnyActorRef, Supervisor>();
const supervisorOf = (invoked: AnyActorRef): Supervisor => supervisors.get(parentOf(invoked) ?? invoked) as Supervisor;

const machine = supervisorMachine.provide({
  actors: {
    children: fromCallback<Order>(({ self, receive }) => {
      const supervisor = supervisorOf(self);
      receive((order) => supervisor.obey(order, self));
      return () => supervisor.stopAll();
    }),
    drain: fromPromise(({ self }) => supervisorOf(self).drained()),
  },
});

/** The hands of the supervisor chart: the chart decides, and this keeps the children and does what it is told. */
export class Supervisor {
  readonly #wards = new Map<string, Ward>();
  readonly #options: SupervisorOptions;
  readonly #actor: Actor<typeof machine>;
  #stopReason: RolechartError | undefined;
  #namesakes = 1;
  #onStopped!: () => void;
  readonly stopped = new Promise<void>((resolve) => {
    this.#onStopped = resolve;
  });

  constructor(options: SupervisorOptions) {
    const { id, parent, inspect, clock, strategy } = options;
    this.#options = options;
    this.#actor = createActor(machine, { id, parent, inspect, clock, input: { strategy } });
    supervisors.set(this.#actor, this);
    this.#actor.start();
  }

  /** A supervisor below this one. Whoever makes it stops it. */
  nested(options: Pick<SupervisorOptions, 'id' | 'strategy' | 'escalate'>): Supervisor {
    return new Supervisor({
      ...options,
      clock: this.#options.clock,
      parent: this.#actor.getSnapshot().children.children,
    });
  }

  freeId(name: string): string {
    return this.#wards.has(name) ? this.freeId(`${name}#${++this.#namesakes}`) : name;
  }

  spawn(child: Child): void {
    this.#wards.set(child.id, { child });
    this.#send({ type: 'SPAWN', child: child.id });
  }

  cancel(child: Child, reason?: RolechartError): void {
    const ward = this.#wards.get(child.id);
    if (ward?.child !== child) return;
    ward.stopReason = reason;
    this.#send({ type: 'CANCEL', child: child.id });
  }

  /** The child has halted itself. */
  crashed(child: Child, error: RolechartError, { restart, maxRestarts, periodMs, backoff }: Policy): void {
    const ward = this.#wards.get(child.id);
    if (ward?.child !== child) return;
    const now = this.#options.clock.now();
    ward.crashTimes = [...(ward.crashTimes ?? []).filter((time) => now - time < periodMs), now];
    ward.lastCrash = error;
    this.#send({ type: 'CRASHED', child: child.id, crashes: ward.crashTimes.length, restart, maxRestarts, backoff });
  }

  stop(reason?: RolechartError, drainMs = 0): Promise<void> {
    this.#stopReason ??= reason;
    this.#send({ type: 'STOP', drainMs });
    return this.stopped;
  }

  /** @internal */
  obey(order: Order, self: AnyActorRef): void {
    const exitedId = endedChildId(order as EventObject);
    const ward = this.#wards.get(exitedId ?? order.child);
    if (!ward) return;
    if (exitedId !== undefined) ward.child.exited?.();
    else if (order.type === 'START') ward.child.start(self);
    else if (order.type === 'REMOVE') this.#remove(ward, ward.stopReason);
    else if (order.type === 'RESTART') this.#restart(ward, order, self);
    else this.#giveUp(ward, order.type === 'ESCALATE');
  }

  /** @internal */
  async drained(): Promise<void> {
    // A child that was done may have been given more work by a sibling.
    const busy = [...this.#wards.values()].flatMap(({ child }) => child.drained?.() ?? []);
    if (busy.length > 0) return Promise.all(busy).then(() => this.drained());
  }

  /** @internal */
  stopAll(): void {
    for (const ward of [...this.#wards.values()].reverse()) this.#remove(ward, this.#stopReason);
    this.#onStopped();
  }

  #send(event: SupervisorEvent): void {
    relay(undefined, this.#actor, event);
  }

  #remove(ward: Ward, reason: RolechartError | undefined): void {
    if (!this.#wards.delete(ward.child.id)) return;
    if (ward.restartTimer !== undefined) this.#options.clock.clearTimeout(ward.restartTimer);
    ward.child.stop(reason);
  }

  #giveUp(ward: Ward, escalate: boolean): void {
    const why = escalate ? `after ${ward.crashTimes?.length} crashes` : 'since it is not restarted';
    const text = `The supervisor gave up on ${nameOf(ward.child)} ${why}. ${ward.lastCrash?.message}`;
    const error = new CrashError('gave_up', text, { cause: ward.lastCrash });
    this.#remove(ward, error);
    if (escalate) this.#options.escalate?.(error);
  }

  #restart(crashed: Ward, order: Order & { type: 'RESTART' }, self: AnyActorRef): void {
    const all = order.with === 'nobody' ? [crashed] : [...this.#wards.values()].filter(({ child }) => child.halt);
    const group = order.with === 'younger' ? all.slice(all.indexOf(crashed)) : all;
    for (const { child } of group.toReversed()) {
      if (child === crashed.child) continue;
      child.halt?.(new CrashError('crash', `${nameOf(child)} was restarted because ${nameOf(crashed.child)} crashed.`));
    }
    for (const ward of group) {
      if (!this.#wards.has(ward.child.id)) continue;
      if (ward.restartTimer !== undefined) this.#options.clock.clearTimeout(ward.restartTimer);
      ward.restartTimer = this.#options.clock.setTimeout(() => {
        ward.restartTimer = undefined;
        ward.child.start(self);
      }, order.delayMs);
    }
  }
}
