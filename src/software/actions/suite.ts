import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import type { Suite, TestRun } from '../../../machines/software/qa-context.ts';
import { type Baseline, keyOf, type Project, type TestCommand, type Work } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { timed } from '../project/command-times.ts';
import { isNamedLikeTest } from '../project/protection.ts';
import { type Limits, listed, runCommand, runTests, shortened } from '../project/run-tests.ts';
import { listFiles } from '../project/search.ts';
import { takeSnapshot, withOldCode } from '../project/snapshot.ts';
import { rootTestCommand, testCommandsFor } from '../project/test-command.ts';
import { newAmong } from '../project/test-report.ts';
import { rewrittenBy } from '../project/write-log.ts';
import { paragraphs } from '../prompt.ts';
import { allows, io } from './common.ts';
import { watchingFiles } from './watch-files.ts';

export const NO_COMMAND = 'No test command is known for these files, so no tests are run. Give one to run them.';

const MANIFEST =
  /^(?:package\.json|pyproject\.toml|setup\.(?:py|cfg)|requirements.*\.txt|go\.mod|Cargo\.toml|Gemfile)$/;

export const limitsOf = ({ testTimeoutMs = 300_000 }: Project, { signal }: Scope): Limits => ({
  timeoutMs: testTimeoutMs,
  signal,
});

const checkOf = ({ checkCommand }: Project): TestCommand[] =>
  checkCommand ? [{ command: checkCommand, cwd: '.' }] : [];

const countOf = (tests: readonly string[]): string => `${tests.length} ${tests.length === 1 ? 'test' : 'tests'}`;

/** The commands that test these files. A script that the run wrote is a model's command, and needs the same leave. */
export async function chooseSuite(scope: Scope, work: Work, files: readonly string[]): Promise<Suite> {
  const { project } = work;
  const answers = { ...work.answers };
  const commands: TestCommand[] = [];
  const choices = project.runTests ? await io(scope, 'choose', () => testCommandsFor(work, files)) : [];
  for (const { otherwise, ...test } of choices) {
    const { script, cwd } = test;
    const question = `script ${cwd}: ${script}`;
    if (script !== undefined && answers[question] === undefined) {
      answers[question] =
        project.commands === 'ask' ? await allows(scope, 'test-script', { script, cwd }) : project.commands !== 'off';
      if (project.commands === 'off') {
        scope.progress(`The test script "${script}" was written in this run, so it needs the option commands.`);
      }
    }
    const chosen = script === undefined || answers[question] ? test : otherwise;
    if (chosen) commands.push(chosen);
  }
  return { commands, answers };
}

/** For a run that has changed nothing yet. */
export async function rootSuite(scope: Scope, { project, answers }: Work): Promise<Suite> {
  const test =
    project.runTests && (await io(scope, 'choose', async () => rootTestCommand(project, await listFiles(project))));
  return { commands: test ? [test] : [], answers };
}

const runSetup = (scope: Scope, project: Project): Promise<string | undefined> =>
  io(scope, 'setup', async (inner) => {
    const setup = { command: project.setupCommand as string, cwd: '.' };
    const options = { ...limitsOf(project, inner), confined: project.sandbox };
    const { exitCode, ending, output } = await timed(project, () => runCommand(project, setup, options));
    return exitCode === 0 ? undefined : `The setup command ${ending}.\n\n${shortened(output, 3000)}`;
  });

/** A command that is not there yet may be one that the change adds. */
const outcomeOf = (project: Project, test: TestCommand, scope: Scope): Promise<Baseline> =>
  runTests(project, test, limitsOf(project, scope)).then(
    ({ passed, failures, reason }) => ({ passed, failures, reason }),
    (error) => {
      if (error.code !== 'test_command') throw error;
      return { passed: false, reason: error.message.split('\n', 1)[0] };
    },
  );

/** Runs a command on a copy of the old code, with today's text of the files in `keeping`. */
export const onOldCode = (scope: Scope, project: Project, test: TestCommand, keeping: readonly string[] = []) =>
  io(
    scope,
    'old code',
    (inner): Promise<Baseline> =>
      withOldCode(project, keeping, async (dir) =>
        existsSync(join(dir, test.cwd))
          ? outcomeOf({ ...project, dir, origin: project.dir }, test, inner)
          : { passed: true },
      ),
  );

/** Before the change. The tests of a monorepo's package are run on the old code later, and only if they fail. */
export async function takeBaseline({ project }: Work, scope: Scope): Promise<Partial<Work>> {
  if (project.job === 'build' || project.job === 'implement') return {};
  const failure = project.setupCommand && (await runSetup(scope, project));
  if (failure) throw new RolechartError('setup_command', failure);

  const { test, isTestable } = !project.runTests
    ? { test: null, isTestable: true }
    : await io(scope, 'choose', async () => {
        const files = await listFiles(project);
        const root = rootTestCommand(project, files);
        const hasTests = project.testCommand || root?.command === 'npm test' || files.some(isNamedLikeTest);
        const anywhere = root ? [root] : await testCommandsFor({ project, written: {} }, files);
        return { test: hasTests ? root : null, isTestable: anywhere.length > 0 };
      });
  if (!isTestable) scope.progress(NO_COMMAND);

  const baseline: Record<string, Baseline> = {};
  for (const each of [...(test ? [test] : []), ...checkOf(project)]) {
    const before = await io(scope, 'run', (inner) => outcomeOf(project, each, inner));
    baseline[keyOf(each)] = before;
    const what = each === test ? 'the tests' : 'the check';
    const failed = before.failures
      ? `${countOf(before.failures)} failed`
      : `${what} failed, with no report of single tests`;
    scope.progress(`Before the change, ${before.passed ? `${what} passed` : failed}.`);
  }
  if (!project.setupCommand && Object.keys(baseline).length === 0) return { baseline };
  // No model has read a file yet, so what a formatter or the user has saved meanwhile is the base of the change.
  const start = await io(scope, 'start', async () => ({
    startedAt: Date.now(),
    snapshot: await takeSnapshot(project),
  }));
  return { baseline, setUp: '[]', project: { ...project, ...start } };
}

/** Sets the project up again when its manifests have changed. A lock file that this writes belongs to the run. */
async function setUpAgain(scope: Scope, work: Work): Promise<{ update: Partial<Work>; failure?: string }> {
  const manifests = Object.entries(work.written).filter(([path]) => MANIFEST.test(posix.basename(path)));
  const setUp = JSON.stringify(manifests);
  if (!work.project.setupCommand || setUp === work.setUp) return { update: {} };
  const { result: failure, update } = await watchingFiles(scope, work, '', () => runSetup(scope, work.project));
  return { update: { ...update, ...(!failure && { setUp }) }, failure };
}

/** Runs the tests and then the check, and stops at the first new failure. */
export async function runSuite(
  scope: Scope,
  work: Work,
  commands: readonly TestCommand[],
): Promise<TestRun & { summary?: string }> {
  const { project } = work;
  const { update: ready, failure } = await setUpAgain(scope, work);
  const baseline = { ...work.baseline };
  const written = { ...work.written, ...ready.written };
  const update = { ...ready, baseline, written };
  if (failure) return { passed: false, report: failure, update };

  const old: string[] = [];
  const endings: string[] = [];
  const queue = [...commands, ...checkOf(project)];
  let isMended = false;
  for (const test of queue) {
    const key = keyOf(test);
    const attempt = async (): ReturnType<typeof runTests> => {
      // A linter or a formatter may mend the run's files.
      const mendable = test.command === project.checkCommand ? written : {};
      const { result, versions } = await io(scope, 'run', (inner) =>
        rewrittenBy(project, mendable, () =>
          runTests(project, test, limitsOf(project, inner), baseline[key]?.failures),
        ),
      );
      Object.assign(written, versions);
      // The tests have not seen the mended text.
      if (!isMended && Object.keys(versions).length > 0) {
        isMended = true;
        queue.push(...commands);
      }
      return result;
    };
    let run = await attempt();
    if (run.failures && project.job !== 'build' && test.script === undefined) {
      baseline[key] ??= await onOldCode(scope, project, test);
    }
    const known = baseline[key]?.failures ?? [];
    let fresh = run.failures && newAmong(run.failures, known);
    if (fresh?.length && baseline[key]) {
      const first = fresh;
      run = await attempt();
      fresh = run.passed ? [] : run.failures && newAmong(run.failures, known).filter((name) => first.includes(name));
      const flaky = fresh ? newAmong(first, fresh) : [];
      if (flaky.length > 0) scope.progress(`Flaky, and passed when run again:\n${listed(flaky, 5)}`);
    }
    endings.push(run.summary);
    if (run.passed) continue;
    const report = test.command === project.checkCommand ? run.report.replace('The test', 'The check') : run.report;
    const where = test.cwd === '.' ? '' : `In ${test.cwd}:`;
    if (fresh?.length !== 0) return { passed: false, report: paragraphs(where, report), update };
    if (run.failures?.some((name) => known.includes(name))) old.push(where, report);
  }
  const summary = paragraphs(...new Set(endings));
  if (old.length === 0) return { passed: true, report: paragraphs('The tests passed.', summary), update };
  const report = paragraphs('Nothing new fails. These tests failed before the change too.', ...old);
  return { passed: false, onlyOld: true, report, summary, update };
}
