import { posix } from 'node:path';
import { z } from 'zod';
import type { TestCommand, TestFile, Testing, TestRun, WrongTest } from '../../../machines/software/qa-context.ts';
import { type Checked, versionIn, type Written } from '../../../machines/software/types.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { readTexts } from '../project/files.ts';
import { fenced } from '../project/format.ts';
import { refusal, safePath, spelled } from '../project/paths.ts';
import { assertWritable, isNamedLikeTest } from '../project/protection.ts';
import { runTests } from '../project/run-tests.ts';
import { listFiles } from '../project/search.ts';
import { chooseTestCommand, languageRunBy } from '../project/test-command.ts';
import { clip, instructions, paragraphs, sections, showFiles } from '../prompt.ts';
import { briefing, checked, documentsOf, io, prose } from './common.ts';
import { writeFile } from './write-code.ts';

const PLAN_TESTS = instructions('plan-tests');
const WRITE_TEST = instructions('write-test');
const JUDGE_FAILURE = instructions('judge-failure');

const MAX_TEST_FILES = 4;

type QaScope = ActionScope<Testing>;

export async function findTestCommand(scope: QaScope): Promise<TestCommand | null> {
  const { work, files } = scope.input;
  const command = await io(scope, 'choose', () => chooseTestCommand(work.project, files));
  if (!command) scope.progress('No test command is known for these files, so no tests are run. Give one to run them.');
  return command;
}

/** The work, how it is tested, and the code in `paths`. */
async function testPrompt(scope: QaScope, paths: readonly string[]): Promise<string> {
  const { project } = scope.input.work;
  const { command, cwd } = scope.input.command as TestCommand;
  const room = project.limits.promptChars;
  const existing = (await listFiles(project)).filter(isNamedLikeTest);
  const own = new Set(scope.input.tests.map(({ path }) => path));
  const example = readTexts(project.dir, existing.filter((path) => !own.has(path)).slice(0, 20));
  return paragraphs(
    briefing(scope, project, await documentsOf(project)),
    sections({
      'How the tests are run': paragraphs(
        languageRunBy(command)?.advice ?? command,
        `They run in ${cwd === '.' ? "the project's root" : cwd}. Paths are relative to the project's root.`,
      ),
      'Test files that exist': clip(existing.join('\n'), room / 24),
      'One of them': showFiles(example.filter(({ text }) => text.trim()).slice(0, 1), room / 16),
      Code: showFiles(readTexts(project.dir, paths), room * 0.4),
    }),
  );
}

const NewTest = z.object({ path: prose, covers: z.array(z.string()).max(8), checks: prose });

async function checkPlan({ work, command, files }: Testing, plan: readonly TestFile[]): Promise<TestFile[]> {
  const language = languageRunBy(command?.command ?? '');
  const tests = new Map<string, TestFile>();
  for (const { path: given, covers, checks } of plan) {
    const named = safePath(given);
    // Small models name the code where the name of its test belongs.
    const isCode = files.includes(named) && language?.source.test(named) && !language.testName.test(named);
    const path = isCode && language ? language.testFor(posix.parse(named), command?.cwd ?? '.') : named;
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
    view: await testPrompt(scope, files),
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
function importsFor({ work, command }: Testing, { covers }: TestFile): string | undefined {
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

export const runCode =
  (timeoutMs: number) =>
  async (scope: QaScope): Promise<TestRun> => {
    const { work, command } = scope.input;
    const run = await io(scope, 'run', ({ signal }) =>
      runTests(work.project, command as TestCommand, { timeoutMs, signal }),
    );
    scope.progress(run.passed ? 'The tests passed.' : 'The tests failed.');
    return run;
  };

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
  scope.progress(`QA corrected its own test ${test.path}: ${wrong?.reason}`);
  return written;
}
