import { posix } from 'node:path';
import { z } from 'zod';
import type { Assignment, EngineerTurn } from '../../../machines/software/engineer-context.ts';
import { type Checked, isRefused, type Task, type Work, type Written } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { pathsOf, saveDocument, sourcesOf } from '../project/documents.ts';
import { readText } from '../project/files.ts';
import { asText, type Fields, parseObject } from '../project/format.ts';
import { safePath, spelled } from '../project/paths.ts';
import { assertWritable, whyProtected } from '../project/protection.ts';
import { recordFingerprints } from '../project/records.ts';
import { listFiles } from '../project/search.ts';
import { asTask, readTaskList, type TaskList } from '../project/task-list.ts';
import { instructions, paragraphs, sections } from '../prompt.ts';
import { checked, io, prose, requestOf } from './common.ts';
import { repositoryView } from './find-code.ts';

const PLAN = instructions('write-code-plan-and-change');

const Plan = z.object({
  steps: z.array(prose).min(1).max(8),
  files: z
    .array(
      z.object({ path: prose, action: z.enum(['write', 'delete']), change: prose, needs: z.array(z.string()).max(8) }),
    )
    .max(40),
});
type Plan = z.output<typeof Plan>;

async function tasksOf(work: Work, request: string, plan: Plan, list: TaskList): Promise<Task[]> {
  const { project } = work;
  const known = new Set(await listFiles(project));
  // The documents name files from the source folder, and a model may follow them.
  const located = (path: string): string => {
    const inSource = posix.join(project.sourceDir, path);
    return !known.has(path) && (list.files.has(inSource) || known.has(inSource)) ? inSource : path;
  };

  const tasks = new Map<string, Task>();
  for (const { path: given, action, change, needs } of plan.files) {
    const path = located(safePath(given));
    const listed = list.files.get(path);
    const task = tasks.get(path) ?? (listed ? asTask(listed) : { path, name: path, id: project.id, needs: [] });
    tasks.set(path, {
      ...task,
      needs: [...new Set([...needs.map(spelled).map(located), ...task.needs])],
      note: paragraphs(task.note ?? '', change),
      remove: action === 'delete' || undefined,
    });
  }

  const versions = await assertWritable(project, [...tasks.keys()]);
  for (const task of tasks.values()) {
    const reason = whyProtected(work, request, task, versions.get(task.path) !== null);
    if (reason) throw new RolechartError('protected_file', `${task.path} may not be changed: ${reason}.`);
  }
  if (project.job === 'change' && work.tests === 'not-run') {
    for (const file of list.files.values())
      if (!file.exists && !tasks.has(file.path)) tasks.set(file.path, asTask(file));
  }
  return [...tasks.values()].map((task) => ({
    ...task,
    base: versions.get(task.path),
    needs: task.needs.filter((need) => known.has(need) || tasks.has(need)),
    // A fix does not bring a file in line with documents that changed before it.
    fingerprint: project.job === 'fix' ? undefined : task.fingerprint,
  }));
}

/** A repair adds to the plan of its run instead of replacing it. */
function planSoFar({ project, written }: Work, id: string): Fields {
  const { json } = pathsOf(project.dir, 'plan', id);
  return Object.hasOwn(written, json) ? parseObject(json, readText(project.dir, json)) : {};
}

async function savePlan(
  work: Work,
  id: string,
  request: string,
  fields: Fields,
  tasks: readonly Task[],
): Promise<Written> {
  const { project } = work;
  const list = await readTaskList(project);
  const documents = list.documents.find((each) => each.id === id);
  const beside: Record<string, string> = project.job === 'fix' ? { 'docs/bugfix.txt': `${request}\n` } : {};
  const sources = [...Object.keys(beside), ...(documents ? sourcesOf(documents) : [])];
  const written = saveDocument(work, { kind: 'plan', id, fields, sources, beside });
  if (project.job !== 'change') return written;

  // The plan was made from the revised documents, so the files that it leaves alone are in line with them.
  const planned = new Set(tasks.map(({ path }) => path));
  const untouched = [...list.files.values()].filter((file) => file.id === id && file.exists && !planned.has(file.path));
  return {
    ...written,
    ...recordFingerprints(
      project,
      untouched.map((file) => [file.path, file.fingerprint]),
    ),
  };
}

export async function writeCodePlanAndChange(scope: ActionScope<EngineerTurn>): Promise<Checked<Assignment>> {
  const { work, refused } = scope.input;
  const { id } = work.project;
  const request = requestOf(scope);
  const view = await io(scope, 'read', () => repositoryView(scope));
  const prompt = paragraphs(view, sections({ 'Your last plan was refused': refused }));
  const plan = await scope.model.object(Plan, prompt, { system: PLAN });

  const outcome = await io(scope, 'check', async () => {
    const list = await readTaskList(work.project);
    const earlier = id === null ? {} : planSoFar(work, id);
    return checked(tasksOf(work, request, plan, list).then((tasks) => ({ tasks, earlier })));
  });
  if (isRefused(outcome)) return outcome;

  const { tasks, earlier } = outcome;
  const changes = plan.files.map(({ path, change }) => `${path}: ${change}`);
  const fields = {
    'Development Plan': [earlier['Development Plan'] ?? [], plan.steps].flat(),
    'Incremental Change': [earlier['Incremental Change'] ?? [], changes].flat(),
  };
  const isKept = id !== null && tasks.length > 0;
  const written = isKept ? await io(scope, 'save', () => savePlan(work, id, request, fields, tasks)) : {};
  scope.progress(`Files to change: ${tasks.length}`, { done: 0, total: tasks.length });
  return { tasks, plan: asText([...plan.steps, ...changes]), written, findings: [] };
}
