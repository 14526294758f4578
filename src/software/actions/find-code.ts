import { z } from 'zod';
import type { EngineerTurn, Focus } from '../../../machines/software/engineer-context.ts';
import type { Project } from '../../../machines/software/types.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { readTexts, type TextFile } from '../project/files.ts';
import { guidesFor } from '../project/guides.ts';
import { spelled } from '../project/paths.ts';
import { excerpt, filesWith, isWorthReading, listFiles, listing, rankFiles, termsOf } from '../project/search.ts';
import { clip, instructions, paragraphs, sections, showFile } from '../prompt.ts';
import { briefing, documentsOf, io, requestOf, testFailureOf } from './common.ts';

const FIND_CODE = instructions('find-code');

const SMALL_REPOSITORY = 60;
const LIKELIEST = 8;
const HITS_A_SEARCH = 15;

const roomForCode = ({ limits }: Project): number => limits.promptChars / 2;

const topicOf = (scope: ActionScope): string => testFailureOf(scope) ?? requestOf(scope);

export function surveyCode(scope: ActionScope<EngineerTurn>): Promise<Focus & { complete: boolean }> {
  const { project, written } = scope.input.work;
  return io(scope, 'survey', async () => {
    const files = await listFiles(project);
    const ours = files.filter((path) => Object.hasOwn(written, path));
    const ranked = await rankFiles(project.dir, files, topicOf(scope));
    const likely = [...new Set([...ranked.slice(0, LIKELIEST), ...ours.slice(0, LIKELIEST)])];
    if (files.length > SMALL_REPOSITORY) return { search: [], read: likely, complete: false };

    const all = readTexts(project.dir, [...new Set([...likely, ...files.filter(isWorthReading)])]);
    const complete = all.reduce((sum, { text }) => sum + text.length, 0) <= roomForCode(project);
    return { search: [], read: complete ? all.map(({ path }) => path) : likely, complete };
  });
}

async function hits(dir: string, files: ReadonlySet<string>, text: string): Promise<string> {
  const wanted = text.toLowerCase();
  const named = [...files].filter((path) => path.toLowerCase().includes(wanted)).slice(0, HITS_A_SEARCH);
  const paths = await filesWith(dir, files, text);
  const lines = readTexts(dir, paths.slice(0, HITS_A_SEARCH)).flatMap(({ path, text: content }) =>
    content
      .split('\n')
      .flatMap((line, at) =>
        line.toLowerCase().includes(wanted) ? `${path}:${at + 1}: ${clip(line.trim(), 160)}` : [],
      )
      .slice(0, 3),
  );
  return [`${JSON.stringify(text)} is in ${paths.length} files.`, ...named, ...lines].join('\n');
}

/** The work, and as much of the repository as the Engineer has asked for and a prompt has room for. */
export async function repositoryView(scope: ActionScope<EngineerTurn>): Promise<string> {
  const { work, focus } = scope.input;
  const { dir, limits } = work.project;
  const files = await listFiles(work.project);
  const known = new Set(files);
  const terms = [...focus.search, ...termsOf(topicOf(scope))];

  const wanted = readTexts(
    dir,
    focus.read.filter((path) => known.has(path)),
  );
  let room = roomForCode(work.project);
  const fits = wanted.reduce((sum, { text }) => sum + text.length, 0) <= room;
  const shown: TextFile[] = [];
  for (const file of wanted) {
    if (!fits && room < Math.min(file.text.length, 500)) continue;
    const part = fits ? file : excerpt(file, terms, Math.min(room, roomForCode(work.project) / 2));
    shown.push(part);
    room -= part.text.length;
  }

  const searches = await Promise.all(focus.search.map((text) => hits(dir, known, text)));
  const shownPaths = new Set(shown.map(({ path }) => path));
  return paragraphs(
    briefing(scope, work.project, await documentsOf(work.project)),
    guidesFor(work.project, [...shownPaths]).text,
    sections({
      'Files of the repository': listing(files, limits.promptChars / 12),
      'Search results': clip(paragraphs(...searches), limits.promptChars / 12),
      Code: paragraphs(...shown.map(showFile)),
      'Not shown, for lack of room or because they cannot be read': focus.read
        .filter((path) => !shownPaths.has(path))
        .join('\n'),
      'The tests failed, and the work now is to make them pass': testFailureOf(scope),
    }),
  );
}

const Wishes = z.object({ search: z.array(z.string().max(200)).max(5), read: z.array(z.string()).max(8) });

export async function findCode(scope: ActionScope<EngineerTurn>): Promise<Focus> {
  const view = await io(scope, 'read', () => repositoryView(scope));
  const { search, read } = await scope.model.object(Wishes, view, { system: FIND_CODE });
  // To git, each line is a search of its own, and an empty one matches everything.
  return { search: search.map((text) => text.trim().split('\n')[0] ?? '').filter(Boolean), read: read.map(spelled) };
}
