import { OutputError } from '../runtime/api/errors.ts';
import type { ModelReply } from '../runtime/api/model.ts';

export type ReplyText = Pick<ModelReply, 'text' | 'finish'>;

export interface Thought {
  readonly text: string;
  readonly reasoning: string;
  /** The reply ended inside its reasoning. */
  readonly unfinished: boolean;
}

const OPENERS = ['<think>', '<thinking>', '<thought>'];

export function unusable(message: string): OutputError {
  return new OutputError('invalid_output', message);
}

/** Takes think tags off the start of a reply as it streams. Once the answer has begun, such tags are part of it. */
export class ReasoningFilter {
  #text = '';
  #reasoning = '';
  #space = '';
  /** What may yet turn out to be a tag. */
  #held = '';
  #closer: string | undefined;
  #hasThought = false;
  readonly #onText: (text: string) => void;

  constructor(onText: (text: string) => void = () => {}) {
    this.#onText = onText;
  }

  push(piece: string): void {
    let rest = this.#held + piece;
    this.#held = '';
    while (rest) {
      if (this.#text) rest = this.#answer(rest);
      else rest = this.#closer ? this.#think(rest, this.#closer) : this.#begin(rest);
    }
  }

  end(): Thought {
    if (this.#closer) return { text: '', reasoning: (this.#reasoning + this.#held).trim(), unfinished: true };
    if (this.#held) this.#answer(this.#space + this.#held);
    const thought = this.#hasThought ? undefined : afterLoneCloser(this.#text);
    return thought ?? { text: this.#text, reasoning: this.#reasoning.trim(), unfinished: false };
  }

  #begin(piece: string): string {
    const start = piece.trimStart();
    this.#space += piece.slice(0, piece.length - start.length);
    const opener = OPENERS.find((tag) => start.startsWith(tag));
    if (opener) {
      this.#closer = opener.replace('<', '</');
      this.#hasThought = true;
      return start.slice(opener.length);
    }
    if (OPENERS.some((tag) => tag.startsWith(start))) this.#held = start;
    else this.#answer(this.#hasThought ? start : this.#space + start);
    return '';
  }

  #think(piece: string, closer: string): string {
    const end = piece.indexOf(closer);
    if (end < 0) {
      this.#reasoning += piece.slice(0, -closer.length);
      this.#held = piece.slice(-closer.length);
      return '';
    }
    this.#reasoning += piece.slice(0, end);
    this.#closer = undefined;
    return piece.slice(end + closer.length);
  }

  #answer(piece: string): string {
    this.#text += piece;
    this.#onText(piece);
    return '';
  }
}

/** Some chat templates open the tag in the prompt, so that the reply only closes it, on a line of its own. */
function afterLoneCloser(text: string): Thought | undefined {
  const closer = /^<\/think>$/m.exec(text);
  if (!closer) return undefined;
  const before = text.slice(0, closer.index);
  const insideFence = (before.match(/^(?:```|~~~)/gm)?.length ?? 0) % 2 === 1;
  if (insideFence || before.includes('<think>')) return undefined;
  return { text: text.slice(closer.index + closer[0].length).trimStart(), reasoning: before.trim(), unfinished: false };
}

/** The reply without its reasoning. One that was cut is refused, however complete it looks. */
export function wholeAnswer(reply: ReplyText): string {
  if (reply.finish === 'length') {
    throw unusable('The reply was cut off by the token limit. It must be shorter, or the limit higher.');
  }
  const filter = new ReasoningFilter();
  filter.push(reply.text);
  const { text, unfinished } = filter.end();
  if (unfinished) throw unusable('The reply was cut off inside its reasoning, before any answer.');
  return text;
}
