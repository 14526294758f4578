import type { AnyStateMachine, AnyStateNode, StateValue } from 'xstate';
import { machinesIn, nodesOf } from '../../roles/machines.ts';
import type { EventOf } from '../../runtime/api/events.ts';
import type { Role } from '../../runtime/api/roles.ts';
import { findVersion } from '../../runtime/base/versions.ts';
import { chartConfig } from '../../runtime/xstate/describe.ts';
import type { Drawable } from '../charts/draw.ts';
import { outline } from '../charts/outline.ts';
import { statechartSvg } from '../charts/statechart.ts';
import type { Lighting } from './protocol.ts';

interface Picture {
  readonly name: string;
  readonly machine: AnyStateMachine;
  svg?: Promise<string>;
}

/** Nothing if the chart has no such state, as when it has changed since the run was stored. */
function activeNodes(node: AnyStateNode, value: StateValue = {}): AnyStateNode[] | undefined {
  const found = Object.entries(typeof value === 'string' ? { [value]: {} } : value).map(([key, inner]) =>
    Object.hasOwn(node.states, key) ? activeNodes(node.states[key] as AnyStateNode, inner) : undefined,
  );
  return found.every((nodes) => nodes !== undefined) ? [node, ...found.flat()] : undefined;
}

/** The charts that a viewer has met. Each is drawn once, when a page first asks for it. */
export class Pictures {
  readonly #known = new WeakMap<AnyStateMachine, { name: string; ids: Map<AnyStateNode, string> }>();
  /** By shape, since a server may define the same role anew for each request. */
  readonly #byShape = new Map<string, Picture>();

  light(machine: AnyStateMachine | undefined, state: StateValue): Lighting | undefined {
    const nodes = machine && activeNodes(machine.root, state)?.slice(1);
    if (!machine || !nodes) return undefined;
    const { name, ids } = this.#known.get(machine) ?? this.#add(machine);
    const final = nodes.some(({ type, parent }) => type === 'final' && parent === machine.root);
    return { picture: name, lit: nodes.map((node) => ids.get(node) as string), final };
  }

  svg(name: string): Promise<string> | undefined {
    const picture = [...this.#byShape.values()].find((known) => known.name === name);
    if (picture) picture.svg ??= statechartSvg(outline(picture.machine, ''), { descriptions: false });
    return picture?.svg;
  }

  #add(machine: AnyStateMachine): { name: string; ids: Map<AnyStateNode, string> } {
    const shape = JSON.stringify(chartConfig(machine));
    const picture = this.#byShape.get(shape) ?? { name: `chart-${this.#byShape.size}.svg`, machine };
    const known = { name: picture.name, ids: new Map(outline(machine).states.map(({ node, id }) => [node, id])) };
    this.#byShape.set(shape, picture);
    this.#known.set(machine, known);
    return known;
  }
}

/** A journal names a chart only by its path. This finds the machine for one in the definition that was run. */
export function chartFinder(
  latest: Role | Drawable,
  version: number | undefined,
): (event: EventOf<'state'>) => AnyStateMachine | undefined {
  const definition = (latest.kind === 'workflow' && findVersion(latest, version)) || latest;
  const roles = definition.kind === 'role' ? [definition] : definition.roles;
  const nested = new Map<string, AnyStateMachine | undefined>();
  return ({ chart, role, roleId = '/', state }) => {
    const top = (role === undefined ? definition : roles.find(({ name }) => name === role))?.machine;
    if (!top || chart === roleId) return top;
    if (!nested.has(chart)) {
      // A spawned chart has an id that is made at run time, so only its first state tells which it is.
      const all = machinesIn(top);
      const invoked = all
        .flatMap(({ root }) => nodesOf(root))
        .flatMap(({ invoke, machine }) =>
          invoke
            .filter(({ id }) => chart.replace(/@\d+$/, '').endsWith(`/${id}`))
            .map(({ src }) => machine.implementations.actors[String(src)]),
        );
      const fitting = all.slice(1).filter(({ root }) => activeNodes(root, state));
      nested.set(chart, fitting.find((machine) => invoked.includes(machine)) ?? fitting[0]);
    }
    return nested.get(chart);
  };
}
