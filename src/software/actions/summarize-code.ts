import { z } from 'zod';
import type { EngineerTurn, Summary } from '../../../machines/software/engineer-context.ts';
import { type Task, unique, type Work, type Written } from '../../../machines/software/types.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import { isTeamFile, pathsOf, readDocuments, saveDocument, sourcesOf } from '../project/documents.ts';
import { readText, readTexts } from '../project/files.ts';
import { asText } from '../project/format.ts';
import { guidesFor } from '../project/guides.ts';
import { whyProtected } from '../project/protection.ts';
import { isWorthReading } from '../project/search.ts';
import { showChanges } from '../project/show-changes.ts';
import { asTask, readTaskList } from '../project/task-list.ts';
import { clip, instructions, paragraphs, sections, showFiles } from '../prompt.ts';
import { briefing, documentsOf, io, prose, saysWhy } from './common.ts';

const SUMMARIZE = instructions('summarize-code');
const UNDONE = instructions('summarize-repair');

const LINES_AROUND = 5;

async function gather(scope: ActionScope<EngineerTurn>, id: string | null) {
  const { work, tasks, plan } = scope.input;
  const { project } = work;
  const listed = [...(await readTaskList(project)).files.values()].filter((file) => file.id === id);
  const ours = new Map(tasks.filter((task) => task.id === id).map((task) => [task.path, task]));
  const others = listed.filter(({ path }) => !ours.has(path));
  // The whole run's code, so that a repair is read together with what it repairs.
  const code = Object.keys(work.written).filter((path) => !isTeamFile(path) && !work.qaTests?.includes(path));
  const changed = unique([...ours.keys(), ...(id === project.id && work.tests === 'failed' ? code : [])]).filter(
    isWorthReading,
  );
  const unchanged = readTexts(
    project.dir,
    others.flatMap(({ path }) => (changed.includes(path) ? [] : path)),
  );
  const files = [...readTexts(project.dir, changed), ...unchanged];
  // `implement` writes only what is missing or stale. But a plan may have missed a file.
  const missed = project.job === 'implement' ? [] : others.filter((file) => !whyProtected(work, '', file, true));
  const room = project.limits.promptChars;
  const changes = await showChanges(project, changed, room * 0.6, LINES_AROUND);
  return {
    paths: files.map(({ path }) => path),
    rewritable: [...ours.values(), ...missed.map((file) => ({ ...asTask(file), fingerprint: undefined }))],
    hasSummary: id !== null && readText(project.dir, pathsOf(project.dir, 'summary', id).json) !== null,
    prompt: paragraphs(
      briefing(scope, project, await documentsOf(project, id)),
      guidesFor(project, changed).text,
      sections({
        Tasks: clip(asText(listed.map(({ path, description }) => [path, description])), room / 8),
        Plan: plan && clip(plan, room / 12),
        Changes: changes,
        'Other files': unchanged.length > 0 && showFiles(unchanged, Math.max(room / 10, room * 0.6 - changes.length)),
      }),
    ),
  };
}

/** With no reason, the summary has passed and is removed. */
async function saveSummary(work: Work, id: string, paths: string[], reason: string): Promise<Written> {
  const documents = await readDocuments(work.project.dir, id);
  const fields = {
    design_filename: documents.design?.path ?? '',
    task_filename: documents.task?.path ?? '',
    codes_filenames: paths,
    reason,
  };
  return saveDocument(work, { kind: 'summary', id, fields: reason ? fields : null, sources: sourcesOf(documents) });
}

export async function summarizeCode(scope: ActionScope<EngineerTurn>): Promise<Summary> {
  const { work, unsummarized } = scope.input;
  const id = unsummarized[0] ?? null;
  const check = `summary ${id}`;
  const { paths, rewritable, hasSummary, prompt } = await io(scope, 'read', () => gather(scope, id));
  // All that the plan did was to delete.
  if (paths.length === 0) return { check, findings: [], tasks: [], written: {} };

  const Findings = z.object({
    analysis: z.string(),
    passed: z.boolean(),
    todos: z.array(z.object({ file: z.enum(paths), todo: prose })).max(Math.min(3 * paths.length, 30)),
  });
  // Before a build there was nothing to go back to.
  const mayBeUndone = work.tests === 'failed' && work.project.snapshot && ['change', 'fix'].includes(work.project.job);
  const Verdict = (mayBeUndone ? Findings.extend({ undone: z.boolean().default(false) }) : Findings).refine(
    ({ passed, todos }) => saysWhy(passed, todos),
    'Code that has not passed needs at least one to-do.',
  );
  const verdict = await scope.model.object(Verdict, prompt, {
    system: mayBeUndone ? `${SUMMARIZE}\n${UNDONE}` : SUMMARIZE,
  });
  const todos = verdict.passed ? [] : verdict.todos;

  const reason = asText(todos.map(({ file, todo }) => [file, todo]));
  const isRecorded = id !== null && (reason !== '' || hasSummary);
  const written = isRecorded ? await io(scope, 'save', () => saveSummary(work, id, paths, reason)) : {};
  const tasks = rewritable.flatMap((task): Task[] => {
    const note = asText(todos.filter(({ file }) => file === task.path).map(({ todo }) => todo));
    return note ? [{ ...task, note }] : [];
  });
  if (reason) scope.progress(`The summary found to-dos:\n${reason}`);
  return {
    check,
    findings: todos.map((todo) => ({ ...todo, check })),
    tasks,
    written,
    undone: !verdict.passed && 'undone' in verdict && verdict.undone === true,
  };
}
