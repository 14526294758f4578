import { posix } from 'node:path';
import { diffChars } from 'diff';
import { languageOf } from '../../model/code/languages.ts';
import { folded, spelled } from './paths.ts';

export const NUMBERED = /^\(?\d+[.)]\s+/;
const BULLET = /^(?:[-*+–]\s+(?:\[[ xX]\]\s+)?|[•·]\s*)/;

/** An item of a list without what people and Markdown put around it. */
export const unmarked = (item: string): string =>
  item
    .trim()
    .replace(BULLET, '')
    .replace(NUMBERED, '')
    .replace(/[,;:]$/, '')
    .replace(/^\*\*(.+?):?\*\*$/, '$1')
    .replace(/^["'`“‘]|["'`”’]$/g, '');

/** Whether more follows a file's name, as in `a.py (the entry point)` or `a.py, b.py`. */
export const hasRemark = (name: string): boolean =>
  [...name.matchAll(/\.(\w+)(?:[,;:`*]*\s+\S|[.，、]$|[，、（])[^/]*$/g)].some(([, type = '']) => languageOf(type));

/** Whether one is likely a slip for the other: one letter is wrong, or two in a long word. A wrong letter is two edits. */
export const isNear = (a: string, b: string): boolean =>
  diffChars(a, b, { maxEditLength: b.length < 12 ? 2 : 4 }) !== undefined;

const withoutType = (path: string): string => path.slice(0, path.length - posix.extname(path).length);

/** The ways in which people write one file's name, each with what it gives for a listed path. Likelier ones first. */
const READINGS: ((path: string) => string[])[] = [
  (path) => [path],
  (path) => path.split('/').map((_, depth, names) => names.slice(depth).join('/')),
  (path) => [withoutType(path), withoutType(path).replaceAll('/', '.'), withoutType(posix.basename(path))],
];

/** Finds the listed files that a name can mean: in another case, with fewer or more folders, or with no extension. */
export function matcher(listed: readonly string[]): (name: string) => string[] {
  const exact = new Set(listed);
  const indexes = READINGS.map((reading) => {
    const index = new Map<string, string[]>();
    for (const path of exact) {
      for (const key of new Set(reading(folded(path)))) index.get(key)?.push(path) ?? index.set(key, [path]);
    }
    return index;
  });
  return (given) => {
    const name = spelled(unmarked(given));
    if (exact.has(name)) return [name];
    const key = folded(name);
    const shorter = (): string[] | undefined => indexes[0]?.get(key.slice(key.indexOf('/') + 1));
    return indexes.map((index) => index.get(key)).find(Boolean) ?? shorter() ?? [];
  };
}
