import { readFileSync } from 'node:fs';
import type { Project } from '../../machines/software.ts';
import type { Documents } from './project/documents.ts';
import type { TextFile } from './project/files.ts';
import { asText, fenced } from './project/format.ts';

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
function fairShare(texts: readonly string[], room: number): number {
  const lengths = texts.map(({ length }) => length).sort((a, b) => a - b);
  let left = room;
  for (const [index, length] of lengths.entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return room;
}

export function sectionsWithin(room: number, texts: Record<string, string | undefined>): string {
  const share = fairShare(
    Object.values(texts).map((text) => text ?? ''),
    room,
  );
  return sections(Object.fromEntries(Object.entries(texts).map(([title, text]) => [title, clip(text ?? '', share)])));
}

export const showFile = ({ path, text }: TextFile): string => `## ${path}\n\n${fenced(text)}`;

const LEAST_SHOWN = 500;

/** The first files matter most: those for which too little room is left are not shown. */
export function showFiles(files: readonly TextFile[], room: number): string {
  const shown = files.slice(0, Math.max(1, Math.floor(room / LEAST_SHOWN)));
  const share = fairShare(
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

/** What every file's prompt starts with. It is the same for all, so that a provider can cache it. */
export function sharedDocuments({ limits, sourceDir }: Project, { prd, design, task }: Documents): string {
  return sectionsWithin(Math.max(3000, limits.promptChars / 6), {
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
}
