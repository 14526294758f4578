import type { AnyStateMachine, EventObject, InputFrom } from 'xstate';
import type { MessageInput } from '../../../machines/message.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow, Workflow } from '../../runtime/api/runs.ts';
import type { DeclaredContext } from '../../workflows/workflow.ts';
import { numbering, stateName } from '../text.ts';
import { transitionNames } from '../transitions.ts';
import { checkOutcomeNames, neverRun } from './actors.ts';
import { type Path, type Paths, type PathsOptions, settingsOf } from './options.ts';
import { Play } from './play.ts';
import { routesOf } from './routes.ts';
import type { GraphNode } from './simulate.ts';
import { subjectOf } from './subject.ts';
import { walk } from './walk.ts';

/** Walks the real chart of a workflow or a role, and gives paths that between them take every transition that it reached. */
export function paths<Input, Output, Event extends EventObject, Context = unknown>(
  workflow: Workflow<Input, Output, Event, Context>,
  options?: PathsOptions<NoInfer<Input>, NoInfer<Context>>,
): Paths;
export function paths(role: Role, options?: PathsOptions<MessageInput>): Paths;
export function paths<Machine extends AnyStateMachine>(
  machine: Machine,
  options?: PathsOptions<InputFrom<Machine>, DeclaredContext<Machine>>,
): Paths;
export function paths(definition: AnyWorkflow | Role | AnyStateMachine, options: object = {}): Paths {
  const subject = subjectOf(definition, settingsOf(options));
  checkOutcomeNames(subject);
  const graph = walk(subject);
  const routes = routesOf(graph, subject.role !== undefined);
  const distinct = numbering();
  const found = routes.map(
    (route): Path => ({
      name: distinct(nameOf(route)),
      steps: route.map(({ by, snapshot, transitions }) => ({
        name: by.type,
        event: by.event,
        state: snapshot.value,
        transitions,
      })),
      run: (given) => new Play(subject, route, given).run(),
    }),
  );
  const taken = new Set(routes.flat().flatMap(({ transitions }) => transitions));
  const all = [...transitionNames(subject.machine).values()];
  const unreached = all.filter((name) => !taken.has(name));
  const coverage = {
    total: all.length,
    covered: all.length - unreached.length,
    unreached,
    exhaustive: graph.exhaustive,
  };
  const notes = neverRun(subject, routes.flat()).map(
    (name) => `No path runs ${name}, so invariants see none of its effects. Use check(), or \`real\` in \`outcomes\`.`,
  );
  return Object.assign(found, { coverage, notes });
}

function nameOf(route: readonly GraphNode[]): string {
  const runs: { name: string; times: number }[] = [];
  for (const { type: name } of route.map(({ by }) => by).filter(({ type }) => type)) {
    const last = runs.at(-1);
    if (last?.name === name) last.times++;
    else runs.push({ name, times: 1 });
  }
  const { snapshot, thrown } = route.at(-1) as GraphNode;
  const end = thrown ? 'the chart throws' : snapshot.status === 'error' ? 'an error' : stateName(snapshot.value);
  return `${runs.map(({ name, times }) => (times > 1 ? `${name} ×${times}` : name)).join(' → ') || 'the start'} ⇒ ${end}`;
}
