import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Assignment, EngineerTurn } from '../../../machines/software/engineer-context.ts';
import type { Project, SoftwareInput } from '../../../machines/software/types.ts';
import { RolechartError, UsageError } from '../../runtime/api/errors.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { assertNewBranch } from '../project/branch.ts';
import { namesIn } from '../project/documents.ts';
import { openProject, type Settings } from '../project/open.ts';
import { assertWritable } from '../project/protection.ts';
import { namedFiles } from '../project/request.ts';
import { listFiles } from '../project/search.ts';
import { takeSnapshot } from '../project/snapshot.ts';
import { pathIn, readTaskList } from '../project/task-list.ts';
import { testCommandsFor } from '../project/test-command.ts';
import { sandboxProblem } from '../sandbox/index.ts';
import { checked, io } from './common.ts';
import { readTasks } from './read-tasks.ts';
import { NO_COMMAND } from './suite.ts';

/** Those that are in no folder of the project yet, and that the team may write. */
async function stillToWrite(project: Project, names: readonly string[]): Promise<string[]> {
  const files = names.length > 0 && project.job !== 'build' ? await listFiles(project) : [];
  const wanted: string[] = [];
  for (const name of names.filter((each) => !files.some((path) => `/${path}`.endsWith(`/${each}`)))) {
    if ((await checked(assertWritable(project, [name]))) instanceof Map) wanted.push(name);
  }
  return wanted;
}

/** Opens the folder, and settles all that the run's rules depend on. */
export async function beginRun(input: SoftwareInput, settings: Settings): Promise<Project> {
  const { job, request } = input;
  if (job === 'implement' && !settings.documents) {
    throw new UsageError('invalid_input', 'implement follows the documents, so it cannot do without them.');
  }
  const problem = (settings.sandbox || settings.commands === 'sandbox') && (await sandboxProblem());
  if (problem) throw new RolechartError('sandbox_unavailable', problem);

  const opened = await openProject(input, settings);
  if (opened.newBranch) await assertNewBranch(opened.dir, opened.newBranch);
  const limits = { ...opened.limits, short: job === 'build' };
  const project = settings.documents ? opened : { ...opened, id: null, sourceDir: '.', limits };
  const documents = job === 'change' ? (await readTaskList(project)).documents : [];
  const listed = documents.flatMap(namesIn).map((name) => pathIn(project.sourceDir, name));
  return {
    ...project,
    snapshot: await takeSnapshot(project),
    named: await stillToWrite(project, namedFiles(job, request)),
    unwritten: listed.filter((path) => !existsSync(join(project.dir, path))),
  };
}

/** The task list is the first that tells the language of a new project, and so whether it can be tested. */
export async function readTasksAndWarn(scope: ActionScope<EngineerTurn>): Promise<Assignment> {
  const { work } = scope.input;
  const assignment = await readTasks(scope);
  const paths = assignment.tasks.map(({ path }) => path);
  if (work.project.runTests && paths.length > 0) {
    const commands = await io(scope, 'choose', () => testCommandsFor(work, paths));
    const isToCome = paths.some((path) => path.endsWith('package.json'));
    if (commands.length === 0 && !isToCome) scope.progress(NO_COMMAND);
    if (commands.length === 0 && isToCome && work.project.commands === 'off') {
      scope.progress(
        'A test script that this run writes is run only with the option commands, so no tests will be run.',
      );
    }
  }
  return assignment;
}
