import { unusable } from '../reasoning.ts';
import { fenceMark } from './fences.ts';
import { isDocument, languageOf } from './languages.ts';
import { EDIT_FORM } from './markers.ts';
import { statementsOf, writtenLines } from './statements.ts';

/** In characters. From here on, the prompt asks for edits. */
const LONG_FILE = 1500;
/** In lines. Fewer say too little about what a file was. */
const SOME_LINES = 6;
const MANY_LINES = 12;

const VERDICT =
  /^\W*(?:no (?:\w+ )?(?:change|edit|fix|modification)|nothing to|lgtm|unchanged|(?:the|this) (?:file|code) is)/i;

const definitions = (text: string): string[] => text.match(/\b(?:def|class|function|func|fn) \w+/g) ?? [];

/**
 * Asked for a change, models often show only the part that they changed, or say something about the file. Saving that
 * would lose the rest. This is also the last guard against a format for edits that nobody has seen yet.
 */
export function refuseExcerpt(file: string, current: string, next: string, isFenced: boolean): void {
  const [old, lines] = [writtenLines(current), writtenLines(next)];
  const known = new Set(old);
  const copied = lines.filter((line) => known.has(line)).length;
  const language = languageOf(file);
  const hasCode = (text: string): boolean => statementsOf(text.split('\n'), language).length > 0;

  // In a file of words, only a fence or the old text tells the file from a remark about it.
  const isWordy = !language || isDocument(language) || language === 'yaml';
  const introducesBlock = lines[0] !== old[0] && lines.some((line) => fenceMark(line) && !known.has(line));
  const isRemark = isWordy
    ? !isFenced && (copied < old.length / 3 || introducesBlock)
    : hasCode(current) && !hasCode(next);
  const isVerdict = copied === 0 && lines.length <= 2 && VERDICT.test(next);
  if (isRemark || isVerdict) throw unusable(`The reply has no code for ${file}. Write that file in one fenced block.`);
  if (lines.length >= old.length / 2) return;

  const keepsStart = lines.includes(old[0] ?? '');
  const defined = new Set(definitions(next));
  const keepsNames = defined.size > 0 && definitions(current).every((name) => defined.has(name));
  const isPart =
    current.length >= LONG_FILE ||
    (!keepsStart && (known.has(lines[0] ?? '') || (old.length >= SOME_LINES && !keepsNames))) ||
    (old.length >= MANY_LINES && copied >= lines.length / 2);
  if (isPart) {
    throw unusable(
      `The reply shows only a part of ${file}. Give the whole file, or edits. To remove that much, give edits. ${EDIT_FORM}`,
    );
  }
}
