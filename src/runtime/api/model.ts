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
  /** Of the input, read from the server's cache. Like the next two, it is absent if there were none. */
  readonly cachedInputTokens?: number;
  /** Of the input, written to the server's cache. */
  readonly cacheWriteTokens?: number;
  /** Of the output. */
  readonly reasoningTokens?: number;
}

/** Of a million tokens. A part with no price of its own has that of `input` or of `output`. */
export interface Price {
  readonly input: number;
  readonly output: number;
  readonly cachedInput?: number;
  readonly cacheWrite?: number;
  readonly reasoning?: number;
}

/** The dollars that one request costs. */
export type Cost = (tokens: TokenCounts) => number;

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
  /** The text so far is void, and the request will be sent again. It throws if the budget does not allow that. */
  onRetry(retry: ModelRetry): void;
  /** The server's latest count for the request under way. It is charged even if no reply comes of it. */
  onUsage?(usage: TokenCounts): void;
  /** What it has probably used so far, which is nothing while it waits to be sent. Charged if no count comes. */
  onEstimate?(usage: TokenCounts): void;
  /** Emits a `warning` event. */
  onWarning?(text: string): void;
  /** The call is passed to this model, which events name and whose price holds from now on. */
  onModel?(model: Model): void;
}

/** Implement this to use a model that `openai()` and `aiSdk()` cannot reach. An expected fault is thrown as a `ModelError`. */
export interface Model {
  readonly name: string;
  readonly usdPerMillion?: Price;
  /** Asked once, before the first call, if there is no `usdPerMillion`. */
  findPrice?(): Promise<Cost | undefined>;
  /** The limit that it gives to requests with none, for a budget to reserve. */
  readonly maxTokens?: number;
  /** The files that it takes, such as `application/pdf`, `image/*`, or `*` for all. By default, none. */
  readonly mediaTypes?: readonly string[];
  call(request: ModelRequest, options: ModelCallOptions): Promise<ModelReply>;
}

/** What one call has used, all its attempts included. */
export interface Charge extends TokenCounts {
  readonly usd: number;
  /** It ended while it waited for room in the budget, so it counts as no call. */
  readonly unsent?: true;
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
