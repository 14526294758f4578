import { fenceMark } from './fences.ts';
import { commentsWithHash, type Language } from './languages.ts';

/** What opens and closes text of several lines. */
function quotesOf(language: Language | undefined): RegExp | undefined {
  if (language === 'markdown') return /^\s*(?:```|~~~)/g;
  if (language === 'script' || language === 'go') return /(?<!\\)`|^\s*\/\*|\*\/\s*$/g;
  if (language === 'text' || language === 'json') return undefined;
  return commentsWithHash(language) ? /"""|'''/g : /"""|^\s*\/\*|\*\/\s*$|<!--|-->/g;
}

/** The lines that start inside a string, a comment or an example that is closed again. There, anything may stand. */
export function quotedLines(lines: readonly string[], language: Language | undefined): Set<number> {
  const quotes = quotesOf(language);
  const quoted = new Set<number>();
  let open: number | undefined;
  for (const [at, line] of lines.entries()) {
    if (!quotes || (line.match(quotes)?.length ?? 0) % 2 === 0) continue;
    if (language !== 'markdown' && open === undefined && (fenceMark(line) || isComment(line, language))) {
      if (!/^\s*(?:\/\*|<!--)/.test(line)) continue;
    }
    for (let inside = (open ?? at) + 1; inside <= at; inside++) quoted.add(inside);
    open = open === undefined ? at : undefined;
  }
  return quoted;
}

const isComment = (line: string, language: Language | undefined): boolean =>
  (commentsWithHash(language) ? /^\s*#/ : /^\s*(?:\/[/*]|<!--|--(?:\s|$))/).test(line);

/** The lines that are neither blank, nor a comment, nor inside a string. */
export function statementsOf(lines: readonly string[], language: Language | undefined): string[] {
  const quoted = quotedLines(lines, language);
  return lines.filter((line, at) => line.trim() && !quoted.has(at) && !isComment(line, language));
}

/** The lines that are not blank, trimmed. */
export const writtenLines = (text: string): string[] => text.split('\n').flatMap((line) => line.trim() || []);
