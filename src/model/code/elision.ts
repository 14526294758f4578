import { unusable } from '../reasoning.ts';
import { fenceMark } from './fences.ts';
import { commentsWithHash, isDocument, type Language, languageOf } from './languages.ts';

const LONGEST_PLACEHOLDER = 200;

const PART =
  '(?:code|file|class(?:es)?|methods?|functions?|implementations?|imports|tests|logic|module|component|script|styles|routes|sections?|document|readme|contents?|config(?:uration)?)';
const OTHER = '(?:rest|remainder|remaining|other|existing|previous|original)';
const SAME = String.raw`(?:unchanged|unmodified|untouched|omitted|the same|as before|as above|as is|as (?:it|they) w\w+|here)`;
const STAYS = '(?:(?:is|are|remains?|stays?|go(?:es)?|left|kept) )?';

/** Comments that stand for code. Each is narrow, since ordinary comments use the same words. */
const PLACEHOLDERS = [
  String.raw`^(?:(?:keep|all|the|your) )*${OTHER} (?:\S+ ){0,3}${PART}(?: \S+){0,3}? ${STAYS}${SAME}(?: (?:as before|for brevity|from .*))?$`,
  String.raw`^(?:the )?(?:rest|remainder) of (?:the |your )?(?:\S+ )?${PART}$`,
  `^(?:keep |your )?(?:existing|previous|unchanged) code$|^(?:your )?code (?:goes )?here$`,
  `^(?:the )?(?:rest|remainder|everything else|${PART}) ${STAYS}(?:unchanged|omitted|the same|as before)$`,
  '(?:omitted|truncated|skipped|not shown) for brevity|^same (?:code |implementation )?as before$',
  '(?:其[余他它餘]|剩余|原有|现有).{0,8}(?:代码|代碼|方法|函数|部分|内容).{0,6}(?:不变|不變|省略|同上)|此处省略|以下省略',
  '(?:残り|他|既存)の.{0,8}(?:コード|メソッド).{0,8}(?:同じ|変更なし|省略|そのまま)|(?:나머지|기존) (?:코드|메서드).{0,8}(?:동일|생략|그대로)',
  '^(?:el |o |le |il )?rest[oe] d\\S+ (?:c[oó]digo|code|codice|archivo|arquivo|fichier)(?:$|.*(?:igual|sin cambios|inchang|inalterad|invariat|identique))',
  '^(?:der )?(?:rest\\b|restliche|übrige).*unverändert$|^остальн.*без изменений$',
].map((pattern) => new RegExp(pattern, 'i'));

const HINT = new RegExp(String.raw`\b(?:${OTHER}|(?!here)${SAME}|same|more|and so on|etc)\b`, 'i');

/** Refuses text with a placeholder in place of code. A line that `current` has too is the file's own. */
export function refuseElision(file: string, lines: readonly string[], current: string): void {
  const language = languageOf(file);
  const known = new Set(current.split('\n').map((line) => line.trim()));
  let inExample = false;
  const written = lines.flatMap((line) => line.trim() || []);
  for (const [at, line] of written.entries()) {
    if (language === 'markdown' && fenceMark(line)) inExample = !inExample;
    if (inExample || line.length > LONGEST_PLACEHOLDER || known.has(line)) continue;
    if (!isPlaceholder(line, language) && !(language === 'python' && emptiesBody(line, written[at - 1], known)))
      continue;
    throw unusable(
      `Part of ${file} is elided: the line ${JSON.stringify(line)} stands in for it. Write that part out in full.`,
    );
  }
}

/** Three dots are a real body in Python, but not for a function or a class that had another. */
function emptiesBody(line: string, before = '', known: ReadonlySet<string>): boolean {
  const heading = line === '...' ? before : /^(.*:) *\.{3}$/.exec(line)?.[1];
  return heading !== undefined && /^(?:async def|def|class) .*:$/.test(heading) && known.has(heading);
}

function isPlaceholder(line: string, language: Language | undefined): boolean {
  const plain = line.replaceAll('…', '...');
  // Alone on a line, it is a statement in Python, an end mark in YAML and a pause in prose.
  if (plain === '...') return Boolean(language) && !isDocument(language) && !['python', 'yaml'].includes(`${language}`);
  const remark = remarkOf(plain, language)?.replace(/^[\s([]+|[\s)\]]+$/g, '');
  if (!remark) return false;
  const words = remark.replace(/^[\s.([]+|[\s.。)\]]+$/g, '');
  const [leads, trails] = [remark.startsWith('...'), remark.endsWith('...')];
  if (leads && trails && (words || remark === '...')) return true;
  // With no space after it, an ellipsis may just carry on the sentence of an earlier comment.
  if (leads && (/^\.{3}\s/.test(remark) ? HINT.test(words) : words.search(HINT) === 0)) return true;
  if (trails && new RegExp(`^(?:the )?${OTHER} .*${PART}$`, 'i').test(words)) return true;
  return PLACEHOLDERS.some((pattern) => pattern.test(words));
}

/** The text of the line's comment, or the line itself if it is an aside. After a quote, it may be in a string. */
function remarkOf(line: string, language: Language | undefined): string | undefined {
  if (/^\.{3} |^[([].*[)\]]$/.test(line) && !/[,=;#'"`]|\w\(/.test(line)) {
    const isCode = /^\[\.{3}\w|^\(\.{3}\w/.test(line) || (language === 'python' && !HINT.test(line));
    return isCode ? undefined : line;
  }
  if (isDocument(language)) return /^<!--(.*)-->$/.exec(line)?.[1] ?? /^[*_]{1,3}([^*_]+)[*_]{1,3}$/.exec(line)?.[1];
  // Examples inside a comment are abridged on purpose.
  if (/^(?:\* |(?:#|\/\/) {3})/.test(line)) return undefined;
  const comment = /^[^'"`]*?(?:\/\/+|\/\*+|<!--|^--)(.*?)(?:\*\/.*|-->.*)?$/.exec(line)?.[1];
  return (commentsWithHash(language) ? /^[^'"`#]*#+(.*)$/.exec(line)?.[1] : undefined) ?? comment;
}
