import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import type { ModelReply } from '../../runtime/api/model.ts';
import { Fault } from '../client/faults.ts';
import { checkCallCount, type RawCall, type ReplyDraft, tokenCounts } from '../client/reply.ts';
import type { Reader } from './attempt.ts';
import { count, list, text } from './chunk.ts';
import type { ResponsesEcho } from './responses-body.ts';

const Part = z.object({ type: text, text, refusal: text });

const Item = z.object({
  type: text,
  id: text,
  content: list(Part),
  summary: list(Part),
  encrypted_content: text,
  phase: text,
  call_id: text,
  name: text,
  // The items of the server's own tools may have an object here.
  arguments: text.catch(''),
});

const Whole = z.object({
  status: text,
  error: z.unknown().optional(),
  incomplete_details: z.object({ reason: text }).nullish(),
  output: list(Item),
  usage: z
    .object({
      input_tokens: z.number(),
      output_tokens: z.number(),
      input_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).nullish(),
      output_tokens_details: z.object({ reasoning_tokens: count }).nullish(),
    })
    .nullish()
    .catch(undefined),
});

const Event = z.record(z.string(), z.unknown());
const LAST_EVENT = /^response\.(?:completed|incomplete|failed)$/;

function read<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new Fault('incomplete', 'A part of the reply is cut off or unreadable.');
}

/** Builds one reply from the events of the Responses API, or from its whole body. */
export class ResponseReader implements Reader {
  #reason: string | undefined;
  #said = '';
  #items: z.output<typeof Item>[] = [];
  readonly #draft: ReplyDraft;
  readonly #limit: number;

  constructor(draft: ReplyDraft, maxOutputTokens: unknown) {
    this.#limit = Number(maxOutputTokens ?? Infinity);
    this.#draft = draft;
  }

  get isFinished(): boolean {
    return this.#reason !== undefined;
  }

  get isDone(): boolean {
    return this.isFinished;
  }

  add(event: unknown): unknown {
    const { type = '', delta, item, response, output, error } = read(Event, event);
    if (output || LAST_EVENT.test(String(type))) return this.#finish(read(Whole, response ?? event));
    if (error || type === 'error') return error || event;
    if (typeof delta === 'string') this.#draft.grow(delta.length);
    if (type === 'response.output_text.delta') this.#say(read(text, delta));
    if (item) this.#draft.grow(1);
    if (type === 'response.output_item.done') checkCallCount(this.#items.push(read(Item, item)));
    return undefined;
  }

  end(): ModelReply {
    if (this.#reason === undefined) throw new Fault('incomplete', 'The stream ended before the reply was complete.');
    const said = this.#items.flatMap(({ type, content }) => (type === 'message' ? content : []));
    const thought = this.#items.flatMap((item) =>
      item.type === 'reasoning' ? [...item.summary, ...item.content] : [],
    );
    if (!this.#said) this.#say(said.map((part) => part.text).join(''));

    const calls: RawCall[] = [];
    const reasoning: Json[] = [];
    let own: ResponsesEcho | undefined;
    for (const { type, id, summary, encrypted_content, phase, ...call } of this.#items) {
      if (type === 'reasoning' && encrypted_content) {
        reasoning.push({ type, id, summary: summary.map(({ type, text }) => ({ type, text })), encrypted_content });
      } else if (type === 'message' && (phase || reasoning.length > 0)) {
        own = { reasoning: [...(own?.reasoning ?? []), ...reasoning.splice(0)], ...(phase && { phase }) };
      } else if (type === 'function_call') {
        const echo = reasoning.length > 0 ? { responses: { reasoning: reasoning.splice(0) } } : undefined;
        calls.push({ id: call.call_id, name: call.name, arguments: call.arguments, echo });
      }
    }
    return this.#draft.end({
      reason: this.#reason,
      refusal: said.map((part) => part.refusal).join(''),
      calls,
      reasoning: thought.map((part) => part.text).join('\n\n'),
      echo: own && { responses: own },
    });
  }

  #say(piece: string): void {
    this.#said += piece;
    this.#draft.say(piece);
  }

  #finish({ status, error, incomplete_details, output, usage }: z.output<typeof Whole>): unknown {
    if (usage) {
      this.#draft.count(
        tokenCounts(usage.input_tokens, usage.output_tokens, {
          cachedInputTokens: usage.input_tokens_details?.cached_tokens,
          cacheWriteTokens: usage.input_tokens_details?.cache_write_tokens,
          reasoningTokens: usage.output_tokens_details?.reasoning_tokens,
        }),
      );
    }
    if (error || status === 'failed' || status === 'cancelled') return error || `The response has ${status}.`;
    // Some servers list the items only as they stream.
    if (output.length > 0) this.#items = output;
    // Ollama calls a reply completed though the limit has cut it.
    const isCut = status === 'incomplete' || usage?.output_tokens === this.#limit;
    this.#reason = isCut ? incomplete_details?.reason || 'length' : 'stop';
    this.#draft.grow(1);
    return undefined;
  }
}
