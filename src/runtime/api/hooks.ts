import type { Json, Message, MessageInput } from '../../../machines/message.ts';
import type { ActionResult, Reply } from '../../../machines/protocol.ts';
import type { ModelReply, ModelRequest, ToolCall } from './model.ts';
import type { Scope } from './scope.ts';

export interface HookInfo {
  readonly role: string;
  readonly replyId: string | undefined;
  readonly context: Json | undefined;
  readonly signal: AbortSignal;
}

export type Around<Input, Output, Info, Given = Input, Taken = Output> = (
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
