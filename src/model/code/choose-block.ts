import { posix } from 'node:path';
import { unusable } from '../reasoning.ts';
import type { Block } from './fences.ts';
import { headingName, isSameFile, mentionedFiles, namesAnotherFile } from './file-names.ts';
import { languageOf } from './languages.ts';

const USAGE =
  /\b(?:usage|output|prints|install|(?:to|can|then) (?:use|run|test|call)|(?:use|run|test|call|try) (?:it|this|them)|uso|utilisation|verwendung|ausgabe|salida|sortie)\b|использовани|вывод|запус|用法|使用(?:方法|示例|例)|运行|输出|使い方|実行|出力|사용|실행/i;
const EXAMPLE = /\b(?:examples?|e\.g|ejemplo|exemple|exemplo|esempio|beispiel)|пример|示例|例如|例子|예시|예제/i;
const MAX_BLOCKS = 100;

/** The block that is the file. Neither its place nor its size decides: a reply that leaves doubt is refused. */
export function chooseBlock(file: string, blocks: readonly Block[]): Block {
  if (blocks.length > MAX_BLOCKS) throw ambiguous(file, blocks.length);
  const language = languageOf(file);
  const mentions = (block: Block): string[] => mentionedFiles(`${block.label} ${block.info}`, file);
  const isNamed = (block: Block): boolean =>
    [...mentions(block), headingName(block.lines[0] ?? '', file)].some((name) => name && isSameFile(name, file));
  const says = (words: RegExp, { label }: Block): boolean =>
    words.test(mentionedFiles(label, file).reduce((rest, name) => rest.replace(name, ''), label));

  const possible = blocks.filter((block) => {
    const foreign = block.language && block.language !== language && block.language !== 'text';
    // Settings files and plain lists are often tagged as shell or YAML, for the colours.
    if (foreign && ((language && language !== 'text') || block.language === 'diff')) return false;
    const first = block.lines[0] ?? '';
    const headings = [block.label, block.info, first.startsWith('##') ? first : ''];
    return isNamed(block) || !headings.some((line) => namesAnotherFile(line, file));
  });

  const preferences: ((block: Block) => boolean)[] = [
    (block) => block.lines.some((line) => line.trim()),
    (block) => isNamed(block) || (mentions(block).length === 0 && !headingName(block.lines[0] ?? '', file)),
    (block) => block.language === language || (isNamed(block) && !block.language),
    (block) => !importsFile(block, file),
    (block) => !says(USAGE, block),
    (block) => !says(EXAMPLE, block),
  ];
  const rivals = preferences.reduce((left, prefer) => (left.some(prefer) ? left.filter(prefer) : left), possible);
  if (rivals.length === 0) throw unusable(`The reply has no code for ${file}. Write that file in one fenced block.`);

  const longest = rivals.reduce((a, b) => (textOf(b).length > textOf(a).length ? b : a));
  const whole = textOf(longest);
  // Excerpts of the file are no rivals to it, nor is the discussion that leads up to a block with its name.
  const yields = (block: Block): boolean =>
    whole.includes(textOf(block)) || (isNamed(longest) && !isNamed(block) && block.start < longest.start);
  if (!rivals.every(yields)) throw ambiguous(file, rivals.length);
  return longest;
}

function textOf(block: Block): string {
  return block.lines.join('\n').trim();
}

/** A file does not import itself, so this tells an example in any human language. */
function importsFile(block: Block, file: string): boolean {
  const { name } = posix.parse(file);
  return block.lines.some((line) => {
    const source = /(?:^from |^import (?=[\w.]+$)|\bfrom ['"](?=\.)|\brequire\(['"](?=\.))([\w./-]+)/.exec(line)?.[1];
    return source?.split(/[./]/).includes(name);
  });
}

function ambiguous(file: string, count: number): Error {
  return unusable(`The reply is ambiguous: ${count} code blocks could be ${file}. Give the whole file in exactly one.`);
}
