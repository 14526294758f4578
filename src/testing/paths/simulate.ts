import {
  type AnyActorRef,
  type AnyEventObject,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type AnyTransitionDefinition,
  getNextTransitions,
  type InspectionEvent,
} from 'xstate';
import type { MessageInput } from '../../../machines/message.ts';
import { toMessage } from '../../runtime/base/message.ts';
import { actorName } from '../../runtime/xstate/describe.ts';
import { endOf, INIT_EVENT, isMadeByXState } from '../../runtime/xstate/events.ts';
import * as xstate from '../../runtime/xstate/internals.ts';
import { MAX_EVENTLESS } from '../stage.ts';
import { brief, duration, numbering } from '../text.ts';
import { Timing } from '../timing.ts';
import { transitionNames } from '../transitions.ts';
import { outcomesOf, UNKNOWN } from './actors.ts';
import { type NamedOutcome, refuseIfNoneFits } from './outcomes.ts';
import type { Subject } from './subject.ts';

/** Something that can happen to a chart. Its `type` is its name in a path. */
export type GraphEvent = { readonly type: string; readonly event: AnyEventObject; readonly isFault?: boolean } & (
  | { readonly kind: 'start' | 'turn'; readonly given: unknown }
  | { readonly kind: 'end'; readonly childId: string; readonly outcome: NamedOutcome }
  | { readonly kind: 'timer'; readonly timer: xstate.DelayedEvent }
  | { readonly kind: 'event' | 'interrupt' }
);

/** Where a chart stands on paper, and the shortest way there. */
export interface GraphNode {
  readonly from: GraphNode | undefined;
  readonly by: GraphEvent;
  readonly transitions: readonly string[];
  readonly depth: number;
  readonly snapshot: AnyMachineSnapshot;
  /** Set if a guard or an action threw. */
  readonly thrown?: { readonly error: unknown };
  /** One whose `onDone` has no target is still among the snapshot's children. */
  readonly ended: readonly AnyActorRef[];
  readonly timing: Timing<xstate.DelayedEvent>;
  /** The states of its children that `fromTransition` made. */
  readonly reducers: ReadonlyMap<AnyActorRef, AnyMachineSnapshot>;
}

export const activeChildren = ({ snapshot, ended }: GraphNode): AnyActorRef[] =>
  xstate.childrenOf(snapshot).filter((child) => child && !ended.includes(child));

export const isOver = ({ snapshot, thrown }: GraphNode): boolean =>
  snapshot.status !== 'active' || thrown !== undefined;

export function eventOf(child: AnyActorRef, outcome: NamedOutcome): AnyEventObject {
  const { output, error } = outcome;
  if ('error' in outcome) return endOf(child.id, { error });
  return endOf(child.id, { output: typeof output === 'function' ? output(xstate.makingOf(child).input) : output });
}

/** For actions that read `self`, a child, or an actor by its `systemId`. Nodes share their children. */
function standAt({ snapshot, reducers }: GraphNode, self: AnyActorRef): void {
  xstate.setSnapshot(self, snapshot);
  for (const [child, state] of reducers) xstate.setSnapshot(child, state);
  for (const child of xstate.childrenOf(snapshot)) xstate.register(child, self);
}

/** A reducer only computes, so it takes what it was sent. */
function reduced(
  snapshot: AnyMachineSnapshot,
  sent: readonly Omit<xstate.DelayedEvent, 'delay'>[],
): GraphNode['reducers'] {
  const children = xstate.childrenOf(snapshot).filter((child) => xstate.isReducerLogic(xstate.makingOf(child).logic));
  const states = new Map(children.map((child) => [child, child.getSnapshot()]));
  for (const { to, event } of sent) {
    if (to && states.has(to))
      states.set(to, xstate.makingOf(to).logic.transition(states.get(to), event, xstate.scopeOfActor(to)));
  }
  return states;
}

/** Takes the real chart's steps with nothing started, sent or run. */
export class Simulator {
  readonly #subject: Subject;
  readonly #machine: AnyStateMachine;
  readonly #names: ReadonlyMap<AnyTransitionDefinition, string>;
  readonly #outcomes = new Map<string, readonly NamedOutcome[]>();

  constructor(subject: Subject) {
    this.#subject = subject;
    this.#machine = xstate.bounded(subject.machine, MAX_EVENTLESS);
    this.#names = transitionNames(this.#machine);
  }

  eventsAt(spot: GraphNode | undefined): GraphEvent[] {
    const all = !spot
      ? this.#starts()
      : isOver(spot)
        ? []
        : [...this.#ends(spot), ...this.#calls(spot), ...timersAt(spot)];
    const distinct = numbering();
    return all.map((happening) => ({ ...happening, type: distinct(happening.type) }));
  }

  step(from: GraphNode | undefined, by: GraphEvent): GraphNode {
    let timing = from?.timing ?? new Timing<xstate.DelayedEvent>();
    timing = by.kind === 'timer' ? timing.fire(by.timer) : timing.pass();
    const inspected: InspectionEvent[] = [];
    const sent: Omit<xstate.DelayedEvent, 'delay'>[] = [];
    const scope = xstate.detachedScope(
      (action) => {
        const delayed = xstate.delayedEventOf(action);
        sent.push(...[xstate.sentEventOf(action) ?? []].flat());
        const replaced = delayed?.id ?? xstate.cancelledIdOf(action);
        if (replaced !== undefined) timing = timing.clear(({ id }) => id === replaced);
        if (delayed && (delayed.to ?? scope.self) === scope.self) timing = timing.set(delayed, delayed.delay);
      },
      (event) => inspected.push(event),
    );
    let snapshot = from?.snapshot as AnyMachineSnapshot;
    let thrown: GraphNode['thrown'];
    let reducers: GraphNode['reducers'] = new Map();
    if (from) standAt(from, scope.self);
    try {
      snapshot = from
        ? this.#machine.transition(snapshot, by.event, scope)
        : this.#machine.getInitialSnapshot(scope, by.event.input);
      reducers = reduced(snapshot, sent);
      if (!from && snapshot.status === 'error') thrown = { error: snapshot.error };
    } catch (error) {
      thrown = { error };
      snapshot = { ...snapshot, status: 'error', error } as AnyMachineSnapshot;
    }
    const children = xstate.childrenOf(snapshot);
    const justEnded = by.kind === 'end' ? from?.snapshot.children[by.childId] : undefined;
    const ended = children.filter((child) => child === justEnded || from?.ended.includes(child));
    const depth = from ? from.depth + 1 : 0;
    const taken = thrown ? [] : inspected.flatMap((event) => xstate.transitionsIn(event, scope.self));
    const transitions = [...new Set(taken)].map((transition) => this.#names.get(transition) as string);
    return { from, by, transitions, depth, snapshot, thrown, ended, timing, reducers };
  }

  #starts(): GraphEvent[] {
    const { role, inputs } = this.#subject;
    return (role ? [{ given: undefined, parsed: undefined }] : inputs).map(({ given, parsed }, place, all) => ({
      kind: 'start',
      type: all.length > 1 ? `input ${place + 1}` : '',
      event: { type: INIT_EVENT, input: parsed },
      given,
    }));
  }

  #ends(spot: GraphNode): GraphEvent[] {
    const listenedFor = getNextTransitions(spot.snapshot).map(({ eventType }) => eventType);
    const isHeard = ({ type }: AnyEventObject): boolean =>
      listenedFor.some((wanted) => (wanted.endsWith('*') ? type.startsWith(wanted.slice(0, -1)) : type === wanted));
    return activeChildren(spot).flatMap((child) => {
      const { id } = child;
      const { input, src, logic } = xstate.makingOf(child);
      const key = `${id} ${typeof src === 'string' && src}`;
      const name = actorName(id, src);
      const outcomes = this.#outcomes.get(key) ?? outcomesOf(this.#subject, { id, src, logic });
      this.#outcomes.set(key, outcomes);
      refuseIfNoneFits(name, outcomes);
      return outcomes.flatMap((outcome): GraphEvent[] => {
        const { words, when, isFault } = outcome;
        if (when && !when(input)) return [];
        const event = eventOf(child, outcome);
        if (outcomes === UNKNOWN && !isHeard(event)) return [];
        return [{ kind: 'end', type: `${name} ${words}`, event, isFault, childId: id, outcome }];
      });
    });
  }

  /** What comes from outside. */
  #calls({ snapshot }: GraphNode): GraphEvent[] {
    const { role, inputs, settings } = this.#subject;
    const types = new Set(getNextTransitions(snapshot).map(({ eventType }) => eventType));
    const isListed = (type: string): boolean => settings.events.some((event) => event.type === type);
    const isOwn = (type: string): boolean =>
      /^$|^xstate\.|\*$/.test(type) || (role !== undefined && /^(TURN|ABORT)$/.test(type));
    const hasWildcard = [...types].some((type) => type.endsWith('*') && !isMadeByXState(type));
    const events = [
      ...settings.events.filter(({ type }) => hasWildcard || types.has(type)),
      ...[...types].filter((type) => !isOwn(type) && !isListed(type)).map((type) => ({ type })),
    ].map((event): GraphEvent => {
      const { type, ...rest } = event;
      return { kind: 'event', type: Object.keys(rest).length > 0 ? `${type} ${brief(rest)}` : type, event };
    });
    if (!role) return events;
    if (!snapshot.hasTag('idle'))
      return [...events, { kind: 'interrupt', type: 'an interrupt', event: { type: 'ABORT' }, isFault: true }];
    const turns = inputs.map(({ given }): GraphEvent => {
      const message = toMessage(given as MessageInput, () => 'message');
      return {
        kind: 'turn',
        type: `a turn on ${message.cause}`,
        event: { type: 'TURN', message, replyId: 'turn' },
        given,
      };
    });
    return [...turns, ...events];
  }
}

const timersAt = ({ timing }: GraphNode): GraphEvent[] =>
  timing.next.map((timer) => ({
    kind: 'timer',
    type: `a timer of ${duration(timer.delay)} fires`,
    event: timer.event,
    isFault: true,
    timer,
  }));
