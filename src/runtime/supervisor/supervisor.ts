import {
  type Actor,
  type ActorOptions,
  type AnyActorRef,
  createActor,
  type EventObject,
  fromCallback,
  fromPromise,
} from 'xstate';
import {
  type Order,
  type Strategy,
  type SupervisorEvent,
  supervisorMachine,
} from '../../../machines/runtime/supervisor.ts';
import type { Clock } from '../api/clock.ts';
import { CrashError, type RolechartError } from '../api/errors.ts';
import { attachment } from '../base/attach.ts';
import { endedChildId, parentOf, relay } from '../xstate/internals.ts';
import type { Policy } from './policy.ts';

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
  takeDown?(reason: RolechartError): void;
  /** Resolves once it has no work left. Returns nothing if it has none now. */
  drained?(): Promise<void> | undefined;
  stop(reason?: RolechartError): void;
}

interface ChildEntry {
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
      receive((order) => supervisor.execute(order, self));
      return () => supervisor.stopAll();
    }),
    drain: fromPromise(({ self }) => supervisorOf(self).drained()),
  },
});

/** The hands of the supervisor chart: the chart decides, and this keeps the children and does what it is told. */
export class Supervisor {
  readonly #entries = new Map<string, ChildEntry>();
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
    return this.#entries.has(name) ? this.freeId(`${name}#${++this.#namesakes}`) : name;
  }

  spawn(child: Child): void {
    this.#entries.set(child.id, { child });
    this.#send({ type: 'SPAWN', child: child.id });
  }

  cancel(child: Child, reason?: RolechartError): void {
    const entry = this.#entries.get(child.id);
    if (entry?.child !== child) return;
    entry.stopReason = reason;
    this.#send({ type: 'CANCEL', child: child.id });
  }

  /** The child has halted itself. */
  crashed(child: Child, error: RolechartError, { restart, maxRestarts, periodMs, backoff }: Policy): void {
    const entry = this.#entries.get(child.id);
    if (entry?.child !== child) return;
    const now = this.#options.clock.now();
    entry.crashTimes = [...(entry.crashTimes ?? []).filter((time) => now - time < periodMs), now];
    entry.lastCrash = error;
    this.#send({ type: 'CRASHED', child: child.id, crashes: entry.crashTimes.length, restart, maxRestarts, backoff });
  }

  stop(reason?: RolechartError, drainMs = 0): Promise<void> {
    this.#stopReason ??= reason;
    this.#send({ type: 'STOP', drainMs });
    return this.stopped;
  }

  /** @internal */
  execute(order: Order, self: AnyActorRef): void {
    const exitedId = endedChildId(order as EventObject);
    const entry = this.#entries.get(exitedId ?? order.child);
    if (!entry) return;
    if (exitedId !== undefined) entry.child.exited?.();
    else if (order.type === 'START') entry.child.start(self);
    else if (order.type === 'REMOVE') this.#remove(entry, entry.stopReason);
    else if (order.type === 'RESTART') this.#restart(entry, order, self);
    else this.#giveUp(entry, order.type === 'ESCALATE');
  }

  /** @internal */
  async drained(): Promise<void> {
    // A child that was done may have been given more work by a sibling.
    const busy = [...this.#entries.values()].flatMap(({ child }) => child.drained?.() ?? []);
    if (busy.length > 0) return Promise.all(busy).then(() => this.drained());
  }

  /** @internal */
  stopAll(): void {
    for (const entry of [...this.#entries.values()].reverse()) this.#remove(entry, this.#stopReason);
    this.#onStopped();
  }

  #send(event: SupervisorEvent): void {
    relay(undefined, this.#actor, event);
  }

  #remove(entry: ChildEntry, reason: RolechartError | undefined): void {
    if (!this.#entries.delete(entry.child.id)) return;
    if (entry.restartTimer !== undefined) this.#options.clock.clearTimeout(entry.restartTimer);
    entry.child.stop(reason);
  }

  #giveUp(entry: ChildEntry, escalate: boolean): void {
    const why = escalate ? `after ${entry.crashTimes?.length} crashes` : 'since it is not restarted';
    const text = `The supervisor gave up on ${nameOf(entry.child)} ${why}. ${entry.lastCrash?.message}`;
    const error = new CrashError('gave_up', text, { cause: entry.lastCrash });
    this.#remove(entry, error);
    if (escalate) this.#options.escalate?.(error);
  }

  #restart(crashed: ChildEntry, order: Order & { type: 'RESTART' }, self: AnyActorRef): void {
    const all = order.with === 'nobody' ? [crashed] : [...this.#entries.values()].filter(({ child }) => child.takeDown);
    const group = order.with === 'younger' ? all.slice(all.indexOf(crashed)) : all;
    for (const { child } of group.toReversed()) {
      if (child === crashed.child) continue;
      child.takeDown?.(
        new CrashError('crash', `${nameOf(child)} was restarted because ${nameOf(crashed.child)} crashed.`),
      );
    }
    for (const entry of group) {
      if (!this.#entries.has(entry.child.id)) continue;
      if (entry.restartTimer !== undefined) this.#options.clock.clearTimeout(entry.restartTimer);
      entry.restartTimer = this.#options.clock.setTimeout(() => {
        entry.restartTimer = undefined;
        entry.child.start(self);
      }, order.delayMs);
    }
  }
}
