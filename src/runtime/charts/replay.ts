import { isDeepStrictEqual } from 'node:util';
import type { AnyActorRef, AnyMachineSnapshot, EventObject } from 'xstate';
import type { Recorder } from '../journal/recorder.ts';
import type { ChartStep } from '../journal/replay-state.ts';
import { endedChildId, eventType, parseEventType } from '../xstate/events.ts';
import { unnamedChildren } from '../xstate/internals.ts';
import { packed } from '../xstate/stored-events.ts';

export type EventStep = ChartStep & { kind: 'event' };

/** The event as a journal holds it. Throws if it cannot. */
export function storedEvent(recorder: Recorder, event: EventObject, receiver: AnyActorRef): EventObject {
  const what = `the event ${event.type}`;
  try {
    return recorder.storable(event, what);
  } catch {
    // Few events hold an actor or a snapshot, so only these pay for the search.
    return recorder.storable(packed(event, receiver), what);
  }
}

/** Throws unless the step has led where it did the first time. */
export function checkStep({ event, state, invoked }: EventStep, snapshot: AnyMachineSnapshot): void {
  if (state !== undefined && !isDeepStrictEqual(snapshot.value, state)) {
    throw new Error(
      `${event.type} now leads to ${JSON.stringify(snapshot.value)}, but it led to ${JSON.stringify(state)}`,
    );
  }
  if (!invoked) return;
  // An invoke with no id is known by its place, so after a move it would get what another had done.
  const now = new Map(unnamedChildren(snapshot));
  const moved = Object.entries(invoked).find(([id, src]) => now.get(id) !== src && [...now.values()].includes(src));
  if (moved)
    throw new Error(
      `the invoke of "${moved[1]}" has no id of its own, and its place in its state, or the id of that state, has changed`,
    );
}

/** With `force`, the end of a child or a timer that the chart no longer has is taken for that of the only one it has. */
export function redirected(event: EventObject, snapshot: AnyMachineSnapshot, timers: readonly string[]): EventObject {
  const { kind } = parseEventType(event.type);
  if (kind === 'after' && timers.length === 1 && !snapshot.can(event)) return { type: timers[0] as string };
  const ended = endedChildId(event);
  const [actorId, ...others] = Object.keys(snapshot.children);
  if (!kind || ended === undefined || ended in snapshot.children || actorId === undefined || others.length > 0)
    return event;
  return { ...event, type: eventType(kind, actorId), actorId } as EventObject;
}
