import { posix } from 'node:path';
import type { Project } from '../../../machines/software/types.ts';
import { clip } from '../prompt.ts';
import { isTeamFile } from './documents.ts';
import type { TextFile } from './files.ts';
import { entries, git } from './git.ts';
import { isBinaryName, isEnvFile } from './paths.ts';
import { isInstalled } from './snapshot.ts';

const MAX_TERMS = 12;
const INNER_FOLDERS = 12;
const LINES_AROUND = 15;

const isLockFile = (path: string): boolean => /(?:\.lock|-lock\.(?:json|yaml)|go\.sum|\.min\.js|\.map)$/.test(path);

/** Every file that a prompt may name or show: tracked or not, but never ignored, and never an environment file. */
export async function listFiles({ dir, id }: Project): Promise<string[]> {
  const list = async (...flags: string[]): Promise<string[]> =>
    entries(await git(dir, ['ls-files', '-z', '--exclude-standard', ...flags]));
  const [all, ...barred] = await Promise.all([
    list('--cached', '--others'),
    list('--cached', '--ignored'),
    list('--deleted'),
  ]);
  const hidden = new Set(barred.flat());
  return [...new Set(all)]
    .filter((path) => !hidden.has(path) && !isEnvFile(path) && !isInstalled(path) && !(id !== null && isTeamFile(path)))
    .sort();
}

export const isProse = (path: string): boolean => /\.(?:mdx?|rst|adoc)$/.test(path);

export const isWorthReading = (path: string): boolean => !isLockFile(path) && !isBinaryName(path);

/** Those of `files` that have the text, in any letter case. */
export async function filesWith(dir: string, files: ReadonlySet<string>, text: string): Promise<string[]> {
  const flags = [
    '--untracked',
    '-I',
    '--ignore-case',
    '--fixed-strings',
    '--files-with-matches',
    '-z',
    '--no-full-name',
  ];
  const found = await git(dir, ['grep', ...flags, '--no-color', '-f', '-'], { answers: [1], input: text });
  return entries(found).filter((path) => files.has(path) && isWorthReading(path));
}

/** The words of a request that are likeliest to be in the code: those shaped like names first, then the longest. */
export function termsOf(request: string): string[] {
  const words = request.match(/[\p{L}\p{N}_]{3,80}/gu) ?? [];
  const weight = (word: string): number => Math.min(word.length, 12) + (/\p{Ll}\p{Lu}|_|\p{L}\d/u.test(word) ? 20 : 0);
  const ranked = [...new Set(words)].sort((a, b) => weight(b) - weight(a));
  return [...new Set(ranked.map((word) => word.toLowerCase()))].slice(0, MAX_TERMS);
}

/** The files that have something to do with a request, the likeliest first. A rare word counts for more. */
export async function rankFiles(dir: string, files: readonly string[], request: string): Promise<string[]> {
  const scores = new Map<string, number>();
  const credit = (paths: readonly string[], weight: number): void => {
    const rarity = Math.log(1 + files.length / paths.length);
    for (const path of paths) scores.set(path, (scores.get(path) ?? 0) + weight * rarity);
  };
  const readable = files.filter(isWorthReading);
  const mentioned = new Set(request.split(/[^\p{L}\p{N}_.@-]+/u).map((word) => word.replace(/\.$/, '')));
  const named = readable.filter((path) => mentioned.has(posix.basename(path)));
  credit(named, 4);
  credit(
    named.filter((path) => request.includes(path)),
    8,
  );

  const known = new Set(files);
  const terms = termsOf(request);
  const matches = await Promise.all(terms.map((term) => filesWith(dir, known, term)));
  for (const [index, term] of terms.entries()) {
    credit(matches[index] ?? [], 1);
    credit(
      readable.filter((path) => path.toLowerCase().includes(term)),
      1.5,
    );
  }
  return [...scores].sort(([, a], [, b]) => b - a).map(([path]) => path);
}

/** Every path if there is room, and otherwise the top folders, each with its number of files and its own folders. */
export function listing(files: readonly string[], room: number): string {
  const whole = files.join('\n');
  if (whole.length <= room) return whole;
  const folders = new Map<string, { count: number; inner: Set<string> }>();
  for (const [top = '', ...rest] of files.filter((path) => path.includes('/')).map((path) => path.split('/'))) {
    const { count, inner } = folders.get(top) ?? { count: 0, inner: new Set<string>() };
    if (rest.length > 1 && !top.startsWith('.')) inner.add(`${rest[0]}/`);
    folders.set(top, { count: count + 1, inner });
  }
  const lines = [...folders].map(([name, { count, inner }]) =>
    [`${name}/ (${count})`, ...[...inner].slice(0, INNER_FOLDERS), ...(inner.size > INNER_FOLDERS ? ['…'] : [])].join(
      ' ',
    ),
  );
  return clip([...lines, ...files.filter((path) => !path.includes('/'))].join('\n'), room);
}

/** Of a file that is too long, the lines around the terms. Rare terms come first. */
export function excerpt({ path, text }: TextFile, terms: readonly string[], room: number): TextFile {
  if (text.length <= room) return { path, text };
  const lines = text.split('\n');
  const lowered = lines.map((line) => line.toLowerCase());
  const matches = terms.map((term) => lowered.flatMap((line, at) => (line.includes(term.toLowerCase()) ? at : [])));
  const kept = new Set<number>();
  let left = room;
  for (const centre of [...matches.sort((a, b) => a.length - b.length).flat(), 0]) {
    for (
      let at = Math.max(0, centre - LINES_AROUND);
      at <= centre + LINES_AROUND && at < lines.length && left > 0;
      at++
    ) {
      if (!kept.has(at)) left -= (lines[at]?.length ?? 0) + 1;
      kept.add(at);
    }
  }
  const shown = lines.flatMap((line, at) =>
    kept.has(at) ? line : at === 0 || kept.has(at - 1) ? '[lines left out]' : [],
  );
  return { path, text: clip(shown.join('\n'), room + 1000) };
}
