import type { AnyTransitionDefinition } from 'xstate';
import { machinesIn } from '../../roles/machines.ts';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import { transitionNames } from '../transitions.ts';
import type { Transition } from './options.ts';

const indexOf = (transition: AnyTransitionDefinition): number => {
  const { source, eventType } = transition;
  return (eventType === '' ? source.always : source.transitions.get(eventType))?.indexOf(transition) ?? 0;
};

/** Each `provide` makes new transitions, but keeps the machine's config. */
const keyOf = (transition: AnyTransitionDefinition): string =>
  `${transition.source.id} ${transition.eventType} ${indexOf(transition)}`;

/** The transitions that schedules have taken. */
export class Coverage {
  /** By the name of the role, or with no name, for the workflow. */
  readonly #taken = new Map<string, Set<AnyTransitionDefinition>>();

  add(owner: string, transitions: readonly AnyTransitionDefinition[]): void {
    const taken = this.#taken.get(owner) ?? new Set();
    for (const transition of transitions) taken.add(transition);
    this.#taken.set(owner, taken);
  }

  untaken(workflow: AnyWorkflow): Transition[] {
    const ownCharts = workflow.roles.filter(({ stateless }) => !stateless);
    return [workflow, ...ownCharts].flatMap(({ kind, name: chart, machine: top }) => {
      const taken = [...(this.#taken.get(kind === 'role' ? chart : '') ?? [])];
      return [...new Set(machinesIn(top))].flatMap((machine) => {
        const keys = new Set(taken.filter(({ source }) => source.machine.config === machine.config).map(keyOf));
        return [...transitionNames(machine)]
          .filter(([transition]) => !keys.has(keyOf(transition)))
          .map(([transition, name]) => {
            const { source, eventType: event } = transition;
            return { chart, machine: machine.id, source: source.id, event, index: indexOf(transition), name };
          });
      });
    });
  }
}
