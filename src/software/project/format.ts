import { z } from 'zod';
import { RolechartError } from '../../runtime/api/errors.ts';
import { hasRemark, isNear, NUMBERED, unmarked } from './names.ts';

export type Fields = Record<string, unknown>;

/** A revised document has the second name in place of the first. */
const REFINED: Readonly<Record<string, string>> = {
  'Original Requirements': 'Refined Requirements',
  'Product Goals': 'Refined Product Goals',
  'User Stories': 'Refined User Stories',
  'Requirement Analysis': 'Refined Requirement Analysis',
  'Requirement Pool': 'Refined Requirement Pool',
  'Implementation approach': 'Refined Implementation Approach',
  'File list': 'Refined File list',
  'Data structures and interfaces': 'Refined Data structures and interfaces',
  'Program call flow': 'Refined Program call flow',
  'Logic Analysis': 'Refined Logic Analysis',
  'Task list': 'Refined Task list',
  'Shared Knowledge': 'Refined Shared Knowledge',
};

const OTHER_NAMES = Object.entries({ ...REFINED, 'Required packages': 'Required Python packages' });

/** Any value of a document, for a person or a model to read. */
export function asText(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value !== 'object') return String(value).replaceAll('\r\n', '\n').trim();
  const rows = Array.isArray(value) ? value : Object.entries(value);
  const cell = (item: unknown): string => (Array.isArray(item) ? item.join(', ') : asText(item));
  return rows.map((row) => `- ${Array.isArray(row) ? row.map(cell).join(': ') : asText(row)}`).join('\n');
}

const text = z.unknown().optional().transform(asText);

const splitNames = (names: string): string[] => names.replace(/^\s*\[(\s*["'].*)\]\s*$/s, '$1').split(/[\n,]/);

const items = z
  .union([z.array(z.string()), z.string().transform(splitNames)], 'expected a list of file names')
  .transform((list) => list.map((item) => item.trim()).filter(unmarked));

const names = items.transform((list) => list.map(unmarked));

/** Each of these becomes a file, so one that may be more than a name is refused. */
const filesToWrite = items.transform((list, context) => {
  const remarked = list.find((item) => hasRemark(unmarked(item)));
  if (remarked) context.addIssue(`expected only one file's name in ${JSON.stringify(remarked)}`);
  const numbered = list.find((item) => NUMBERED.test(item));
  if (numbered && !list.every((item) => NUMBERED.test(item))) {
    context.addIssue(`only some files have a number. If it is part of the name, write "./${numbered}"`);
  }
  return list.map(unmarked);
});

const splitRow = (row: string): string[] => row.split(/:\s/);

/** An indented line carries on the row above it, unless it starts with a file's name. */
const splitRows = (lines: string): string[][] =>
  lines.split(/\n(?![ \t]+\S)|\n(?=[ \t]+(?:[-*] |\d+\. )?\S+\.\w+[`*]*:\s)/).map(splitRow);

const rows = z.union(
  [
    z.array(z.union([z.array(z.string()), z.string().transform(splitRow)])),
    z.string().transform(splitRows),
    z.record(z.string(), z.string()).transform((byFile) => Object.entries(byFile)),
  ],
  'expected pairs of a file name and a description',
);

const MAX_TASKS = 2000;

/** They take what people and MetaGPT really save. Keys that the team has no use for are left unchecked. */
const SCHEMAS = {
  prd: z.object({ 'Project Name': text, 'Programming Language': text, 'Original Requirements': text }),
  design: z.object({
    'Implementation approach': text,
    'File list': names.nullish().transform((list) => list ?? []),
    'Data structures and interfaces': text,
    'Program call flow': text,
  }),
  task: z.object({
    'Required packages': text,
    'Logic Analysis': rows.nullish().transform((list) => list ?? []),
    'Task list': filesToWrite.refine((list) => list.length <= MAX_TASKS, `expected at most ${MAX_TASKS} files`),
    'File dependencies': z.record(z.string(), names, 'expected an object with a list for each file').nullish(),
    'Full API spec': text,
    'Shared Knowledge': text,
  }),
};

export type ReadKind = keyof typeof SCHEMAS;

export interface Document<Kind extends ReadKind> {
  path: string;
  /** All that it holds, each under its first name. */
  fields: Fields;
  value: z.output<(typeof SCHEMAS)[Kind]>;
}

export const brokenDocument = (path: string, why: string): RolechartError =>
  new RolechartError('invalid_document', `${path}: ${why}`);

/** A file with nothing in it holds an empty object. */
export function parseObject(path: string, json: string | null): Fields {
  let value: unknown;
  try {
    value = JSON.parse(json?.trim() || '{}');
  } catch (error) {
    throw brokenDocument(path, `it is not valid JSON (${(error as Error).message.replace(/\s+/g, ' ')}).`);
  }
  if (value?.constructor !== Object) throw brokenDocument(path, 'expected a JSON object.');
  return value as Fields;
}

/** What is left of a key however it is spelled: `Task list`, `task_list` and `TaskList` are one. */
const lettersOf = (key: string): string => key.toLowerCase().replace(/[^\p{L}]/gu, '');

/** Gives the keys their own spelling. One that is nearly a key that is missing is refused, and not passed over. */
function withKnownKeys(kind: ReadKind, path: string, given: Fields): Fields {
  const read = Object.keys(SCHEMAS[kind].shape);
  const namesOf = (key: string): string[] => [
    key,
    ...OTHER_NAMES.flatMap(([first, other]) => (first === key ? other : [])),
  ];
  const known = new Map([...read, ...OTHER_NAMES.flat()].map((key) => [lettersOf(key), key]));
  const fields = new Map<string, unknown>();
  for (const [key, value] of Object.entries(given)) {
    const name = known.get(lettersOf(key)) ?? key;
    // When release 0.1.0 revised a document, it added its own spelling after the user's.
    if (key !== name && fields.has(name) && JSON.stringify(fields.get(name)) !== JSON.stringify(value)) {
      throw brokenDocument(path, `"${name}" is there twice, in different spellings. Keep one.`);
    }
    fields.set(name, value);
  }
  for (const wanted of read.map(namesOf).filter((names) => !names.some((name) => fields.has(name)))) {
    const slip = [...fields.keys()].find((key) => wanted.some((name) => isNear(lettersOf(key), lettersOf(name))));
    if (slip) throw brokenDocument(path, `"${slip}" is not a key. Did you mean "${wanted[0]}"?`);
  }
  return Object.fromEntries(fields);
}

/** `null` for a document that is absent or empty. */
export function parseDocument<Kind extends ReadKind>(
  kind: Kind,
  path: string,
  json: string | null,
): Document<Kind> | null {
  const stored = withKnownKeys(kind, path, parseObject(path, json));
  if (Object.keys(stored).length === 0) return null;
  const renamed = new Map(OTHER_NAMES.filter(([, other]) => other in stored));
  const firstNames = new Map([...renamed].map(([first, other]) => [other, first]));
  const fields = Object.fromEntries(
    Object.entries(stored)
      .filter(([key]) => !renamed.has(key))
      .map(([key, value]) => [firstNames.get(key) ?? key, value]),
  );

  const { data, error } = SCHEMAS[kind].safeParse(fields);
  if (data) return { path, fields, value: data as Document<Kind>['value'] };
  const [key, ...inside] = error.issues[0]?.path.map(String) ?? [];
  const field = [renamed.get(key ?? '') ?? key, ...inside].map((name) => `"${name}"`).join(' > ');
  throw brokenDocument(path, `${field}: ${error.issues[0]?.message}.`);
}

/** The fields of a revision: what it does not mention is kept. */
export const revised = (old: Fields, fields: Fields): Fields =>
  Object.fromEntries(Object.entries({ ...old, ...fields }).map(([key, value]) => [REFINED[key] ?? key, value]));

export const asJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** In a fence that nothing in the text can close. */
export function fenced(content: string, language = ''): string {
  const longest = (content.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}${language}\n${content.replace(/\n$/, '')}\n${fence}`;
}

export function asMarkdown(fields: Fields): string {
  const section = ([key, value]: [string, unknown]): string => {
    const body = asText(value);
    const isDiagram = /^(?:classDiagram|sequenceDiagram|quadrantChart)\b/.test(body);
    return body && `## ${key}\n\n${isDiagram ? fenced(body, 'mermaid') : body}\n`;
  };
  return Object.entries(fields).map(section).filter(Boolean).join('\n');
}
