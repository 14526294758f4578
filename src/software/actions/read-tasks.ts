import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Assignment, EngineerTurn } from '../../../machines/software/engineer-context.ts';
import type { Finding, Project, Task } from '../../../machines/software/types.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { analyse, meantFor } from '../project/descriptions.ts';
import { pathsOf } from '../project/documents.ts';
import { brokenDocument } from '../project/format.ts';
import { spelled } from '../project/paths.ts';
import { recordFingerprints } from '../project/records.ts';
import { asTask, pathIn, readTaskList, type TaskList, writtenFrom } from '../project/task-list.ts';
import { io } from './common.ts';

/** A file may be named as the task list spells it, or from the project's root. */
function chosen({ only, sourceDir }: Project, { files }: TaskList): Set<string> {
  const paths = only?.map((name) => {
    const path = [pathIn(sourceDir, name), spelled(name)].find((each) => files.has(each));
    if (path) return path;
    const known = [...files.values()].slice(0, 10).map((file) => file.name);
    throw new UsageError(
      'invalid_input',
      `No task lists the file "${name}". The tasks start with ${known.join(', ')}.`,
    );
  });
  return new Set(paths ?? files.keys());
}

/** A file is not written without its task while a row of its document has found no file. */
function strayRows({ documents, files }: TaskList, tasks: readonly Task[]): Finding[] {
  return documents.flatMap(({ id, task }) => {
    const bare = tasks.filter((each) => each.id === id && !files.get(each.path)?.description);
    const strays = task && bare.length > 0 ? analyse(task).strays : [];
    if (!task || strays.length === 0) return [];
    for (const { name } of bare) {
      const row = meantFor(name, strays);
      if (row === undefined) continue;
      const advice = `Is it the task of "${name}"? Spell the name as the list does.`;
      throw brokenDocument(
        task.path,
        `"Logic Analysis": ${JSON.stringify(row)} is not one file of the "Task list". ${advice}`,
      );
    }
    const todo = `"Logic Analysis" has rows for no listed file, which were not used: ${strays.join(', ')}`;
    return { file: task.path, todo, check: 'tasks' };
  });
}

/** Paths that are given from the project's root would make a second copy of the code, one folder down. */
function assertBelowSource({ dir, sourceDir }: Project, tasks: readonly Task[]): void {
  if (sourceDir === '.' || existsSync(join(dir, sourceDir, sourceDir))) return;
  const twin = tasks.find(({ name }) => {
    const path = spelled(name);
    return path.startsWith(`${sourceDir}/`) && !path.endsWith('__init__.py') && existsSync(join(dir, path));
  });
  if (!twin?.id) return;
  const advice = `Paths start in the source folder, "${sourceDir}". Leave that out, or put "." in .src_workspace.`;
  throw brokenDocument(
    pathsOf(dir, 'task', twin.id).json,
    `"Task list": "${twin.name}" would be ${twin.path}. ${advice}`,
  );
}

export async function readTasks(scope: ActionScope<EngineerTurn>): Promise<Assignment> {
  const { project } = scope.input.work;
  const assignment = await io(scope, 'read', async () => {
    const list = await readTaskList(project);
    const wanted = chosen(project, list);
    const fingerprints = await writtenFrom(project, list);
    const tasks = [...list.files.values()]
      .filter(({ path, fingerprint }) => wanted.has(path) && fingerprints.get(path) !== fingerprint)
      .map((file) => ({
        ...asTask(file),
        ...(file.exists && { note: 'Its documents have changed. Bring it in line with them, and keep the rest.' }),
      }));
    const findings = [...(project.only ? [] : list.skipped)].map(
      ([file, todo]): Finding => ({ file, todo, check: 'tasks' }),
    );
    assertBelowSource(project, tasks);
    findings.push(...strayRows(list, tasks));
    // The commit of this run would hide which of the other files are stale, so that is recorded first.
    const isWorthRecording = tasks.length > 0 && fingerprints.size > 0;
    return { tasks, findings, written: isWorthRecording ? recordFingerprints(project, fingerprints) : {} };
  });
  const total = assignment.tasks.length;
  scope.progress(total > 0 ? `Files to write: ${total}` : 'Every file is up to date.', { done: 0, total });
  return assignment;
}
