import type { Json } from '../../../machines/message.ts';
import type { ModelReply, ModelRequest, TokenCounts } from '../../runtime/api/model.ts';
import { ReasoningFilter } from '../reasoning.ts';
import type { Chunk, Delta } from './chunk.ts';
import { Fault, FILTERED } from './faults.ts';
import { ToolCalls } from './tool-calls.ts';

/** About a million tokens: more than any model writes, unless it is stuck. */
export const MAX_REPLY_CHARACTERS = 4_000_000;

export function tooLarge(): Fault {
  return new Fault('bad_request', `The reply is longer than ${MAX_REPLY_CHARACTERS} characters. Set maxTokens.`);
}

/** Builds one reply from its chunks. */
export class Completion {
  #finishReason = '';
  #size = 0;
  #refusal = '';
  #usage: TokenCounts | undefined;
  #extra: Json | undefined;
  readonly #reasoning = { reasoning_content: '', reasoning: '' };
  readonly #details: Record<string, Json>[] = [];
  readonly #text: ReasoningFilter;
  readonly #calls: ToolCalls;

  constructor(request: ModelRequest, onText: (text: string) => void) {
    this.#text = new ReasoningFilter(onText);
    this.#calls = new ToolCalls(request);
  }

  get isFinished(): boolean {
    return this.#finishReason !== '';
  }

  /** Whether the chunk moved the reply on. An empty one is only a keep-alive. */
  add({ choices, usage }: Chunk): boolean {
    if (usage) {
      // Gemini counts its reasoning, which is paid for, in the total only.
      const outputTokens = Math.max(usage.completion_tokens, (usage.total_tokens ?? 0) - usage.prompt_tokens);
      this.#usage = { inputTokens: usage.prompt_tokens, outputTokens };
    }
    const choice = choices.find(({ index }) => !index);
    const delta = choice?.delta ?? choice?.message;
    const size = delta ? sizeOf(delta) : 0;
    this.#size += size;
    if (this.#size > MAX_REPLY_CHARACTERS) throw tooLarge();
    if (delta) this.#addDelta(delta);
    const wasFinished = this.isFinished;
    this.#finishReason = choice?.finish_reason || this.#finishReason;
    return size > 0 || this.isFinished !== wasFinished;
  }

  end(): ModelReply {
    const reason = this.#finishReason.toLowerCase();
    if (this.#refusal) throw new Fault('content_filter', 'The model refused the request.', this.#refusal);
    if (/^(?:content_filter|safety|recitation)/.test(reason)) throw new Fault('content_filter', FILTERED);
    if (/error|abort|insufficient|malformed/.test(reason)) throw new Fault('server', 'The reply broke off.', reason);

    const wasCut = /length|max_tokens/.test(reason);
    const { text, reasoning: tagged, unfinished } = this.#text.end();
    const toolCalls = this.#calls.end(wasCut);
    if (!wasCut && !text.trim() && toolCalls.length === 0) {
      if (unfinished) throw new Fault('incomplete', 'The reply ended inside its reasoning.');
      throw new Fault('empty', 'The model sent an empty reply.');
    }
    const reasoning = this.#reasoning.reasoning_content || this.#reasoning.reasoning || tagged;
    const echo = Object.entries({
      ...this.#reasoning,
      reasoning_details: this.#details.length > 0 && this.#details,
      extra_content: this.#extra ?? null,
    }).filter(([, value]) => value);
    return {
      text,
      toolCalls,
      finish: wasCut ? 'length' : 'stop',
      ...(reasoning && { reasoning }),
      ...(echo.length > 0 && { echo: Object.fromEntries(echo) }),
      ...(this.#usage && { usage: this.#usage }),
    };
  }

  #addDelta(delta: Delta): void {
    this.#refusal += delta.refusal;
    this.#reasoning.reasoning += delta.reasoning;
    this.#reasoning.reasoning_content += delta.reasoning_content;
    this.#extra = delta.extra_content ?? this.#extra;
    for (const detail of delta.reasoning_details) this.#addDetail(detail);
    for (const call of delta.tool_calls) this.#calls.add(call);
    this.#text.push(delta.content);
  }

  /** OpenRouter streams a signed block in fragments, and the signature only holds for the block as a whole. */
  #addDetail(detail: Record<string, Json>): void {
    const last = this.#details.at(-1);
    if (!last || last.type !== detail.type || last.index !== detail.index || 'data' in detail) {
      this.#details.push(detail);
      return;
    }
    for (const [key, value] of Object.entries(detail)) {
      last[key] =
        key === 'text' || key === 'summary' ? `${last[key] ?? ''}${value ?? ''}` : value || (last[key] ?? value);
    }
  }
}

function sizeOf(delta: Delta): number {
  const calls = delta.tool_calls.flatMap((call) => [
    call.id,
    call.function?.name,
    call.function?.arguments,
    call.extra_content,
  ]);
  const details = delta.reasoning_details.flatMap(({ type: _type, format: _format, index: _index, ...rest }) =>
    Object.entries(rest).flat(),
  );
  return [delta.content, delta.refusal, delta.reasoning, delta.reasoning_content, ...details, ...calls].reduce<number>(
    (size, part) => size + (typeof part === 'string' ? part : part ? JSON.stringify(part) : '').length,
    0,
  );
}
