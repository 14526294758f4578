const SHOWN_CHARACTERS = 60;

/** A value on one short line, for a name or a trace. */
export function brief(value: unknown): string {
  if (typeof value === 'function') return value.name ? `${value.name}()` : 'what its function gives';
  if (value instanceof Error) return `${value.name} ${brief(value.message)}`;
  const text = typeof value === 'string' && /^[{[][^\p{Cc}]*$/u.test(value) ? value : keyOf(value);
  return text.length > SHOWN_CHARACTERS ? `${[...text].slice(0, SHOWN_CHARACTERS - 1).join('')}…` : text;
}

export function duration(ms: number): string {
  const units = [
    ['d', 86_400_000],
    ['h', 3_600_000],
    ['min', 60_000],
    ['s', 1000],
  ] as const;
  const [unit, size] = units.find(([, length]) => ms >= length && ms % length === 0) ?? ['ms', 1];
  return `${ms / size} ${unit}`;
}

/** A chart's state, such as `acting.Draft` or `left.a + right.b`. */
export function stateName(value: unknown): string {
  const leaves = (part: unknown): string[] =>
    typeof part === 'string'
      ? [part]
      : Object.entries(Object(part)).flatMap(([key, below]) => {
          const names = leaves(below);
          return names.length > 0 ? names.map((name) => `${key}.${name}`) : [key];
        });
  return leaves(value).join(' + ');
}

let unequal = 0;

function plain(_: string, part: unknown): unknown {
  if (typeof part === 'bigint') return `${part}n`;
  if (typeof part !== 'object') return part;
  if (part instanceof Map || part instanceof Set) return [...part];
  return part instanceof Error ? { ...part, message: part.message } : part;
}

/** Text that is the same for equal values. A value with a cycle in it is equal to nothing. */
export function keyOf(value: unknown, replacer = plain): string {
  try {
    return JSON.stringify(value, replacer) ?? 'nothing';
  } catch {
    return `cyclic value ${++unequal}`;
  }
}

/** Makes a function that gives back each text as it is the first time, and with a number after that. */
export function numbering(): (text: string) => string {
  const counts = new Map<string, number>();
  return (text) => {
    const count = (counts.get(text) ?? 0) + 1;
    counts.set(text, count);
    return count === 1 ? text : `${text} (${count})`;
  };
}
