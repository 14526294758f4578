import { type Block, fenceMark } from './fences.ts';
import { headingName } from './file-names.ts';
import { isDocument, languageOf } from './languages.ts';

const CHAT =
  /^(?:sure|certainly|of course|okay|sorry|unfortunately|here(?:'s| is| are)|below is|i(?:'m|'ve| am| can| cannot| can't| need| have| will| don't)|could you|let me know)\b|^(?:抱歉|对不起|好的|以下是|申し訳|lo siento|désolé|извините)/i;
const SOURCE_START =
  /^(?:#!|"""|'''|\/\*|(?:import|def|class|export|const|package|use) \w|import [{*]|from \S+ import |[\w.]+ = )/;

/** Whether the reply is the file itself, so that any fences in it are the file's own. */
export function isFileItself(file: string, lines: readonly string[], blocks: () => readonly Block[]): boolean {
  const written = lines.filter((line) => line.trim());
  const [first = '', last = ''] = [written[0], written.at(-1)];
  const language = languageOf(file);
  if (!first || CHAT.test(first) || /^\s*(?:```|~~~)/.test(first)) return false;
  const hasFence = lines.some(fenceMark);

  if (language === 'markdown' && hasFence) return !blocks().some((block) => wrapsDocument(file, lines, block));
  if (hasFence) return SOURCE_START.test(first) && !fenceMark(last) && !isSentence(last);
  if (isDocument(language)) return written.length > 1 || !isSentence(first);
  return !isSentence(first) && !isSentence(last);
}

function wrapsDocument(file: string, lines: readonly string[], block: Block): boolean {
  if (block.language && block.language !== 'markdown') return false;
  if (block.start > 20) return false;
  const before = lines.slice(0, block.start).filter((line) => line.trim() && !headingName(line, file));
  const titled = before.some((line) => /^(?:#|---)/.test(line));
  return block.language ? !titled || before.length === 1 : !titled && before.length <= 2;
}

function isSentence(line: string): boolean {
  const text = line.trimEnd();
  if (/[=;{}]/.test(text)) return false;
  return /^\p{Lo}/u.test(text) ? /[。？！：.?!]$/.test(text) : /^[¿¡]?\p{Lu}\S* /u.test(text) && /[.?!:]$/.test(text);
}
