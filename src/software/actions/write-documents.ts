import { z } from 'zod';
import type { Reply } from '../../../machines/protocol.ts';
import { withWritten, workOf } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { ActionScope } from '../../runtime/api/scope.ts';
import {
  type Documents,
  isTeamFile,
  KEPT_FOR_DOCUMENTS,
  type NewDocument,
  namesIn,
  pathsOf,
  readDocuments,
  saveDocument,
} from '../project/documents.ts';
import { asMarkdown, type Fields, type ReadKind, revised } from '../project/format.ts';
import { hasRemark, unmarked } from '../project/names.ts';
import { folderName } from '../project/open.ts';
import { assertDistinct, refusal, safePath, spelled } from '../project/paths.ts';
import { filesOf, whyNotOurs } from '../project/task-list.ts';
import { instructions, sectionsWithin } from '../prompt.ts';
import { io, prose, requestOf } from './common.ts';

const WRITE_PRD = instructions('write-prd');
const WRITE_DESIGN = instructions('write-design');
const WRITE_TASKS = instructions('write-tasks');

const MAX_NEW_FILES = 60;

const currentDocuments = (scope: ActionScope): Promise<Documents> => {
  const { dir, id } = workOf(scope.message).project;
  return io(scope, 'read', () => readDocuments(dir, id as string));
};

/** MetaGPT's market research says nothing about the program. */
const shown = (document: { fields: Fields } | null): string =>
  asMarkdown(
    Object.fromEntries(
      Object.entries(document?.fields ?? {}).filter(([key]) => !/^(?:Competitive|Original Requirements)/.test(key)),
    ),
  );

function promptOf(scope: ActionScope, { prd }: Documents, documents: Record<string, string>): string {
  const { job, limits } = workOf(scope.message).project;
  const request = requestOf(scope);
  const requests =
    job === 'build'
      ? { Request: request }
      : { 'Requests so far': prd?.value['Original Requirements'], 'Change to make now': request };
  return sectionsWithin(limits.promptChars, { ...documents, ...requests });
}

async function publish(
  scope: ActionScope,
  documents: Documents,
  { kind, fields, ...rest }: Omit<NewDocument, 'id'> & { kind: ReadKind; fields: Fields },
): Promise<Reply> {
  const work = workOf(scope.message);
  const old = documents[kind];
  const document = { ...rest, kind, id: documents.id, fields: old ? revised(old.fields, fields) : fields };
  const { path, written } = await io(scope, 'save', () => ({
    written: saveDocument(work, document),
    path: pathsOf(work.project.dir, kind, documents.id).json,
  }));
  return { content: `${old ? 'Revised' : 'Wrote'} ${path}`, data: withWritten(work, written) };
}

const Requirements = z.object({
  language: prose,
  programmingLanguage: prose,
  projectName: prose,
  goals: z.array(prose).min(1).max(5),
  userStories: z.array(prose).max(10),
  requirements: z
    .array(z.object({ priority: z.enum(['P0', 'P1', 'P2']), requirement: prose }))
    .min(1)
    .max(30),
  userInterface: z.string(),
  unclear: z.string(),
});

export async function writePrd(scope: ActionScope): Promise<Reply> {
  const documents = await currentDocuments(scope);
  const prompt = promptOf(scope, documents, { 'Current requirements': shown(documents.prd) });
  const answer = await scope.model.object(Requirements, prompt, { system: WRITE_PRD });
  const old = documents.prd?.value;
  const request = requestOf(scope);
  return publish(scope, documents, {
    kind: 'prd',
    fields: {
      Language: answer.language,
      'Programming Language': answer.programmingLanguage,
      'Project Name': old?.['Project Name'] || folderName(answer.projectName) || 'project',
      // In the user's words, not the model's: every later prompt starts from them.
      'Original Requirements': [old?.['Original Requirements'], request].filter(Boolean).join('\n\nThen: '),
      'Product Goals': answer.goals,
      'User Stories': answer.userStories,
      'Requirement Pool': answer.requirements.map(({ priority, requirement }) => [priority, requirement]),
      'UI Design draft': answer.userInterface,
      'Anything UNCLEAR': answer.unclear,
    },
    sources: ['docs/requirement.txt'],
    beside: {
      'docs/requirement.txt': `${request}\n`,
      ...(workOf(scope.message).project.job === 'build' && { '.src_workspace': '.' }),
    },
  });
}

/** Files that the design had already may stay, whatever they are. */
function checkFiles(names: string[], old: readonly string[], context: z.RefinementCtx): void {
  try {
    const paths = names.filter((name) => !old.includes(name)).map(safePath);
    assertDistinct(paths);
    for (const path of paths) {
      const reason = isTeamFile(path) ? KEPT_FOR_DOCUMENTS : whyNotOurs(path, new Set());
      if (reason) throw refusal(path, reason);
      if (unmarked(path) !== path || hasRemark(path)) throw refusal(path, "it is more than a file's name");
    }
  } catch (error) {
    if (!(error instanceof RolechartError)) throw error;
    context.addIssue(error.message);
  }
}

const diagram = (text: string): string => text.replace(/^```\w*\n|\n```$/g, '');

export async function writeDesign(scope: ActionScope): Promise<Reply> {
  const documents = await currentDocuments(scope);
  const { id, prd, design } = documents;
  // A task whose file the revision leaves out is dropped, so the model must see them all.
  const oldFiles = [...new Set(namesIn(documents))];
  const current = { fields: { ...design?.fields, 'File list': oldFiles } };
  const Design = z.object({
    approach: prose,
    files: z
      .array(prose)
      .min(1)
      .max(oldFiles.length + MAX_NEW_FILES)
      .superRefine((names, context) => checkFiles(names, oldFiles, context)),
    interfaces: prose,
    callFlow: z.string().trim(),
    unclear: z.string(),
  });
  const prompt = promptOf(scope, documents, { Requirements: shown(prd), 'Current design': shown(current) });
  const answer = await scope.model.object(Design, prompt, { system: WRITE_DESIGN });
  return publish(scope, documents, {
    kind: 'design',
    fields: {
      'Implementation approach': answer.approach,
      'File list': [...new Set(answer.files.map(spelled))],
      'Data structures and interfaces': diagram(answer.interfaces),
      'Program call flow': diagram(answer.callFlow),
      'Anything UNCLEAR': answer.unclear,
    },
    sources: prd ? [prd.path] : [],
    beside: {
      [`resources/data_api_design/${id}.mmd`]: `${diagram(answer.interfaces)}\n`,
      [`resources/seq_flow/${id}.mmd`]: `${diagram(answer.callFlow)}\n`,
    },
  });
}

export async function writeTasks(scope: ActionScope): Promise<Reply> {
  const documents = await currentDocuments(scope);
  const { prd, design, task } = documents;
  const files = design?.value['File list'] ?? [];
  const File = z.enum(files);
  const Tasks = z.object({
    packages: z.array(prose).max(20),
    tasks: z
      .array(z.object({ file: File, task: prose, imports: z.array(File).max(Math.min(files.length, 20)) }))
      .min(task ? 0 : 1)
      .max(files.length),
    sharedKnowledge: z.string(),
  });
  const prompt = promptOf(scope, documents, {
    Requirements: shown(prd),
    Design: shown(design),
    'Current tasks': shown(task),
  });
  const answer = await scope.model.object(Tasks, prompt, { system: WRITE_TASKS });

  const old = filesOf(documents, '.').filter(({ path }) => files.includes(path));
  const tasks = new Map<string, { task: string; imports: readonly string[] }>([
    ...old.map(({ path, description, needs }) => [path, { task: description, imports: needs }] as const),
    ...answer.tasks.map(({ file, ...rest }) => [file, rest] as const),
  ]);
  // A file with no task is still written, from the design, and as without `File dependencies` after those before it.
  for (const file of files) if (!tasks.has(file)) tasks.set(file, { task: '', imports: [...tasks.keys()].slice(-8) });
  const importsOf = (file: string, imports: readonly string[]): string[] =>
    [...new Set(imports)].filter((other) => other !== file && tasks.has(other));

  return publish(scope, documents, {
    kind: 'task',
    fields: {
      'Required packages': answer.packages.filter((name) => !files.includes(name)),
      'Logic Analysis': [...tasks].map(([file, { task }]) => [file, task]),
      'Task list': [...tasks.keys()],
      'File dependencies': Object.fromEntries(
        [...tasks].map(([file, { imports }]) => [file, importsOf(file, imports)]),
      ),
      'Shared Knowledge': answer.sharedKnowledge,
    },
    sources: design ? [design.path] : [],
  });
}
