import type { Json } from '../../../machines/message.ts';
import { jsonOrText } from './json.ts';

/** The first group is a string as far as it can be read, and the second its closing quote. */
const TOKEN = /("[^"\\]*(?:\\(?:u[\da-fA-F]{4}|[^u])[^"\\]*)*)(")?|[{}[\],:]|[^\s{}[\],:"]+/g;
const MAX_DEPTH = 100;

/** The object or list that a text has begun. Its last string may be cut, but no key or number is. It is not checked. */
export function partialJson(text: string): Json | undefined {
  const json = text.slice(Math.max(0, text.search(/[{[]/)));
  if (!/^[{[]/.test(json)) return undefined;
  let closers = '';
  let previous = '';
  let end = 0;
  let ending = '';
  for (const { 0: token, 1: string, 2: quote, index } of json.matchAll(TOKEN)) {
    const isKey = closers[0] === '}' && (previous === '{' || previous === ',') && token !== '}';
    const after = index + token.length;
    previous = token;
    if (token === '{' || token === '[') closers = (token === '{' ? '}' : ']') + closers;
    else if (token === '}' || token === ']') closers = closers.slice(1);
    else if (string && !quote) {
      if (!isKey) [end, ending] = [after - Number(/\p{Surrogate}$/u.test(token.slice(-2))), `"${closers}`];
      break;
    } else if (isKey || token === ',' || token === ':' || (!string && after === json.length)) continue;
    [end, ending] = [after, closers];
    if (!closers || closers.length > MAX_DEPTH) break;
  }
  const value = jsonOrText(json.slice(0, end) + ending);
  return typeof value === 'string' ? undefined : (value as Json);
}
