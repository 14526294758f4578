import { nodesOf } from '../../roles/machines.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import type { Finding, Findings } from './findings.ts';
import type { Settings } from './options.ts';

interface Route {
  readonly name: string;
  readonly on: readonly string[];
}

/** Of a role that lists its actions, all but a default one with no `on`, which is only there in case. */
function routesOf({ name, machine }: Role): Route[] | undefined {
  const { thinking, acting } = machine.root.states;
  if (!machine.id.startsWith('role:') || !thinking || !acting) return undefined;
  return Object.values(acting.states).flatMap((node) => {
    const edges = (thinking.always ?? []).filter(({ target }) => target?.includes(node));
    const on = edges.flatMap(({ guard }): string[] => Object(guard).params ?? []);
    return edges.length > 0 && on.length === 0 ? [] : [{ name: `${name}.${node.key}`, on }];
  });
}

const handlesErrors = ({ machine }: AnyWorkflow): boolean =>
  nodesOf(machine.root).some(({ invoke }) => invoke.some(({ onError }) => onError));

/** What no schedule woke. It is a problem only after a search that was exhaustive. */
export function unwoken(
  workflow: AnyWorkflow,
  { unused, faults }: Settings,
  { woken, causes, notes }: Findings,
): Finding[] {
  const inHubs = new Set(Object.values(workflow.hubs).flat());
  const finding = ({ name, on }: Route): Finding => {
    const unheard = on.filter((cause) => !causes.has(cause));
    const why =
      on.length === 0
        ? 'It has no `on`, and is never asked for.'
        : unheard.length === on.length
          ? `It is on ${on.join(', ')}, and the only causes are ${[...causes].sort().join(', ') || 'none'}.`
          : `It is on ${on.join(', ')}, but no such message gets to it.`;
    return { kind: 'unwoken', identity: name, message: `Nothing ever wakes ${name}. ${why}` };
  };
  return workflow.roles.flatMap((role) => {
    const routes = routesOf(role);
    if (unused.includes(role.name)) return [];
    if (!woken.has(role.name)) {
      // In a hub, a role that is on no cause and lists no action is there to listen.
      if (inHubs.has(role) && role.on.length === 0 && !routes) return [];
      if (!inHubs.has(role) && !faults.includes('error') && handlesErrors(workflow)) {
        notes.add(`${role.name} was never asked. It may be there for errors, and none was put in.`);
        return [];
      }
    }
    const sleepers = woken.has(role.name) || routes?.length ? (routes ?? []) : [role];
    return sleepers.filter(({ name }) => !woken.has(name) && !unused.includes(name)).map(finding);
  });
}
