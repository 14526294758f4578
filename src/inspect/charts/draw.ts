import type { AnyStateMachine } from 'xstate';
import { UsageError } from '../../runtime/api/errors.ts';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { Workflow } from '../../runtime/api/runs.ts';
import { chartConfig } from '../../runtime/xstate/describe.ts';
import { isMachine } from '../../runtime/xstate/internals.ts';
import { outline } from './outline.ts';
import { sequenceMermaid, sequenceNetwork, sequenceOf, sequenceSvg } from './sequence.ts';
import { statechartMermaid, statechartSvg } from './statechart.ts';
import { networkConfig, teamMermaid, teamSvg, whoWakesWhom } from './team.ts';

/** `json` is a machine's config, as `createMachine` and Stately's editor take it. */
export type ChartFormat = 'mermaid' | 'svg' | 'json';

export interface DrawOptions {
  /** Default `mermaid`. */
  readonly format?: ChartFormat;
}

/** What every workflow has, whatever its input and output. */
export type Drawable = Pick<Workflow, 'kind' | 'name' | 'machine' | 'hubs' | 'roles'>;

async function inFormat(
  format: ChartFormat = 'mermaid',
  { mermaid, svg, json }: { mermaid(): string; svg(): string | Promise<string>; json(): object },
): Promise<string> {
  if (format === 'mermaid') return mermaid();
  if (format === 'svg') return svg();
  if (format === 'json') return `${JSON.stringify(json(), null, 2)}\n`;
  throw new UsageError('invalid_argument', `The format is mermaid, svg or json, not ${JSON.stringify(format)}.`);
}

/** The statechart of a role, a workflow or a plain machine. */
export async function drawChart(
  subject: Role | Drawable | AnyStateMachine,
  { format }: DrawOptions = {},
): Promise<string> {
  const { machine, name } = isMachine(subject) ? { machine: subject, name: subject.id } : (subject ?? {});
  if (!isMachine(machine))
    throw new UsageError('invalid_argument', 'drawChart() takes a role, a workflow or a machine.');
  return inFormat(format, {
    mermaid: () => statechartMermaid(outline(machine, name)),
    svg: () => statechartSvg(outline(machine, name)),
    json: () => chartConfig(machine),
  });
}

/** Who wakes whom in a workflow, and whom its chart asks. */
export async function drawTeam(workflow: Drawable, { format }: DrawOptions = {}): Promise<string> {
  if (workflow?.kind !== 'workflow') throw new UsageError('invalid_argument', 'drawTeam() takes a team or a workflow.');
  const network = whoWakesWhom(workflow);
  return inFormat(format, {
    mermaid: () => teamMermaid(network),
    svg: () => teamSvg(network),
    json: () => networkConfig(network),
  });
}

/** The messages in a run's events, as a sequence diagram. With `text`, each has the start of its content. */
export async function drawRun(
  events: Iterable<SystemEvent>,
  { format, text = false }: DrawOptions & { readonly text?: boolean } = {},
): Promise<string> {
  const sequence = sequenceOf(events, text);
  return inFormat(format, {
    mermaid: () => sequenceMermaid(sequence),
    svg: () => sequenceSvg(sequence),
    json: () => networkConfig(sequenceNetwork(sequence)),
  });
}
