// Each prompt of a conversation repeats the one before it, so whole copies would grow with the square of its length.
// A prompt is kept as the edits that make its JSON from that of the last prompt of the same role and action.

import type { ModelRequest } from '../api/model.ts';

/** New text, or a range of the earlier text. */
type Edit = string | [from: number, to: number];

export interface PromptNote {
  readonly type: 'note.prompt';
  /** Of the model call. */
  readonly key: string;
  /** Its ranges are those of the last note that has the same. */
  readonly series: string;
  readonly edits: readonly Edit[];
}

/** After each line of a text, and after each object of a list. */
const BOUNDARY = /(?<=\\n|\},)/;

/** A range takes about as much room as this many characters. */
const LEAST_COPY = 24;

function editsFrom(base: string, text: string): Edit[] {
  const places = new Map<string, number>();
  let place = 0;
  for (const piece of base.split(BOUNDARY)) {
    if (piece.length >= LEAST_COPY && !places.has(piece)) places.set(piece, place);
    place += piece.length;
  }
  const edits: Edit[] = [];
  /** Where the last range ended. */
  let next = 0;
  const copy = (from: number, length: number): void => {
    const last = edits.at(-1);
    next = from + length;
    if (Array.isArray(last) && last[1] === from) last[1] = next;
    else edits.push([from, next]);
  };
  const write = (piece: string): void => {
    if (typeof edits.at(-1) === 'string') edits[edits.length - 1] += piece;
    else edits.push(piece);
  };
  for (const piece of text.split(BOUNDARY)) {
    let shared = 0;
    while (shared < piece.length && piece[shared] === base[next + shared]) shared++;
    const from = shared === piece.length ? next : places.get(piece);
    if (from !== undefined) copy(from, piece.length);
    else if (shared < LEAST_COPY) write(piece);
    else {
      copy(next, shared);
      write(piece.slice(shared));
    }
  }
  return edits;
}

/** The latest prompt of each series, from the notes of one run in their order. */
export class Prompts {
  readonly #latest = new Map<string, string>();

  /** Returns the note's prompt, as JSON. */
  read({ series, edits }: PromptNote): string {
    const base = this.#latest.get(series) ?? '';
    const text = edits.map((edit) => (typeof edit === 'string' ? edit : base.slice(...edit))).join('');
    this.#latest.set(series, text);
    return text;
  }

  write(key: string, request: ModelRequest): PromptNote {
    const [series, text] = [`${request.label.role}/${request.label.action}`, JSON.stringify(request)];
    // A copy, since a slice of a string keeps all of it in memory.
    const edits = structuredClone(editsFrom(this.#latest.get(series) ?? '', text));
    this.#latest.set(series, text);
    return { type: 'note.prompt', key, series, edits };
  }
}
