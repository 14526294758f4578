import { CAUSE, type SoftwareInput, type SoftwareOutput, type TestVerdict } from '../../machines/software/types.ts';
import type { ToolCall } from '../runtime/api/model.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { demoModel } from '../software/demo.ts';
import type { SoftwareTeamOptions } from '../software/options.ts';
import { softwareTeam } from '../software/team.ts';
import { optionsAsFlags } from './exit.ts';
import type { Narrator } from './progress.ts';
import type { Prepared } from './recipe.ts';
import { describeWait, hasColour, shownDiff, softwareQuestions } from './software-questions.ts';
import { counted, safeBlock, safeLine } from './terminal.ts';

type Output = SoftwareOutput<TestVerdict>;

const LISTED_FILES = 20;
const DIFF_LINES = 200;
const CALL_CHARS = 200;

const DOCUMENT_CAUSES: readonly string[] = [CAUSE.requirements, CAUSE.design, CAUSE.tasks];

function describeCall({ name, arguments: given }: Omit<ToolCall, 'echo'>): string {
  const { path, from, to, pattern, command } = Object(given);
  const words = [name, pattern, command, path && `${path}${from ? `:${from}-${to ?? ''}` : ''}`].filter(Boolean);
  return safeLine(words.join(' ')).slice(0, CALL_CHARS);
}

/** The Engineer and QA report their own progress. */
const narrate: Narrator = (event) => {
  if (event.type === 'tool.started') return describeCall(event.call);
  if (event.type === 'tool.ended' && event.error) return optionsAsFlags(`${event.name} failed: ${event.error.message}`);
  if (event.type === 'progress' && event.text !== optionsAsFlags(event.text)) return optionsAsFlags(event.text);
  return event.type === 'turn.ended' && event.status === 'replied' && DOCUMENT_CAUSES.includes(event.reply.cause)
    ? event.reply.content
    : undefined;
};

function diffLines({ diff, commit }: Output): string[] {
  const lines = diff ? shownDiff(diff, hasColour(process.stdout)).split('\n') : [];
  const rest = lines.length - DIFF_LINES;
  const whole = commit ? `git show ${commit.slice(0, 7)}` : 'git diff';
  return [
    ...lines.slice(0, DIFF_LINES),
    ...(rest > 0 ? [`[${counted(rest, 'more line')}: see ${whole}]`] : []),
    ...(diff ? [''] : []),
  ];
}

function testLines(
  { tests, changed, testsChanged, failedBefore }: Output,
  { runTests, testCommand }: SoftwareTeamOptions,
): string[] {
  const untested =
    runTests || testCommand
      ? 'Give --test-command to run them, unless a file was edited after they ran.'
      : 'Give --run-tests or --test-command to run them.';
  const verdicts = {
    passed: ['Tests: passed.'],
    'no-new-failures': [`Tests: no new failures. ${counted(failedBefore.length, 'test')} failed before.`],
    'not-run': changed.length > 0 ? [`Tests: not run. ${untested}`] : [],
  };
  return [
    ...(testsChanged.length > 0 ? [`Existing tests changed: ${safeLine(testsChanged.join(', '))}`] : []),
    ...verdicts[tests],
  ];
}

function summary(output: Output, dir: string, options: SoftwareTeamOptions, undo: string | undefined): string {
  const { changed, commit, todos } = output;
  const unlisted = changed.length - LISTED_FILES;
  const files = [...changed.slice(0, LISTED_FILES).map(safeLine), ...(unlisted > 0 ? [`and ${unlisted} more`] : [])];
  const count = counted(changed.length, 'file');
  const where = options.branch ? ` on ${safeLine(options.branch)}` : '';
  const uncommitted = changed.length > 0 ? `Changed ${count}, uncommitted:` : 'Nothing had to be changed.';
  return [
    '',
    // Whoever confirmed it has just read it.
    ...(options.confirm ? [] : diffLines(output)),
    commit ? `Committed ${count} as ${commit.slice(0, 7)}${where}:` : uncommitted,
    ...files.map((file) => `  ${file}`),
    ...(todos.length > 0 ? [`${counted(todos.length, 'to-do')} left:`] : []),
    ...todos.map(({ file, todo }) => `  ${safeLine(file)}: ${safeBlock(todo, '    ')}`),
    ...testLines(output, options),
    ...(undo && changed.length > 0 ? [`To undo it: ${undo}`] : []),
    `Repository: ${safeLine(dir)}`,
  ].join('\n');
}

export function prepareSoftware(options: SoftwareTeamOptions): Prepared {
  return {
    workflow: softwareTeam(options) as AnyWorkflow,
    narrate,
    ask: options.interactive || options.confirm ? softwareQuestions(options) : undefined,
    describeWait,
    remains: ({ dir }: SoftwareInput) => `What was written stays in ${safeLine(dir)}, uncommitted.`,
    report(output: Output, { dir }: SoftwareInput, undo) {
      // The stored result of an earlier release has none of these.
      const whole: Output = { diff: '', testsChanged: [], failedBefore: [], ...Object(output) };
      return { json: { dir, ...output }, text: summary(whole, dir, options, undo) };
    },
  };
}

export const prepareDemo = (): Prepared => ({ ...prepareSoftware({ runTests: true }), model: demoModel });
