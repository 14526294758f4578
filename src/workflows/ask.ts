import type { PromiseActorLogic } from 'xstate';
import type { z } from 'zod';
import type { Message, MessageInput, TypedMessage } from '../../machines/message.ts';
import { askRole } from '../roles/scope.ts';
import type { Role } from '../runtime/api/roles.ts';
import { checkRole } from '../runtime/base/validate.ts';
import { task } from '../runtime/core/invocation.ts';

export interface AskActorOptions {
  /** Which of the role's hubs hear the reply: all by default, `[]` for none. */
  readonly hubs?: readonly string[];
}

const asks = new WeakMap<object, { role: Role; output: z.ZodType | undefined }>();

export const roleAskedBy = (logic: unknown): Role | undefined => asks.get(logic as object)?.role;

export const outputAskedBy = (logic: unknown): z.ZodType | undefined => asks.get(logic as object)?.output;

/** An actor for a workflow's chart. Its input is a message and its output the reply. Leaving the state cancels the turn. */
export function ask<Schema extends z.ZodType>(
  role: Role,
  options: AskActorOptions & { readonly output: Schema },
): PromiseActorLogic<TypedMessage<z.output<Schema>>, MessageInput>;
export function ask(role: Role, options?: AskActorOptions): PromiseActorLogic<Message, MessageInput>;
export function ask(role: Role, options: AskActorOptions & { readonly output?: z.ZodType } = {}): unknown {
  checkRole(role);
  const logic = task((invocation, message: MessageInput) => askRole(invocation, role, message, options));
  asks.set(logic, { role, output: options.output });
  return logic;
}
