import type { Project } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { readText } from '../project/files.ts';
import { entries, git, literal } from '../project/git.ts';
import { spelled } from '../project/paths.ts';
import { isNamedLikeTest } from '../project/protection.ts';
import { isProse, isWorthReading, listFiles, listing } from '../project/search.ts';

const MAX_LINES = 250;
/** Of a longer file that is asked for with no range. */
const FIRST_LINES = 60;
const MAX_CHARS = 12_000;
const LINE_CHARS = 500;
const MAX_HITS = 30;
const HITS_A_FILE = 12;
const HIT_CHARS = 140;
const MORE_FILES = 8;

const cut = (line: string, limit: number): string =>
  line.length > limit ? `${line.slice(0, limit).replace(/\p{Surrogate}$/u, '')}…` : line;

export const numbered = (lines: readonly string[], first: number): string[] =>
  lines.map((line, at) => `${first + at}|${cut(line, LINE_CHARS)}`);

export const linesOf = (text: string): string[] => text.replace(/\n$/, '').split('\n');

const under = (folder: string, path: string): boolean =>
  folder === '.' || `${path}/`.startsWith(`${folder.replace(/\/$/, '')}/`);

const unreadable = (path: string): RolechartError =>
  new RolechartError('unreadable_file', `There is no ${path}, or it is ignored or secret.`);

export async function readRange(project: Project, given: string, from?: number, to?: number): Promise<string> {
  const path = spelled(given);
  const files = (await listFiles(project)).filter((file) => under(path, file));
  if (files.length === 0) throw unreadable(path);
  if (files[0] !== path) {
    const prefix = path === '.' ? 0 : path.replace(/\/?$/, '/').length;
    return listing(
      files.map((file) => file.slice(prefix)),
      2000,
    );
  }
  const lines = linesOf(readText(project.dir, path) ?? '');
  const first = Math.max(1, Math.floor(from ?? 1));
  const length = from === undefined && to === undefined && lines.length > MAX_LINES ? FIRST_LINES : MAX_LINES;
  const last = Math.min(to ?? lines.length, first + length - 1);
  let room = MAX_CHARS;
  const shown = numbered(lines.slice(first - 1, last), first).filter((line) => {
    room -= line.length + 1;
    return room >= 0;
  });
  if (shown.length === lines.length) return shown.join('\n');
  const range = shown.length > 0 ? `Lines ${first}-${first + shown.length - 1}` : 'No lines';
  return [...shown, `[${range} of ${lines.length}]`].join('\n');
}

/** Code comes before tests, and those before prose. */
const rank = (path: string): number => (isProse(path) || path.endsWith('.txt') ? 2 : Number(isNamedLikeTest(path)));

/** Git's complaint about a pattern is for the model. Any other fault of git ends the run. */
function unusablePattern(error: Error): Error {
  const [, reason] = error.message.split("In '-' at 1, ");
  return reason ? new RolechartError('bad_arguments', `The pattern cannot be used: ${reason}`) : error;
}

export async function searchFiles(project: Project, pattern: string, given = '.'): Promise<string> {
  const folder = spelled(given);
  const known = new Set((await listFiles(project)).filter((path) => under(folder, path) && isWorthReading(path)));
  if (known.size === 0) throw unreadable(folder);
  const grep = async (flag: string, paths: readonly string[]): Promise<string> => {
    const run = (syntax: string): Promise<string> =>
      git(
        project.dir,
        [
          'grep',
          '--untracked',
          '-Iz',
          '--no-color',
          '--no-full-name',
          '--no-column',
          syntax,
          flag,
          '-f',
          '-',
          '--',
          ...paths.map(literal),
        ],
        { answers: [1], input: pattern },
      );
    // Not every git is built with Perl's expressions, which are those that models write.
    return run('-P').catch((error) =>
      /LIBPCRE/.test(error.message) ? run('-E') : Promise.reject(unusablePattern(error)),
    );
  };
  const counts = [...(await grep('--count', [folder])).matchAll(/([^\0\n]+)\0(\d+)/g)]
    .map(([, path = '', count]) => ({ path, count: Number(count) }))
    .filter(({ path }) => known.has(path))
    .sort((a, b) => rank(a.path) - rank(b.path));
  if (counts.length === 0) return 'No match.';

  const total = counts.reduce((sum, { count }) => sum + count, 0);
  const share = counts.length === 1 || total <= MAX_HITS ? MAX_HITS : HITS_A_FILE;
  const shown: string[] = [];
  let room = MAX_HITS;
  while (room > 0 && counts.length > 0) {
    const { path, count } = counts.shift() as (typeof counts)[number];
    const hits = linesOf(await grep('--line-number', [path])).slice(0, Math.min(share, room));
    const lines = hits.map(entries).map(([, line, text = '']) => `${line}|${cut(text.trim(), HIT_CHARS)}`);
    shown.push(path, ...lines, ...(count > hits.length ? [`[${count - hits.length} more in this file]`] : []));
    room -= hits.length;
  }
  const rest = counts.slice(0, MORE_FILES).map(({ path, count }) => `${path} (${count})`);
  if (counts.length > MORE_FILES) rest.push(`${counts.length - MORE_FILES} other files`);
  return [...shown, ...(rest.length > 0 ? [`[More in ${rest.join(', ')}]`] : [])].join('\n');
}
