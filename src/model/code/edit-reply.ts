import { type ReplyText, unusable } from '../reasoning.ts';
import { answerLines, wholeFile } from './code-reply.ts';
import { refuseElision } from './elision.ts';
import { fenceMark } from './fences.ts';
import { namesAnotherFile } from './file-names.ts';
import { isDocument, languageOf } from './languages.ts';
import { DIVIDER, EDIT_FORM, findMarker, refuseMarkers, underlines } from './markers.ts';

const SEARCH = /^\s*<{3,9} ?SEARCH\s*$/i;
const REPLACE = /^\s*>{3,9} ?REPLACE\s*$/i;

// Each edit and each divider costs a search of the file.
const MAX_EDITS = 200;
const MAX_DIVIDERS = 9;

interface Edit {
  search: readonly string[];
  replacement: readonly string[];
}

/** The lines between a pair of markers, and the white space before the first marker. */
interface EditBlock {
  indent: string;
  lines: string[];
}

/**
 * The file's new text, from a reply with either exact edits or the whole file. It is `current` itself if nothing
 * changes. `current` has LF ends and no BOM.
 */
export function readChange(file: string, current: string, reply: ReplyText): string {
  const lines = answerLines(reply);
  if (!holdsEdits(lines, current)) {
    const next = wholeFile(file, lines, current);
    // A fence cannot show how a file ends, so its last line ends are no change.
    return withoutLastEnds(next) === withoutLastEnds(current) ? current : next;
  }

  // With a line end on both sides, the first and the last line match like any other.
  const unended = current !== '' && !current.endsWith('\n');
  let text = `\n${current}${unended ? '\n' : ''}`;
  const replacements: (readonly string[])[] = [];
  for (const [index, block] of editBlocks(file, lines, current).entries()) {
    const name = `edit ${index + 1} of ${file}`;
    const edit = split(file, name, block, text);
    replacements.push(edit.replacement);
    text = applied(name, text, edit);
  }
  refuseElision(file, replacements.flat(), current);
  refuseMarkers(file, text, current);
  if (!text.trim() && current.trim()) throw unusable(`The edits leave ${file} empty. Keep what is still needed.`);
  return text.slice(1, unended ? -1 : undefined);
}

function withoutLastEnds(text: string): string {
  const lines = text.split('\n');
  return lines.slice(0, lines.findLastIndex((line) => line.trim()) + 1).join('\n');
}

function holdsEdits(lines: readonly string[], current: string): boolean {
  const isMarker = (line: string): boolean => SEARCH.test(line) || REPLACE.test(line);
  const first = lines.findIndex(isMarker);
  if (first < 0) return false;
  // A file that is about edits has the markers too. Its whole text shows by its first line coming before them.
  const own = current.split('\n');
  return !(own.some(isMarker) && lines.slice(0, first).includes(own.find((line) => line.trim()) ?? ''));
}

function editBlocks(file: string, lines: readonly string[], current: string): EditBlock[] {
  // By their text, so that an edit which a model says twice is made once.
  const blocks = new Map<string, EditBlock>();
  const between: string[] = [];
  let open: EditBlock | undefined;
  const half = (): Error => unusable(`Edit ${blocks.size + 1} of ${file} is incomplete. ${EDIT_FORM}`);
  for (const line of lines) {
    if (SEARCH.test(line)) {
      if (open) throw half();
      if (namesAnotherFile(between.at(-1) ?? '', file)) {
        throw unusable(`The reply edits another file. Give edits for ${file} only.`);
      }
      open = { indent: line.slice(0, line.indexOf('<')), lines: [] };
    } else if (REPLACE.test(line)) {
      if (!open) throw half();
      blocks.set(open.lines.join('\n'), open);
      open = undefined;
    } else if (open) open.lines.push(line);
    else if (line.trim() && !fenceMark(line)) between.push(line);
  }
  if (open) throw half();
  // Making only the edits that can be read would leave the change half done.
  const stray = between.find((line) => line.trim() === DIVIDER) ?? findMarker('reply.txt', between, current);
  if (stray) throw unusable(`The line ${JSON.stringify(stray.slice(0, 80))} is outside any edit. ${EDIT_FORM}`);
  if (blocks.size > MAX_EDITS) throw unusable(`There are more than ${MAX_EDITS} edits. Write ${file} whole instead.`);
  return [...blocks.values()];
}

const asLines = (lines: readonly string[]): string => `\n${lines.map((line) => `${line}\n`).join('')}`;

/** A document may underline a title with the same line, so the divider is the last one that ends text of the file. */
function split(file: string, name: string, { indent, lines: given }: EditBlock, text: string): Edit {
  const lines = given.map((line) => line.slice(indent.length));
  const dividers = lines.flatMap((line, at) => (line.trimEnd() === DIVIDER ? [at] : []));
  const at =
    dividers.slice(0, MAX_DIVIDERS).findLast((each) => text.includes(asLines(lines.slice(0, each)))) ?? dividers[0];
  const isIndented = given.every((line) => line.startsWith(indent) || !line.trim());
  if (!isIndented || (indent && text.includes(asLines(given.slice(0, at))))) {
    throw unusable(`It is unclear how the lines of ${name} are indented. Do not indent its markers.`);
  }

  const language = languageOf(file);
  const spare = dividers.filter((each) => each > (at ?? 0));
  const isNewTitle = (title = ''): boolean =>
    underlines(title, language) && title.trimEnd() !== DIVIDER && !text.includes(asLines([title]));
  if (
    at === undefined ||
    (spare.length > dividers.indexOf(at) && !spare.every((each) => isNewTitle(lines[each - 1])))
  ) {
    throw unusable(`There must be one ${DIVIDER} line in ${name}. ${EDIT_FORM}`);
  }
  const [search, replacement] = [lines.slice(0, at), lines.slice(at + 1)];
  const isFence = (line = ''): boolean => fenceMark(line) !== undefined;
  if (!isDocument(language) && !search.some(isFence) && (isFence(replacement[0]) || isFence(replacement.at(-1)))) {
    throw unusable(`There is a code fence inside ${name}. ${EDIT_FORM}`);
  }
  return { search, replacement };
}

/** Only whole lines match: after a part of one, the lines of the replacement would have the wrong indentation. */
function applied(name: string, text: string, { search, replacement }: Edit): string {
  const old = asLines(search);
  if (!old.trim()) {
    if (!text.trim()) return asLines(replacement);
    throw unusable(`The search text of ${name} is empty. To add lines, search for a line next to them and repeat it.`);
  }
  const at = text.indexOf(old);
  const quoted = `The search text of ${name}, which starts ${JSON.stringify(old.trim().split('\n', 1)[0]?.slice(0, 80))},`;
  if (at < 0) {
    throw unusable(`${quoted} is not in the file. Copy whole lines exactly, with their indentation and comments.`);
  }
  if (text.includes(old, at + 1)) {
    throw unusable(`${quoted} is in the file more than once. Add lines around it until it is unique.`);
  }
  return text.slice(0, at) + asLines(replacement) + text.slice(at + old.length);
}
