import type { StatelyInspectionEvent } from '@statelyai/inspect';

type Frame = StatelyInspectionEvent;

/**
 * What a late viewer is sent. Old events are dropped, but never the announcement of an actor that still lives or that
 * a kept frame names: the inspector could place nothing of that actor without it.
 */
export class Backlog {
  frames: Frame[] = [];
  readonly #keep: number;
  #trimAt: number;

  /** At least the last `keep` frames stay. */
  constructor(keep: number) {
    this.#keep = keep;
    this.#trimAt = 2 * keep;
  }

  add(frame: Frame): void {
    if (this.frames.push(frame) < this.#trimAt) return;
    const recent = this.frames.splice(-this.#keep);
    const named = new Set(recent.flatMap(actorsIn));
    const latest = new Map<string, Frame & { snapshot: { status?: string } }>();
    for (const old of this.frames) if (old.type !== '@xstate.event') latest.set(old.sessionId, old);
    // Backwards, so that a child is met before its parent.
    const kept = this.frames.reverse().filter((old) => {
      const last = latest.get(old.sessionId);
      if (old !== last && old.type !== '@xstate.actor') return false;
      if (last?.snapshot.status !== 'active' && !named.has(old.sessionId)) return false;
      for (const id of actorsIn(old)) named.add(id);
      return true;
    });
    this.frames = [...kept.reverse(), ...recent];
    this.#trimAt = 2 * this.frames.length;
  }
}

const actorsIn = (frame: Frame): (string | undefined)[] => [
  frame.sessionId,
  frame.type === '@xstate.actor' ? frame.parentId : frame.type === '@xstate.event' ? frame.sourceId : undefined,
];
