import type { MessageInput } from '../../machines/message.ts';
import { type AskInput, type SequenceOutput, sequenceMachine } from '../../machines/workflows/sequence.ts';
import { askRole } from '../roles/scope.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import { checkKeys } from '../runtime/base/validate.ts';
import { task } from '../runtime/core/invocation.ts';
import { messageInputSchema } from './message-input.ts';
import { checkRoles, covering, type PatternOptions } from './pattern.ts';
import { COMMON_OPTIONS, workflow } from './workflow.ts';

export interface SequenceOptions extends PatternOptions {
  /** A role that is listed again remembers its earlier turn. */
  readonly roles: readonly Role[];
}

/** The first role gets the input, and each other the reply of the one before it. */
export function sequence(options: SequenceOptions): Workflow<MessageInput, SequenceOutput, never> {
  checkKeys(options, [...COMMON_OPTIONS, 'roles'], 'sequence()');
  const { name = 'sequence', description, budget, supervision } = options;
  const { version, previous } = options;
  const roles = checkRoles(options.roles, 'sequence', 'roles');
  const ask = task((invocation, { index, message }: AskInput) =>
    askRole(invocation, roles[index] as Role, message, {}),
  );
  const defined = workflow({
    name,
    description,
    supervision,
    version,
    previous,
    roles,
    input: messageInputSchema.transform((message) => ({ message, roles: roles.length })),
    machine: sequenceMachine.provide({ actors: { ask } }),
    budget,
  });
  return covering(roles.length, defined) as Workflow<MessageInput, SequenceOutput, never>;
}
