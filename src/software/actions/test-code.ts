import { type ParsedPath, posix } from 'node:path';
import { z } from 'zod';
import type { Suite, TestFile, Testing, TestRun, WrongTest } from '../../../machines/software/qa-context.ts';
import { type Checked, keyOf, type TestCommand, versionIn, type Written } from '../../../machines/software/types.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { readText, readTexts, saveFile } from '../project/files.ts';
import { fenced } from '../project/format.ts';
import { guidesFor } from '../project/guides.ts';
import { refusal, safePath, spelled } from '../project/paths.ts';
import { assertWritable, isNamedLikeTest } from '../project/protection.ts';
import { examplesCommand } from '../project/request.ts';
import { listed, runTests } from '../project/run-tests.ts';
import { listFiles, rankFiles } from '../project/search.ts';
import { showChanges } from '../project/show-changes.ts';
import { foldersAbove, type Language, languageRunBy, testScriptOf } from '../project/test-command.ts';
import { newAmong } from '../project/test-report.ts';
import { instructions, paragraphs, sections, showFiles } from '../prompt.ts';
import { briefing, checked, documentsOf, io, prose, requestOf } from './common.ts';
import { chooseSuite, limitsOf, NO_COMMAND, onOldCode, runSuite } from './suite.ts';
import { writeFile } from './write-code.ts';

const PLAN_TESTS = instructions('plan-tests');
const WRITE_TEST = instructions('write-test');
const JUDGE_FAILURE = instructions('judge-failure');

const MAX_TEST_FILES = 4;
const LISTED_TESTS = 8;
const EXAMPLE_CHARS = 1200;
const LINES_AROUND = 12;
/** A tester needs the names around a change, so a file up to this length is shown whole. */
const SHORT_FILE = 4000;

type QaScope = ActionScope<Testing>;

export async function findTestCommands(scope: QaScope): Promise<Suite> {
  const { work, changed } = scope.input;
  const suite = await chooseSuite(scope, work, changed);
  if (suite.commands.length === 0 && work.project.runTests) scope.progress(NO_COMMAND);
  return suite;
}

/** The examples of a bug report or a change may show what is wrong today, so only those of a build are run. */
export async function runExamples(scope: QaScope): Promise<TestRun> {
  const { work, changed } = scope.input;
  const code = changed.filter((path) => work.written[path] !== null && !isNamedLikeTest(path));
  const command = work.project.job === 'build' && examplesCommand(requestOf(scope), code);
  if (!command) return { passed: true, report: '' };
  const { passed, report } = await io(scope, 'run', (inner) =>
    runTests(work.project, { command, cwd: '.' }, limitsOf(work.project, inner)),
  );
  scope.progress(`The request's examples ${passed ? 'passed' : 'failed'}.`);
  return { passed, report: report.replace(/^.*/, "The request's own examples fail.") };
}

/** Those that share a name with one of the files come first, then those on the request's topic, then those nearby. */
function nearestFirst(tests: readonly string[], files: readonly string[], onTopic: readonly string[]): string[] {
  const words = (path: string): string[] => path.toLowerCase().split(/[^\p{L}\p{N}]+/u);
  const names = new Set(files.flatMap((path) => words(posix.parse(path).name)));
  const folders = new Set(files.flatMap(foldersAbove));
  const extensions = new Set(files.map((path) => posix.extname(path)));
  const score = (path: string): number =>
    100 *
      Number(
        extensions.has(posix.extname(path)) &&
          /test|spec/i.test(posix.parse(path).name) &&
          !path.endsWith('conftest.py'),
      ) +
    20 * Number(words(posix.parse(path).name).some((word) => names.has(word))) +
    3 * (onTopic.slice(0, 5).toReversed().indexOf(path) + 1) +
    foldersAbove(path).filter((folder) => folders.has(folder)).length;
  return tests
    .map((path) => ({ path, score: score(path) }))
    .sort((a, b) => b.score - a.score)
    .map(({ path }) => path);
}

/** The work, how it is tested, and the code in `paths`. */
async function testPrompt(scope: QaScope, paths: readonly string[], exampleChars = EXAMPLE_CHARS): Promise<string> {
  const { project } = scope.input.work;
  const [{ command, cwd }] = scope.input.commands as [TestCommand];
  const own = new Set(scope.input.tests.map(({ path }) => path));
  const tests = (await listFiles(project)).filter(isNamedLikeTest);
  const onTopic = tests.length > 1 ? await rankFiles(project.dir, tests, requestOf(scope)) : [];
  const existing = nearestFirst(tests, paths, onTopic);
  const example = readTexts(project.dir, existing.filter((path) => !own.has(path)).slice(0, 20)).find(({ text }) =>
    text.trim(),
  );
  const script =
    /^(?:npm|yarn) test$/.test(command) && testScriptOf(readText(project.dir, posix.join(cwd, 'package.json')));
  const usual = languageRunBy(command)?.advice;
  return paragraphs(
    briefing(scope, project, await documentsOf(project)),
    guidesFor(project, [...paths, ...existing.slice(0, 1)]).text,
    sections({
      'How the tests are run': paragraphs(
        usual ? '' : script ? `${command}, which runs: ${script}` : command,
        example ? 'Follow the framework, the naming and the style of the tests that exist.' : (usual ?? ''),
        `They run in ${cwd === '.' ? "the project's root" : cwd}. Paths are relative to the project's root.`,
      ),
      'Test files that exist': listed(existing, LISTED_TESTS),
      'One of them': example && exampleChars > 0 && showFiles([example], exampleChars),
      Code: await showChanges(project, paths, project.limits.promptChars * 0.4, LINES_AROUND, SHORT_FILE),
    }),
  );
}

const NewTest = z.object({ path: prose, covers: z.array(z.string()).max(8), checks: prose });

async function checkPlan(
  { work, commands: [command], files }: Testing,
  plan: readonly TestFile[],
): Promise<TestFile[]> {
  const language = languageRunBy(command?.command ?? '');
  const tests = new Map<string, TestFile>();
  const taken = new Set((await listFiles(work.project)).map((path) => posix.basename(path)));
  // Pytest cannot load two files of one name, even from different folders.
  const testFor = ({ testFor: usual }: Language, code: ParsedPath): string => {
    const named = (name: string): string => usual({ ...code, name }, command?.cwd ?? '.');
    return named(taken.has(posix.basename(named(code.name))) ? `${code.name}_more` : code.name);
  };
  for (const { path: given, covers, checks } of plan) {
    // Small models name the code where the name of its test belongs, and invent a root for it.
    const named = safePath((given.startsWith('/') && files.find((file) => given.endsWith(`/${file}`))) || given);
    const isCode = files.includes(named) && language?.source.test(named) && !language.testName.test(named);
    const path = isCode && language ? testFor(language, posix.parse(named)) : named;
    // A test that the command does not find would let any code pass.
    if (!(language ? language.testName.test(path) : isNamedLikeTest(path))) {
      throw refusal(path, `it is not named like a test${language ? `. ${language.advice.slice(0, -1)}` : ''}`);
    }
    const covered = [named, ...covers.map(spelled)].filter((file) => files.includes(file));
    const earlier = tests.get(path);
    tests.set(path, {
      path,
      covers: [...new Set([...(earlier?.covers ?? []), ...covered, ...files.slice(0, covered.length > 0 ? 0 : 8)])],
      checks: paragraphs(earlier?.checks ?? '', checks),
    });
  }
  for (const [path, version] of await assertWritable(work.project, [...tests.keys()])) {
    if (version !== null) throw refusal(path, 'it exists already. Choose a new name');
  }
  return [...tests.values()];
}

export async function planTests(scope: QaScope): Promise<Checked<{ tests: TestFile[] }>> {
  const { work, files, refused } = scope.input;
  const { view, hasTests } = await io(scope, 'read', async () => ({
    view: await testPrompt(scope, files, 0),
    hasTests: (await listFiles(work.project)).some(isNamedLikeTest),
  }));
  // With no test at all, most commands would pass.
  const Plan = z.object({
    tests: z
      .array(NewTest)
      .min(hasTests ? 0 : 1)
      .max(Math.min(files.length, MAX_TEST_FILES)),
  });
  const prompt = paragraphs(view, sections({ 'Your last plan was refused': refused }));
  const plan = await scope.model.object(Plan, prompt, { system: PLAN_TESTS });
  return io(scope, 'check', () => checked(checkPlan(scope.input, plan.tests).then((tests) => ({ tests }))));
}

/** A model cannot see what is on the path of the test command, and so guesses its imports or leaves them out. */
function importsFor({ work, commands: [command] }: Testing, { covers }: TestFile): string | undefined {
  const language = languageRunBy(command?.command ?? '');
  const inSource = (path: string): string => posix.relative(work.project.sourceDir, path).replace(/^(?:\.\.\/)+/, '');
  const lines = covers.flatMap((path) => (language?.source.test(path) && language.importOf?.(inSource(path))) || []);
  return lines.length > 0 ? fenced(lines.join('\n')) : undefined;
}

async function saveTest(scope: QaScope, test: TestFile, action: string, task: string): Promise<Written> {
  const { project, written } = scope.input.work;
  const { path, covers } = test;
  const imports = sections({ 'Import the code like this': importsFor(scope.input, test) });
  const version = await writeFile(scope, {
    project,
    path,
    name: path,
    version: versionIn(written, path),
    action,
    system: WRITE_TEST,
    prompt: async () => paragraphs(await testPrompt(scope, covers), task, imports),
  });
  return version === undefined ? {} : { [path]: version };
}

export function writeTest(scope: QaScope): Promise<Written> {
  const test = scope.input.tests[scope.input.testsWritten] as TestFile;
  return saveTest(scope, test, 'WriteTest', sections({ 'What to check': test.checks }));
}

export async function runCode(scope: QaScope): Promise<TestRun> {
  const { work, commands } = scope.input;
  const run = await runSuite(scope, work, commands);
  const what = commands.length > 0 ? 'The tests' : 'The check';
  scope.progress(
    run.onlyOld ? 'Only tests that failed before still fail.' : `${what} ${run.passed ? 'passed' : 'failed'}.`,
  );
  return run;
}

/** A test that passes without the fix does not show that the bug is gone. */
export async function runOnOldCode(scope: QaScope): Promise<void> {
  const { work, commands } = scope.input;
  const tests = Object.keys(work.written).filter((path) => isNamedLikeTest(path) && work.written[path] !== null);
  if (tests.length === 0) return scope.progress('No test was added for this fix.');
  let verdict = 'The new tests pass on the old code too, so they do not show the bug.';
  for (const test of commands) {
    const { passed, failures } = await onOldCode(scope, work.project, test, tests);
    if (passed) continue;
    // With no report, the copy itself may be why they fail. Its own tests tell.
    const before = (failures && work.baseline?.[keyOf(test)]) || (await onOldCode(scope, work.project, test));
    const fresh =
      failures && (before.passed || before.failures) ? newAmong(failures, before.failures ?? []) : undefined;
    if (fresh?.length)
      return scope.progress(`The new tests fail on the old code, as they should:\n${listed(fresh, 3)}`);
    if (!fresh && before.passed) return scope.progress('The new tests fail on the old code, as they should.');
    if (!fresh)
      verdict = 'Whether the new tests fail on the old code is not known, since the old tests fail there too.';
  }
  scope.progress(verdict);
}

export async function judgeFailure(scope: QaScope): Promise<WrongTest | null> {
  const { work, tests, report } = scope.input;
  const paths = tests.map(({ path }) => path);
  const prompt = await io(scope, 'read', async () =>
    paragraphs(
      await testPrompt(scope, [...new Set(tests.flatMap(({ covers }) => covers))]),
      sections({
        'The test files that you wrote': showFiles(
          readTexts(work.project.dir, paths),
          work.project.limits.promptChars / 4,
        ),
        'The failure': report,
      }),
    ),
  );
  const Judgement = z.object({ analysis: prose, fault: z.enum(['code', ...paths]) });
  const { analysis, fault } = await scope.model.object(Judgement, prompt, { system: JUDGE_FAILURE });
  return fault === 'code' ? null : { path: fault, reason: analysis };
}

export async function correctTest(scope: QaScope): Promise<Written> {
  const { tests, wrong, report } = scope.input;
  const test = tests.find(({ path }) => path === wrong?.path) as TestFile;
  const task = sections({ 'The failure': report, 'What is wrong with the test': wrong?.reason });
  const written = await saveTest(scope, test, 'CorrectTest', task);
  const isChanged = written[test.path] !== scope.input.work.written[test.path];
  scope.progress(`QA ${isChanged ? 'corrected' : 'could not correct'} its own test ${test.path}: ${wrong?.reason}`);
  return isChanged ? written : {};
}

export async function withdrawTest(scope: QaScope): Promise<Written> {
  const { work, wrong } = scope.input;
  const { path } = wrong as WrongTest;
  await io(scope, 'delete', () => saveFile(work.project, path, null, versionIn(work.written, path)));
  scope.progress(`QA withdrew ${path}.`);
  return { [path]: null };
}
