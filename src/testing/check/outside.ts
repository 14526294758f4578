// What a chart can get from outside the runtime: events that nobody has listed.

import { type AnyActorRef, type EventObject, getNextTransitions } from 'xstate';
import { driverOf } from '../../runtime/charts/driver.ts';
import { actorName } from '../../runtime/xstate/describe.ts';
import { eventType, isMadeByXState } from '../../runtime/xstate/events.ts';
import * as xstate from '../../runtime/xstate/internals.ts';
import { isActive, isPromise } from '../stage.ts';

const nameOf = (actor: AnyActorRef): string => actorName(actor.id, xstate.makingOf(actor).src);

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
