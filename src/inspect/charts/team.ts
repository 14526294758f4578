import { REQUEST } from '../../../machines/message.ts';
import { teamMachine } from '../../../machines/workflows/team.ts';
import { Persona } from '../../roles/agent/persona.ts';
import { logicsIn } from '../../roles/machines.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import { roleAskedBy } from '../../workflows/ask.ts';
import { causesOf } from './causes.ts';
import { layOut } from './layout.ts';
import { COLOR } from './svg.ts';
import { mermaidDiagram, mermaidText, wrap } from './text.ts';

/** Who passes what to whom. The first of `parties` is the workflow or the caller, and `from` and `to` count into them. */
export interface Network {
  readonly parties: readonly { readonly name: string; readonly notes?: readonly string[] }[];
  readonly links: readonly { readonly from: number; readonly to: number; readonly labels: readonly string[] }[];
}

const personaOf = (role: Role): Persona | undefined => Persona.of(role);

export function whoWakesWhom(workflow: Pick<AnyWorkflow, 'name' | 'machine' | 'hubs' | 'roles'>): Network {
  const { name, machine, hubs, roles } = workflow;
  const hubsOf = (role: Role): string[] => Object.keys(hubs).filter((hub) => hubs[hub]?.includes(role));
  const asked = new Set(logicsIn(machine, name).map(roleAskedBy));
  const published = roles.map((role) => {
    const cause = personaOf(role)?.settings.cause;
    return cause === undefined ? causesOf(role.machine) : [cause];
  });
  const links = roles.flatMap((role, index) => {
    const heard = hubsOf(role);
    const fromRoles = roles.map((other, place) =>
      other !== role && heard.some((hub) => hubs[hub]?.includes(other))
        ? role.on.filter((cause) => published[place]?.includes(cause))
        : [],
    );
    // What no role says can come only from the workflow.
    const unsaid =
      heard.length > 0 ? role.on.filter((cause) => cause === REQUEST || !fromRoles.flat().includes(cause)) : [];
    // No hub wakes it, so it either only listens or is asked by code that the chart does not show.
    const mayBeAsked = role.on.length === 0 && machine.config !== teamMachine.config;
    const asks = asked.has(role) || heard.length === 0 ? ['asks'] : mayBeAsked ? ['may ask'] : [];
    const fromWorkflow = [...asks, ...unsaid];
    return [fromWorkflow, ...fromRoles].flatMap((labels, from) =>
      labels.length > 0 ? [{ from, to: index + 1, labels }] : [],
    );
  });
  const notesOf = (role: Role): string[] => [
    ...wrap(role.description ?? '', 30),
    ...[...(personaOf(role)?.kit.handoffs.values() ?? [])].map((taker) => `hands off to ${taker.role.name}`),
    ...(hubsOf(role).length > 0 ? [`hub: ${hubsOf(role).join(', ')}`] : []),
  ];
  return {
    parties: [{ name, notes: ['workflow'] }, ...roles.map((role) => ({ name: role.name, notes: notesOf(role) }))],
    links,
  };
}

export function teamSvg({ parties, links }: Network): Promise<string> {
  return layOut({
    direction: 'RIGHT',
    boxes: parties.map(({ name, notes = [] }, index) => ({
      id: `p${index}`,
      lines: [{ text: name, size: 16, color: COLOR.ink, bold: true }, ...notes.map((text) => ({ text }))],
      ...(index === 0 && { fill: COLOR.tint }),
    })),
    links: links.map(({ from, to, labels }) => ({
      from: `p${from}`,
      to: `p${to}`,
      lines: labels.map((text) => ({ text, color: COLOR.ink })),
      returns: to < from,
    })),
  });
}

export function teamMermaid({ parties, links }: Network): string {
  const lines = [
    ...parties.map(({ name }, index) =>
      index === 0 ? `p0(["${mermaidText(name)}"])` : `p${index}("${mermaidText(name)}")`,
    ),
    ...links.map(({ from, to, labels }) => `p${from} -->|"${labels.map(mermaidText).join('<br>')}"| p${to}`),
  ];
  return mermaidDiagram('flowchart LR', lines);
}

/** As a machine to look at, not to run: each party is a state, and each label an event. */
export function networkConfig({ parties, links }: Network): object {
  const keys = new Set<string>();
  for (const { name } of parties) {
    // A dot would split a target into a path, and # would make it an id.
    let key = name.replace(/[.#\\]/g, '_');
    while (keys.has(key)) key += '_';
    keys.add(key);
  }
  const names = [...keys];
  const on = names.map(() => new Map<string, { target: string | undefined }[]>());
  for (const { from, to, labels } of links) {
    for (const event of labels) on[from]?.set(event, [...(on[from].get(event) ?? []), { target: names[to] }]);
  }
  const states = names.map((name, index) => [name, { on: Object.fromEntries(on[index] ?? []) }]);
  return { id: names[0], initial: names[0], states: Object.fromEntries(states) };
}
