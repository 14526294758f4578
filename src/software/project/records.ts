import type { Project, Written } from '../../../machines/software/types.ts';
import { readText, updateFile } from './files.ts';
import { asJson, brokenDocument, parseObject } from './format.ts';
import { spelled } from './paths.ts';

const SOURCES = '.dependencies.json';
const FINGERPRINTS = '.fingerprints.json';

// Sorted, so that the order in which files were finished leaves no trace.
const stored = (record: Map<string, unknown>): string =>
  asJson(Object.fromEntries([...record].sort(([a], [b]) => (a < b ? -1 : 1))));

function parseSources(json: string | null): Map<string, readonly string[]> {
  return new Map(
    Object.entries(parseObject(SOURCES, json)).map(([path, value]) => {
      const sources: unknown[] = [value ?? []].flat();
      if (!sources.every((source) => typeof source === 'string')) {
        throw brokenDocument(SOURCES, `"${path}": expected a list of paths.`);
      }
      return [spelled(path), sources.map(spelled)];
    }),
  );
}

/** For each file, the documents that it was made from. */
export const readSources = (dir: string): Map<string, readonly string[]> => parseSources(readText(dir, SOURCES));

export const recordSources = (project: Project, path: string, sources: readonly string[] | null): Written =>
  updateFile(project, SOURCES, (json) => {
    const record = parseSources(json);
    if (sources) record.set(path, sources);
    else record.delete(path);
    return stored(record);
  });

const parseFingerprints = (json: string | null): Map<string, unknown> =>
  new Map(Object.entries(parseObject(FINGERPRINTS, json)));

/** For each file, a hash of what its documents said of it when it was written. */
export const readFingerprints = (dir: string): Map<string, unknown> => parseFingerprints(readText(dir, FINGERPRINTS));

export const recordFingerprints = (project: Project, fingerprints: Iterable<[string, unknown]>): Written =>
  updateFile(project, FINGERPRINTS, (json) => stored(new Map([...parseFingerprints(json), ...fingerprints])));
