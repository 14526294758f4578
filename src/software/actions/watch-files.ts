import { copyFileSync, lstatSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Task, unique, type Work, type Written } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { changedByCommands } from '../project/command-times.ts';
import { isTeamFile, KEPT_FOR_DOCUMENTS } from '../project/documents.ts';
import { hash, readTexts } from '../project/files.ts';
import { existsSafely, refusal } from '../project/paths.ts';
import { admitted, assertKeepsTests, assertNotWeakened, needsLeave } from '../project/protection.ts';
import { outOfReach } from '../project/repository.ts';
import { listed } from '../project/run-tests.ts';
import { type Difference, differences, diffOf, restore, takeSnapshot, textIn } from '../project/snapshot.ts';
import { logWrite, versionOnDisk } from '../project/write-log.ts';
import { allows, io } from './common.ts';

/** Asks about each existing test among the files, once a run, if somebody can answer. `change` is what they see. */
export async function withLeave(
  scope: Scope,
  work: Work,
  request: string,
  files: readonly { path: string; change: string | (() => string | Promise<string>) }[],
): Promise<Work> {
  if (!work.project.interactive) return work;
  const answers = { ...work.answers };
  const asked = await io(scope, 'tests', () =>
    Promise.all(
      files
        .filter(({ path }) => needsLeave(work, request, path))
        .map(async ({ path, change }) => ({ path, change: typeof change === 'string' ? change : await change() })),
    ),
  );
  for (const { path, change } of asked) answers[`test ${path}`] ??= await allows(scope, 'test-edit', { path, change });
  return { ...work, answers };
}

/** The work after tools have changed these files. */
export const updateAfter = (work: Work, tasks: readonly Task[], written: Written): Partial<Work> => ({
  answers: work.answers,
  written: { ...work.written, ...written },
  testsChanged: unique([
    ...(work.testsChanged ?? []),
    ...tasks.filter((task) => task.isOldTest).map(({ path }) => path),
  ]),
});

export const madeTask = ({ project }: Work, path: string): Task => ({
  path,
  name: path,
  id: project.id,
  needs: [],
  made: true,
});

/** Holds one change by a command to the rules for an edit. */
async function check(
  work: Work,
  request: string,
  before: string,
  { path, existed, exists }: Difference,
): Promise<Task> {
  const { project } = work;
  if (project.id !== null && isTeamFile(path)) throw refusal(path, KEPT_FOR_DOCUMENTS);
  if (exists) existsSafely(project.dir, path);
  const hidden = (await outOfReach(project.dir, [path])).get(path);
  if (hidden) throw refusal(path, hidden);
  const old = existed ? await textIn(project, path, before) : null;
  const change = { ...madeTask(work, path), base: old === null ? null : hash(old), remove: !exists || undefined };
  const task = admitted(work, request, change, existed);
  const text = readTexts(project.dir, [path])[0]?.text ?? '';
  if (old !== null) assertKeepsTests(project, path, old, text);
  if (task.isKept) assertNotWeakened(path, (await textIn(project, path)) ?? '', text);
  return task;
}

/** Finds what the `timed` commands of `action` do to the files. What an edit could not have done is put back, and `undone` says why. */
export async function watchingFiles<Result>(
  scope: Scope,
  given: Work,
  request: string,
  action: () => Promise<Result>,
): Promise<{ result: Result; tasks: Task[]; undone: string[]; update: Partial<Work> }> {
  const { project } = given;
  const before = await io(scope, 'before', () => takeSnapshot(project));
  const result = await action();
  const changes = await io(scope, 'after', async (inner) => {
    const all = await differences(project.dir, before, await takeSnapshot(project));
    const ours = changedByCommands(project, all);
    const others = all.filter((file) => !ours.includes(file)).map(({ path }) => path);
    if (others.length > 0)
      inner.progress(`These were saved while the run was stopped, and are left to you:\n${listed(others, 10)}`);
    return ours;
  });
  const edited = changes.filter(({ existed, exists }) => existed && exists);
  const work = await withLeave(
    scope,
    given,
    request,
    edited.map(({ path }) => ({ path, change: () => diffOf(project, [path]) })),
  );

  const { tasks, refused, written } = await io(scope, 'check', async () => {
    const found = { tasks: [] as Task[], refused: [] as (Difference & { reason: string })[] };
    for (const change of changes) {
      try {
        found.tasks.push(await check(work, request, before, change));
      } catch (error) {
        if (!(error instanceof RolechartError) || error.code === 'git') throw error;
        found.refused.push({ ...change, reason: error.message });
      }
    }
    const versions = found.tasks.map(({ path }) => [path, versionOnDisk(project.dir, path)] as const);
    for (const [path, version] of versions) logWrite(project, path, version);
    return { ...found, written: Object.fromEntries(versions) };
  });
  if (refused.length > 0) {
    await io(scope, 'restore', () => {
      // The user may have saved the file while the command ran, so the refused text is kept.
      for (const { path } of refused) {
        if (!lstatSync(join(project.dir, path), { throwIfNoEntry: false })?.isFile()) continue;
        const copy = join(project.backupDir, `${hash(before + path)}.refused`);
        mkdirSync(dirname(copy), { recursive: true });
        copyFileSync(join(project.dir, path), copy);
      }
      return restore(project.dir, before, refused);
    });
    scope.progress(`A command's changes were put back: ${refused.map(({ path }) => path).join(', ')}`);
  }
  return { result, tasks, undone: refused.map(({ reason }) => reason), update: updateAfter(work, tasks, written) };
}
