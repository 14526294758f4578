import type { Attachment, Json } from '../../../machines/message.ts';
import type { Clock } from './clock.ts';
import type { ErrorRecord } from './errors.ts';

export type JsonSchema = { readonly [keyword: string]: unknown };

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly arguments: Json;
  /** Whatever the server wants to see again with this call in the next request. */
  readonly echo?: Json;
}

export type PromptMessage =
  | { readonly role: 'system' | 'user'; readonly content: string; readonly files?: readonly Attachment[] }
  | {
      readonly role: 'assistant';
      readonly content: string;
      readonly toolCalls?: readonly ToolCall[];
      /** The `echo` of the reply that this message repeats. */
      readonly echo?: Json;
    }
  | {
      readonly role: 'tool';
      readonly content: string;
      readonly toolCallId: string;
      readonly files?: readonly Attachment[];
    };

export interface ToolSpec {
  readonly name: string;
  readonly description: string;
  readonly parameters: JsonSchema;
}

/** Logs and usage are grouped by it. It is never sent to a server. */
export interface Label {
  readonly role: string;
  readonly action: string;
  readonly file?: string;
}

export interface ModelRequest {
  readonly messages: readonly PromptMessage[];
  readonly label: Label;
  readonly tools?: readonly ToolSpec[];
  /** `none` shows the tools, which earlier messages refer to, but forbids calling them. */
  readonly toolChoice?: 'auto' | 'none' | 'required';
  /** The text of the reply must be JSON of this shape. */
  readonly schema?: JsonSchema;
  readonly maxTokens?: number;
  readonly temperature?: number;
}

export interface TokenCounts {
  readonly inputTokens: number;
  readonly outputTokens: number;
}

export interface ModelReply {
  /** Without any reasoning. */
  readonly text: string;
  readonly toolCalls: readonly ToolCall[];
  /** `length` means that a token limit cut the text. */
  readonly finish: 'stop' | 'length';
  readonly reasoning?: string;
  /** Whatever the server wants to see again when this reply is part of a prompt, such as its reasoning. */
  readonly echo?: Json;
  /** As the server counted. Without it, the runtime estimates from the length of the text. */
  readonly usage?: TokenCounts;
}

export interface ModelRetry {
  /** The attempt that failed, from 1. */
  readonly attempt: number;
  readonly delayMs: number;
  readonly error: ErrorRecord;
}

export interface ModelCallOptions {
  readonly signal: AbortSignal;
  /** For backoffs and timeouts. */
  readonly clock: Clock;
  /** Gets the reply's text as it arrives, without any reasoning. */
  onText(text: string): void;
  /** The text so far is void, and the request will be sent again. */
  onRetry(retry: ModelRetry): void;
}

/** Implement this to use a model that `openai()` cannot reach. An expected fault is thrown as a `ModelError`. */
export interface Model {
  readonly name: string;
  readonly usdPerMillion?: { readonly input: number; readonly output: number };
  call(request: ModelRequest, options: ModelCallOptions): Promise<ModelReply>;
}

export interface Spending extends TokenCounts {
  readonly calls: number;
  /** Counts only the models that have a price. */
  readonly usd: number;
}

export interface Usage extends Spending {
  readonly turns: number;
  readonly byLabel: readonly (Label & Spending)[];
}
