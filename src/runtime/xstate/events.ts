import type { AnyEventObject, EventObject } from 'xstate';

export const STOP_EVENT = 'xstate.stop';
export const INIT_EVENT = 'xstate.init';
export const RESOLVE_EVENT = 'xstate.promise.resolve';
export const REJECT_EVENT = 'xstate.promise.reject';

const PREFIXES = {
  done: 'xstate.done.actor.',
  error: 'xstate.error.actor.',
  snapshot: 'xstate.snapshot.',
  final: 'xstate.done.state.',
  after: 'xstate.after.',
} as const;

type Kind = keyof typeof PREFIXES;

/** `id` is that of an actor or a state. For `after`, it is the delay and then the state. */
export const eventType = (kind: Kind, id: string): string => PREFIXES[kind] + id;

export function parseEventType(type: string): { kind?: Kind; id: string } {
  const kind = (Object.keys(PREFIXES) as Kind[]).find((one) => type.startsWith(PREFIXES[one]));
  return { kind, id: kind ? type.slice(PREFIXES[kind].length) : type };
}

/** Of an event, an action or an actor's source. */
export const isMadeByXState = (name: string): boolean => name.startsWith('xstate.');

/** The event that tells a chart that its child has ended. */
export const endOf = (actorId: string, result: { output?: unknown } | { error: unknown }): AnyEventObject =>
  'error' in result
    ? { type: eventType('error', actorId), actorId, error: result.error }
    : { type: eventType('done', actorId), actorId, output: result.output };

/** The id of the child whose end this event reports. */
export const endedChildId = ({ type, actorId }: AnyEventObject): string | undefined =>
  type.startsWith(PREFIXES.done) || type.startsWith(PREFIXES.error) ? actorId : undefined;

export const isErrorEvent = (event: EventObject): event is EventObject & { error: unknown } =>
  event.type.startsWith('xstate.error.');
