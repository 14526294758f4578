import { posix } from 'node:path';
import { z } from 'zod';
import type { Assignment, EngineerTurn } from '../../../machines/software/engineer-context.ts';
import type { Plan } from '../../../machines/software/investigate.ts';
import { type Checked, isRefused, type Task, type Work, type Written } from '../../../machines/software/types.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { pathsOf, saveDocument, sourcesOf } from '../project/documents.ts';
import { readText } from '../project/files.ts';
import { asText, type Fields, parseObject } from '../project/format.ts';
import { refusal, safePath, spelled } from '../project/paths.ts';
import { admitted, assertWritable } from '../project/protection.ts';
import { recordFingerprints } from '../project/records.ts';
import { listFiles } from '../project/search.ts';
import { asTask, readTaskList, type TaskList } from '../project/task-list.ts';
import { instructions, paragraphs, sections } from '../prompt.ts';
import { checked, io, prose, requestOf } from './common.ts';
import { repositoryView } from './find-code.ts';
import { withLeave } from './watch-files.ts';

const PLAN = instructions('write-code-plan-and-change');

export const PlannedFile = z.object({
  path: prose,
  action: z.enum(['write', 'delete']),
  change: prose,
  needs: z.array(z.string()).max(8),
});

const Proposal = z.object({ steps: z.array(prose).min(1).max(8), files: z.array(PlannedFile).max(40) });

/** A small model says "delete" of the old lines in a file that it writes. */
const withoutMisusedDeletes = (files: Plan['files']): Plan['files'] =>
  files.filter(
    ({ path, action }) => action === 'write' || !files.some((other) => other.path === path && other.action === 'write'),
  );

async function tasksOf(
  work: Work,
  request: string,
  plan: Plan,
  list: TaskList,
  made: readonly Task[],
): Promise<Task[]> {
  const { project } = work;
  const known = new Set(await listFiles(project));
  // The documents name files from the source folder, and a model may follow them.
  const located = (path: string): string => {
    const inSource = posix.join(project.sourceDir, path);
    return !known.has(path) && (list.files.has(inSource) || known.has(inSource)) ? inSource : path;
  };

  const tasks = new Map<string, Task>();
  const entries = plan.files.map((file) => ({ ...file, path: located(safePath(file.path)) }));
  const meant = withoutMisusedDeletes(entries);
  for (const { path, action, change, needs } of meant) {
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
  for (const [path, task] of tasks) tasks.set(path, admitted(work, request, task, versions.get(path) !== null));
  const isMending = project.snapshot && (project.job === 'fix' || work.tests === 'failed');
  const lost = [...tasks.keys()].find((path) => versions.get(path) && !request.includes(posix.basename(path)));
  // No review reads a file that is gone.
  if (isMending && lost && meant.every(({ action }) => action === 'delete') && made.length === 0) {
    throw refusal(lost, 'the plan only deletes whole files, which mends nothing. Use "write" to change a file');
  }
  if (project.job === 'change' && work.tests === 'not-run') {
    // Only what the revised documents add. A file that they listed before is for `implement` to write.
    const added = [...list.files.values()].filter(({ path, exists }) => !exists && !project.unwritten?.includes(path));
    for (const file of added)
      if (!tasks.has(file.path) && !Object.hasOwn(work.written, file.path)) tasks.set(file.path, asTask(file));
  }
  // What a tool has made of a listed file is recorded under its documents.
  const recorded = made.flatMap((task) => {
    const listed = list.files.get(task.path);
    if (listed) versions.set(task.path, task.base ?? null);
    return listed && !tasks.has(task.path) ? { ...task, ...asTask(listed) } : [];
  });
  return [...tasks.values(), ...recorded].map((task) => ({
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

/** For a model that has no tools: one call, with the code that the survey found. */
export async function planFromSurvey(scope: ActionScope<EngineerTurn>): Promise<Checked<Assignment>> {
  const { work, refused } = scope.input;
  const view = await io(scope, 'read', () => repositoryView(scope));
  const prompt = paragraphs(view, sections({ 'Your last plan was refused': refused }));
  const plan = await scope.model.object(Proposal, prompt, {
    system: PLAN,
    label: { action: 'WriteCodePlanAndChange' },
  });
  return acceptPlan(scope, await withLeave(scope, work, requestOf(scope), plan.files), plan, []);
}

/** Checks a plan's files, and saves it where the project has documents. `made` is what tools have changed. */
export async function acceptPlan(
  scope: ActionScope,
  work: Work,
  plan: Plan,
  made: readonly Task[],
): Promise<Checked<Assignment>> {
  const { id } = work.project;
  const request = requestOf(scope);
  const outcome = await io(scope, 'check', async () => {
    const list = await readTaskList(work.project);
    const earlier = id === null ? {} : planSoFar(work, id);
    return checked(tasksOf(work, request, plan, list, made).then((tasks) => ({ tasks, earlier })));
  });
  if (isRefused(outcome)) return outcome;

  const { tasks, earlier } = outcome;
  const changes = withoutMisusedDeletes(plan.files).map(({ path, change }) => `${path}: ${change}`);
  const fields = {
    'Development Plan': [earlier['Development Plan'] ?? [], plan.steps].flat(),
    'Incremental Change': [earlier['Incremental Change'] ?? [], changes].flat(),
  };
  const total = new Set([...tasks, ...made].map(({ path }) => path)).size;
  const isSaved = id !== null && total > 0;
  const written = isSaved ? await io(scope, 'save', () => savePlan(work, id, request, fields, tasks)) : {};
  scope.progress(`Files to change: ${total}`, { done: 0, total });
  return { tasks, plan: asText([...plan.steps, ...changes]), written, findings: [] };
}
