import { hash } from 'node:crypto';
import type { Json } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';

const MAX_DEPTH = 100;

/** A frozen copy. It refuses what `JSON.stringify` would change or drop, except a property that is `undefined`. */
export function toJson(value: unknown, what: string): Json | undefined {
  if (value === undefined) return undefined;
  const path: (string | number)[] = [];
  const refuse = (problem: string): never => {
    const where = path.length > 0 ? ` at "${path.slice(0, 8).join('.')}"` : '';
    throw new UsageError('invalid_argument', `${what} must be JSON, but has ${problem}${where}.`);
  };
  const copyAt = (key: string | number, part: unknown): Json => {
    path.push(key);
    const copied = copy(part);
    path.pop();
    return copied;
  };
  const copy = (part: unknown): Json => {
    if (part === null || typeof part === 'string' || typeof part === 'boolean') return part;
    // Adding 0 makes -0 the 0 that a store gives back.
    if (typeof part === 'number') return Number.isFinite(part) ? part + 0 : refuse(String(part));
    if (typeof part !== 'object') return refuse(part === undefined ? 'undefined' : `a ${typeof part}`);
    if (path.length > MAX_DEPTH) return refuse(`a cycle, or more than ${MAX_DEPTH} levels`);
    if (Array.isArray(part)) return Object.freeze([...part].map((item, index) => copyAt(index, item)));
    const prototype = Object.getPrototypeOf(part);
    if (prototype && Object.getPrototypeOf(prototype)) return refuse(`an instance of ${part.constructor.name}`);
    const fields: Record<string, Json> = {};
    for (const key of Object.keys(part)) {
      const item = (part as Record<string, unknown>)[key];
      if (item === undefined) continue;
      // Assigning to this one name would set the prototype.
      if (key === '__proto__') Object.defineProperty(fields, key, { value: copyAt(key, item), enumerable: true });
      else fields[key] = copyAt(key, item);
    }
    return Object.freeze(fields);
  };
  return copy(value);
}

/** An id that is the same whenever `text` is, and safe in a header or a URL. */
export const digest = (text: string): string => hash('sha256', text).slice(0, 32);

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(\d+)(?:\.(\d+))?([eE][+-]?\d+)?/g;

/**
 * What to tell a model whose valid JSON has a number that `JSON.parse` would change. With `reprinted`, the
 * text may have been through a parser, so a large integer that merely prints the same is not trusted.
 */
export function roundedIn(json: string, { reprinted = false } = {}): string | undefined {
  for (const [token, whole, fraction = '', exponent] of json.matchAll(STRING_OR_NUMBER)) {
    const value = Math.abs(Number(token));
    if (whole === undefined || (!fraction && !exponent && Number.isSafeInteger(value))) continue;
    const digits = significant(whole + fraction);
    const exact = value.toExponential(Math.min(100, Math.max(0, digits.length - 1)));
    const forms = reprinted && !fraction && !exponent ? [value.toExponential(100)] : [exact, value.toExponential()];
    const isExact = forms.some((form) => significant(form.replace(/\.|e.*/g, '')) === digits);
    if (!isExact)
      return `the number ${token.slice(0, 40)} would be rounded, so give it as a string or with fewer digits`;
  }
  return undefined;
}

const significant = (digits: string): string => /[1-9](?:\d*[1-9])?/.exec(digits)?.[0] ?? '';

export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The value as JSON would show it, or nothing if it cannot. */
export function printed(value: unknown): Json | undefined {
  try {
    return JSON.parse(JSON.stringify(value, (_, part) => (typeof part === 'bigint' ? String(part) : part)));
  } catch {
    return undefined;
  }
}
