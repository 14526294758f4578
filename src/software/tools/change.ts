import { structuredPatch } from 'diff';
import type { News } from '../../../machines/software/investigate.ts';
import { versionIn, type Work } from '../../../machines/software/types.ts';
import { refuseElision } from '../../model/code/elision.ts';
import { refuseExcerpt } from '../../model/code/excerpt.ts';
import { refuseMarkers } from '../../model/code/markers.ts';
import { OutputError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { io } from '../actions/common.ts';
import { madeTask, updateAfter, withLeave } from '../actions/watch-files.ts';
import { openFile, plain, readText, saveFile } from '../project/files.ts';
import { safePath } from '../project/paths.ts';
import { admitted, assertKeepsTests, assertNotWeakened, assertWritable } from '../project/protection.ts';
import { textIn } from '../project/snapshot.ts';
import { linesOf, numbered } from './look.ts';

const SHOWN_LINES = 6;

const unusable = (message: string): OutputError => new OutputError('invalid_output', message);

/** A change to a file's text: the new text, and what the model is told. */
export type Revision = (path: string, text: string | null) => { next: string; told: string };

export const replacing =
  (given: string, replacement: string): Revision =>
  (path, text) => {
    const [old, fresh] = [plain(given), plain(replacement)];
    if (text === null) throw unusable(`There is no ${path}. Use write for a new file.`);
    const at = text.indexOf(old);
    if (at < 0) throw unusable(`"old" is not in ${path}. Copy it exactly, without line numbers.`);
    if (text.includes(old, at + 1)) throw unusable(`"old" is in ${path} more than once. Add the lines around it.`);
    refuseElision(path, fresh.split('\n'), text);
    const next = text.slice(0, at) + fresh + text.slice(at + old.length);
    const [was, now] = [linesOf(text), linesOf(next)];
    const first = Math.max(
      0,
      now.findIndex((line, index) => line !== was[index]),
    );
    const last = now.findLastIndex((line, index) => line !== was[index + was.length - now.length]);
    const lines = numbered(now.slice(first, Math.max(first, last) + 1), first + 1);
    // The model has just written them, so a long run is shown by its ends.
    const shown = lines.length > SHOWN_LINES ? [...lines.slice(0, 2), '…', ...lines.slice(-2)] : lines;
    return { next, told: shown.join('\n') };
  };

export const overwriting =
  (content: string): Revision =>
  (path, text) => {
    const next = plain(content).replace(/[^\n]$/, '$&\n');
    const lines = linesOf(next);
    refuseElision(path, lines, text ?? '');
    if (text) refuseExcerpt(path, text, next, true);
    return { next, told: 'Written.' };
  };

/** Reading and saving are two steps, so that an edit which a crash cut short is never applied twice. */
export async function changeFile(
  scope: Scope,
  given: Work,
  request: string,
  name: string,
  revise: Revision,
): Promise<News> {
  const { project } = given;
  const path = safePath(name);
  const change = async (): Promise<string> => {
    await assertWritable(project, [path]);
    const text = readText(project.dir, path) ?? '';
    const { hunks } = structuredPatch(path, path, text, revise(path, text).next, '', '', { context: 3 });
    return hunks.map(({ lines }) => lines.join('\n')).join('\n…\n');
  };
  const work = await withLeave(scope, given, request, [{ path, change }]);
  // Not thrown, so that the answer is kept and the question is not asked again.
  if (work.answers?.[`test ${path}`] === false) {
    return { text: `The user has not allowed changes to ${path}.`, update: { answers: work.answers } };
  }
  const { task, next, told } = await io(scope, 'read', async () => {
    await assertWritable(project, [path]);
    const { text, version } = openFile(project, path, versionIn(work.written, path));
    const task = admitted(work, request, { ...madeTask(work, path), base: version }, text !== null);
    const revised = revise(path, text);
    if (revised.next === text) throw unusable('That changes nothing.');
    refuseMarkers(path, revised.next, text ?? '');
    if (text !== null) assertKeepsTests(project, path, text, revised.next);
    if (task.isKept) assertNotWeakened(path, (await textIn(project, path)) ?? '', revised.next);
    return { task, ...revised };
  });
  const version = await io(scope, 'save', () => saveFile(project, path, next, task.base));
  return { text: told, tasks: [task], update: updateAfter(work, [task], { [path]: version }) };
}
