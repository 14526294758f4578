import { unusable } from '../reasoning.ts';
import { isDocument, type Language, languageOf } from './languages.ts';
import { quotedLines, writtenLines } from './statements.ts';

export const DIVIDER = '=======';
export const EDIT_FORM = `An edit is the line <<<<<<< SEARCH, the old lines, the line ${DIVIDER}, the new lines and the line >>>>>>> REPLACE.`;

const LONGEST_MARKER = 300;

/** Lines that mean something to an editing tool, and nothing in a program. */
const EDIT_MARKERS = [
  /^(?:<{5,}|>{5,}|\|{7})(?: ?[\w:]|$)|(?:<{3,} ?SEARCH|>{3,} ?REPLACE)\W{0,2}(?<!['"`,;)])$/,
  /^[-+=*<>]{2,} ?(?:SEARCH|REPLACE|ORIGINAL|UPDATED)(?: ?[<>]+)?$|^[<>]{3,} ?(?:search|replace)$/,
  /^\*{3} (?:(?:Begin|End) Patch|(?:Update|Add|Delete) File:|End of File)/,
  /^:(?:start|end)_line:|^<\/?(?:(?:old|new)_str(?:ing)?|replace_in_file|apply_diff|write_to_file|tool_call)>/,
];
const DIFF_MARKERS = [/^diff --git |^@@(?: |$)|^\+{3} \S+[./]\S|^\\ No newline at end of file/];

const OLD = '(?:search|find|original|old|before|current|remove|replace|change|from)';
const NEW = '(?:replace(?:ment|d)?|updated?|new|after|with|to|fixed|add|insert)';
const NOUN = '(?:[ _-]?(?:for|with|this|it|code|lines?|text|str|string|block|version|content))*';
const label = (word: string): RegExp => new RegExp(`^[^\\p{L}\\d]*${word}${NOUN}[^\\p{L}\\d]*$`, 'iu');
const key = (word: string): RegExp => new RegExp(`["'<]${word}${NOUN}(?:["']\\s?:|>)`, 'i');
const [OLD_LABEL, NEW_LABEL, OLD_KEY, NEW_KEY] = [label(OLD), label(NEW), key(OLD), key(NEW)];

/** Whether a line of equals signs belongs to the title above it. */
export const underlines = (title: string, language: Language | undefined): boolean =>
  isDocument(language) ? title.trim() !== '' : /^\s*\p{Lu}[\p{L} ]{2,8}$/u.test(title);

/** A format that has no name shows by its shape: a label, lines of the file, and a second label, which is returned. */
export function labelledEdit(lines: readonly string[], known: ReadonlySet<string>): string | undefined {
  let opener: string | undefined;
  let hasQuoted = false;
  for (const line of lines) {
    if (!/[\p{L}\d]/u.test(line) || (opener && /^(?:<\/|```)/.test(line))) continue;
    if (known.has(line)) hasQuoted = true;
    else if (line.length > LONGEST_MARKER) opener = undefined;
    else if (opener && hasQuoted && NEW_LABEL.test(line)) return line;
    else [opener, hasQuoted] = [OLD_LABEL.test(line) ? line : undefined, false];
  }
  return undefined;
}

/** A diff with no header: lines of the file behind a sign, or in a program, any line behind a plus. */
function signedLine(lines: readonly string[], known: ReadonlySet<string>, language?: Language): string | undefined {
  const fresh = lines.filter((line) => line.trim() && !known.has(line.trim()));
  const removed = fresh.find((line) => line.startsWith('-') && known.has(line.slice(1).trim()));
  const added = fresh.find((line) => /^\+(?!\+| ?\()/.test(line));
  if (language && !isDocument(language) && !['yaml', 'markup'].includes(language)) return removed ?? added;
  const isAllSigned = lines.every((line) => /^(?:[ +-]|$)/.test(line)) && lines.some((line) => line.startsWith(' '));
  if (language === 'markup' && added && /^\+\s*</.test(added)) return added;
  return (removed && added) ?? (isAllSigned && known.size > 0 ? (removed ?? added) : undefined);
}

/** The first line that belongs to a way of writing edits. What the `current` text has is the file's own. */
export function findMarker(file: string, lines: readonly string[], current: string): string | undefined {
  const language = languageOf(file);
  if (language === 'diff') return undefined;
  const known = new Set(writtenLines(current));
  const trimmed = lines.map((line) => line.trim());
  const quoted = quotedLines(lines, language);
  const own = [...known].filter((line) => line.length <= LONGEST_MARKER);
  const foreign = (markers: RegExp[]): RegExp[] => markers.filter((marker) => !own.some((line) => marker.test(line)));
  const [edits, diffs] = [foreign(EDIT_MARKERS), foreign(DIFF_MARKERS)];

  const isMarker = (line: string, at: number): boolean => {
    if (line.length > LONGEST_MARKER) return false;
    // A program about diffs has them in its strings, and a manual in its examples.
    if (edits.some((marker) => marker.test(line))) return !quoted.has(at) || known.size > 0;
    if (quoted.has(at)) return false;
    if (/^={5,9}$/.test(line)) {
      // reStructuredText puts such a line above a title too.
      if (language === 'text' && trimmed[at + 2] === line) return false;
      const title = lines[at - 1] ?? '';
      const isOwn = known.has(line) && current.includes(`${title}\n${lines[at]}`);
      return (
        !isOwn && (!underlines(title, language) || (known.has(title.trim()) && title.trim().length !== line.length))
      );
    }
    return diffs.some((marker) => marker.test(line));
  };
  const isData = (line: string): boolean => OLD_KEY.test(line) && !OLD_KEY.test(current);
  const unnumbered = trimmed.filter((line) => !known.has(line) && known.has(line.replace(/^\d+\s*[:|→\t ]\s*/, '')));
  const losesMost =
    new Set(trimmed.filter((line) => known.has(line) && /\w/.test(line))).size <
    own.filter((line) => /\w/.test(line)).length / 2;
  return (
    trimmed.find(isMarker) ??
    labelledEdit(trimmed, known) ??
    signedLine(
      lines.filter((_, at) => !quoted.has(at)),
      known,
      language,
    ) ??
    (losesMost && lines.some((line) => NEW_KEY.test(line)) ? trimmed.find(isData) : undefined) ??
    (losesMost && unnumbered.length > 1 ? unnumbered[0] : undefined)
  );
}

/** Throws an `OutputError` if the new text of a file has the marks of an edit or a diff, in any format. */
export function refuseMarkers(file: string, next: string, current: string): void {
  const marker = findMarker(file, next.split('\n'), current);
  if (marker === undefined) return;
  throw unusable(
    `The line ${JSON.stringify(marker.slice(0, 80))} belongs to a diff or an edit that cannot be applied, and must not reach ${file}. Give the text as it is to stand in the file.`,
  );
}
