import { type ReplyText, unusable } from '../reasoning.ts';
import { answerLines, wholeFile } from './code-reply.ts';
import { refuseElision } from './elision.ts';
import { dedent, fenceMark } from './fences.ts';
import { namesAnotherFile } from './file-names.ts';

const SEARCH = /^\s*<{3,9} ?SEARCH\s*$/i;
const REPLACE = /^\s*>{3,9} ?REPLACE\s*$/i;
const DIVIDER = '=======';
const FORM = `An edit is the line <<<<<<< SEARCH, the old lines, the line ${DIVIDER}, the new lines and the line >>>>>>> REPLACE.`;

// Each edit and each divider costs a search of the file.
const MAX_EDITS = 200;
const MAX_DIVIDERS = 9;

const LONG_FILE = 12;

/** The file's new text, from a reply with either exact edits or the whole file. `current` has LF ends and no BOM. */
export function readChange(file: string, current: string, reply: ReplyText): string {
  const lines = answerLines(reply);
  if (!holdsEdits(lines, current)) return refuseExcerpt(file, current, wholeFile(file, lines, current));

  const edits = editBlocks(file, lines);
  // With a line end on both sides, the first and the last line match like any other.
  const unended = current !== '' && !current.endsWith('\n');
  let text = `\n${current}${unended ? '\n' : ''}`;
  const replacements: string[][] = [];
  for (const [index, block] of edits.entries()) {
    const name = `edit ${index + 1} of ${file}`;
    const { search, replacement } = split(name, block, text);
    replacements.push(replacement);
    text = applied(name, text, search, replacement);
  }
  refuseElision(file, replacements.flat(), current);
  if (!text.trim() && current.trim()) throw unusable(`The edits leave ${file} empty. Keep what is still needed.`);
  return text.slice(1, unended ? -1 : undefined);
}

function holdsEdits(lines: readonly string[], current: string): boolean {
  const isMarker = (line: string): boolean => SEARCH.test(line) || REPLACE.test(line);
  const first = lines.findIndex(isMarker);
  if (first < 0) return false;
  // A file that is about edits has the markers too. Its whole text shows by its first line coming before them.
  const own = current.split('\n');
  return !(own.some(isMarker) && lines.slice(0, first).includes(own.find((line) => line.trim()) ?? ''));
}

/** The lines between each pair of markers. */
function editBlocks(file: string, lines: readonly string[]): string[][] {
  const blocks: string[][] = [];
  let open: { indent: number; lines: string[] } | undefined;
  let label = '';
  const half = (): Error => unusable(`Edit ${blocks.length + 1} of ${file} is incomplete. ${FORM}`);
  for (const line of lines) {
    if (SEARCH.test(line)) {
      if (open) throw half();
      if (namesAnotherFile(label, file)) throw unusable(`The reply edits another file. Give edits for ${file} only.`);
      open = { indent: line.indexOf('<'), lines: [] };
    } else if (REPLACE.test(line)) {
      if (!open) throw half();
      blocks.push(open.lines);
      open = undefined;
    } else if (open) open.lines.push(dedent(line, open.indent));
    else if (line.trim() && !fenceMark(line)) label = line;
  }
  if (open) throw half();
  if (blocks.length > MAX_EDITS) throw unusable(`There are more than ${MAX_EDITS} edits. Write ${file} whole instead.`);
  return blocks;
}

/** A document may underline a title with the same line, so the divider is the last one that ends text of the file. */
function split(name: string, block: readonly string[], text: string): { search: string; replacement: string[] } {
  const dividers = block.flatMap((line, at) => (line.trimEnd() === DIVIDER ? [at] : []));
  const before = (at: number): string => block.slice(0, at).join('\n');
  const at = dividers.slice(0, MAX_DIVIDERS).findLast((each) => text.includes(before(each))) ?? dividers[0];
  const stray = dividers.length > 1 && !text.includes(DIVIDER) && !/\.(?:md|rst|txt)$/.test(name);
  if (at === undefined || stray) throw unusable(`There must be one ${DIVIDER} line in ${name}. ${FORM}`);
  return { search: before(at), replacement: block.slice(at + 1) };
}

function applied(name: string, text: string, search: string, replacement: readonly string[]): string {
  const newLines = `\n${replacement.map((line) => `${line}\n`).join('')}`;
  if (!search.trim()) {
    if (!text.trim()) return newLines;
    throw unusable(`The search text of ${name} is empty. To add lines, search for a line next to them and repeat it.`);
  }
  const wholeLines = text.includes(`\n${search}\n`);
  const [old, fresh] = wholeLines ? [`\n${search}\n`, newLines] : [search, replacement.join('\n')];
  const at = text.indexOf(old);
  const quoted = `The search text of ${name}, which starts ${JSON.stringify(search.trim().split('\n', 1)[0]?.slice(0, 80))},`;
  if (at >= 0 && text.includes(old, at + 1)) {
    throw unusable(`${quoted} is in the file more than once. Add lines around it until it is unique.`);
  }
  if (at < 0 || splitsWord(text, at) || splitsWord(text, at + old.length)) {
    throw unusable(`${quoted} is not in the file. Copy whole lines exactly, with their indentation and comments.`);
  }
  return text.slice(0, at) + fresh + text.slice(at + old.length);
}

function splitsWord(text: string, at: number): boolean {
  return /^\w\w$/.test(text.slice(at - 1, at + 1));
}

/** Asked for a change, models often show only the function that they changed. Saving that would lose the rest. */
function refuseExcerpt(file: string, current: string, next: string): string {
  const written = (text: string): string[] => text.split('\n').flatMap((line) => line.trim() || []);
  const [old, lines] = [written(current), written(next)];
  const known = new Set(old);
  const startsMidway = known.has(lines[0] ?? '') && !lines.includes(old[0] ?? '');
  // A short file that is really new shares few lines with the old one.
  const isMostlyCopied = old.length >= LONG_FILE && lines.filter((line) => known.has(line)).length >= lines.length / 2;
  if ((startsMidway || isMostlyCopied) && lines.length < old.length / 2) {
    throw unusable(
      `The reply shows only a part of ${file}. Give the whole file, or edits. To remove that much, give edits. ${FORM}`,
    );
  }
  return next;
}
