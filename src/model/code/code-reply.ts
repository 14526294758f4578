import { posix } from 'node:path';
import { type ReplyText, unusable, wholeAnswer } from '../reasoning.ts';
import { chooseBlock } from './choose-block.ts';
import { refuseElision } from './elision.ts';
import { type Block, fencedBlocks } from './fences.ts';
import { withoutHeading } from './file-names.ts';
import { languageOf } from './languages.ts';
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
  const written = trimmed(isFileItself(file, answer, blocks) ? answer : fencedFile(file, blocks()));
  const lines = current.startsWith(`${written[0]}\n`) ? written : trimmed(withoutHeading(file, written));

  if (lines.length === 0) {
    if (MARKER_FILES.includes(posix.basename(file))) return '';
    throw unusable(`The reply has no code: its block for ${file} is empty. Write the whole file.`);
  }
  if (languageOf(file) !== 'diff' && /^(?:diff --git |--- \S.*\n\+\+\+ |@@ )/.test(lines.slice(0, 2).join('\n'))) {
    throw unusable(`The reply is a diff, which cannot be applied. Write the whole of ${file}.`);
  }
  refuseElision(file, lines, current);
  return `${lines.join('\n')}\n`;
}

function fencedFile(file: string, blocks: readonly Block[]): readonly string[] {
  if (blocks.some((block) => !block.closed)) {
    throw unusable(
      `The reply is cut off: a code block is never closed. Write all of ${file}, in a fence that is longer than any inside it.`,
    );
  }
  return chooseBlock(file, blocks).lines;
}

function trimmed(lines: readonly string[]): readonly string[] {
  const isWritten = (line: string): boolean => line.trim() !== '';
  return lines.slice(Math.max(0, lines.findIndex(isWritten)), lines.findLastIndex(isWritten) + 1);
}
