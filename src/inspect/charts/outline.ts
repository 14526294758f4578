import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';
import { nodesOf } from '../../roles/machines.ts';
import { actorName, guardText, nameOf } from '../../runtime/xstate/describe.ts';
import { isErrorEvent, isMadeByXState, parseEventType } from '../../runtime/xstate/events.ts';

/** A state as a picture shows it. */
export interface State {
  readonly id: string;
  readonly node: AnyStateNode;
  readonly name: string;
  /** What it invokes. */
  readonly invokes: readonly string[];
  /** The events that it takes without being left. */
  readonly handles: readonly string[];
  /** Its errors that lead where several others do. As arrows, these would hide the way that the work takes. */
  readonly escapes: string[];
  readonly children: readonly State[];
  /** The children that are entered with it. */
  readonly initial: readonly State[];
}

/** All the transitions from one state to another, or all those that are taken on an error. */
export interface Arrow {
  readonly from: State;
  readonly to: State;
  readonly labels: string[];
  readonly onError: boolean;
  /** No schedule took any of them. */
  isUntaken: boolean;
  /** It closes a loop, and so points up the page. */
  readonly returns: boolean;
}

export interface Outline {
  readonly root: State;
  readonly states: readonly State[];
  readonly arrows: readonly Arrow[];
}

/** Each list has the transitions for one event, in the order in which they are tried. */
export const choicesOf = (node: AnyStateNode): (readonly AnyTransitionDefinition[])[] => [
  node.always ?? [],
  ...node.transitions.values(),
];

function triggerOf(transition: AnyTransitionDefinition): string {
  const { eventType, source } = transition;
  if ('delay' in transition) return `after ${transition.delay}${typeof transition.delay === 'number' ? ' ms' : ''}`;
  const { kind, id: actor } = parseEventType(eventType);
  if (kind === 'final') return 'done';
  if (kind !== 'done' && kind !== 'error') return eventType;
  const invoked = source.invoke.find(({ id }) => id === actor);
  return invoked && source.invoke.length === 1 ? kind : `${actorName(actor, invoked?.src)} ${kind}`;
}

function labelOf(transition: AnyTransitionDefinition, place: number, rivals: number): string {
  const { guard, description, target } = transition;
  // A guard with no name, or with params, says less than the description does.
  const condition =
    typeof guard === 'string' ? guard : (description ?? (guard ? guardText(guard) : place > 0 && 'else'));
  // On an arrow, only the actions that end a turn: the others are bookkeeping, and would crowd the picture.
  const actions = transition.actions.map(nameOf).filter((name) => !target || name === 'reply' || name === 'fail');
  return [
    rivals > 2 && `${place + 1}.`,
    triggerOf(transition),
    condition && `[${condition}]`,
    actions.length > 0 && `/ ${actions.join(', ')}`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** Begins the label of a transition that no schedule of a check took. */
export const UNTAKEN = '✕';

export function outline(
  machine: AnyStateMachine,
  title = machine.id,
  untaken: Pick<ReadonlySet<AnyTransitionDefinition>, 'has'> = new Set(),
): Outline {
  const labelled = (node: AnyStateNode): { transition: AnyTransitionDefinition; label: string }[] =>
    choicesOf(node).flatMap((choices) =>
      choices.map((transition, place) => {
        const label = labelOf(transition, place, choices.length);
        return { transition, label: untaken.has(transition) ? `${UNTAKEN} ${label}` : label };
      }),
    );
  const nodes = nodesOf(machine.root);
  const ids = new Map(nodes.map((node, index) => [node, `s${index}`]));
  const states = new Map<AnyStateNode, State>();
  const describe = (node: AnyStateNode): State => {
    const children = Object.values(node.states).map(describe);
    const state = {
      id: ids.get(node) as string,
      node,
      name: node.parent ? node.key : title,
      invokes: node.invoke.map(({ src, id }) => (isMadeByXState(String(src)) ? id : String(src))),
      handles: labelled(node).flatMap(({ transition, label }) => (transition.target ? [] : [label])),
      escapes: [],
      children,
      initial: children.filter((child) =>
        node.type === 'parallel' ? child.node.type !== 'history' : node.initial.target.includes(child.node),
      ),
    };
    states.set(node, state);
    return state;
  };
  const root = describe(machine.root);

  const arrows = new Map<string, Omit<Arrow, 'returns'>>();
  for (const node of nodes) {
    for (const { transition, label } of labelled(node)) {
      for (const target of transition.target ?? []) {
        const [from, to] = [states.get(node) as State, states.get(target) as State];
        const onError = isErrorEvent({ type: transition.eventType });
        const key = `${from.id} ${to.id} ${onError}`;
        const arrow = arrows.get(key) ?? { from, to, labels: [], onError, isUntaken: true };
        arrows.set(key, arrow);
        if (label) arrow.labels.push(label);
        arrow.isUntaken &&= untaken.has(transition);
      }
    }
  }
  const all = [...arrows.values()];
  const drawn = all.filter(({ from, to, labels, onError }) => {
    const inbound = onError ? all.filter((other) => other.to === to) : [];
    const errors = inbound.filter((other) => other.onError).length;
    if (errors < 2 || errors === inbound.length) return true;
    from.escapes.push(...labels.map((label) => `${label} → ${to.name}`));
    return false;
  });
  const listed = nodes.map((node) => states.get(node) as State);
  return { root, states: listed, arrows: markReturns(listed, drawn) };
}

/** Siblings are ordered among themselves, each with all that is in it, since a group is laid out as one box. */
function markReturns(states: readonly State[], arrows: readonly Omit<Arrow, 'returns'>[]): Arrow[] {
  const parents = new Map(states.flatMap((state) => state.children.map((child) => [child, state] as const)));
  const lineage = (state: State | undefined): State[] => (state ? [...lineage(parents.get(state)), state] : []);
  const leaving = new Map(states.map((state) => [state, [] as { arrow: object; to: State }[]]));
  for (const arrow of arrows) {
    const [source, target] = [lineage(arrow.from), lineage(arrow.to)];
    const depth = source.findIndex((state, level) => state !== target[level]);
    const [from, to] = [source[depth], target[depth]];
    if (from && to) leaving.get(from)?.push({ arrow, to });
  }
  const [seen, trail, returning] = [new Set<State>(), new Set<State>(), new Set<object>()];
  const visit = (state: State): void => {
    if (seen.has(state)) return;
    seen.add(state);
    trail.add(state);
    for (const { arrow, to } of leaving.get(state) ?? []) {
      if (trail.has(to)) returning.add(arrow);
      else visit(to);
    }
    trail.delete(state);
  };
  for (const { initial, children } of states) [...initial, ...children].forEach(visit);
  return arrows.map((arrow) => ({ ...arrow, returns: returning.has(arrow) }));
}
