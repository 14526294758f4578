import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Work, Written } from '../../../machines/software/types.ts';
import { readText, saveFiles } from './files.ts';
import {
  asJson,
  asMarkdown,
  brokenDocument,
  type Document,
  type Fields,
  parseDocument,
  type ReadKind,
} from './format.ts';
import { spelled } from './paths.ts';
import { readSources, recordSources } from './records.ts';

/** For each kind, its folders under `docs` and `resources`, and then those of older MetaGPT projects. */
const FOLDERS = {
  prd: { docs: ['prd', 'prds'], resources: ['prd', 'prd'] },
  design: { docs: ['system_design', 'system_design'], resources: ['system_design', 'system_design'] },
  task: { docs: ['task', 'tasks'], resources: ['api_spec_and_task', 'api_spec_and_tasks'] },
  plan: {
    docs: ['code_plan_and_change', 'code_plan_and_change'],
    resources: ['code_plan_and_change', 'code_plan_and_change'],
  },
  summary: { docs: ['code_summary', 'code_summaries'], resources: ['code_summary', 'code_summaries'] },
} as const;

export type Kind = keyof typeof FOLDERS;

const TEAM_FOLDERS = [
  ...Object.values(FOLDERS).flatMap(({ docs, resources }) => [
    ...docs.map((name) => `docs/${name}/`),
    ...resources.map((name) => `resources/${name}/`),
  ]),
  'resources/data_api_design/',
  'resources/seq_flow/',
];

/** Why a model may not write a path for which `isTeamFile` holds. */
export const KEPT_FOR_DOCUMENTS = 'the team keeps its documents there';

/** The team's own records, which are neither code to read nor code to write. */
export const isTeamFile = (path: string): boolean =>
  /^(?:docs\/(?:requirement|bugfix)\.txt|\.(?:dependencies\.json|fingerprints\.json|src_workspace))$/i.test(path) ||
  TEAM_FOLDERS.some((folder) => path.toLowerCase().startsWith(folder));

/** A document stays where it is, and a new one follows the project's folder names. */
export function pathsOf(dir: string, kind: Kind, id: string): { json: string; markdown: string } {
  const { docs, resources } = FOLDERS[kind];
  const has = (path: string): boolean => existsSync(join(dir, 'docs', path));
  const isOld = !has(`${docs[0]}/${id}.json`) && (has(`${docs[1]}/${id}.json`) || (has('tasks') && !has('task')));
  const age = isOld ? 1 : 0;
  return { json: `docs/${docs[age]}/${id}.json`, markdown: `resources/${resources[age]}/${id}.md` };
}

/** Oldest first. */
export async function idsOf(dir: string, kind: Kind): Promise<string[]> {
  const listings = await Promise.all(
    FOLDERS[kind].docs.map((name) => readdir(join(dir, 'docs', name)).catch(() => [])),
  );
  return [...new Set(listings.flat().flatMap((name) => /^(\d+)\.json$/.exec(name)?.[1] ?? []))].sort();
}

/** Refuses a document that would be passed over for its file's name, such as `design.json` or `1.json.txt`. */
export async function assertNamedById(dir: string): Promise<void> {
  for (const kind of ['task', 'design', 'prd'] as const) {
    const ids = await idsOf(dir, kind);
    for (const folder of FOLDERS[kind].docs) {
      for (const name of await readdir(join(dir, 'docs', folder)).catch(() => [])) {
        const [id] = /\d+/.exec(name) ?? [];
        // Beside the real one, it is a copy or a note.
        const isSpare = id === undefined ? ids.length > 0 : ids.includes(id);
        if (isSpare || !/^[^.].*\.json[c5]?(?:\.txt)?$/i.test(name)) continue;
        throw brokenDocument(`docs/${folder}/${name}`, `it would not be read. Name it ${id ?? '<id>'}.json.`);
      }
    }
  }
}

export interface Documents {
  id: string;
  prd: Document<'prd'> | null;
  design: Document<'design'> | null;
  task: Document<'task'> | null;
}

/** The paths of the documents that code is made from. */
export const sourcesOf = ({ design, task }: Documents): string[] => [design?.path ?? [], task?.path ?? []].flat();

/** The files that the design and the tasks list, each in its one spelling. */
export const namesIn = ({ design, task }: Documents): string[] =>
  [design?.value['File list'] ?? [], task?.value['Task list'] ?? []].flat().map(spelled);

export type Reader = (path: string) => string | null | Promise<string | null>;

/** The documents that share an id. Where one has another id, `.dependencies.json` leads to it. */
export async function readDocuments(
  dir: string,
  id: string,
  read: Reader = (path) => readText(dir, path),
): Promise<Documents> {
  const find = async <Wanted extends ReadKind>(kind: Wanted, from?: string): Promise<Document<Wanted> | null> => {
    const { json } = pathsOf(dir, kind, id);
    const document = parseDocument(kind, json, await read(json));
    if (document || !from) return document;
    const linked = readSources(dir)
      .get(from)
      ?.find((path) => FOLDERS[kind].docs.some((name) => path.startsWith(`docs/${name}/`)));
    return linked ? parseDocument(kind, linked, await read(linked)) : null;
  };
  const task = await find('task');
  const design = await find('design', task?.path);
  return { id, task, design, prd: await find('prd', design?.path) };
}

export interface NewDocument {
  kind: Kind;
  id: string;
  /** `null` removes the document. */
  fields: Fields | null;
  /** The paths of what it was made from. */
  sources: readonly string[];
  /** Further files that go with it. */
  beside?: Record<string, string>;
}

export function saveDocument(work: Work, { kind, id, fields, sources, beside }: NewDocument): Written {
  const { json, markdown } = pathsOf(work.project.dir, kind, id);
  const files = { ...beside, [json]: fields && asJson(fields), [markdown]: fields && asMarkdown(fields) };
  return { ...saveFiles(work, files), ...recordSources(work.project, json, fields && sources) };
}
