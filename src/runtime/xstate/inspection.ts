import {
  type ActorRefLike,
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type InspectionEvent,
  type Observer,
  type Snapshot,
  toObserver,
} from 'xstate';
import type { Message } from '../../../machines/message.ts';
import { recordError } from '../api/errors.ts';
import { guardObserver, type OnFault } from '../base/observable.ts';
import { copyContext } from './context.ts';
import { chartConfig } from './describe.ts';
import { isMachine, ownerOf, parentOf } from './internals.ts';

export type Inspect = Observer<InspectionEvent> | ((event: InspectionEvent) => void);

/** All that an inspector reads of an actor. The real one would lead it to every context, model and key. */
interface StandIn extends ActorRefLike {
  readonly id: string;
  readonly _parent: StandIn | undefined;
  readonly logic: { readonly config: object | undefined };
}

function isMessage(value: unknown): value is Message {
  const { id, from, cause, content } = Object(value);
  return [id, from, cause, content].every((field) => typeof field === 'string');
}

/** Stands between the actors and an inspector, which gets copies that hold only what is named here. */
export class Inspection {
  /** For the root actor. */
  readonly observer: Observer<InspectionEvent>;
  readonly #send: (event: InspectionEvent) => void;
  readonly #showsText: boolean;
  readonly #standIns = new WeakMap<AnyActorRef, StandIn>();
  /** A run's workflow chart, by the parent that it shares with the run's roles. */
  readonly #workflows = new WeakMap<AnyActorRef, AnyActorRef>();
  #rootId = '';

  constructor(inspect: Inspect, showsText: boolean, onFault: OnFault) {
    this.#send = guardObserver(toObserver(inspect), onFault).next;
    this.#showsText = showsText;
    this.observer = guardObserver({ next: (event: InspectionEvent) => this.#show(event) }, onFault);
  }

  /** Shows a message that is no event to the chart which gets it. An absent role stands for the run's workflow. */
  passed(type: 'HEARD' | 'REPLY', message: Message, from?: AnyActorRef, to?: AnyActorRef): void {
    const [source, target] = [from ?? this.#workflowBeside(to), to ?? this.#workflowBeside(from)];
    if (target) this.#showEvent(source, target, { type, message });
  }

  #show(given: InspectionEvent): void {
    const actor = given.actorRef as AnyActorRef;
    this.#rootId = given.rootId;
    if (given.type === '@xstate.event') {
      const source = given.sourceRef as AnyActorRef | undefined;
      this.#showEvent(
        source ?? (given.event.type === 'TURN' ? this.#workflowBeside(actor) : undefined),
        actor,
        given.event,
      );
    } else if (given.type === '@xstate.snapshot') {
      const [event, snapshot] = [this.#copyEvent(given.event), this.#copySnapshot(given.snapshot)];
      this.#send({ type: given.type, rootId: this.#rootId, actorRef: this.#standIn(actor), event, snapshot });
    }
  }

  #showEvent(source: AnyActorRef | undefined, target: AnyActorRef, event: AnyEventObject): void {
    const [sourceRef, actorRef] = [source && this.#standIn(source), this.#standIn(target)];
    this.#send({ type: '@xstate.event', rootId: this.#rootId, sourceRef, actorRef, event: this.#copyEvent(event) });
  }

  /** Announces the actor when it first takes part, not when it is made: a resume makes many that never start. */
  #standIn(actor: AnyActorRef): StandIn {
    const known = this.#standIns.get(actor);
    if (known) return known;
    const parent = parentOf(actor);
    const { logic } = actor as { logic?: unknown };
    const standIn: StandIn = {
      id: actor.id,
      sessionId: actor.sessionId,
      _parent: parent && this.#standIn(parent),
      logic: { config: isMachine(logic) ? chartConfig(logic) : undefined },
      getSnapshot: () => this.#copySnapshot(actor.getSnapshot()),
      send: () => {},
    };
    this.#standIns.set(actor, standIn);
    if (parent && Object(ownerOf(actor)).isWorkflow) this.#workflows.set(parent, actor);
    this.#send({ type: '@xstate.actor', rootId: this.#rootId, actorRef: standIn });
    return standIn;
  }

  #workflowBeside(role: AnyActorRef | undefined): AnyActorRef | undefined {
    const parent = role && parentOf(role);
    // A role that the workflow has spawned is further down, under a supervisor of its own.
    return parent && (this.#workflows.get(parent) ?? this.#workflowBeside(parent));
  }

  #copyEvent({ type, message, output, error }: AnyEventObject): AnyEventObject {
    return {
      type,
      ...(isMessage(message) && { message: this.#copyMessage(message) }),
      ...(isMessage(output) && { output: this.#copyMessage(output) }),
      ...(error !== undefined && { error: copyError(error) }),
    };
  }

  #copyMessage({ id, from, to, cause, content, replyId, interrupted }: Message): Partial<Message> {
    return { id, from, to, cause, replyId, interrupted, ...(this.#showsText && { content }) };
  }

  #copySnapshot(snapshot: Snapshot<unknown> | undefined): Snapshot<unknown> {
    const { status = 'active', value, tags, context, error } = (snapshot ?? {}) as Partial<AnyMachineSnapshot>;
    return {
      status,
      ...(value !== undefined && { value: structuredClone(value), tags: [...(tags ?? [])] }),
      ...(value !== undefined && { context: this.#showsText ? copyContext(context) : {} }),
      ...(status === 'error' && { error: copyError(error) }),
    } as Snapshot<unknown>;
  }
}

/** Never its message, which may quote a prompt, a header or the caller's context. */
function copyError(error: unknown): { name: string; code: string | undefined } {
  const { name, code } = recordError(error);
  return { name, code };
}
