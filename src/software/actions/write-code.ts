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
import { openFile, readTexts, saveFile } from '../project/files.ts';
import { asText, fenced } from '../project/format.ts';
import { guidesFor } from '../project/guides.ts';
import { assertKeepsTests, assertNotWeakened } from '../project/protection.ts';
import { addPackageMarkers } from '../project/python.ts';
import { recordFingerprints, recordSources } from '../project/records.ts';
import { excerpt, isProse, isWorthReading, termsOf } from '../project/search.ts';
import { showChanges } from '../project/show-changes.ts';
import { textIn } from '../project/snapshot.ts';
import { descriptionsOf, pathIn } from '../project/task-list.ts';
import { clip, documentsForFile, instructions, paragraphs, sections, showFiles } from '../prompt.ts';
import { briefing, documentsOf, io, prose, saysWhy, testFailureOf } from './common.ts';

const WRITE_CODE = instructions('write-code');
const REVIEW = instructions('write-code-review');
const REPLY_FILE = instructions('reply-file');
const REPLY_CHANGE = instructions('reply-change');
const REPLY_EDITS = instructions('reply-edits');
const WRITE_ALONE = instructions('write-alone');
const TEST_RULE = instructions('review-test');

/** Edits save little on a shorter file, and a small model gets them wrong. Either form of reply is still read. */
const SHORT_FILE = 1500;
const LINES_AROUND = 10;

export interface FileRequest {
  project: Project;
  path: string;
  name: string;
  /** The version that the run left of the file, if any. */
  version: Version | undefined;
  action: string;
  system: string;
  /** Whether it is an existing test, which may not be weakened. */
  isKept?: boolean;
  /** What is to change in it, by which a long file is cut down to the parts that matter. */
  topic?: string;
  /** What must change. It follows the old text, which a small model would otherwise copy as it is. */
  change?: string;
  /** All that the model is told but the file itself. */
  prompt(): Promise<string>;
}

/** Has a model write or change one file, and saves it. Returns `version` as it was if nothing changed. */
export async function writeFile(scope: Scope, request: FileRequest): Promise<Version | undefined> {
  const { project, path, name, action, system } = request;
  const { prompt, text, version, original } = await io(scope, 'read', async () => ({
    ...openFile(project, path, request.version),
    prompt: await request.prompt(),
    original: request.isKept ? await textIn(project, path) : null,
  }));
  const room = project.limits.promptChars / 4;
  const shown = text && request.topic ? excerpt({ path, text }, termsOf(request.topic), room).text : text;
  const order =
    text === null
      ? sections({ [`Write ${path}`]: REPLY_FILE })
      : sections({
          [shown === text ? `${path} as it is now` : `Parts of ${path}`]: fenced(shown ?? ''),
          [`Change ${path}`]: paragraphs(
            request.change ?? '',
            text.length < SHORT_FILE ? REPLY_FILE : shown === text ? REPLY_CHANGE : REPLY_EDITS,
          ),
        });
  const read = (reply: ModelReply): string => {
    const next = text === null ? readCode(path, reply) : readChange(path, text, reply);
    if (text !== null) assertKeepsTests(project, path, text, next);
    if (original) assertNotWeakened(path, original, next);
    if (text && shown !== text && !/^\s*<{3,9} ?SEARCH/im.test(reply.text) && next.length < 0.9 * text.length) {
      throw new OutputError('invalid_output', `You have seen only parts of ${path}, so give edits.`);
    }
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
async function taskPrompt(scope: ActionScope<FileDraft>, withNote = true): Promise<string> {
  const { project, task, plan } = scope.input;
  const { dir, sourceDir, limits } = project;
  const documents = await documentsOf(project, task.id);
  const description = documents ? descriptionsOf(documents, sourceDir).get(task.path) : undefined;
  const { shared = '', interfaces } = documents ? documentsForFile(project, documents, task.name, description) : {};
  return paragraphs(
    shared,
    briefing(scope, project, null),
    guidesFor(project, [task.path]).text,
    sections({
      'The tests failed': !task.made && testFailureOf(scope),
      Plan: plan && clip(plan, limits.promptChars / 8),
      [`Task for ${task.path}`]: description,
      'Its interfaces': interfaces,
      'Files that it uses': showFiles(readTexts(dir, task.needs), limits.promptChars / 2),
      [`What must change in ${task.path}`]: withNote && task.note,
    }),
  );
}

export async function writeCode(scope: ActionScope<FileDraft>): Promise<{ version: Version | undefined }> {
  const { project, task, version, problems } = scope.input;
  const change = project.snapshot && task.base && problems.length === 0 ? task.note : undefined;
  const prompt = async (): Promise<string> =>
    paragraphs(await taskPrompt(scope, !change), sections({ 'Problems that the review found': asText(problems) }));
  const system = project.limits.short && project.named?.length === 1 ? WRITE_ALONE : WRITE_CODE;
  // A file that is stale against its documents may have to change anywhere.
  const topic = task.base ? [task.note, ...problems].join('\n') : undefined;
  return {
    version: await writeFile(scope, { ...task, project, version, prompt, action: 'WriteCode', system, topic, change }),
  };
}

export async function deleteFile(scope: ActionScope<FileDraft>): Promise<{ version: Version }> {
  const { project, task, version } = scope.input;
  return { version: await io(scope, 'delete', () => saveFile(project, task.path, null, version)) };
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
    // A command may have made it.
    if (task.made && !(isWorthReading(task.path) && readTexts(project.dir, [task.path]).length > 0)) return null;
    // A changelog has no defect of its own to find, and the summary reads it beside the code.
    if (task.made && !task.isKept && isProse(task.path) && project.limits.summarizeRounds > 0) return null;
    const change = await showChanges(project, [task.path], project.limits.promptChars, LINES_AROUND);
    if (!change) return null;
    return paragraphs(
      await taskPrompt(scope),
      task.isOldTest ? TEST_RULE : '',
      sections({ [`Review ${task.path}`]: change }),
    );
  });
  if (prompt === null) return { problems: [] };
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
  const removal = task.base === null ? 'There is no' : 'Deleted';
  scope.progress(`${task.remove ? removal : 'Finished'} ${path}`, { done, total, file: task.name });
  return written;
}
