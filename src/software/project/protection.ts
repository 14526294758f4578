import { posix } from 'node:path';
import type { Project, Task, Version, Work } from '../../../machines/software/types.ts';
import { OutputError } from '../../runtime/api/errors.ts';
import { isTeamFile, KEPT_FOR_DOCUMENTS } from './documents.ts';
import { currentVersion } from './files.ts';
import { ignoredAmong } from './git.ts';
import { assertDistinct, existsSafely, refusal, spelled } from './paths.ts';
import { outOfReach } from './repository.ts';
import { whyNotOurs } from './task-list.ts';
import { scriptsOf } from './test-command.ts';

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

/** Why the Engineer may not touch a file, if it may not. */
export function whyProtected(
  { project, written, tests }: Work,
  request: string,
  task: Task,
  exists: boolean,
): string | undefined {
  const { path } = task;
  const isRepair = tests === 'failed';
  const isOwn = Object.hasOwn(written, path) && task.fingerprint && ['build', 'implement'].includes(project.job);
  const isAskedFor = !isRepair && project.job === 'change' && request.includes(posix.basename(path));
  if (isOwn || isAskedFor) return undefined;
  if ((isTest(project, path) && (exists || isRepair)) || (isRepair && canSteerTests(path))) {
    return 'it is a test or sets up the tests. Change the code instead';
  }
  return exists && posix.basename(path) === '.gitignore' ? 'it keeps files from being read' : undefined;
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
  if (runTests && posix.basename(path) === 'package.json' && testScripts(before) !== testScripts(after)) {
    throw new OutputError('invalid_output', `The test scripts in ${path} belong to the user. Leave them as they are.`);
  }
  const inlineTests = (text: string): number => text.split('#[test]').length - text.split('#[ignore').length;
  if (path.endsWith('.rs') && inlineTests(after) < inlineTests(before)) {
    throw new OutputError('invalid_output', `The tests in ${path} belong to the user. Keep every one of them.`);
  }
}
