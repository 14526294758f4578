import type { Json } from '../../../machines/message.ts';
import { isError, recordError } from '../api/errors.ts';

/** Each step sends the whole context again, so one copy is small. */
const [MAX_VALUES, MAX_DEPTH, MAX_CHARACTERS] = [500, 12, 2000];

const SECRET_NAME = /(api.?key|token|secret|password|authorization|cookie)$/i;

/** A chart's context as JSON for an inspector. It enters only plain data, since an instance may lead to a key. */
export function copyContext(context: unknown): Json | undefined {
  let room = MAX_VALUES;
  const above = new Set<object>();

  function copy(value: unknown, name = ''): Json | undefined {
    room--;
    if (typeof value === 'string') {
      if (SECRET_NAME.test(name)) return '[hidden]';
      const rest = value.length - MAX_CHARACTERS;
      return rest > 0 ? `${value.slice(0, MAX_CHARACTERS)}… [${rest} more characters]` : value;
    }
    if (value === undefined || value === null || typeof value === 'boolean' || Number.isFinite(value)) {
      return value as Json | undefined;
    }
    if (typeof value !== 'object') return typeof value === 'function' ? '[function]' : String(value);
    if (value instanceof Date) return value.toJSON();
    if (isError(value)) return `[${recordError(value).name}]`;
    if ('sessionId' in value && 'send' in value && 'id' in value) return `[actor ${value.id}]`;
    if ('call' in value && typeof value.call === 'function' && 'name' in value) return `[model ${value.name}]`;
    if (above.has(value)) return '[cycle]';
    if (above.size >= MAX_DEPTH) return '[too deep]';
    above.add(value);
    const copied = copyParts(value);
    above.delete(value);
    return copied;
  }

  function copyParts(value: object): Json {
    const isList = Array.isArray(value) || value instanceof Set;
    const isPlain = Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;
    if (!isList && !isPlain && !(value instanceof Map)) return `[${value.constructor.name}]`;
    const all: [unknown, unknown][] = isPlain ? Object.entries(value) : [...(value as Map<unknown, unknown>).entries()];
    const parts: [string, Json | undefined][] = [];
    for (const [place, [key, part]] of all.entries()) {
      // The context's own fields are all named, however large the first ones are.
      if (room <= 0 && (above.size > 1 || place >= MAX_VALUES)) break;
      const name = isList || typeof key === 'object' ? String(place) : String(key);
      parts.push([name, copy(part, name)]);
    }
    if (parts.length < all.length) parts.push(['…', `[${all.length - parts.length} more]`]);
    return isList ? parts.map(([, part]) => part ?? null) : Object.fromEntries(parts);
  }

  return copy(context);
}
