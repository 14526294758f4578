import type { AnyStateMachine } from 'xstate';
import { REQUEST } from '../../../machines/message.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow } from '../../runtime/api/runs.ts';
import { parse } from '../../runtime/base/validate.ts';
import { isMachine } from '../../runtime/xstate/internals.ts';
import { madeUpInput } from '../replies.ts';
import type { Settings } from './options.ts';

/** What is walked: the chart of a role, that of a workflow, or with neither, a chart on its own. */
export interface Subject {
  readonly machine: AnyStateMachine;
  readonly role?: Role;
  readonly workflow?: AnyWorkflow;
  /** Each as the caller gives it, and as the chart gets it. */
  readonly inputs: readonly { readonly given: unknown; readonly parsed: unknown }[];
  readonly settings: Settings;
}

export function subjectOf(definition: AnyWorkflow | Role | AnyStateMachine, settings: Settings): Subject {
  const given = settings.inputs ?? (settings.input === undefined ? undefined : [settings.input]);
  const asTheyAre = (inputs: readonly unknown[]): Subject['inputs'] =>
    inputs.map((input) => ({ given: input, parsed: input }));
  if (isMachine(definition)) return { machine: definition, inputs: asTheyAre(given ?? [undefined]), settings };
  if (definition?.kind === 'role') {
    const causes = new Set([...definition.on, REQUEST]);
    const madeUp = [...causes].map((cause) => ({ cause, content: 'A message.' }));
    return { machine: definition.machine, role: definition, inputs: asTheyAre(given ?? madeUp), settings };
  }
  if (definition?.kind !== 'workflow') {
    throw new UsageError('invalid_argument', 'paths() takes a workflow, a role or an XState machine.');
  }
  const inputs = (given ?? [madeUpInput(definition)]).map((input) => ({
    given: input,
    parsed: parse(definition.input, input, `The input of ${definition.name}`, 'invalid_input'),
  }));
  return { machine: definition.machine, workflow: definition, inputs, settings };
}
