import type { MessageInput } from '../../machines/message.ts';
import { type TeamOutput, teamMachine } from '../../machines/workflows/team.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import { checkKeys } from '../runtime/base/validate.ts';
import { convene } from './convene.ts';
import { messageInputSchema } from './message-input.ts';
import { COMMON_OPTIONS, type WorkflowOptions, workflow } from './workflow.ts';

export interface TeamOptions
  extends Pick<
    WorkflowOptions<never, never>,
    'name' | 'description' | 'version' | 'previous' | 'budget' | 'supervision'
  > {
  readonly roles: readonly Role[];
}

const HUB = 'team';
const machine = teamMachine.provide({ actors: { convene: convene(HUB) } });

/** Roles on one hub. The input is broadcast, and the run ends when all are idle, or one replies with `finish`. */
export function team(given: TeamOptions): Workflow<MessageInput, TeamOutput, never> {
  checkKeys(given, [...COMMON_OPTIONS, 'roles'], 'team()');
  const { roles, ...options } = given;
  if (!Array.isArray(roles) || roles.length === 0) {
    throw new UsageError('invalid_argument', `The team ${options.name} needs a list of \`roles\`.`);
  }
  const defined = workflow({ ...options, input: messageInputSchema, machine, hubs: { [HUB]: roles } });
  return defined as Workflow<MessageInput, TeamOutput, never>;
}
