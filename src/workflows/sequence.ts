import type { MessageInput } from '../../machines/message.ts';
import { type Errand, type SequenceOutput, sequenceMachine } from '../../machines/sequence.ts';
import { askRole } from '../roles/scope.ts';
import type { Role, Workflow } from '../runtime/contracts.ts';
import { checkKeys } from '../runtime/schema.ts';
import { task } from '../runtime/task.ts';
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
  const roles = checkRoles(options.roles, 'sequence', 'roles');
  const ask = task((invocation, { seat, message }: Errand) => askRole(invocation, roles[seat] as Role, message, {}));
  const defined = workflow({
    name,
    description,
    supervision,
    roles,
    input: messageInputSchema.transform((message) => ({ message, roles: roles.length })),
    machine: sequenceMachine.provide({ actors: { ask } }),
    budget,
  });
  return covering(roles.length, defined) as Workflow<MessageInput, SequenceOutput, never>;
}
