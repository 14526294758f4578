// `xstate/graph` is the successor of this package, so no other file imports it.
import { getAdjacencyMap } from '@xstate/graph';
import type { AnyActorLogic, AnyMachineSnapshot } from 'xstate';
import { digest } from '../../runtime/base/json.ts';
import { keyOf } from '../text.ts';
import { activeChildren, type GraphEvent, type GraphNode, Simulator } from './simulate.ts';
import type { Subject } from './subject.ts';

export interface Walk {
  /** From each spot that was reached, the spots that can follow. They come nearest first. */
  readonly edges: ReadonlyMap<string, readonly GraphNode[]>;
  readonly idOf: (spot: GraphNode) => string;
  readonly exhaustive: boolean;
}

function keyOfNode(spot: GraphNode): string {
  // Before XState 5.33, a start that throws leaves no snapshot.
  const { value, context, status, historyValue = {} } = spot.snapshot;
  const remembered = Object.values(historyValue).map((nodes) => nodes.map(({ id }) => id));
  const reduced = [...spot.reducers.values()].map((one) => one.context);
  return digest(
    keyOf([
      value,
      context,
      status,
      remembered,
      childIds(spot),
      reduced,
      spot.timing.key,
      spot.timing.timers.map(({ event }) => event),
    ]),
  );
}

const childIds = (spot: GraphNode): string[] => activeChildren(spot).map(({ id }) => id);

/** The numbers, flags and lengths at the top of its context, which are what bounds a loop. */
const factsOf = ({ context }: AnyMachineSnapshot): string[] =>
  Object.entries(context ?? {}).flatMap(([name, value]) => {
    const fact = Array.isArray(value) ? value.length : value;
    return typeof fact === 'number' || typeof fact === 'boolean' ? `${name}=${fact}` : [];
  });

/** Every spot that the chart can get to, breadth first. */
export function walk(subject: Subject): Walk {
  const { maxVisits, maxSteps } = subject.settings;
  const simulator = new Simulator(subject);
  const ids = new Map<GraphNode | undefined, string>([[undefined, 'start']]);
  const idOf = (spot: GraphNode | undefined): string =>
    ids.get(spot) ?? (ids.set(spot, keyOfNode(spot as GraphNode)).get(spot) as string);
  const visits = new Map<string, { count: number; facts: Set<string> }>();
  let exhaustive = true;

  // A context that holds every reply makes the graph grow without end, and mostly with nothing new in it.
  const isWorthVisiting = (spot: GraphNode): boolean => {
    const shape = keyOf([spot.snapshot.value, childIds(spot)]);
    const visit = visits.get(shape) ?? { count: 0, facts: new Set<string>() };
    const known = visit.facts.size;
    visits.set(shape, visit);
    for (const fact of factsOf(spot.snapshot)) visit.facts.add(fact);
    return spot.depth < maxSteps && (++visit.count <= maxVisits || visit.facts.size > known);
  };
  const happenings = ({ spot }: { spot?: GraphNode }): GraphEvent[] => {
    const next = simulator.eventsAt(spot);
    if (!spot || next.length === 0 || isWorthVisiting(spot)) return next;
    exhaustive = false;
    return [];
  };
  const logic = {
    transition: ({ spot }: { spot?: GraphNode }, happening: GraphEvent) => ({ spot: simulator.step(spot, happening) }),
  };
  const graph = getAdjacencyMap(logic as unknown as AnyActorLogic, {
    fromState: {},
    events: happenings,
    serializeState: ({ spot }) => `at ${idOf(spot)}`,
    serializeEvent: ({ type }) => type,
  });
  const edges = Object.values(graph).map(({ state, transitions }) => {
    const next = Object.values<{ state: { spot: GraphNode } }>(transitions).map((transition) => transition.state.spot);
    return [idOf(state.spot), next] as const;
  });
  return { edges: new Map(edges), idOf, exhaustive };
}
