import { createHash, randomUUID } from 'node:crypto';

/**
 * A tool's result stands in several entries, and a file in many. So the SQL stores cut each long string out of a JSON
 * text, keep it once for the run, and leave this mark and its hash. No JSON text has this character unescaped, so
 * nothing that a user stores can be taken for it.
 */
const MARK = '\x01';
const HASH_CHARS = 22;
const REFERENCE = new RegExp(`${MARK}([\\w-]{${HASH_CHARS}})`, 'g');

/** Takes the mark's place while a text is parsed. It never leaves this module, so no stored string has it. */
const STAND_IN = randomUUID();

/** By hash, each as JSON, with its quotes. */
export type LongStrings = Map<string, string>;

export const hashOf = (text: string): string =>
  createHash('sha256').update(text).digest('base64url').slice(0, HASH_CHARS);

/** Moves the strings of `minChars` or more from a JSON text into `strings`. Keys stay. */
export function cutStrings(json: string, minChars: number, strings: LongStrings): string {
  if (json.length < minChars) return json;
  let [kept, from] = ['', 0];
  for (let start = json.indexOf('"'), end = 0; start >= 0; start = json.indexOf('"', end)) {
    end = endOfString(json, start);
    if (end - start < minChars || json[end] === ':') continue;
    const string = json.slice(start, end);
    const hash = hashOf(string);
    strings.set(hash, string);
    kept += json.slice(from, start) + MARK + hash;
    from = end;
  }
  return kept + json.slice(from);
}

function endOfString(json: string, start: number): number {
  for (let quote = json.indexOf('"', start + 1); quote >= 0; quote = json.indexOf('"', quote + 1)) {
    let slashes = 0;
    while (json[quote - slashes - 1] === '\\') slashes++;
    if (slashes % 2 === 0) return quote + 1;
  }
  return json.length;
}

export const hashesIn = (text: string): string[] =>
  text.includes(MARK) ? [...new Set(Array.from(text.matchAll(REFERENCE), ([, hash]) => hash as string))] : [];

/** The text as it was before the cut. `strings` must have all its hashes. */
export const withStrings = (text: string, strings: LongStrings): string =>
  text.replace(REFERENCE, (_, hash) => strings.get(hash) as string);

/**
 * Parses texts that were cut, and then puts their strings into the values. Putting them back into the text would
 * fetch those of entries that nobody asked for, and make a copy of a file for each mention.
 */
export class Gaps {
  readonly #places = new Map<string, [holder: Record<string, unknown>, key: string][]>();

  /** The values of a list, which has no brackets around it, that pass `wanted`. */
  parse<Value extends object>(text: string, wanted: (value: Value) => boolean = () => true): Value[] {
    if (!text.includes(MARK)) return JSON.parse(`[${text}]`).filter(wanted);
    const values = JSON.parse(`[${text.replace(REFERENCE, `"${STAND_IN}$1"`)}]`).filter(wanted);
    for (const holders = [...values]; holders.length > 0; ) {
      const holder = holders.pop();
      for (const [key, value] of Object.entries(holder)) {
        if (typeof value === 'object' && value) holders.push(value);
        else if (typeof value === 'string' && value.startsWith(STAND_IN)) {
          const hash = value.slice(-HASH_CHARS);
          if (!this.#places.get(hash)?.push([holder, key])) this.#places.set(hash, [[holder, key]]);
        }
      }
    }
    return values;
  }

  get hashes(): string[] {
    return [...this.#places.keys()];
  }

  /** `strings` must have all the hashes. */
  fill(strings: LongStrings): void {
    for (const [hash, places] of this.#places) {
      const string = JSON.parse(strings.get(hash) as string);
      for (const [holder, key] of places) holder[key] = string;
    }
  }
}
