import type { Project } from '../../../machines/software/types.ts';
import { showFiles } from '../prompt.ts';
import { readTexts, type TextFile } from './files.ts';
import { diffOf } from './snapshot.ts';

/** What the run did to these files, for a prompt: a new file whole, and any other as a diff unless it is `short`. */
export async function showChanges(
  project: Project,
  paths: readonly string[],
  room: number,
  linesAround: number,
  short = 0,
): Promise<string> {
  const texts = new Map(readTexts(project.dir, paths).map(({ path, text }) => [path, text]));
  const diff = project.job === 'build' ? '' : await diffOf(project, paths, linesAround);
  const patches = diff.replaceAll('\r\n', '\n').split(/^diff --git /m);
  const shown = paths.flatMap((path): TextFile[] => {
    const text = texts.get(path);
    const patch = patches.find((each) => each.startsWith(`a/${path} b/${path}\n`));
    const isWhole = project.job === 'build' || (patch && /^new file mode/m.test(patch));
    if (text !== undefined && (isWhole || text.length < short)) return [{ path, text }];
    const hunks = patch?.match(/^@@ [\s\S]*/m)?.[0];
    return hunks ? [{ path: `${path}, as a diff`, text: text === undefined ? 'The file is deleted.' : hunks }] : [];
  });
  return showFiles(shown, room);
}
