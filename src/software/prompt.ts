import { readFileSync } from 'node:fs';
import { posix } from 'node:path';
import type { Project } from '../../machines/software/types.ts';
import { fairShare } from '../model/shorten.ts';
import type { Documents } from './project/documents.ts';
import type { TextFile } from './project/files.ts';
import { asText, fenced } from './project/format.ts';
import { spelled } from './project/paths.ts';

export const instructions = (name: string): string =>
  readFileSync(new URL(`./prompts/${name}.md`, import.meta.url), 'utf8').trim();

/** A title for each text. Empty ones are left out. */
export const sections = (texts: Record<string, string | null | undefined | false>): string =>
  Object.entries(texts)
    .flatMap(([title, text]) => (text ? `# ${title}\n\n${text}` : []))
    .join('\n\n');

export const paragraphs = (...texts: string[]): string => texts.filter(Boolean).join('\n\n');

export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const lineEnd = text.lastIndexOf('\n', limit);
  const kept = text.slice(0, lineEnd > limit / 2 ? lineEnd : limit).replace(/\p{Surrogate}$/u, '');
  return `${kept}\n[${text.length - kept.length} more characters are left out]`;
}

/** The length to cut texts at so that they fit in `room` together. Short ones stay whole. */
function lengthToFit(texts: readonly (string | undefined)[], room: number): number {
  const lengths = texts.map((text) => text?.length ?? 0);
  return Math.min(room, Math.floor(fairShare(lengths, room)));
}

export function sectionsWithin(room: number, texts: Record<string, string | undefined>): string {
  const share = lengthToFit(Object.values(texts), room);
  return sections(Object.fromEntries(Object.entries(texts).map(([title, text]) => [title, clip(text ?? '', share)])));
}

export const showFile = ({ path, text }: TextFile): string => `## ${path}\n\n${fenced(text)}`;

const LEAST_SHOWN = 500;

/** The first files matter most: those for which too little room is left are not shown. */
export function showFiles(files: readonly TextFile[], room: number): string {
  const shown = files.slice(0, Math.max(1, Math.floor(room / LEAST_SHOWN)));
  const share = lengthToFit(
    shown.map(({ text }) => text),
    room,
  );
  const rest = files.length - shown.length;
  return paragraphs(
    ...shown.map(({ path, text }) => showFile({ path, text: clip(text, share) })),
    rest > 0 ? `[${rest} more files are left out]` : '',
  );
}

const FILE_LIST_CHARS = 600;

const roomForDocuments = ({ limits }: Project): number => Math.max(3000, limits.promptChars / 6);

const sharedTexts = ({ sourceDir }: Project, { prd, design, task }: Documents) => ({
  Request: prd?.value['Original Requirements'],
  'Programming language': prd?.value['Programming Language'],
  Approach: design?.value['Implementation approach'],
  Interfaces: design?.value['Data structures and interfaces'],
  'Call flow': design?.value['Program call flow'],
  API: task?.value['Full API spec'],
  'Shared knowledge': task?.value['Shared Knowledge'],
  Packages: task?.value['Required packages'],
  [sourceDir === '.' ? 'Files' : `Files, all in the folder ${sourceDir}`]: clip(
    asText(task?.value['Task list']),
    FILE_LIST_CHARS,
  ),
});

/** What a prompt about the whole project starts with. */
export const sharedDocuments = (project: Project, documents: Documents): string =>
  sectionsWithin(roomForDocuments(project), sharedTexts(project, documents));

const letters = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

/** The classes of a Mermaid diagram that are named like the file, and then those that its task names. */
function classesFor(diagram: string, name: string, description: string): string {
  const path = spelled(name);
  const own = [path, posix.basename(path)].flatMap((each) => [each, each.replace(/\.\w+$/, '')]).map(letters);
  const named = new Set(description.split(/[^\p{L}\p{N}_]+/u));
  const classes = diagram.split(/^(?=[ \t]*class[ \t])/m).map((text) => ({
    title: /^\s*class[ \t]+([\p{L}\p{N}_]+)/u.exec(text)?.[1],
    text: text.split(/(?<=\})\n/, 1)[0],
  }));
  const wanted = [
    ...classes.filter(({ title }) => title && own.includes(letters(title))),
    ...classes.filter(({ title }) => title && named.has(title)),
  ];
  return [...new Set(wanted)].map(({ text }) => text).join('\n');
}

/**
 * The documents for one file's prompt. `shared` is the same for every file, so that a provider can cache it. Cutting a
 * long diagram there would hide the later files' classes from them, so each file then gets its own `interfaces`.
 */
export function documentsForFile(
  project: Project,
  documents: Documents,
  name: string,
  description = '',
): { shared: string; interfaces?: string } {
  const room = roomForDocuments(project);
  const texts = sharedTexts(project, documents);
  const { Interfaces: diagram = '', ...others } = texts;
  if (diagram.length <= lengthToFit(Object.values(texts), room)) return { shared: sectionsWithin(room, texts) };
  return {
    shared: sectionsWithin(room, others),
    interfaces: clip(classesFor(diagram, name, description) || diagram, room / 2),
  };
}
