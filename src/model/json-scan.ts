import type { Json } from '../../machines/message.ts';
import { roundedIn } from '../runtime/base/json.ts';
import { unusable } from './reasoning.ts';

/** Something in a reply that starts like JSON: its value, or why it has none. */
export type Found = { readonly size: number } & ({ readonly value: Json } | { readonly fault: string });

const MAX_DEPTH = 200;

// Brackets in prose, such as [CONTENT], {name} or [0, 1), start nothing.
const OPENING =
  /\{\s*(?:["'\u201c}]|[\p{L}_$][\p{L}\d_$]*\s*:|\/[/*]|$)|\[\s*(?:["'{[\]]|\/[/*]|$|(?:[\d-]|[Tt]rue|[Ff]alse|null|None)[\w\s,.+-]*(?:["'{[\]]|$))/gu;

// An unclosed string or comment runs to the end of the text, so that no character is read twice.
const TOKEN =
  /"[^"\\]*(?:\\.[^"\\]*)*"?|'[^'\\]*(?:\\.[^'\\]*)*'?|\/\/[^\n]*|\/\*.*?(?:\*\/|$)|[{}[\],:]|[^\s{}[\],:"/]+|\//gs;

const PYTHON_CONSTANTS = new Map([
  ['True', 'true'],
  ['False', 'false'],
  ['None', 'null'],
]);

/** Every outermost object and array in the text. What is nested in a broken one is not a value of its own. */
export function findJson(text: string): Found[] {
  const found: Found[] = [];
  const opening = new RegExp(OPENING);
  for (let start = opening.exec(text); start; start = opening.exec(text)) {
    const { tokens, end } = bracketed(text, start.index);
    found.push({ size: end - start.index, ...parse(tokens) });
    opening.lastIndex = end;
  }
  return found;
}

/** The text as one string, number, boolean or null, if that is all it is. */
export function findScalar(text: string): Found | undefined {
  const [first, second] = text.matchAll(TOKEN);
  if (!first || second) return undefined;
  const parsed = parse([first[0]]);
  return 'value' in parsed ? { size: text.length, ...parsed } : undefined;
}

function bracketed(text: string, start: number): { tokens: string[]; end: number } {
  const tokens: string[] = [];
  let depth = 0;
  const scanner = new RegExp(TOKEN);
  scanner.lastIndex = start;
  for (let match = scanner.exec(text); match; match = scanner.exec(text)) {
    const [token] = match;
    if (!/^\/[/*]/.test(token)) tokens.push(token);
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') depth--;
    if (depth > MAX_DEPTH) throw unusable(`The JSON is nested more than ${MAX_DEPTH} levels deep.`);
    if (depth === 0) return { tokens, end: scanner.lastIndex };
  }
  throw unusable('The JSON is cut off: a bracket or a quote is never closed. Write the whole value.');
}

// Each token is respelled on its own, so no repair can add, drop or move a value. General repair libraries do: they
// close cut strings, fill gaps with null and drop the backslash of an unknown escape.
function parse(tokens: readonly string[]): { value: Json } | { fault: string } {
  const respelled = tokens.map((token, at) => {
    const next = tokens[at + 1];
    if (token === ',') return (next === '}' || next === ']') && !/^[[{]$/.test(tokens[at - 1] ?? '') ? '' : token;
    if (/^["']/.test(token)) return doubleQuoted(token);
    if (next === ':' && /^[\p{L}\d_$]+$/u.test(token)) return `"${token}"`;
    return PYTHON_CONSTANTS.get(token) ?? token;
  });
  try {
    const text = respelled.join(' ');
    const value = JSON.parse(text);
    const fault = roundedIn(text);
    return fault ? { fault } : { value };
  } catch (error) {
    return { fault: (error as SyntaxError).message.replace(/ in JSON at position.*|\s+/gs, ' ').trim() };
  }
}

function doubleQuoted(token: string): string {
  const quote = token[0];
  return token.replace(/\\.|["'\n\r\t]/gs, (found, at: number) => {
    if (found === quote && (at === 0 || at === token.length - 1)) return '"';
    if (found === "\\'") return "'";
    return found.length === 1 ? JSON.stringify(found).slice(1, -1) : found;
  });
}
