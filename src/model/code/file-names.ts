import { commentsWithHash, languageOf } from './languages.ts';

const LONGEST_HEADING = 300;
const DECORATION = /^(?:[#*`\s]|\/[/*]|<!--|-- |\d+\. )+|(?:[*`"':：\s]|\*\/|-->)+$/g;
const CAPTION = /^[\p{L} ]{1,20}[:：][*`"'\s]*/u;

/** Whether a model that wrote `name` meant `file`. It may leave out folders, or add the project's own. */
export function isSameFile(name: string, file: string): boolean {
  const [a, b] = [name, file].map((path) => `/${path.replaceAll('\\', '/').replace(/^\.?\//, '')}`) as [string, string];
  return a.endsWith(b) || b.endsWith(a);
}

/** The file that a line names, when it says nothing else: `## Code: a.py`, `**a.py**`, `// a.js`. */
export function headingName(line: string, file: string): string | undefined {
  if (line.length > LONGEST_HEADING) return undefined;
  const name = line.replace(DECORATION, '').replace(CAPTION, '');
  if (isSameFile(name, file) && !/\s/.test(name.replace(file, ''))) return name;
  return /^[\p{L}\d_./\\-]+\.\w+$/u.test(name) && languageOf(name) ? name : undefined;
}

export function namesAnotherFile(line: string, file: string): boolean {
  const name = headingName(line, file);
  return name !== undefined && !isSameFile(name, file);
}

/** The words of a sentence that are file names. */
export function mentionedFiles(line: string, file: string): string[] {
  const words = line.slice(-LONGEST_HEADING).match(/[\w./\\-]+/g) ?? [];
  return words
    .map((word) => word.replace(/\.+$/, ''))
    .filter((word) => isSameFile(word, file) || (word.includes('.') && languageOf(word)));
}

/** Drops a first line that only announces the file. A comment that is valid where it stands is the file's own. */
export function withoutHeading(file: string, lines: readonly string[]): readonly string[] {
  const [first = '', second = ''] = lines;
  const name = headingName(first, file);
  if (name === undefined || !isSameFile(name, file)) return lines;
  const language = languageOf(file);
  const hash = commentsWithHash(language);
  const isComment = hash ? /^#(?!#)/.test(first) : /^(?:\/[/*]|<!--|--)/.test(first) && language !== 'json';
  const mustBeFirst = /^(?:#!|<\?)/.test(second);
  const listsItself = file.endsWith('ignore') && first === name;
  const isSetting = language === 'yaml' && /^\w+: /.test(first);
  if ((isComment && !mustBeFirst) || listsItself || isSetting) return lines;
  return lines.slice(1);
}
