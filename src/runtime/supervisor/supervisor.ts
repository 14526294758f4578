import { type ActorOptions, type AnyActorRef, fromCallback, fromPromise } from 'xstate';
import {
  type Order,
  type RestartPolicy,
  type Strategy,
  type SupervisorEvent,
  supervisorMachine,
} from '../../../machines/runtime/supervisor.ts';
import type { Clock } from '../api/clock.ts';
import { CrashError, type RolechartError } from '../api/errors.ts';
import { endedChildId } from '../xstate/events.ts';
import { createChild, interceptActions, ownerOf, parentOf, relay, scopeOfActor } from '../xstate/internals.ts';

/** Whatever a supervisor starts and stops: a role, a workflow's chart, a run or a subscription. */
export interface Child {
  /** Unique among its siblings, and the id of its actor. */
  readonly id: string;
  /** For people, if the id is not. */
  readonly name?: string;
  /** When it crashed before its run was suspended. */
  readonly earlierCrashes?: readonly number[];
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
  crashes?: readonly number[];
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

const supervisorAbove = (invoked: AnyActorRef): Supervisor => ownerOf(parentOf(invoked) as AnyActorRef) as Supervisor;

const machine = supervisorMachine.provide({
  actors: {
    children: fromCallback(({ self, receive }) => {
      receive((event) => supervisorAbove(self).exited(endedChildId(event)));
      return () => supervisorAbove(self).stopAll();
    }),
    drain: fromPromise(({ self }) => supervisorAbove(self).drained()),
  },
});

/** Keeps a supervisor's children, and carries out what its chart decides. */
export class Supervisor {
  readonly #entries = new Map<string, ChildEntry>();
  readonly #options: SupervisorOptions;
  readonly #actor: AnyActorRef;
  /** The parent of all the children's actors. */
  readonly #parent: AnyActorRef;
  #stopReason: RolechartError | undefined;
  #namesakes = 1;
  #onStopped!: () => void;
  readonly stopped = new Promise<void>((resolve) => {
    this.#onStopped = resolve;
  });

  constructor(options: SupervisorOptions) {
    const { id, parent, inspect, clock, strategy } = options;
    this.#options = options;
    this.#actor = createChild(machine, { id, parent, inspect, clock, input: { strategy }, owner: this });
    // Not a provided action, inside which XState warns of each `assign` that a child's start makes.
    interceptActions(scopeOfActor(this.#actor), ({ type, params }) => {
      if (type === 'order') this.execute(params as Order);
      return type === 'order';
    });
    this.#actor.start();
    this.#parent = this.#actor.getSnapshot().children.children;
  }

  get actor(): AnyActorRef {
    return this.#actor;
  }

  /** A supervisor below this one. Whoever makes it stops it. */
  nested(options: Pick<SupervisorOptions, 'id' | 'strategy' | 'escalate'>): Supervisor {
    return new Supervisor({ ...options, clock: this.#options.clock, parent: this.#parent });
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

  /** The child has taken itself down. */
  crashed(child: Child, error: RolechartError, policy: RestartPolicy): void {
    const entry = this.#entries.get(child.id);
    if (entry?.child !== child) return;
    entry.lastCrash = error;
    const family = (): string[] => [...this.#entries].flatMap(([id, { child }]) => (child.takeDown ? id : []));
    const [at, earlier] = [this.#options.clock.now(), entry.crashes ?? child.earlierCrashes ?? []];
    this.#send({ ...policy, type: 'CRASHED', child: child.id, at, earlier, family });
  }

  stop(reason?: RolechartError, drainMs = 0): Promise<void> {
    this.#stopReason ??= reason;
    this.#send({ type: 'STOP', drainMs });
    return this.stopped;
  }

  /** @internal */
  execute(order: Order): void {
    const entry = this.#entries.get(order.child);
    if (!entry) return;
    if (order.type === 'RESTART') this.#restart(entry, order);
    else if (order.type === 'GIVE_UP') this.#giveUp(entry, order);
    else if (order.type === 'START') entry.child.start(this.#parent);
    else this.#remove(entry, entry.stopReason);
  }

  /** @internal */
  exited(id: string | undefined): void {
    this.#entries.get(id ?? '')?.child.exited?.();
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

  #giveUp(entry: ChildEntry, { why, escalate }: Order & { type: 'GIVE_UP' }): void {
    const text = `The supervisor gave up on ${nameOf(entry.child)} ${why}. ${entry.lastCrash?.message}`;
    const error = new CrashError('gave_up', text, { cause: entry.lastCrash });
    this.#remove(entry, error);
    if (escalate) this.#options.escalate?.(error);
  }

  #restart(crashed: ChildEntry, order: Order & { type: 'RESTART' }): void {
    const group = order.group.flatMap((id) => this.#entries.get(id) ?? []);
    crashed.crashes = order.crashes;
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
        entry.child.start(this.#parent);
      }, order.delayMs);
    }
  }
}
