import type { Json, Message, MessageInput } from '../../machines/message.ts';
import type { ActionResult, Reply } from '../../machines/protocol.ts';
import { UsageError } from './errors.ts';
import type { ModelReply, ModelRequest, ToolCall } from './model.ts';
import { checkKeys } from './schema.ts';
import type { Scope } from './scope.ts';

export interface HookInfo {
  readonly role: string;
  readonly replyId: string | undefined;
  readonly context: Json | undefined;
  readonly signal: AbortSignal;
}

type Around<Input, Output, Info, Given = Input, Taken = Output> = (
  input: Input,
  next: (input: Given) => Promise<Taken>,
  info: Info,
) => Output | Promise<Output>;

/**
 * Each hook wraps those after it: first the system's, in the order given, then the role's. To change what passes, give
 * `next` something else or return something else. To refuse, do not call `next`: answer, or throw a `RolechartError`.
 */
export interface Hooks {
  /** `next` may be called once. After a resume the hook runs again for a turn that was under way. */
  turn?: Around<Message, ActionResult, HookInfo, MessageInput, Reply | undefined>;
  model?: Around<ModelRequest, ModelReply, HookInfo>;
  tool?: Around<ToolCall, string, Scope & { readonly role: string }>;
  /** For a message from a hub or from `observe`. It cannot wait, since hubs keep one order. `null` refuses it. */
  observe?: (message: Message, info: { readonly role: string }) => MessageInput | null;
}

export type HooksOption = Hooks | readonly Hooks[];

export const listHooks = (hooks: HooksOption | undefined): readonly Hooks[] => (hooks ? [hooks].flat() : []);

export function checkHooks(hooks: HooksOption | undefined): void {
  for (const set of listHooks(hooks)) {
    checkKeys(set, ['turn', 'model', 'tool', 'observe'], 'A set of hooks');
    const [name] = Object.entries(set).find(([, hook]) => hook !== undefined && typeof hook !== 'function') ?? [];
    if (name) throw new UsageError('invalid_argument', `The \`${name}\` hook is not a function.`);
  }
}

/** Calls `core` inside the hooks, the first outermost. */
export async function through<Input, Output, Info>(
  hooks: readonly Around<Input, Output, Info>[],
  input: Input,
  info: Info,
  core: (input: Input) => Promise<Output>,
): Promise<Output> {
  const [outer, ...inner] = hooks;
  if (!outer) return core(input);
  return outer(input, (given) => handled(through(inner, given ?? input, info, core)), info);
}

/** A promise that user code drops, or has not awaited yet when it is cancelled, must not end the process. */
export function handled<Value>(promise: Promise<Value>): Promise<Value> {
  promise.catch(() => {});
  return promise;
}

/** For what users' code returns where nothing can wait for it. */
export function synchronous<Value>(result: Value, what: string): Value {
  if (!(result instanceof Promise)) return result;
  void handled(result);
  throw new TypeError(`${what} cannot be async.`);
}
