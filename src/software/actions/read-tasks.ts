import type { Assignment, EngineerTurn } from '../../../machines/software/engineer-context.ts';
import type { Finding, Project } from '../../../machines/software/types.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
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
    // The commit of this run would hide which of the other files are stale, so that is recorded first.
    const isWorthRecording = tasks.length > 0 && fingerprints.size > 0;
    return { tasks, findings, written: isWorthRecording ? recordFingerprints(project, fingerprints) : {} };
  });
  const total = assignment.tasks.length;
  scope.progress(total > 0 ? `Files to write: ${total}` : 'Every file is up to date.', { done: 0, total });
  return assignment;
}
