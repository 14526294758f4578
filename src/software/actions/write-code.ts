import { z } from 'zod';
import type { Project, Version, Written } from '../../../machines/software/types.ts';
import type { FileDraft } from '../../../machines/software/write-file.ts';
import type { FinishedFile } from '../../../machines/software/write-files.ts';
import { readCode } from '../../model/code/code-reply.ts';
import { readChange } from '../../model/code/edit-reply.ts';
import { OutputError } from '../../runtime/api/errors.ts';
import type { ModelReply } from '../../runtime/api/model.ts';
import type { ActionScope, Scope } from '../../runtime/api/scope.ts';
import { readDocuments, sourcesOf } from '../project/documents.ts';
import { openFile, readBackup, readText, readTexts, saveFile } from '../project/files.ts';
import { asText, fenced } from '../project/format.ts';
import { assertKeepsTests } from '../project/protection.ts';
import { addPackageMarkers } from '../project/python.ts';
import { recordFingerprints, recordSources } from '../project/records.ts';
import { descriptionsOf, pathIn } from '../project/task-list.ts';
import { clip, documentsForFile, instructions, paragraphs, sections, showFiles } from '../prompt.ts';
import { briefing, documentsOf, io, prose, saysWhy, testFailureOf } from './common.ts';

const WRITE_CODE = instructions('write-code');
const REVIEW = instructions('write-code-review');
const REPLY_FILE = instructions('reply-file');
const REPLY_CHANGE = instructions('reply-change');

/** Edits save little on a shorter file, and a small model gets them wrong. Either form of reply is still read. */
const SHORT_FILE = 1500;

export interface FileRequest {
  project: Project;
  path: string;
  name: string;
  /** The version that the run left of the file, if any. */
  version: Version | undefined;
  action: string;
  system: string;
  /** All that the model is told but the file itself. */
  prompt(): Promise<string>;
}

/** Has a model write or change one file, and saves it. Returns `version` as it was if nothing changed. */
export async function writeFile(scope: Scope, request: FileRequest): Promise<Version | undefined> {
  const { project, path, name, action, system } = request;
  const { prompt, text, version } = await io(scope, 'read', async () => ({
    ...openFile(project, path, request.version),
    prompt: await request.prompt(),
  }));
  const order =
    text === null
      ? sections({ [`Write ${path}`]: REPLY_FILE })
      : sections({
          [`${path} as it is now`]: fenced(text),
          [`Change ${path}`]: text.length < SHORT_FILE ? REPLY_FILE : REPLY_CHANGE,
        });
  const read = (reply: ModelReply): string => {
    const next = text === null ? readCode(path, reply) : readChange(path, text, reply);
    if (text !== null) assertKeepsTests(project, path, text, next);
    return next;
  };
  const options = { system, label: { action, file: name } };
  const next = await scope.model.read(read, paragraphs(prompt, order), options).catch((error) => {
    throw error instanceof OutputError
      ? new OutputError(error.code, `${path} was not written. ${error.message}`)
      : error;
  });
  if (next === text) return request.version;
  return io(scope, 'save', () => saveFile(project, path, next, version));
}

/** What is the same for all files comes first. */
async function taskPrompt(scope: ActionScope<FileDraft>): Promise<string> {
  const { project, task, plan } = scope.input;
  const { dir, sourceDir, limits } = project;
  const documents = await documentsOf(project, task.id);
  const description = documents ? descriptionsOf(documents, sourceDir).get(task.path) : undefined;
  const { shared = '', interfaces } = documents ? documentsForFile(project, documents, task.name, description) : {};
  return paragraphs(
    shared,
    briefing(scope, project, null),
    sections({
      'The tests failed': testFailureOf(scope),
      Plan: plan && clip(plan, limits.promptChars / 8),
      [`Task for ${task.path}`]: description,
      'Its interfaces': interfaces,
      'Files that it uses': showFiles(readTexts(dir, task.needs), limits.promptChars / 2),
      [`What must change in ${task.path}`]: task.note,
    }),
  );
}

export async function writeCode(scope: ActionScope<FileDraft>): Promise<{ version: Version | undefined }> {
  const { project, task, version, problems } = scope.input;
  const prompt = async (): Promise<string> =>
    paragraphs(await taskPrompt(scope), sections({ 'Problems that the review found': asText(problems) }));
  return {
    version: await writeFile(scope, { ...task, project, version, prompt, action: 'WriteCode', system: WRITE_CODE }),
  };
}

export async function deleteFile(scope: ActionScope<FileDraft>): Promise<{ version: Version }> {
  const { project, task, version } = scope.input;
  return { version: await io(scope, 'delete', () => saveFile(project, task.path, null, version)) };
}

/** The old lines from the first that differs to the last. */
function replacedLines(before: string, after: string): string {
  const [old, now] = [before.split('\n'), after.split('\n')];
  const first = old.findIndex((line, at) => line !== now[at]);
  const last = old.findLastIndex((line, at) => line !== now[at + now.length - old.length]);
  return first < 0 ? '' : old.slice(first, last + 1).join('\n');
}

const Review = z
  .object({ analysis: z.string(), passed: z.boolean(), problems: z.array(prose).max(5) })
  .refine(
    ({ passed, problems }) => saysWhy(passed, problems),
    'A file that has not passed needs at least one problem.',
  );

export async function writeCodeReview(scope: ActionScope<FileDraft>): Promise<{ problems: string[] }> {
  const { project, task } = scope.input;
  const prompt = await io(scope, 'read', async () => {
    const text = readText(project.dir, task.path) ?? '';
    const replaced = replacedLines(readBackup(project, task.path) ?? text, text);
    return paragraphs(
      await taskPrompt(scope),
      sections({
        'Lines that the change replaced': replaced && fenced(clip(replaced, project.limits.promptChars / 8)),
        [`Review ${task.path}`]: fenced(text),
      }),
    );
  });
  const label = { action: 'WriteCodeReview', file: task.name };
  const { passed, problems } = await scope.model.object(Review, prompt, { system: REVIEW, label });
  return { problems: passed ? [] : problems };
}

export async function recordFile(scope: ActionScope<FinishedFile>): Promise<Written> {
  const { project, task, done, total } = scope.input;
  const { id, path, fingerprint } = task;
  const written = await io(scope, 'record', async () => {
    if (id === null) return {};
    const documents = await readDocuments(project.dir, id);
    const sources = sourcesOf(documents);
    if (task.remove) return recordSources(project, path, null);
    const listed = documents.task?.value['Task list'].map((name) => pathIn(project.sourceDir, name));
    return {
      ...(fingerprint && (await addPackageMarkers(project, path, new Set(listed)))),
      ...recordSources(project, path, sources),
      ...(fingerprint && recordFingerprints(project, [[path, fingerprint]])),
    };
  });
  scope.progress(`${task.remove ? 'Deleted' : 'Finished'} ${path}`, { done, total, file: task.name });
  return written;
}
