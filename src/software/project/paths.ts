import { readdirSync } from 'node:fs';
import { join, posix } from 'node:path';
import { RolechartError } from '../../runtime/api/errors.ts';

const MAX_PATH = 240;

export const refusal = (path: string, why: string): RolechartError =>
  new RolechartError('unsafe_path', `The path ${JSON.stringify(path.slice(0, MAX_PATH))} is refused: ${why}.`);

/** What two names have in common when macOS or Windows takes them for one. */
export const folded = (name: string): string => name.normalize('NFC').toLowerCase();

/** One spelling for a path, whether or not it is safe. */
export const spelled = (path: string): string => posix.normalize(path.trim().replaceAll('\\', '/'));

/** Returns the path in its one spelling, if by its letters it names a file inside the project. */
export function safePath(given: string): string {
  const path = spelled(given);
  if (path.length > MAX_PATH) throw refusal(given, `it has more than ${MAX_PATH} characters`);
  if (/^(?:\/|~\/|[a-z]:)/i.test(path)) throw refusal(given, 'it is absolute');
  if (given.trim().split(/[\\/]/).includes('..')) throw refusal(given, 'it leaves the project through ".."');
  if (path === '.' || path.endsWith('/')) throw refusal(given, 'it names no file');
  if (/[\p{Cc}\p{Cf}:*?"<>|]/u.test(path)) throw refusal(given, 'it has a character that file names cannot have');
  // Windows drops trailing dots and spaces, and knows .git by a short name too.
  if (path.split('/').some((name) => /^(?:\.git[. ]*|git~1)$/i.test(name))) throw refusal(given, 'it enters .git');
  return path;
}

/** Refuses paths that could not all be checked out on every system. */
export function assertDistinct(paths: readonly string[]): void {
  const seen = new Map<string, { name: string; isFile: boolean }>();
  for (const path of paths) {
    let name = '';
    for (const segment of path.split('/')) {
      name = posix.join(name, segment);
      const other = seen.get(folded(name)) ?? { name, isFile: name === path };
      if (other.name !== name) throw refusal(path, `it differs from "${other.name}" only in letter case`);
      if (other.isFile !== (name === path)) throw refusal(path, `"${name}" would be both a file and a folder`);
      seen.set(folded(name), other);
    }
  }
}

/** Whether the file exists. Refuses a path that the disk shows to be unsafe. */
export function existsSafely(dir: string, path: string): boolean {
  const names = safePath(path).split('/');
  for (const [depth, name] of names.entries()) {
    const entries = readdirSync(join(dir, ...names.slice(0, depth)), { withFileTypes: true });
    if (depth > 0 && entries.some((entry) => entry.name === '.git')) {
      throw refusal(path, 'it lies in another git repository');
    }
    const entry = entries.find((each) => each.name === name);
    if (!entry) {
      const twin = entries.find((each) => folded(each.name) === folded(name));
      if (twin) throw refusal(path, `it differs from "${twin.name}" only in letter case`);
      return false;
    }
    if (entry.isSymbolicLink()) throw refusal(path, `"${name}" is a symbolic link`);
    const kind = depth === names.length - 1 ? 'file' : 'folder';
    if (!(kind === 'file' ? entry.isFile() : entry.isDirectory())) throw refusal(path, `"${name}" is not a ${kind}`);
  }
  return true;
}

export const isEnvFile = (path: string): boolean =>
  /(?:^|\/)(?:\.envrc|\.env(?:[._-][^/]*)?|[^/]+\.env)(?:\/|$)/i.test(path) &&
  !/\.(?:example|sample|template)$/i.test(path);

export const isBinaryName = (path: string): boolean =>
  /\.(?:png|jpe?g|gif|webp|ico|bmp|mp[34]|wav|ogg|ttf|otf|woff2?|pdf|zip|gz|jar|db|sqlite3?|exe|so|pyc)$/i.test(path);
