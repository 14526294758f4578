import { randomUUID } from 'node:crypto';
import type { Json } from '../../../machines/message.ts';
import type { ModelCallOptions, ModelReply, ModelRequest, TokenCounts, ToolCall } from '../../runtime/api/model.ts';
import { estimatePrompt, estimateTokens } from '../../runtime/base/budget.ts';
import { roundedIn } from '../../runtime/base/json.ts';
import { ReasoningFilter } from '../reasoning.ts';
import { BAD_CALL_MESSAGE, Fault, FILTERED } from './faults.ts';

/** About a million tokens: more than any model writes, unless it is stuck. */
export const MAX_REPLY_CHARACTERS = 4_000_000;
const MAX_CALLS = 1000;

export const tooLarge = (): Fault =>
  new Fault('bad_request', `The reply is longer than ${MAX_REPLY_CHARACTERS} characters. Set maxTokens.`);

const unreadable = (message: string): Fault => new Fault('bad_tool_arguments', message);

export function checkCallCount(count: number): void {
  if (count > MAX_CALLS) throw unreadable(`The reply has more than ${MAX_CALLS} tool calls.`);
}

/** A call as it came: its id may be missing or taken, and its arguments are text. */
export interface RawCall extends ToolCall {
  readonly arguments: string;
}

export interface Ending {
  /** In the server's words. */
  readonly reason: string;
  readonly refusal?: string;
  readonly calls: readonly RawCall[];
  readonly reasoning: string;
  readonly echo: Json | undefined;
}

type Parts = { readonly [Part in Exclude<keyof TokenCounts, 'inputTokens' | 'outputTokens'>]?: number | null };

/** No part is larger than its whole, whatever a server says, or a price could come out below nothing. */
export function tokenCounts(input: number, output: number, parts: Parts): TokenCounts {
  const [inputTokens, outputTokens] = [Math.max(0, input), Math.max(0, output)];
  const cachedInputTokens = Math.min(inputTokens, Math.max(0, parts.cachedInputTokens ?? 0));
  const cacheWriteTokens = Math.min(inputTokens - cachedInputTokens, parts.cacheWriteTokens ?? 0);
  const reasoningTokens = Math.min(outputTokens, parts.reasoningTokens ?? 0);
  const some = Object.entries({ cachedInputTokens, cacheWriteTokens, reasoningTokens }).filter(
    ([, count]) => count > 0,
  );
  return { inputTokens, outputTokens, ...Object.fromEntries(some) };
}

/** A reply on its way, from any kind of server. */
export class ReplyDraft {
  #size = 0;
  #prompt: TokenCounts | undefined;
  #usage: TokenCounts | undefined;
  readonly #text: ReasoningFilter;
  readonly #request: ModelRequest;
  readonly #options: ModelCallOptions;

  constructor(request: ModelRequest, options: ModelCallOptions) {
    this.#request = request;
    this.#options = options;
    this.#text = new ReasoningFilter(options.onText);
  }

  /** Takes note of so many characters of anything. None is only a keep-alive, which does not put the timeout off. */
  grow(characters: number): void {
    this.#size += characters;
    if (characters === 0) return;
    // Reasoning and the arguments of calls are billed too, though no listener gets them as text.
    this.#prompt ??= { inputTokens: estimatePrompt(this.#request), outputTokens: 0 };
    this.#options.onEstimate?.({ ...this.#prompt, outputTokens: estimateTokens(this.#size) });
    if (this.#size > MAX_REPLY_CHARACTERS) throw tooLarge();
    this.#options.onText('');
  }

  /** For a server that counts the prompt before the reply. */
  countPrompt(usage: TokenCounts): void {
    this.#prompt = usage;
    this.grow(1);
  }

  say(text: string): void {
    this.#text.push(text);
  }

  count(usage: TokenCounts): void {
    this.#usage = usage;
    this.#options.onUsage?.(usage);
  }

  end({ refusal, calls, echo, ...ending }: Ending): ModelReply {
    const reason = ending.reason.toLowerCase();
    if (refusal) throw new Fault('content_filter', 'The model refused the request.', refusal);
    if (/^(?:content.filter|safety|recitation)/.test(reason)) throw new Fault('content_filter', FILTERED);
    if (/malformed.function/.test(reason)) throw new Fault('bad_tool_arguments', BAD_CALL_MESSAGE, reason);
    if (/error|abort|insufficient|malformed/.test(reason)) throw new Fault('server', 'The reply broke off.', reason);

    const wasCut = /length|max_(?:output_)?tokens/.test(reason);
    const { text, reasoning: tagged, unfinished } = this.#text.end();
    const toolCalls = this.#checked(calls, wasCut);
    if (!wasCut && !text.trim() && toolCalls.length === 0) {
      if (unfinished) throw new Fault('incomplete', 'The reply ended inside its reasoning.');
      throw new Fault('empty', 'The model sent an empty reply.');
    }
    const reasoning = ending.reasoning || tagged;
    return {
      text,
      toolCalls,
      finish: wasCut ? 'length' : 'stop',
      ...(reasoning && { reasoning }),
      ...(echo !== undefined && { echo }),
      ...(this.#usage && { usage: this.#usage }),
    };
  }

  #checked(calls: readonly RawCall[], wasCut: boolean): ToolCall[] {
    checkCallCount(calls.length);
    const earlier = this.#request.messages.flatMap((message) => (message.role === 'tool' ? message.toolCallId : []));
    const taken = new Set(['', ...earlier]);
    return calls.map((call) => {
      const id = taken.has(call.id) ? `call_${randomUUID().replaceAll('-', '')}` : call.id;
      taken.add(id);
      const { name, echo } = call;
      return { id, name, arguments: argumentsOf(call, wasCut), ...(echo !== undefined && { echo }) };
    });
  }
}

/** They are never repaired: half a call must not run. */
function argumentsOf({ name, arguments: text }: RawCall, wasCut: boolean): Json {
  if (!name) throw unreadable('The model called a tool without naming it.');
  if (!text && !wasCut) return {};
  const subject = `The arguments for the tool "${name.slice(0, 200)}"`;
  let value: Json;
  try {
    value = JSON.parse(text) ?? {};
  } catch {
    throw unreadable(`${subject} ${wasCut ? 'were cut off by the token limit' : 'are cut off or not valid JSON'}.`);
  }
  const rounded = roundedIn(text, { reprinted: true });
  if (rounded) throw unreadable(`${subject} cannot be used: ${rounded}.`);
  return value;
}
