import type { z } from 'zod';
import type { Message, MessageInput, TypedMessage } from '../../machines/message.ts';
import { type FanOutResult, fanOutMachine } from '../../machines/workflows/fan-out.ts';
import type { AskInput } from '../../machines/workflows/sequence.ts';
import { UsageError } from '../runtime/api/errors.ts';
import type { Role } from '../runtime/api/roles.ts';
import type { Workflow } from '../runtime/api/runs.ts';
import { checkKeys } from '../runtime/base/validate.ts';
import { task } from '../runtime/core/invocation.ts';
import { spawnChild } from '../runtime/scope/spawn.ts';
import { messageInputSchema } from './message-input.ts';
import { checkCount, checkRoles, covering, type PatternOptions } from './pattern.ts';
import { COMMON_OPTIONS, workflow } from './workflow.ts';

type Policy = 'fail' | 'continue';

export interface FanOutOptions<Schema extends z.ZodType | undefined = undefined, OnFailure extends Policy = Policy>
  extends PatternOptions {
  /** Each entry is an instance of its own, so a role that is listed again answers afresh. */
  readonly roles: readonly Role[];
  /** How many answer at a time. Default 8. */
  readonly concurrency?: number;
  /**
   * `fail`, the default: the first failure cancels the others and rejects the run. `continue`: a failure takes that
   * role's place in the results, and the run rejects only if all have failed.
   */
  readonly onFailure?: OnFailure;
  /** Each reply's `data` must pass it. */
  readonly output?: Schema;
}

type ReplyOf<Schema> = Schema extends z.ZodType ? TypedMessage<z.output<Schema>> : Message;

type Results<Schema, OnFailure> = readonly (OnFailure extends 'fail'
  ? { role: string; reply: ReplyOf<Schema> }
  : FanOutResult<ReplyOf<Schema>>)[];

/** Every role gets the input, and the output has their results in the order of `roles`. */
export function fanOut<Schema extends z.ZodType | undefined = undefined, OnFailure extends Policy = 'fail'>(
  options: FanOutOptions<Schema, OnFailure>,
): Workflow<MessageInput, Results<Schema, OnFailure>, never> {
  checkKeys(options, [...COMMON_OPTIONS, 'roles', 'concurrency', 'onFailure', 'output'], 'fanOut()');
  const { name = 'fanOut', description, concurrency = 8, onFailure = 'fail', output, budget, supervision } = options;
  const { version, previous } = options;
  const roles = checkRoles(options.roles, 'fanOut', 'roles');
  checkCount(concurrency, 'fanOut', 'concurrency');
  if (onFailure !== 'fail' && onFailure !== 'continue') {
    throw new UsageError('invalid_argument', "fanOut() needs 'fail' or 'continue' as `onFailure`.");
  }
  const ask = task((invocation, { index, message }: AskInput) =>
    spawnChild(invocation, roles[index] as Role).ask(message, { output }),
  );
  const settings = { roles: roles.map((role) => role.name), concurrency, onFailure: onFailure as Policy };
  const defined = workflow({
    name,
    description,
    supervision,
    version,
    previous,
    roles,
    input: messageInputSchema.transform((message) => ({ message, ...settings })),
    machine: fanOutMachine.provide({ actors: { ask } }),
    budget,
  });
  return covering(roles.length, defined) as Workflow<MessageInput, Results<Schema, OnFailure>, never>;
}
