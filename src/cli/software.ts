import { CAUSE, type SoftwareInput, type SoftwareOutput } from '../../machines/software/types.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import { demoModel } from '../software/demo.ts';
import type { SoftwareTeamOptions } from '../software/options.ts';
import { softwareTeam } from '../software/team.ts';
import type { Narrator } from './progress.ts';
import type { Prepared } from './recipe.ts';
import { counted, safeBlock, safeLine } from './terminal.ts';

const LISTED_FILES = 20;

const DOCUMENT_CAUSES: readonly string[] = [CAUSE.requirements, CAUSE.design, CAUSE.tasks];

/** The Engineer and QA report their own progress. */
const narrate: Narrator = (event) =>
  event.type === 'turn.ended' && event.status === 'replied' && DOCUMENT_CAUSES.includes(event.reply.cause)
    ? event.reply.content
    : undefined;

function summary({ changed, commit, tests, todos }: SoftwareOutput, dir: string, runsTests: boolean): string {
  const unlisted = changed.length - LISTED_FILES;
  const files = [...changed.slice(0, LISTED_FILES).map(safeLine), ...(unlisted > 0 ? [`and ${unlisted} more`] : [])];
  const untested = runsTests ? 'Give --test-command to run them.' : 'Give --run-tests or --test-command to run them.';
  return [
    '',
    commit ? `Committed ${counted(changed.length, 'file')} as ${commit.slice(0, 7)}:` : 'Nothing had to be changed.',
    ...files.map((file) => `  ${file}`),
    ...(todos.length > 0 ? [`${counted(todos.length, 'to-do')} left:`] : []),
    ...todos.map(({ file, todo }) => `  ${safeLine(file)}: ${safeBlock(todo, '    ')}`),
    ...(tests === 'passed' ? ['Tests: passed.'] : commit ? [`Tests: not run. ${untested}`] : []),
    `Repository: ${safeLine(dir)}`,
  ].join('\n');
}

export function prepareSoftware(options: SoftwareTeamOptions): Prepared {
  return {
    workflow: softwareTeam(options) as AnyWorkflow,
    narrate,
    remains: ({ dir }: SoftwareInput) => `What was written stays in ${safeLine(dir)}, uncommitted.`,
    report(output: SoftwareOutput, { dir }: SoftwareInput) {
      return { json: { dir, ...output }, text: summary(output, dir, Boolean(options.runTests)) };
    },
  };
}

export const prepareDemo = (): Prepared => ({ ...prepareSoftware({ runTests: true }), model: demoModel });
