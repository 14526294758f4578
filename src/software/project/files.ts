import { createHash } from 'node:crypto';
import { mkdir, readFile, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { type Project, type Version, versionIn, type Work, type Written } from '../../../machines/software.ts';
import { RolechartError } from '../../runtime/errors.ts';
import { existsSafely } from './paths.ts';

const MAX_BYTES = 1_000_000;
const BOM = '\uFEFF';

/** Text has LF line ends and no BOM everywhere but on the disk. */
export interface TextFile {
  path: string;
  text: string;
}

export const hash = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex').slice(0, 16);

export const plain = (text: string): string => text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');

const versionOf = (stored: string | null): Version => (stored === null ? null : hash(stored));

async function readStored(dir: string, path: string): Promise<string | null> {
  if (!(await existsSafely(dir, path))) return null;
  const unreadable = (why: string): Error => new RolechartError('unreadable_file', `${path} ${why}.`);
  if ((await stat(join(dir, path))).size > MAX_BYTES) throw unreadable(`has more than ${MAX_BYTES} bytes`);
  const bytes = await readFile(join(dir, path));
  const text = bytes.toString();
  // Saving text that did not survive decoding would damage the file.
  if (text.includes('\0') || !bytes.equals(Buffer.from(text))) throw unreadable('is not UTF-8 text');
  return text;
}

export async function readText(dir: string, path: string): Promise<string | null> {
  const stored = await readStored(dir, path);
  return stored === null ? null : plain(stored);
}

/** Those of the files that exist and are text. */
export async function readTexts(dir: string, paths: readonly string[]): Promise<TextFile[]> {
  const files: TextFile[] = [];
  for (const path of paths) {
    const text = await readText(dir, path).catch(() => null);
    if (text !== null) files.push({ path, text });
  }
  return files;
}

async function assertUnedited(
  { dir, startedAt }: Project,
  path: string,
  found: Version,
  expected: Version | undefined,
): Promise<void> {
  if (expected === found || (expected === undefined && found === null)) return;
  if (expected === undefined) {
    // A time in the future comes from a wrong clock, not from an edit.
    const modified = Math.floor((await stat(join(dir, path))).mtimeMs);
    if (modified <= startedAt || modified > Date.now()) return;
  }
  throw new RolechartError('file_edited', `${path} was edited during the run, so it was left as it is. Run again.`);
}

/** Reads a file that is about to be changed. `left` is the version that the run left of it, if any. */
export async function openFile(
  project: Project,
  path: string,
  left: Version | undefined,
): Promise<{ text: string | null; version: Version }> {
  const stored = await readStored(project.dir, path);
  await assertUnedited(project, path, versionOf(stored), left);
  return { text: stored === null ? null : plain(stored), version: versionOf(stored) };
}

/** Lines that were there keep their own ends, and new lines get the commoner one. */
function inStyleOf(stored: string, text: string): string {
  const ends = new Map<string, string[]>();
  let surplus = 0;
  for (const line of stored
    .replace(/^\uFEFF/, '')
    .split('\n')
    .slice(0, -1)
    .reverse()) {
    const isCrlf = line.endsWith('\r');
    const content = isCrlf ? line.slice(0, -1) : line;
    if (!ends.has(content)) ends.set(content, []);
    ends.get(content)?.push(isCrlf ? '\r\n' : '\n');
    surplus += isCrlf ? 1 : -1;
  }
  const lines = text.split('\n');
  const last = lines.pop();
  const body = lines.map((line) => line + (ends.get(line)?.pop() ?? (surplus > 0 ? '\r\n' : '\n'))).join('');
  return (stored.startsWith(BOM) ? BOM : '') + body + last;
}

async function writeAtomically(target: string, text: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  await writeFileAtomic(target, text);
}

/** The text that a file had before the run first replaced it. */
export const readBackup = ({ backupDir }: Project, path: string): Promise<string | null> =>
  readFile(join(backupDir, path), 'utf8').then(plain, () => null);

/**
 * Writes a file, or with `null` deletes it, unless someone else has edited it: since the version `expected`, or
 * without one, since the run began. Saving what is already there succeeds, so a save can be repeated after a crash.
 */
export async function saveFile(
  project: Project,
  path: string,
  text: string | null,
  expected: Version | undefined,
): Promise<Version> {
  const stored = await readStored(project.dir, path);
  if ((stored === null ? null : plain(stored)) === text) return versionOf(stored);
  // The copy comes first, to leave the shortest time between the check and the write.
  if (stored !== null && project.job !== 'build' && (await readBackup(project, path)) === null) {
    await writeAtomically(join(project.backupDir, path), stored);
    return saveFile(project, path, text, expected);
  }
  await assertUnedited(project, path, versionOf(stored), expected);

  const next = text === null ? null : inStyleOf(stored ?? '', text);
  await (next === null ? rm(join(project.dir, path)) : writeAtomically(join(project.dir, path), next));
  return versionOf(next);
}

export async function saveFiles({ project, written }: Work, files: Record<string, string | null>): Promise<Written> {
  const saved: Record<string, Version> = {};
  for (const [path, text] of Object.entries(files)) {
    saved[path] = await saveFile(project, path, text, versionIn(written, path));
  }
  return saved;
}

/** For records that are merged into, so that an edit by someone else is kept and need not be refused. */
export async function updateFile(
  project: Project,
  path: string,
  update: (text: string | null) => string,
): Promise<Written> {
  const stored = await readStored(project.dir, path);
  return { [path]: await saveFile(project, path, update(stored && plain(stored)), versionOf(stored)) };
}
