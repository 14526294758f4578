import type { AnyActorRef } from 'xstate';
import { isRunning, type SystemInsides } from './internals.ts';

type System = AnyActorRef['system'];

let isMuted = false;

/** Nothing that `replay` sends arrives: whoever got it the first time has it in a journal of their own. */
export function withoutSends<Value>(replay: () => Value): Value {
  const before = isMuted;
  isMuted = true;
  try {
    return replay();
  } finally {
    isMuted = before;
  }
}

/**
 * XState's system with a registry of `systemId`s of its own, as each `createActor()` has. With `shares`, an id that is
 * free is also registered in `base`. `onMade` gets each actor before its first snapshot is made.
 */
export function ownSystem(base: System, shares: boolean, onMade: (actor: AnyActorRef) => void): System {
  const insides = base as unknown as SystemInsides;
  const actors = new Map<string, AnyActorRef>();
  const own: SystemInsides & Pick<System, 'get' | 'getAll'> = {
    get: (systemId) => actors.get(systemId as string) ?? base.get(systemId),
    getAll: () => ({ ...base.getAll(), ...Object.fromEntries(actors) }),
    _set(systemId, actor) {
      // A replay makes actors that never run. One that does is registered again when it starts.
      const holder = actors.get(systemId) ?? actor;
      if (holder !== actor && isRunning(holder)) throw new Error(`Two actors have the systemId "${systemId}".`);
      actors.set(systemId, actor);
      if (shares && !base.get(systemId)) insides._set(systemId, actor);
    },
    _unregister(actor) {
      const { systemId = '' } = actor as { systemId?: string };
      if (actors.get(systemId) === actor) actors.delete(systemId);
      insides._unregister(actor);
    },
    _relay: (...given) => void (isMuted || insides._relay(...given)),
    _sendInspectionEvent(event) {
      if (event.type === '@xstate.actor') onMade(event.actorRef as AnyActorRef);
      insides._sendInspectionEvent(event);
    },
  };
  // Not as a prototype, which V8 would keep, and the whole run with it, until a full collection.
  return { ...base, ...own };
}
