// What a chart can get from outside the runtime: the end of a plain promise, and events that nobody has listed.

import { type AnyActorRef, type AnyEventObject, type EventObject, getNextTransitions } from 'xstate';
import { driverOf } from '../../runtime/charts/driver.ts';
import type { Chart } from '../../runtime/core/session.ts';
import { actorName } from '../../runtime/xstate/describe.ts';
import { endedChildId, eventType, isMadeByXState } from '../../runtime/xstate/events.ts';
import * as xstate from '../../runtime/xstate/internals.ts';
import { isActive } from '../stage.ts';

/** A `fromPromise` that has settled, and whose chart has not been told. */
export interface Settled {
  /** Such as `the promise fetch`. */
  readonly name: string;
  readonly child: AnyActorRef;
  readonly event: AnyEventObject;
  tell(event: EventObject): void;
}

const nameOf = (actor: AnyActorRef): string => actorName(actor.id, xstate.makingOf(actor).src);
const isPromise = (actor: AnyActorRef): boolean => xstate.isPromiseLogic(xstate.makingOf(actor).logic);

/** A plain promise is no effect, so its code cannot be held. The news of its end can, and so can come at any time. */
export class Promises {
  readonly #settled = new Set<Settled>();
  readonly #watched = new WeakSet<AnyActorRef>();
  readonly #onSettled: (name: string) => void;

  constructor(onSettled: (name: string) => void) {
    this.#onSettled = onSettled;
  }

  /** By name, since the order in which they settled is that of real time. */
  get settled(): Settled[] {
    const isAwaited = ({ child }: Settled): boolean => {
      const parent = xstate.parentOf(child) as AnyActorRef;
      return isActive(parent) && parent.getSnapshot().children[child.id] === child;
    };
    return [...this.#settled].filter(isAwaited).sort((a, b) => a.name.localeCompare(b.name));
  }

  watch({ actor, host: { instance } }: Chart): void {
    if (!actor || this.#watched.has(actor)) return;
    this.#watched.add(actor);
    let told: EventObject | undefined;
    xstate.interceptEvents(actor, (event) => {
      const child: AnyActorRef | undefined = actor.getSnapshot().children?.[endedChildId(event) ?? ''];
      if (event === told || !child || driverOf.get(child) || !isPromise(child)) return false;
      const name = `${instance ? `${instance.name}: ` : ''}the promise ${nameOf(child)}`;
      const tell = (news: EventObject): void => {
        this.#settled.delete(settled);
        told = news;
        xstate.relay(child, actor, news);
      };
      const settled = { name, child, event, tell };
      this.#settled.add(settled);
      this.#onSettled(name);
      return true;
    });
  }
}

const typesTakenBy = (actor: AnyActorRef): string[] =>
  getNextTransitions(actor.getSnapshot()).map((transition) => transition.eventType);

const isUsers = (type: string): boolean => type !== '' && !isMadeByXState(type);

/** The events that a chart would take now, apart from those that XState itself sends. */
export const eventsTakenBy = (actor: AnyActorRef | undefined): string[] =>
  actor && isActive(actor) ? [...new Set(typesTakenBy(actor).filter(isUsers))] : [];

/** The names of the live callbacks and observables that may send their charts something that no move stands for. */
export function senders(leaves: readonly AnyActorRef[], listed: readonly EventObject[]): string[] {
  const isHeard = (actor: AnyActorRef): boolean =>
    typesTakenBy(xstate.parentOf(actor) as AnyActorRef).some((type) =>
      isUsers(type)
        ? type !== 'ABORT' && !listed.some((event) => event.type === type)
        : [eventType('snapshot', actor.id), eventType('done', actor.id)].includes(type),
    );
  return leaves.filter((actor) => !driverOf.get(actor) && !isPromise(actor) && isHeard(actor)).map(nameOf);
}
