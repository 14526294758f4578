import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import type { Project, Task, Version, Work } from '../../../machines/software/types.ts';
import { OutputError, RolechartError } from '../../runtime/api/errors.ts';
import { isTeamFile, KEPT_FOR_DOCUMENTS } from './documents.ts';
import { currentVersion } from './files.ts';
import { ignoredAmong } from './git.ts';
import { assertDistinct, existsSafely, refusal, spelled } from './paths.ts';
import { outOfReach } from './repository.ts';
import { whyNotOurs } from './task-list.ts';
import { scriptsOf, testScriptOf } from './test-command.ts';

const TEST_FOLDER = /(?:^|\/)(?:tests?|specs?|__tests__|__snapshots__|testdata|e2e)\//i;
const TEST_NAME = /^(?:tests?[._-]|test[A-Z])|[._-](?:tests?|spec)\.|[a-z](?:Tests?|Spec)\.\w+$/;
const TEST_SETUP = /^(?:conftest\.py|pytest\.ini|tox\.ini|\.mocharc\b.*|(?:jest|vitest|playwright)\.config\..*)$/;

/** Settings that have other uses, but can turn tests off too. */
const canSteerTests = (path: string): boolean =>
  /^(?:pyproject\.toml|setup\.cfg|Makefile|\.npmrc|vite\.config\..*)$/.test(posix.basename(path));

export const isNamedLikeTest = (path: string): boolean =>
  TEST_FOLDER.test(path) || TEST_NAME.test(posix.basename(path));

/** A test, the set-up of tests, or a file that the user's test command names. */
const isTest = ({ testCommand = '' }: Project, path: string): boolean =>
  isNamedLikeTest(path) ||
  TEST_SETUP.test(posix.basename(path)) ||
  testCommand.split(/[\s"';&|]+/).some((word) => spelled(word) === path);

/** A test that was there before the run, as opposed to the set-up of tests and to those that the run wrote. */
const isOldTest = ({ written, testsChanged }: Work, path: string, exists: boolean): boolean =>
  exists &&
  isNamedLikeTest(path) &&
  !TEST_SETUP.test(posix.basename(path)) &&
  (!Object.hasOwn(written, path) || testsChanged?.includes(path) === true);

const isAskedFor = ({ project, tests }: Work, request: string, path: string): boolean =>
  tests !== 'failed' && project.job === 'change' && request.includes(posix.basename(path));

/** "Make test_sum.py pass" names a test too, so one that may be failing is no more to be weakened than any other. */
const isGivenUp = (work: Work, request: string, path: string): boolean =>
  isAskedFor(work, request, path) &&
  !work.sawFailure &&
  !Object.values(work.baseline ?? {}).some(({ passed }) => !passed);

/** Whether a file is a test that may be changed if the user says so. */
export const needsLeave = (work: Work, request: string, path: string): boolean =>
  !work.project.editTests &&
  isOldTest(work, path, existsSync(join(work.project.dir, path))) &&
  !isAskedFor(work, request, path);

/** Why the Engineer may not touch a file, if it may not. */
export function whyProtected(work: Work, request: string, task: Task, exists: boolean): string | undefined {
  const { project, written, tests, qaTests, answers } = work;
  const { path } = task;
  const isRepair = tests === 'failed';
  if (qaTests?.includes(path)) return 'it is a test that QA wrote. Change the code instead';
  if ((task.remove ? isGivenUp : isAskedFor)(work, request, path)) return undefined;
  if (isOldTest(work, path, exists)) {
    if (task.remove) return 'it is a test, and tests are never deleted';
    if (project.editTests || answers?.[`test ${path}`]) return undefined;
    const why = project.interactive ? 'the user has not allowed that' : 'that needs the option editTests';
    return `it is a test, and ${why}. Change the code instead, or say that you are blocked`;
  }
  // Only runs that have a snapshot know which tests are QA's.
  const isOwn = project.snapshot
    ? project.job === 'build' ||
      (Object.hasOwn(written, path) && isNamedLikeTest(path) && !TEST_SETUP.test(posix.basename(path)))
    : false;
  const isListed = Object.hasOwn(written, path) && task.fingerprint && ['build', 'implement'].includes(project.job);
  if (isOwn || isListed) return undefined;
  if ((isTest(project, path) && (exists || isRepair)) || (isRepair && canSteerTests(path))) {
    return 'it is a test or sets up the tests. Change the code instead';
  }
  return exists && posix.basename(path) === '.gitignore' ? 'it keeps files from being read' : undefined;
}

/** The task, with what kind of test its file is. Throws if the Engineer may not touch it. */
export function admitted(work: Work, request: string, task: Task, exists: boolean): Task {
  const { path } = task;
  const reason = whyProtected(work, request, task, exists);
  if (reason) throw new RolechartError('protected_file', `${path} may not be changed: ${reason}.`);
  const isOld = isOldTest(work, path, exists);
  return {
    ...task,
    isTest: isTest(work.project, path),
    isOldTest: isOld,
    isKept: isOld && !isGivenUp(work, request, path),
  };
}

const CASE = /^\s*(?:(?:async )?def test|func Test|#\[(?:\w+::)?test\b|@Test\b|(?:it|test)(?:\.\w+)*\s*[(`'"])/gm;
const CHECK =
  /^(?!\s*(?:#|\/\/)).*?(?:\bassert|\bexpect\b|\.should\b|\.raises\(|\bt\.(?:Error|Fatal)|\brequire\.[A-Z])/gm;
const SKIP =
  /\.(?:skip|skipIf|runIf|only|todo|fails|failing)\b|\b(?:skip|only|todo)['"]?\s*:\s*[^\sf]|\bx(?:it|test|describe)\(|\b(?:skipif|skipUnless|skipTest|SkipTest|importorskip|xfail|expectedFailure|__test__)\b|@(?:skip|Disabled|Ignore)|\bt\.Skip|#\[ignore/g;

/** What can be counted. Whether a check still means as much is for the review to say. */
export function assertNotWeakened(path: string, before: string, after: string): void {
  const gained = (pattern: RegExp): number =>
    (after.match(pattern)?.length ?? 0) - (before.match(pattern)?.length ?? 0);
  const problem =
    (gained(CASE) < 0 && 'removes a test') ||
    (gained(CHECK) < 0 && 'removes a check') ||
    (gained(SKIP) > 0 && 'skips a test') ||
    (before.trim() !== '' && after.trim() === '' && 'empties it');
  if (problem) {
    throw new OutputError(
      'invalid_output',
      `The change to ${path} ${problem}. Keep every test and every check, and change only what the request changes.`,
    );
  }
}

/** Refuses paths that a model may not write. Returns the version of each file. */
export async function assertWritable(project: Project, paths: readonly string[]): Promise<Map<string, Version>> {
  assertDistinct(paths);
  // First, because git fails on a path behind a symbolic link.
  for (const path of paths) existsSafely(project.dir, path);
  const [ignored, hidden] = await Promise.all([ignoredAmong(project.dir, paths), outOfReach(project.dir, paths)]);
  for (const path of paths) {
    const isDocument = project.id !== null && isTeamFile(path);
    const reason = isDocument ? KEPT_FOR_DOCUMENTS : (hidden.get(path) ?? whyNotOurs(path, ignored));
    if (reason) throw refusal(path, reason);
  }
  return new Map(paths.map((path) => [path, currentVersion(project.dir, path)]));
}

/** Some tests live in files that are not tests. Throws if the new text of such a file takes from them. */
export function assertKeepsTests({ job, runTests }: Project, path: string, before: string, after: string): void {
  if (job === 'build') return;
  const testScripts = (json: string): string =>
    JSON.stringify(Object.entries(scriptsOf(json)).filter(([name]) => name.includes('test')));
  if (
    runTests &&
    posix.basename(path) === 'package.json' &&
    testScriptOf(before) &&
    testScripts(before) !== testScripts(after)
  ) {
    throw new OutputError('invalid_output', `The test scripts in ${path} belong to the user. Leave them as they are.`);
  }
  const inlineTests = (text: string): number => text.split('#[test]').length - text.split('#[ignore').length;
  if (path.endsWith('.rs') && inlineTests(after) < inlineTests(before)) {
    throw new OutputError('invalid_output', `The tests in ${path} belong to the user. Keep every one of them.`);
  }
}
