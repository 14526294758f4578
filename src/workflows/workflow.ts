import type { AnyStateMachine, ContextFrom, EventFromLogic, EventObject, InputFrom, OutputFrom } from 'xstate';
import { z } from 'zod';
import { logicsIn } from '../roles/machines.ts';
import type { Budget } from '../runtime/api/budget.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { Role, Supervision } from '../runtime/api/roles.ts';
import type { AnyWorkflow, Workflow } from '../runtime/api/runs.ts';
import { checkBudget } from '../runtime/base/budget.ts';
import { checkKeys, checkName, checkRole } from '../runtime/base/validate.ts';
import { checkVersions } from '../runtime/base/versions.ts';
import { checkSupervision } from '../runtime/supervisor/policy.ts';
import { isMachine } from '../runtime/xstate/internals.ts';
import { roleAskedBy } from './ask.ts';

export interface WorkflowOptions<Machine extends AnyStateMachine, Input> {
  readonly name: string;
  readonly description?: string;
  /** Raise it when a change of the chart or its code would not fit the runs that are open. Default 1. */
  readonly version?: number;
  /** Older versions. A stored run finishes on the one that it began on. */
  readonly previous?: readonly AnyWorkflow[];
  /** What it gives is the chart's input. Without it, any input passes. */
  readonly input?: z.ZodType<InputFrom<Machine>, Input>;
  /** Plain XState. A final state tagged `failure` rejects the run, with the chart's output as `{ code, message }`. */
  readonly machine: Machine;
  /** Who hears whose replies. */
  readonly hubs?: Readonly<Record<string, readonly Role[]>>;
  /** Roles that its steps ask or spawn. Those of `hubs` and of `ask()` are found without it. */
  readonly roles?: readonly Role[];
  /** Overrides the system's, and is overridden by that of `start`. */
  readonly budget?: Budget;
  readonly supervision?: Supervision;
}

/** XState lets a chart that declares no context have any field, of any type. */
export type DeclaredContext<Machine extends AnyStateMachine> = string extends keyof ContextFrom<Machine>
  ? unknown
  : ContextFrom<Machine>;

/** What every kind of workflow takes. */
export const COMMON_OPTIONS = ['name', 'description', 'version', 'previous', 'budget', 'supervision'] as const;

/** Defines work that a chart directs. Every run of it spawns its own roles. */
export function workflow<Machine extends AnyStateMachine, Input = InputFrom<Machine>>(
  options: WorkflowOptions<Machine, Input>,
): Workflow<Input, OutputFrom<Machine>, EventFromLogic<Machine> & EventObject, DeclaredContext<Machine>> {
  const { name, description, machine, hubs = {}, supervision, version, previous } = options;
  checkName(name, 'A workflow');
  checkKeys(options, [...COMMON_OPTIONS, 'input', 'machine', 'hubs', 'roles'], `The workflow ${name}`);
  if (!isMachine(machine))
    throw new UsageError('invalid_argument', `The workflow ${name} needs an XState \`machine\`.`);
  checkSupervision(supervision);
  checkVersions({ kind: 'workflow', name, version, previous });
  const asked = logicsIn(machine, name).flatMap((logic) => roleAskedBy(logic) ?? []);
  const roles = [...new Set([...Object.values(hubs).flat(), ...asked, ...(options.roles ?? [])])];
  const names = new Set<string>();
  for (const role of roles) {
    checkRole(role);
    if (names.has(role.name))
      throw new UsageError('conflict', `The workflow ${name} has two roles named ${role.name}.`);
    names.add(role.name);
  }
  const input = options.input ?? (z.unknown() as z.ZodType<unknown, Input>);
  const budget = checkBudget(options.budget);
  return Object.freeze({
    kind: 'workflow',
    name,
    description,
    version,
    previous,
    input,
    machine,
    hubs,
    roles,
    budget,
    supervision,
  });
}
