import { posix } from 'node:path';
import type { Project, Task } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { analyse } from './descriptions.ts';
import { type Documents, idsOf, isTeamFile, KEPT_FOR_DOCUMENTS, readDocuments } from './documents.ts';
import { hash } from './files.ts';
import { git, ignoredAmong, literal } from './git.ts';
import { matcher } from './names.ts';
import { assertDistinct, existsSafely, isBinaryName, isEnvFile, refusal, safePath, spelled } from './paths.ts';
import { readFingerprints } from './records.ts';
import { outOfReach } from './repository.ts';

/** Without `File dependencies`, a file is shown those that its task names and this many before it. */
const NEIGHBOURS = 8;

export interface ListedFile extends Task {
  id: string;
  fingerprint: string;
  description: string;
}

/** Names the document and the field in a refusal. */
function inTaskList<Value>(task: Documents['task'], check: () => Value): Value {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof RolechartError)) throw error;
    throw new RolechartError(error.code, `${task?.path}: "Task list": ${error.message}`);
  }
}

export const pathIn = (sourceDir: string, name: string): string => posix.join(sourceDir, spelled(name));

export function descriptionsOf({ task }: Pick<Documents, 'task'>, sourceDir: string): Map<string, string> {
  return new Map([...(task ? analyse(task).descriptions : [])].map(([name, text]) => [pathIn(sourceDir, name), text]));
}

/** For each listed file, the files that it imports. A name that could mean several waits for them all. */
function importsOf({ value }: NonNullable<Documents['task']>, sourceDir: string): Map<string, string[]> {
  const dependencies = Object.entries(value['File dependencies'] ?? {});
  const match = matcher(value['Task list'].map(spelled));
  const pathsOf = (name: string): string[] =>
    (match(name).length > 0 ? match(name) : [name]).map((each) => pathIn(sourceDir, each));
  const entries = (find: (name: string) => string[]): [string, string[]][] =>
    dependencies.flatMap(([name, needs]) =>
      find(name).map((path): [string, string[]] => [path, needs.flatMap(pathsOf)]),
    );
  // A key that is the file's very name comes last, and so counts.
  return new Map([...entries(pathsOf), ...entries((name) => [pathIn(sourceDir, name)])]);
}

/** The files that one task document lists, in its order. */
export function filesOf({ id, design, task }: Documents, sourceDir: string): ListedFile[] {
  if (!task) return [];
  const { 'Task list': list, 'Logic Analysis': _, 'File dependencies': dependencies, ...shared } = task.value;
  const pathOf = (name: string): string => pathIn(sourceDir, name);

  const names = new Map<string, string>();
  inTaskList(task, () => {
    for (const name of list.filter((entry) => !/[\\/]\s*$/.test(entry))) {
      const path = pathOf(safePath(name));
      if (isTeamFile(path)) throw refusal(name, KEPT_FOR_DOCUMENTS);
      if (!names.has(path)) names.set(path, name);
    }
    assertDistinct([...names.keys()]);
  });

  const descriptions = descriptionsOf({ task }, sourceDir);
  const imports = importsOf(task, sourceDir);
  // Lists of files are left out, so that adding one file does not make all the others stale.
  const common = hash(JSON.stringify([{ ...design?.value, 'File list': [] }, shared]));
  const paths = [...names.keys()];

  return [...names].map(([path, name], index) => {
    const description = descriptions.get(path) ?? '';
    const earlier = (): string[] => [
      ...paths.slice(0, index).filter((other) => description.includes(posix.basename(other))),
      ...paths.slice(Math.max(0, index - NEIGHBOURS), index).reverse(),
    ];
    const needs = [...new Set(dependencies ? imports.get(path) : earlier())].filter((need) => names.has(need));
    const fingerprint = hash(JSON.stringify([common, description, imports.get(path) ?? []]));
    return { path, name, id, needs, description, fingerprint };
  });
}

export interface TaskList {
  documents: Documents[];
  /** Where two task documents list a file, the later one counts. */
  files: Map<string, ListedFile & { exists: boolean }>;
  /** Listed files that the team neither reads nor writes, with the to-do that says why. */
  skipped: Map<string, string>;
}

export async function readTaskList({ dir, sourceDir, id }: Project): Promise<TaskList> {
  const ids = id === null ? [] : await idsOf(dir, 'task');
  const documents = await Promise.all(ids.map((each) => readDocuments(dir, each)));
  const files: TaskList['files'] = new Map();
  for (const each of documents) {
    for (const file of filesOf(each, sourceDir)) {
      const exists = inTaskList(each.task, () => existsSafely(dir, file.path));
      files.set(file.path, { ...file, exists });
    }
  }
  assertDistinct([...files.keys()]);

  const paths = [...files.keys()];
  const [ignored, hidden] = await Promise.all([ignoredAmong(dir, paths), outOfReach(dir, paths)]);
  const skipped = new Map<string, string>();
  for (const [path, { exists }] of files) {
    const reason = whyNotOurs(path, ignored);
    if (!reason && !hidden.has(path)) continue;
    files.delete(path);
    if (!reason) skipped.set(path, `It was left as it is: ${hidden.get(path)}.`);
    else if (!exists) skipped.set(path, `Add this file yourself: ${reason}.`);
  }
  for (const file of files.values()) file.needs = file.needs.filter((need) => files.has(need));
  return { documents, files, skipped };
}

export function whyNotOurs(path: string, ignored: ReadonlySet<string>): string | undefined {
  if (isEnvFile(path)) return 'it may hold secrets';
  if (isBinaryName(path)) return 'it is not text';
  return ignored.has(path) ? 'git ignores it' : undefined;
}

/**
 * For each listed file that exists, the fingerprint that it was written from. Where none is recorded, as in a project
 * made by MetaGPT, it is taken from the documents of the last commit that touched the code.
 */
export async function writtenFrom({ dir, sourceDir, head }: Project, list: TaskList): Promise<Map<string, unknown>> {
  const recorded = readFingerprints(dir);
  const existing = [...list.files.values()].filter(({ exists }) => exists);
  const unknown = existing.filter(({ path }) => !recorded.has(path)).map(({ path }) => literal(path));
  const former = new Map<string, string>();
  if (head && unknown.length > 0) {
    const commit = (await git(dir, ['rev-list', '-1', head, '--', ...unknown])).trim() || head;
    for (const { id } of list.documents) {
      // A document that was absent or broken then says nothing about the code.
      const then = await readDocuments(dir, id, (path) => git(dir, ['show', `${commit}:./${path}`], { answers: [128] }))
        .then((documents) => filesOf(documents, sourceDir))
        .catch(() => []);
      for (const { path, fingerprint } of then) former.set(path, fingerprint);
    }
  }
  return new Map(
    existing.map(({ path, fingerprint }) => [path, recorded.get(path) ?? former.get(path) ?? fingerprint]),
  );
}

export const asTask = ({ path, name, id, needs, fingerprint }: ListedFile): Task => ({
  path,
  name,
  id,
  needs,
  fingerprint,
});
