import type { AnyActorLogic, AnyActorRef, AnyActorScope, EventObject } from 'xstate';
import { recordError } from '../api/errors.ts';
import { diverged } from '../replay/claims.ts';
import { STOP_EVENT } from '../xstate/events.ts';
import * as xstate from '../xstate/internals.ts';
import { withoutSends } from '../xstate/own-system.ts';
import { unpacked } from '../xstate/stored-events.ts';
import type { ChartHost, Follower, Parked } from './driver.ts';
import { type EventStep, storedEvent } from './replay.ts';

/** Drives a child that `fromTransition` made: journals each event that it takes, and after a resume has it take them again. */
export class ReducerDriver implements Parked, Follower {
  /** It has nothing under way, so only what the journal cannot hold keeps its run in memory. */
  parked = true;
  readonly #host: ChartHost;
  readonly #path: string;
  readonly #actor: AnyActorRef;
  readonly #logic: AnyActorLogic;
  readonly #history: readonly EventStep[];
  #next = 0;

  constructor(host: ChartHost, path: string, actor: AnyActorRef) {
    const { logic } = xstate.makingOf(actor);
    this.#host = host;
    this.#path = path;
    this.#actor = actor;
    this.#logic = logic;
    this.#history = (host.replay?.charts.get(path) ?? []) as readonly EventStep[];
    xstate.setLogic(actor, {
      ...logic,
      transition: (snapshot, event, scope) => {
        if (event.type !== STOP_EVENT) this.#record(event);
        return logic.transition(snapshot, event, scope);
      },
    });
  }

  catchUp(cursor: number): boolean {
    const actor = this.#actor;
    const scope: AnyActorScope = { ...xstate.scopeOfActor(actor), emit: () => {}, defer: () => {} };
    try {
      for (let past = this.#history[this.#next]; past && past.cursor < cursor; past = this.#history[++this.#next]) {
        const event = unpacked(past.event, actor);
        xstate.setSnapshot(
          actor,
          withoutSends(() => this.#logic.transition(actor.getSnapshot(), event, scope)),
        );
      }
    } catch (cause) {
      // The first time, it may have thrown as well, which its chart has then been told.
      if (++this.#next < this.#history.length)
        this.#host.diverged(diverged(`the reducer "${actor.id}" now throws: ${recordError(cause).message}`, cause));
    }
    return true;
  }

  #record(given: EventObject): void {
    const { recorder, origin } = this.#host;
    if (recorder.kind !== 'durable' || !this.parked) return;
    try {
      recorder.note(
        { type: 'note.reduced', chart: this.#path, event: storedEvent(recorder, given, this.#actor) },
        origin,
      );
    } catch (error) {
      this.parked = false;
      this.#host.warn(
        `A restart would put "${this.#actor.id}" back to the state that it had before this event.`,
        error,
      );
    }
  }
}
