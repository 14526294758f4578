// XState's events may hold two things that are not JSON: a reference to an actor, and a child's snapshot.

import { Actor, type AnyActorRef, type AnyEventObject, createEmptyActor, isMachineSnapshot } from 'xstate';
import { parseEventType } from './events.ts';
import { childrenOf, isMachine, makingOf, ownerOf, parentOf, stopActor } from './internals.ts';

const MARK = '$refs';
const ACTOR = '$actor';
const MAX_DEPTH = 100;

/** From the top chart, that of a workflow or a role, down to the actor. */
function lineOf(actor: AnyActorRef): AnyActorRef[] {
  const parent = parentOf(actor);
  return ownerOf(actor) || !parent ? [actor] : [...lineOf(parent), actor];
}

function mapped(value: unknown, convert: (part: object) => unknown, depth = 0): unknown {
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return value;
  const converted = convert(value);
  if (converted !== undefined) return converted;
  if (Array.isArray(value)) return value.map((part) => mapped(part, convert, depth + 1));
  if (Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, mapped(part, convert, depth + 1)]));
}

/** An actor of another role or workflow is left as it is, and so refused: its chart may be replayed later. */
export function packed(event: AnyEventObject, receiver: AnyActorRef): AnyEventObject {
  const [top] = lineOf(receiver);
  const pack = (part: object): unknown => {
    const line = part instanceof Actor ? lineOf(part) : [];
    return line[0] === top ? { [ACTOR]: line.slice(1).map(({ id }) => id) } : undefined;
  };
  const { status, value, context, input, output } = event.snapshot ?? {};
  const isSnapshot = parseEventType(event.type).kind === 'snapshot';
  const snapshot = { status, context, input, output, ...(isMachineSnapshot(event.snapshot) && { value }) };
  return { ...(mapped(isSnapshot ? { ...event, snapshot } : event, pack) as AnyEventObject), [MARK]: true };
}

export function unpacked(stored: AnyEventObject, receiver: AnyActorRef): AnyEventObject {
  if (stored[MARK] !== true) return stored;
  const line = lineOf(receiver);
  const find = (ids: readonly string[]): AnyActorRef => {
    // Those on the way to the receiver may not be among their parents' children yet.
    const below = (above: AnyActorRef | undefined, id: string, depth: number): AnyActorRef | undefined =>
      line[depth] === above && line[depth + 1]?.id === id
        ? line[depth + 1]
        : childrenOf(above?.getSnapshot() ?? {}).find((child) => child.id === id);
    return ids.reduce(below, line[0]) ?? ended(ids.at(-1));
  };
  const { [MARK]: _, ...rest } = stored;
  const event = mapped(rest, (part) => (ACTOR in part ? find(part[ACTOR] as string[]) : undefined)) as AnyEventObject;
  const { kind, id } = parseEventType(event.type);
  const child = kind === 'snapshot' && childrenOf(receiver.getSnapshot()).find((one) => one.id === id);
  const logic = child && makingOf(child).logic;
  return isMachine(logic) ? { ...event, snapshot: logic.resolveState(event.snapshot) } : event;
}

function ended(id: string | undefined): AnyActorRef {
  const actor = Object.assign(createEmptyActor(), { id });
  stopActor(actor);
  return actor;
}
