import type { Json } from '../../../machines/message.ts';
import type { ModelReply, ModelRequest } from '../../runtime/api/model.ts';
import { Fault } from '../client/faults.ts';
import { type ReplyDraft, tokenCounts } from '../client/reply.ts';
import type { Reader } from './attempt.ts';
import { Chunk, type Delta } from './chunk.ts';
import { ToolCalls } from './tool-calls.ts';

/** Builds one reply from the chunks of chat completions. */
export class Completion implements Reader {
  #finishReason = '';
  #refusal = '';
  #extra: Json | undefined;
  readonly #reasoning = { reasoning_content: '', reasoning: '' };
  readonly #details: Record<string, Json>[] = [];
  readonly #draft: ReplyDraft;
  readonly #calls: ToolCalls;

  constructor(request: ModelRequest, draft: ReplyDraft) {
    this.#draft = draft;
    this.#calls = new ToolCalls(request);
  }

  get isFinished(): boolean {
    return this.#finishReason !== '';
  }

  add(event: unknown): unknown {
    const { error, choices, object } = Object(event);
    const chunk = Chunk.safeParse(event).data;
    if (chunk?.usage) this.#count(chunk.usage);
    const failure = error || choices?.[0]?.error || (object === 'error' && event);
    if (failure) return failure;
    if (!chunk) throw new Fault('incomplete', 'A part of the reply is cut off or unreadable.');

    const choice = chunk.choices.find(({ index }) => !index);
    const delta = choice?.delta ?? choice?.message;
    if (delta) this.#draft.grow(sizeOf(delta));
    if (delta) this.#addDelta(delta);
    if (choice?.finish_reason && !this.isFinished) this.#draft.grow(1);
    this.#finishReason = choice?.finish_reason || this.#finishReason;
    return undefined;
  }

  end(): ModelReply {
    const echo = Object.entries({
      ...this.#reasoning,
      reasoning_details: this.#details.length > 0 && this.#details,
      extra_content: this.#extra ?? null,
    }).filter(([, value]) => value);
    return this.#draft.end({
      reason: this.#finishReason,
      refusal: this.#refusal,
      calls: this.#calls.end(),
      reasoning: this.#reasoning.reasoning_content || this.#reasoning.reasoning,
      echo: echo.length > 0 ? Object.fromEntries(echo) : undefined,
    });
  }

  #count(usage: NonNullable<Chunk['usage']>): void {
    // Gemini counts its reasoning, which is paid for, in the total only.
    const unlisted = Math.max(0, (usage.total_tokens ?? 0) - usage.prompt_tokens - usage.completion_tokens);
    this.#draft.count(
      tokenCounts(usage.prompt_tokens, usage.completion_tokens + unlisted, {
        cachedInputTokens: usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens,
        cacheWriteTokens: usage.prompt_tokens_details?.cache_write_tokens,
        reasoningTokens: usage.completion_tokens_details?.reasoning_tokens || unlisted,
      }),
    );
  }

  #addDelta(delta: Delta): void {
    this.#refusal += delta.refusal;
    this.#reasoning.reasoning += delta.reasoning;
    this.#reasoning.reasoning_content += delta.reasoning_content;
    this.#extra = delta.extra_content ?? this.#extra;
    for (const detail of delta.reasoning_details) this.#addDetail(detail);
    for (const call of delta.tool_calls) this.#calls.add(call);
    this.#draft.say(delta.content);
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
