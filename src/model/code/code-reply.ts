import { posix } from 'node:path';
import { type ReplyText, unusable, wholeAnswer } from '../reasoning.ts';
import { chooseBlock } from './choose-block.ts';
import { refuseElision } from './elision.ts';
import { refuseExcerpt } from './excerpt.ts';
import { type Block, fencedBlocks } from './fences.ts';
import { withoutHeading } from './file-names.ts';
import { languageOf } from './languages.ts';
import { findMarker, labelledEdit, refuseMarkers } from './markers.ts';
import { isProse } from './prose.ts';
import { writtenLines } from './statements.ts';
import { isFileItself } from './unfenced.ts';

const MARKER_FILES = ['__init__.py', 'py.typed', '.gitkeep', '.keep', '.nojekyll'];

/** The file's exact text, with LF line ends. A reply that is cut, empty, ambiguous or elided is an `OutputError`. */
export function readCode(file: string, reply: ReplyText): string {
  return wholeFile(file, answerLines(reply), '');
}

export function answerLines(reply: ReplyText): string[] {
  const text = reply.text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  return wholeAnswer({ text, finish: reply.finish })
    .replace(/<\|(?:im_end|eot_id|endoftext|end)\|>\n?$/, '')
    .split('\n');
}

/** Lines that the `current` file has are never taken for a heading or a placeholder. */
export function wholeFile(file: string, answer: readonly string[], current: string): string {
  const blocks = (): Block[] => fencedBlocks(answer, languageOf(file) === 'markdown');
  const isFenced = !isFileItself(file, answer, blocks);
  const written = trimmed(file, isFenced ? fencedFile(file, blocks()) : answer);
  const lines = current.startsWith(`${written[0]}\n`) ? written : trimmed(file, withoutHeading(file, written));

  if (lines.length === 0) {
    if (MARKER_FILES.includes(posix.basename(file))) return '';
    throw unusable(`The reply has no code: its block for ${file} is empty. Write the whole file.`);
  }
  if (languageOf(file) !== 'diff' && /^(?:diff --git |--- \S.*\n\+\+\+ |@@ )/.test(lines.slice(0, 2).join('\n'))) {
    throw unusable(`The reply is a diff, which cannot be applied. Write the whole of ${file}.`);
  }
  const text = `${lines.join('\n')}\n`;
  refuseMarkers(file, text, current);
  refuseElision(file, lines, current);
  if (
    isProse(lines, languageOf(file), isFenced) &&
    !(isFenced && isProse(current.split('\n'), languageOf(file), true))
  ) {
    throw unusable(`The reply has no code for ${file}, only words. Write that file in one fenced block.`);
  }
  if (current.trim()) {
    if (isFenced) refuseEditsAround(file, answer, current, text);
    refuseExcerpt(file, current, text, isFenced);
  }
  return text;
}

/** A block between the markers or labels of an edit is one side of that edit, and not the file. */
function refuseEditsAround(file: string, answer: readonly string[], current: string, text: string): void {
  const [old, lines] = [writtenLines(current), writtenLines(text)];
  const isWhole = [old[0], old.at(-1)].every((line) => lines.includes(line ?? '')) && lines.length >= old.length / 2;
  // Beside the whole file, an edit only explains it, unless the fences were misread and its label is in the text.
  const marker = isWhole
    ? labelledEdit(writtenLines(answer.join('\n')), new Set(old))
    : findMarker('reply.txt', answer, current);
  if (marker === undefined || (isWhole && !lines.includes(marker))) return;
  throw unusable(
    `The line ${JSON.stringify(marker.slice(0, 80))} belongs to an edit that cannot be applied. Write the whole of ${file}.`,
  );
}

function fencedFile(file: string, blocks: readonly Block[]): readonly string[] {
  if (blocks.some((block) => !block.closed)) {
    throw unusable(
      `The reply is cut off: a code block is never closed. Write all of ${file}, in a fence that is longer than any inside it.`,
    );
  }
  return chooseBlock(file, blocks).lines;
}

function trimmed(file: string, lines: readonly string[]): readonly string[] {
  // A row of empty cells is a row.
  const isWritten = (line: string): boolean => line.trim() !== '' || (file.endsWith('.tsv') && line.includes('\t'));
  return lines.slice(Math.max(0, lines.findIndex(isWritten)), lines.findLastIndex(isWritten) + 1);
}
