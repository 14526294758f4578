import type { z } from 'zod';
import type { Json, Message, MessageInput, TypedMessage } from '../../../machines/message.ts';
import type { Label, ModelReply, ModelRequest, PromptMessage } from './model.ts';
import type { AskOptions, Role, RoleHandle } from './roles.ts';

/** A string is one message from the user. */
export type Prompt = string | readonly PromptMessage[];

export interface PromptOptions extends Omit<ModelRequest, 'messages' | 'label'> {
  /** Put before the prompt as a system message. */
  readonly system?: string;
  /** By default, the role and the action under way. */
  readonly label?: Partial<Omit<Label, 'role'>>;
}

export interface ReadOptions extends PromptOptions {
  /** How often to ask in all before an unusable reply fails the turn. Default 3. */
  readonly attempts?: number;
}

/** The role's model, bound to the turn: every call is budgeted, journaled, streamed as events and cancelled with it. */
export interface ScopedModel {
  /** The reply's text. A reply that a token limit cut is an `OutputError`. */
  text(prompt: Prompt, options?: PromptOptions): Promise<string>;
  /** A value that passed the schema. An unusable reply is asked for again, with what was wrong. */
  object<Schema extends z.ZodType>(schema: Schema, prompt: Prompt, options?: ReadOptions): Promise<z.output<Schema>>;
  /** What `reader` makes of the reply. When it throws an `OutputError`, the model is told the message and asked again. */
  read<Value>(reader: (reply: ModelReply) => Value, prompt: Prompt, options?: ReadOptions): Promise<Value>;
  /** One call, with the reply as it came. */
  call(prompt: Prompt, options?: PromptOptions): Promise<ModelReply>;
}

export interface StepOptions {
  /** Whether it is safe to run again when a crash left its outcome unknown. Default false: it fails with `in_doubt`. */
  readonly idempotent?: boolean;
}

export interface WaitOptions<Schema extends z.ZodType> {
  /** An answer that does not pass it is refused, and the wait stays open. */
  readonly schema?: Schema;
  /** JSON to show to the person who answers. If it differs when the code runs again, the person is asked again. */
  readonly data?: unknown;
  /** With no answer in this time, the wait rejects with the code `timeout`. */
  readonly timeoutMs?: number;
}

/** All that an action, a tool or a step may do. Its members can be destructured. */
export interface Scope<Context = Json | undefined> {
  readonly signal: AbortSignal;
  /** The caller's JSON, such as a user id. It never reaches a prompt, a hub or an event. */
  readonly context: Context;
  /** The same after a resume and unique otherwise, so it can be an idempotency header. */
  readonly key: string;
  readonly model: ScopedModel;
  /** Does I/O. With a store, its result must be JSON, and once it has finished it is never run again. */
  step<Value>(name: string, run: (scope: Scope) => Value | Promise<Value>, options?: StepOptions): Promise<Value>;
  /** Pauses until a person answers. After a resume, the code before it runs again unless it is in a `step`. */
  wait<Schema extends z.ZodType = z.ZodType<Json>>(
    name: string,
    options?: WaitOptions<Schema>,
  ): Promise<z.output<Schema>>;
  /** Asks a handle, or the role of that name in this run, which is started on first use. */
  ask<Schema extends z.ZodType>(
    role: Role | RoleHandle,
    message: MessageInput,
    options: AskOptions & { output: Schema },
  ): Promise<TypedMessage<z.output<Schema>>>;
  ask(role: Role | RoleHandle, message: MessageInput, options?: AskOptions): Promise<Message>;
  /** Starts a child that shares the run's budget, journal and cancellation, and stops when this turn ends. */
  spawn(role: Role, options?: { name?: string }): RoleHandle;
  /** Emits a `progress` event. */
  progress(text: string, data?: Json): void;
}

export interface ActionScope<Input = unknown, Context = Json | undefined> extends Scope<Context> {
  /** The message that started the turn. */
  readonly message: Message;
  /** The role's memory as it was when the turn began, `message` included. */
  readonly memory: readonly Message[];
  /** The schema that the asker wants the reply's `data` to pass. */
  readonly output: z.ZodType | undefined;
  /** In a role with its own chart, the `input` of the `invoke`. */
  readonly input: Input;
}
