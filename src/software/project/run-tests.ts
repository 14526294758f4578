import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Baseline, Project, TestCommand } from '../../../machines/software/types.ts';
import { withoutMiddle } from '../../model/shorten.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { type Outcome, runConfined, runShell, sandboxProblem, withoutSecrets } from '../sandbox/index.ts';
import { languageRunBy } from './test-command.ts';
import { detailsOf, failuresIn, newAmong } from './test-report.ts';

const MAX_OUTPUT = 4_000_000;
const REPORT_CHARS = 6000;
const REASON_CHARS = 500;
const SUMMARY_CHARS = 200;
const DETAILED_FAILURES = 3;
const NOT_FOUND = 127;

export interface Limits {
  timeoutMs: number;
  signal: AbortSignal;
}

export const shortened = (text: string, limit: number): string =>
  text.length > limit ? withoutMiddle(text, limit / 2, `\n[${text.length - limit} characters left out]\n`) : text;

/** Whether a model's command, which the user has allowed, runs in the sandbox. */
export const confinesModel = async ({ commands }: Project): Promise<boolean> =>
  commands === 'sandbox' || (commands === 'ask' && !(await sandboxProblem()));

/** Runs shell text in the project, with none of the user's secrets. `ending` says how it ended, in words. */
export async function runCommand(
  { dir, origin, sourceDir, allowHosts }: Project,
  { command, cwd }: TestCommand,
  { confined, ...limits }: Limits & { confined: boolean | undefined },
): Promise<Outcome & { ending: string }> {
  const environments = [cwd, '.'].map((folder) => join(dir, folder, '.venv/bin')).filter((path) => existsSync(path));
  const sources = [cwd, '.', sourceDir].flatMap((folder) => [join(dir, folder), join(dir, folder, 'src')]);
  const env = {
    PATH: [...(process.env.VIRTUAL_ENV ? [] : environments), process.env.PATH].join(delimiter),
    CI: '1',
    NO_COLOR: '1',
    // Python's cache goes by seconds and sizes, so it can hide a quick repair of the same length.
    PYTHONDONTWRITEBYTECODE: '1',
    // Or one file that cannot be imported would keep every other test from running.
    PYTEST_ADDOPTS: '--continue-on-collection-errors',
    PYTHONPATH: [...new Set(sources)].join(delimiter),
  };
  const options = { ...limits, cwd: join(dir, cwd), maxOutput: MAX_OUTPUT };
  const outcome = await (confined
    ? runConfined(command, { ...options, env, project: dir, origin, hosts: allowHosts })
    : runShell(command, { ...options, env: { ...withoutSecrets(process.env), ...env } }));
  return {
    ...outcome,
    // Without the folder's own path, a model names files as the project does.
    output: outcome.output.replaceAll(`file://${dir}/`, '').replaceAll(`${dir}/`, ''),
    ending: outcome.timedOut
      ? `was stopped after ${limits.timeoutMs / 1000} s`
      : `exited with ${outcome.exitCode ?? 'a signal'}`,
  };
}

export function listed(names: readonly string[], most: number): string {
  const rest = names.length - most;
  return [...names.slice(0, most).map((name) => name.slice(0, 200)), ...(rest > 0 ? [`and ${rest} more`] : [])].join(
    '\n',
  );
}

/** `known` are the tests that failed before the change. The report is about the others, if there are any. */
export async function runTests(
  project: Project,
  test: TestCommand,
  limits: Limits,
  known: readonly string[] = [],
): Promise<Baseline & { report: string; summary: string }> {
  const { command, script } = test;
  const confined = project.sandbox || (script !== undefined && (await confinesModel(project)));
  const { exitCode, timedOut, ending, output } = await runCommand(project, test, { ...limits, confined });
  // A script that the run wrote may name a runner that is not installed, which the Engineer can mend.
  if (exitCode === NOT_FOUND && script === undefined) {
    throw new RolechartError(
      'test_command',
      `The command "${command}" was not found.\n${shortened(output, REPORT_CHARS)}`,
    );
  }
  const passed = exitCode === 0 && !languageRunBy(command)?.ranNothing?.test(output);
  const failures = passed || timedOut ? undefined : failuresIn(output);
  const fresh = newAmong(failures ?? [], known);
  const shown = fresh.length > 0 ? fresh : (failures ?? []);
  const details = detailsOf(output, shown.slice(0, DETAILED_FAILURES));
  // A test file that crashed has its error outside the runner's account of it.
  const isEnough = details.length > 0 && !details.some((text) => text.includes("error: 'test failed'"));
  const text = isEnough
    ? [`Failed:\n${listed(shown, 10)}`, ...details.map((each) => shortened(each, 1000))].join('\n\n')
    : shortened(output, REPORT_CHARS);
  const reason = passed ? undefined : shortened(details[0] ?? output.slice(-REASON_CHARS), REASON_CHARS);
  // Runners end by counting what they ran.
  const summary = `\n${output}`.slice(-SUMMARY_CHARS).replace(/^.*\n/, '');
  return { passed, failures, reason, summary, report: `The test command ${ending}.\n\n${text}` };
}
