import { posix } from 'node:path';
import type { Document } from './format.ts';
import { isNear, matcher, unmarked } from './names.ts';
import { folded, spelled } from './paths.ts';

export interface Analysis {
  /** For each file as the task list spells it, its task. */
  descriptions: Map<string, string>;
  /** The names in "Logic Analysis" that lead to no one file. */
  strays: string[];
}

/** Gives each row of "Logic Analysis" to its file. A file that has a row under its very name takes no other. */
export function analyse({ value }: Document<'task'>): Analysis {
  const rows = value['Logic Analysis'].filter((row) => row.join('').trim());
  const listed = new Set(value['Task list'].map(spelled));
  const named = new Set(rows.map(([name = '']) => spelled(unmarked(name))));
  const match = matcher([...listed].filter((path) => !named.has(path)));
  const fileOf = (name: string): string | undefined => {
    const exact = [spelled(name), spelled(unmarked(name))].find((path) => listed.has(path));
    const [only, other] = exact ? [exact] : match(name);
    return other ? undefined : only;
  };

  const descriptions = new Map<string, string>();
  const strays: string[] = [];
  for (const [name = '', ...rest] of rows) {
    const found = fileOf(name);
    // As in "a.py - counts" or "a.py (the model)", where the name and its task are one cell.
    const [, first = ''] = /^([^\s:：,，(（]+)/.exec(unmarked(name)) ?? [];
    const path = found ?? (first.includes('.') ? fileOf(first) : undefined);
    const text = (found || !path ? rest : [name, ...rest]).join(': ');
    if (!path) strays.push(name);
    // A row for a file that is not listed still serves a plan that adds that file.
    const key = path ?? spelled(name);
    descriptions.set(key, `${descriptions.get(key) ?? ''}\n${text}`.trim());
  }
  return { descriptions, strays };
}

/** A stray row that is likely meant for this file, which has no task. */
export function meantFor(file: string, strays: readonly string[]): string | undefined {
  const base = (path: string): string => folded(posix.basename(spelled(unmarked(path))));
  const stem = (path: string): string => posix.parse(base(path)).name;
  return strays.find(
    (name) => stem(name) === stem(file) || isNear(base(name), base(file)) || folded(name).includes(base(file)),
  );
}
