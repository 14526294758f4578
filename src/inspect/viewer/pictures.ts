import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition, StateValue } from 'xstate';
import { machinesIn, nodesOf } from '../../roles/machines.ts';
import type { Role } from '../../runtime/api/roles.ts';
import { digest } from '../../runtime/base/json.ts';
import { findVersion } from '../../runtime/base/versions.ts';
import type { Chart } from '../../runtime/core/session.ts';
import type { Entry } from '../../runtime/journal/entries.ts';
import { chartConfig } from '../../runtime/xstate/describe.ts';
import type { Drawable } from '../charts/draw.ts';
import { outline } from '../charts/outline.ts';
import { statechartSvg } from '../charts/statechart.ts';
import type { Lighting } from './protocol.ts';

/** The transitions that no schedule took, with their names. */
export type Untaken = ReadonlyMap<AnyTransitionDefinition, string>;

interface Picture {
  readonly name: string;
  readonly machine: AnyStateMachine;
  readonly untaken?: Untaken;
  svg?: Promise<string>;
}

/** Nothing if the chart has no such state, as when it has changed since the run was stored. */
function activeNodes(node: AnyStateNode, value: StateValue = {}): AnyStateNode[] | undefined {
  const found = Object.entries(typeof value === 'string' ? { [value]: {} } : value).map(([key, inner]) =>
    Object.hasOwn(node.states, key) ? activeNodes(node.states[key] as AnyStateNode, inner) : undefined,
  );
  return found.every((nodes) => nodes !== undefined) ? [node, ...found.flat()] : undefined;
}

export const machineOf = ({ actor }: Chart): AnyStateMachine => (actor as unknown as { logic: AnyStateMachine }).logic;

/** The charts that a viewer has met. Each is drawn once, when a page first asks for it. */
export class Pictures {
  readonly #known = new WeakMap<AnyStateMachine, { shape: string; ids: Map<AnyStateNode, string> }>();
  /** By shape, since a server may define the same role anew for each request. */
  readonly #byShape = new Map<string, Picture>();

  light(machine: AnyStateMachine | undefined, state: StateValue, untaken?: Untaken): Lighting | undefined {
    const nodes = machine && activeNodes(machine.root, state)?.slice(1);
    if (!machine || !nodes) return undefined;
    const { ids } = this.#read(machine);
    const final = nodes.some(({ type, parent }) => type === 'final' && parent === machine.root);
    return { picture: this.nameOf(machine, untaken), lit: nodes.map((node) => ids.get(node) as string), final };
  }

  nameOf(machine: AnyStateMachine, untaken?: Untaken): string {
    const key = [this.#read(machine).shape, ...(untaken?.values() ?? [])].join('\n');
    const picture = this.#byShape.get(key) ?? { name: `chart-${this.#byShape.size}.svg`, machine, untaken };
    this.#byShape.set(key, picture);
    return picture.name;
  }

  svg(name: string): Promise<string> | undefined {
    const picture = [...this.#byShape.values()].find((known) => known.name === name);
    if (picture) picture.svg ??= statechartSvg(outline(picture.machine, '', picture.untaken), { descriptions: false });
    return picture?.svg;
  }

  #read(machine: AnyStateMachine): { shape: string; ids: Map<AnyStateNode, string> } {
    const known = this.#known.get(machine) ?? {
      shape: digest(JSON.stringify(chartConfig(machine))),
      ids: new Map(outline(machine).states.map(({ node, id }) => [node, id])),
    };
    this.#known.set(machine, known);
    return known;
  }
}

/**
 * A journal names a chart only by its path. Given each entry in order, this finds the machine of each `state` in the
 * version of the definition that was run then.
 */
export function chartFinder(
  latest: Role | Drawable,
  firstVersion: number | undefined,
): (entry: Entry) => AnyStateMachine | undefined {
  const nested = new Map<string, AnyStateMachine | undefined>();
  /** By role, and with none for the workflow. */
  const versions = new Map<string | undefined, number | undefined>([[undefined, firstVersion]]);
  return (entry) => {
    const { role, roleId = '/', private: hidden } = entry;
    if (entry.type === 'turn.started') versions.set(role, hidden?.roleVersion);
    if (hidden?.force) versions.set(undefined, hidden.force.version);
    if (entry.type !== 'state') return undefined;
    const { chart, state } = entry;
    const workflow = latest.kind === 'workflow' ? (findVersion(latest, versions.get(undefined)) ?? latest) : undefined;
    const named = (workflow?.roles ?? [latest as Role]).find(({ name }) => name === role);
    const ofRole = named && ((versions.has(role) && findVersion(named, versions.get(role))) || named);
    const top = (role === undefined ? workflow : ofRole)?.machine;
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
