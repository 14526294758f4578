import type { Json } from '../../machines/message.ts';
import { Fault } from '../model/client/faults.ts';
import { type RawCall, type ReplyDraft, tokenCounts } from '../model/client/reply.ts';
import type { ModelReply } from '../runtime/api/model.ts';
import type { EchoedPart } from './call-options.ts';

type Counts = { readonly [kind: string]: number | undefined };

/** The fields that are read, of all the kinds of part in a stream or in a whole result. */
export interface Part {
  readonly type: string;
  readonly id?: string;
  readonly delta?: string;
  readonly text?: string;
  readonly kind?: string;
  readonly providerMetadata?: { readonly [provider: string]: { readonly [field: string]: Json } };
  readonly toolCallId?: string;
  readonly toolName?: string;
  readonly input?: string;
  readonly providerExecuted?: boolean;
  readonly finishReason?: { readonly unified: string; readonly raw?: string };
  readonly usage?: { readonly inputTokens: Counts; readonly outputTokens: Counts };
  readonly warnings?: readonly { readonly [field: string]: string | undefined }[];
  readonly error?: unknown;
  readonly rawValue?: { readonly type?: string; readonly message?: { readonly usage?: Counts } };
}

/** Builds one reply from a provider's parts. */
export class Parts {
  #finish: Part['finishReason'];
  readonly #echoed: EchoedPart[] = [];
  readonly #open = new Map<string, EchoedPart>();
  readonly #calls: RawCall[] = [];
  /** The names of calls whose arguments began to stream, by id. */
  readonly #unfinished = new Map<string | undefined, string | undefined>();
  readonly #draft: ReplyDraft;

  constructor(draft: ReplyDraft) {
    this.#draft = draft;
  }

  add(part: Part): void {
    const [kind = ''] = /^(?:text|reasoning)(?=$|-(?:start|delta|end)$)/.exec(part.type) ?? [];
    const piece = part.delta ?? part.text ?? '';
    this.#draft.grow(piece.length || Number(part.type.endsWith('-start') && part.type !== 'stream-start'));
    if (kind) this.#addWords(kind, piece, part);
    else if (part.type === 'finish') this.#addFinish(part);
    else if (part.rawValue?.type === 'message_start') this.#addOpening(part.rawValue.message?.usage);
    else if (part.type === 'custom') this.#echoed.push(signed({ type: 'custom', kind: part.kind }, part));
    else if (part.providerExecuted) return;
    else if (part.type === 'tool-input-start') this.#unfinished.set(part.id, part.toolName);
    else if (part.type === 'tool-call') {
      this.#unfinished.delete(part.toolCallId);
      this.#calls.push({ id: part.toolCallId ?? '', name: part.toolName ?? '', arguments: part.input ?? '' });
      this.#echoed.push(signed({ type: 'tool-call' }, part));
    }
  }

  end(provider: string): ModelReply {
    const { unified = 'other', raw } = this.#finish ?? {};
    // A stream that was cut does not throw.
    if ((unified === 'other' && !raw) || unified === 'interrupted') {
      throw new Fault('incomplete', 'The stream ended before the reply was complete.');
    }
    const cut = [...this.#unfinished.values()].map((name = '') => ({ id: '', name, arguments: '{' }));
    const parts = this.#echoed;
    const isNeeded = parts.some(({ type, providerOptions }) => providerOptions || type === 'reasoning');
    return this.#draft.end({
      reason: unified === 'error' || (unified === 'other' && raw !== 'eos') ? `error ${raw}` : unified,
      calls: [...this.#calls, ...cut],
      reasoning: parts.flatMap(({ text }) => text || []).join('\n\n'),
      // Providers leave `undefined` in their metadata, which a journal refuses in a list.
      echo: isNeeded ? JSON.parse(JSON.stringify({ aiSdk: { provider, parts } })) : undefined,
    });
  }

  #addWords(kind: string, piece: string, part: Part): void {
    const key = `${kind} ${part.id}`;
    // A message has one text, but a signature holds for one block of reasoning, and ids are used again.
    const isNew = kind === 'reasoning' && (part.type === kind || part.type === 'reasoning-start');
    let block = isNew ? undefined : this.#open.get(kind === 'text' ? kind : key);
    if (!block) {
      block = { type: kind };
      this.#open.set(kind === 'text' ? kind : key, block);
      this.#echoed.push(block);
    }
    signed(block, part);
    if (kind === 'text') this.#draft.say(piece);
    else block.text = (block.text ?? '') + piece;
  }

  /** Anthropic counts the prompt at the start, but its provider passes that on only if the stream reaches its end. */
  #addOpening(usage: Counts = {}): void {
    const { input_tokens: fresh, cache_read_input_tokens: read, cache_creation_input_tokens: written } = usage;
    const total = (fresh ?? 0) + (read ?? 0) + (written ?? 0);
    if (total > 0)
      this.#draft.countPrompt(tokenCounts(total, 0, { cachedInputTokens: read, cacheWriteTokens: written }));
  }

  #addFinish({ finishReason, usage }: Part): void {
    this.#finish = finishReason;
    const { inputTokens: input = {}, outputTokens: output = {} } = usage ?? {};
    if (!input.total && !output.total) return;
    const parts = {
      cachedInputTokens: input.cacheRead,
      cacheWriteTokens: input.cacheWrite,
      reasoningTokens: output.reasoning,
    };
    this.#draft.count(tokenCounts(input.total ?? 0, output.total ?? 0, parts));
  }
}

/** Each provider puts its signature on another piece of a block, and wants it back as an option of the whole. */
function signed(block: EchoedPart, { providerMetadata = {} }: Part): EchoedPart {
  for (const [provider, fields] of Object.entries(providerMetadata)) {
    const known = Object(block.providerOptions);
    const given = Object.entries(fields ?? {}).filter(([, value]) => value != null);
    block.providerOptions = { ...known, [provider]: { ...known[provider], ...Object.fromEntries(given) } };
  }
  return block;
}
