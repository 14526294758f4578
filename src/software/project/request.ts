import { readFileSync } from 'node:fs';
import type { Job } from '../../../machines/software/types.ts';
import { quoted } from '../sandbox/index.ts';

const MAX_EXAMPLES = 40;
const MAX_NAMED = 20;

const CODE = 'py|[cm]?[jt]s|[jt]sx|go|rs|java|kt|swift|rb|php|lua|sh|cs|cpp|[ch]|html|css|vue|svelte';
const NAME = String.raw`[\`'"]?[\w-][\w./-]{0,200}\.(?:${CODE})(?![\w/-]|\.\w)[\`'"]?`;
const LIST = `${NAME}(?:(?:,? and|,) ${NAME})*`;
const FILLER = String.raw`(?:(?:an?|the|new|one|single|\w+ (?=file|module|script))\s*|(?:files?|modules?|scripts?|called|named):?\s+){0,5}`;
const CREATED = new RegExp(String.raw`\b(?:write|create|add|make|implement)\s+${FILLER}(${LIST})`, 'gi');
const PLACED = new RegExp(String.raw`\b(?:called|named|in|into|(?:save|saved|it) as)\s+${FILLER}(${LIST})`, 'gi');
const LIBRARY =
  /^(?:node|next|nuxt|vue|react|express|three|chart|d3|p5|ember|backbone|alpine|pixi|phaser|nest|solid)\.js$/i;

/** The files of code that a request asks for by name. One that it only mentions, as an example or an input, is none. */
export function namedFiles(job: Job, request = ''): string[] {
  const prose = request.replace(/```[\s\S]*?```/g, '');
  // In a new folder nothing else can be meant by "in solution.py". In a bug report, nothing is asked for.
  const patterns = { build: [CREATED, PLACED], change: [CREATED], fix: [], implement: [] }[job];
  const names = patterns
    .flatMap((pattern) => [...prose.matchAll(pattern)])
    .filter(
      ({ index }) =>
        !/\b(?:not|never|no|don't|like|such as|e\.g\.|for example)\b[^.\n]*$/i.test(
          prose.slice(Math.max(0, index - 40), index),
        ),
    )
    .flatMap(([, list = '']) => list.match(new RegExp(NAME, 'gi')) ?? [])
    .map((name) => name.replace(/[`'"]/g, ''));
  return [...new Set(names)].filter((name) => !LIBRARY.test(name) && !name.includes('..')).slice(0, MAX_NAMED);
}

/** The command that runs a request's `>>>` examples against Python files, if there are both. */
export function examplesCommand(request: string, files: readonly string[]): string | undefined {
  const found = request.matchAll(/^[ \t]*>>> (.+(?:\n[ \t]*\.\.\. .*)*)((?:\n(?![ \t]*(?:>>>|"""|'''|```|$)).*)*)/gm);
  const examples = [...found]
    .filter(([whole]) => whole.length < 2000)
    .slice(0, MAX_EXAMPLES)
    .map(([, source = '', shown = '']) => [source.replace(/\n[ \t]*\.\.\. /g, '\n').trim(), shown.trim()]);
  const modules = files.filter((path) => path.endsWith('.py'));
  if (examples.length === 0 || modules.length === 0) return undefined;
  const script = readFileSync(new URL('./examples.py', import.meta.url), 'utf8');
  return quoted(['python3', '-c', script, JSON.stringify([modules, examples])]);
}
