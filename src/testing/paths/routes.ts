import { stateName } from '../text.ts';
import { type GraphNode, isOver } from './simulate.ts';
import type { Walk } from './walk.ts';

/** Steps that differ only in their context are one edge. */
const edgeOf = ({ from, by, transitions, thrown }: GraphNode): string =>
  JSON.stringify([from && stateName(from.snapshot.value), by.type, transitions, thrown !== undefined]);

const wayTo = (spot: GraphNode | undefined): GraphNode[] => (spot ? [...wayTo(spot.from), spot] : []);

/**
 * Lists of steps that take every edge between them: the shortest way to an edge, the edge, and then the shortest way to
 * an end on which nothing goes wrong. Shortest ways to every state alone would miss edges.
 */
export function routesOf({ edges, idOf }: Walk, endsAtIdle: boolean): GraphNode[][] {
  const steps = [...edges.values()].flat();
  const isEnd = (spot: GraphNode): boolean => isOver(spot) || (endsAtIdle && spot.snapshot.hasTag('idle'));
  const arriving = new Map<string, GraphNode[]>();
  for (const step of steps.filter(({ by, thrown }) => !by.isFault && !thrown)) {
    const others = arriving.get(idOf(step));
    if (others) others.push(step);
    else arriving.set(idOf(step), [step]);
  }
  const onward = new Map<string, GraphNode | undefined>(steps.filter(isEnd).map((end) => [idOf(end), undefined]));
  for (const id of onward.keys()) {
    for (const step of arriving.get(id) ?? [])
      if (step.from && !onward.has(idOf(step.from))) onward.set(idOf(step.from), step);
  }

  const nearest = new Map(steps.toReversed().map((step) => [edgeOf(step), step]));
  const taken = new Set<string>();
  const routes: GraphNode[][] = [];
  // The deepest first, since the way there takes many of the others.
  for (const [edge, step] of [...nearest].reverse().sort(([, a], [, b]) => b.depth - a.depth)) {
    if (taken.has(edge)) continue;
    const route = wayTo(step);
    for (let next = onward.get(idOf(step)); next; next = onward.get(idOf(next))) route.push(next);
    for (const one of route) taken.add(edgeOf(one));
    routes.push(route);
  }
  return routes.sort((a, b) => a.length - b.length);
}
