import { unusable } from '../reasoning.ts';
import { type Language, languageOf } from './languages.ts';

export interface Block {
  /** What follows the opening fence: a language, and perhaps a file name. */
  readonly info: string;
  readonly language: Language | undefined;
  /** The last line of prose before it. */
  readonly label: string;
  /** The index of the opening fence's line. */
  readonly start: number;
  readonly lines: readonly string[];
  readonly closed: boolean;
}

interface Fence {
  readonly at: number;
  readonly indent: number;
  readonly mark: string;
  readonly info: string;
}

export function fenceMark(line: string): string | undefined {
  const text = line.trimStart();
  const mark = /^(?:`{3,}|~{3,})/.exec(text)?.[0];
  return mark && !text.includes('`', mark.length) ? mark : undefined;
}

export function dedent(line: string, width: number): string {
  return line.slice(Math.min(width, line.length - line.trimStart().length));
}

/**
 * The outermost fenced blocks. A Markdown parser would end a block at the first inner fence, but models nest fences
 * of the same length.
 */
export function fencedBlocks(lines: readonly string[], fileIsMarkdown: boolean): Block[] {
  const fences = lines.flatMap((line, at): Fence[] => {
    const mark = fenceMark(line);
    if (!mark) return [];
    const indent = line.indexOf(mark);
    return [{ at, indent, mark, info: line.slice(indent + mark.length).trim() }];
  });

  const blocks: Block[] = [];
  let proseStart = 0;
  for (let index = 0; index < fences.length; index++) {
    const { at, indent, info } = fences[index] as Fence;
    const language = languageOf(info.split(/[\s:{,]/, 1)[0] ?? '');
    index = closerIndex(lines, fences, index, language ? language === 'markdown' : fileIsMarkdown);
    const end = fences[index]?.at;
    blocks.push({
      info,
      language,
      label: lines.slice(proseStart, at).findLast((line) => line.trim()) ?? '',
      start: at,
      lines: lines.slice(at + 1, end).map((line) => dedent(line, indent)),
      closed: end !== undefined,
    });
    proseStart = (end ?? lines.length) + 1;
  }
  // One closing fence too many opens nothing.
  return blocks.filter((block) => block.closed || block.info || block.lines.some((line) => line.trim()));
}

function closerIndex(lines: readonly string[], fences: readonly Fence[], from: number, markdown: boolean): number {
  const opener = fences[from] as Fence;
  let depth = 0;
  let quotes = 0;
  for (let index = from + 1; index < fences.length; index++) {
    const fence = fences[index] as Fence;
    quotes += tripleQuotes(lines.slice((fences[index - 1] as Fence).at + 1, fence.at));
    if (!fence.mark.startsWith(opener.mark) || fence.indent > opener.indent + 3) continue;
    if (fence.info) depth++;
    else if (depth > 0) depth--;
    else {
      // A bare fence can only open an inner block if one fence is left to close that, and one for the outer.
      const next = fences[index + 1];
      if (!next || next.info || next.mark !== fence.mark || !fences[index + 2]) return index;
      const hugsText = next.at > fence.at + 1 && Boolean(lines[fence.at + 1]?.trim());
      if (markdown ? hugsText || /^(?:$|#)|[:：]$/.test(lines[fence.at - 1]?.trim() ?? '') : quotes % 2 === 1) depth++;
      else if (hugsText && opener.info && !introduces(lines[next.at - 1] ?? '')) {
        throw unusable('The reply is ambiguous: it is unclear which fence ends the file. Use a longer outer fence.');
      } else return index;
    }
  }
  return fences.length;
}

function tripleQuotes(lines: readonly string[]): number {
  return lines.join('\n').match(/"""|'''/g)?.length ?? 0;
}

function introduces(line: string): boolean {
  return /^(?:$|#|\*\*)|[:：.。]$/.test(line.trim());
}
