import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type Project, type Version, versionIn, type Work, type Written } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import { digest } from '../../runtime/base/json.ts';
import { inStyleOf } from './line-ends.ts';
import { existsSafely } from './paths.ts';
import { logWrite } from './write-log.ts';

const MAX_BYTES = 1_000_000;

/** Text has LF line ends and no BOM everywhere but on the disk. */
export interface TextFile {
  path: string;
  text: string;
}

export const hash = (text: string): string => digest(text).slice(0, 16);

export const plain = (text: string): string => text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');

const versionOf = (stored: string | null): Version => (stored === null ? null : hash(stored));

// All of this is synchronous, so that nothing in this process can come between a check and its write.
function readStored(dir: string, path: string): string | null {
  if (!existsSafely(dir, path)) return null;
  const unreadable = (why: string): Error => new RolechartError('unreadable_file', `${path} ${why}.`);
  if (statSync(join(dir, path)).size > MAX_BYTES) throw unreadable(`has more than ${MAX_BYTES} bytes`);
  const bytes = readFileSync(join(dir, path));
  const text = bytes.toString();
  // Saving text that did not survive decoding would damage the file.
  if (text.includes('\0') || !bytes.equals(Buffer.from(text))) throw unreadable('is not UTF-8 text');
  return text;
}

export function readText(dir: string, path: string): string | null {
  const stored = readStored(dir, path);
  return stored === null ? null : plain(stored);
}

/** Throws for a file that cannot be changed safely. */
export const currentVersion = (dir: string, path: string): Version => versionOf(readStored(dir, path));

/** Those of the files that exist and are text. */
export function readTexts(dir: string, paths: readonly string[]): TextFile[] {
  return paths.flatMap((path) => {
    try {
      const text = readText(dir, path);
      return text === null ? [] : { path, text };
    } catch {
      return [];
    }
  });
}

function assertUnedited(
  { dir, startedAt }: Project,
  path: string,
  found: Version,
  expected: Version | undefined,
): void {
  if (expected === found || (expected === undefined && found === null)) return;
  if (expected === undefined) {
    // A time in the future comes from a wrong clock, not from an edit.
    const modified = Math.floor(statSync(join(dir, path)).mtimeMs);
    if (modified <= startedAt || modified > Date.now()) return;
  }
  throw new RolechartError('file_edited', `${path} was edited during the run, so it was left as it is. Run again.`);
}

/** Reads a file that is about to be changed. `left` is the version that the run left of it, if any. */
export function openFile(
  project: Project,
  path: string,
  left: Version | undefined,
): { text: string | null; version: Version } {
  const stored = readStored(project.dir, path);
  assertUnedited(project, path, versionOf(stored), left);
  return { text: stored === null ? null : plain(stored), version: versionOf(stored) };
}

/** `fsync` costs milliseconds, and is for text of the user's that a power cut must not lose. */
function writeAtomically(target: string, text: string, { fsync }: { fsync: boolean }): void {
  mkdirSync(dirname(target), { recursive: true });
  // Libraries pick a random name, which a kill would leave in the project. The repeated save takes this one over.
  const temporary = join(dirname(target), `.${hash(basename(target)).slice(0, 8)}.rolechart-new`);
  const old = statSync(target, { throwIfNoEntry: false });
  rmSync(temporary, { force: true });
  try {
    writeFileSync(temporary, text, { flag: 'wx', flush: fsync, mode: old?.mode });
    if (old && process.getuid?.() === 0) chownSync(temporary, old.uid, old.gid);
    if (old) chmodSync(temporary, old.mode);
    renameSync(temporary, target);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}

// Not the file's own path: `node --test` looks for tests inside .git too.
export const backupOf = ({ backupDir }: Project, path: string): string =>
  join(backupDir, `${basename(path).slice(-60)}.${hash(path).slice(0, 8)}.orig`);

/** The text that a file had before the run first replaced it. */
export const readBackup = (project: Project, path: string): string | null =>
  existsSync(backupOf(project, path)) ? plain(readFileSync(backupOf(project, path), 'utf8')) : null;

/**
 * Writes a file, or with `null` deletes it, unless someone else has edited it: since the version `expected`, or
 * without one, since the run began. Saving what is already there succeeds, so a save can be repeated after a crash.
 */
export function saveFile(project: Project, path: string, text: string | null, expected: Version | undefined): Version {
  const stored = readStored(project.dir, path);
  if ((stored === null ? null : plain(stored)) === text) return versionOf(stored);
  // The copy comes first, to leave the shortest time between the check and the write.
  if (stored !== null && project.job !== 'build' && !existsSync(backupOf(project, path))) {
    writeAtomically(backupOf(project, path), stored, { fsync: true });
    return saveFile(project, path, text, expected);
  }
  assertUnedited(project, path, versionOf(stored), expected);

  const next = text === null ? null : inStyleOf(stored ?? '', text);
  logWrite(project, path, versionOf(next));
  if (next === null) rmSync(join(project.dir, path));
  else writeAtomically(join(project.dir, path), next, { fsync: stored !== null });
  return versionOf(next);
}

export function saveFiles({ project, written }: Work, files: Record<string, string | null>): Written {
  const saved: Record<string, Version> = {};
  for (const [path, text] of Object.entries(files)) {
    saved[path] = saveFile(project, path, text, versionIn(written, path));
  }
  return saved;
}

/** For records that are merged into, so that an edit by someone else is kept and need not be refused. */
export function updateFile(project: Project, path: string, update: (text: string | null) => string): Written {
  const { dir } = project;
  const stored = readStored(dir, path);
  const next = inStyleOf(stored ?? '', update(stored && plain(stored)));
  logWrite(project, path, versionOf(next));
  if (next !== stored) writeAtomically(join(dir, path), next, { fsync: false });
  return { [path]: versionOf(next) };
}
