import { isDocument, type Language } from './languages.ts';
import { statementsOf } from './statements.ts';

/** Languages in which a line of words is in order. */
const WORDY: readonly (Language | undefined)[] = [undefined, 'markup', 'php', 'sql', 'yaml', 'mermaid', 'diff'];
const TYPES_FIRST: readonly Language[] = ['c', 'csharp', 'java'];

const KEYWORD =
  /^(?:abstract|assert|async|await|case|class|const|declare|def|del|else|enum|export|for|from|function|global|if|import|interface|let|match|namespace|raise|return|throw|type|using|var|while|with|yield) /;
const CODE = /[=(){}[\]<>;:$"']|^(?:import|from|echo|package|FROM|pass)\b/;

/** A line that no program in this language would start at its margin. */
function isWords(line: string, language: Language | undefined): boolean {
  const text = line.slice(0, 300).replace(/^(?:#{1,6} |[-*] |\d+[.)] |\*\*|> )+/, '');
  if (language && TYPES_FIRST.includes(language) && /[;{}(),=]\s*(?:\/[/*].*)?$/.test(line)) return false;
  if (/^\p{Lo}[^=(]*$/u.test(text)) return true;
  if (/^(?:I|\p{Lu}[\p{Ll}'’]+),? (?!in |is not )[\p{L}`]|^\p{Lu}[\p{Ll} ]+(?:[.!]$|:?\*\*)/u.test(text)) return true;
  const hasKeywords = language === 'python' || language === 'script';
  return hasKeywords && /^\p{Ll}+ (?!in |is not |if |and |or )\p{Ll}+ \p{Ll}+/u.test(text) && !KEYWORD.test(text);
}

/**
 * Whether the lines talk about a file in place of being one. Inside a fence only the first statement is judged, since
 * a program may have text further down in ways that are not known here.
 */
export function isProse(lines: readonly string[], language: Language | undefined, isFenced: boolean): boolean {
  if (isDocument(language)) return false;
  const statements = statementsOf(lines, language);
  const [first] = statements;
  if (first === undefined) return !isFenced && language !== undefined;
  if (isFenced) {
    const isMarkup = language === 'markup' || language === 'php';
    if (WORDY.includes(language))
      return isMarkup && isWords(first, language) && !lines.some((line) => /[<{]/.test(line));
    return isWords(first, language);
  }
  const judged = language === 'markup' || language === 'php' ? [first] : statements;
  const isReport = /^\p{Lu}[\p{L} ]*: [^=]*$/u.test(first) && !WORDY.includes(language) && language !== 'make';
  if (isReport || judged.some((line) => isWords(line, language))) return true;
  if (language === undefined || language === 'shell') return language === 'shell' && !CODE.test(lines.join('\n'));
  return !statements.some((line) => CODE.test(line));
}
