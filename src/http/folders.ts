import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync } from 'node:fs';
import { cp, mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { digest } from '../runtime/base/json.ts';
import { existsSafely, safePath } from '../software/project/paths.ts';
import { badField, notFound, Refusal } from './problems.ts';

export interface Artifact {
  readonly id: string;
  readonly path: string;
  readonly uploaded: boolean;
}

const UNLISTED = ['.git', 'node_modules', '__pycache__', '.venv'];

const orNone = <Item>(listing: Promise<Item[]>): Promise<Item[]> =>
  listing.catch((error) => (error.code === 'ENOENT' ? [] : Promise.reject(error)));

/** The files of one task or run. A caller names them by id, so no path of a request is ever read. */
export class Folder {
  /** Where the work is done. */
  readonly dir: string;
  /** Holds an empty file for each upload. It is outside `dir`, so that no upload can forge one. */
  readonly #marks: string;

  constructor(root: string, runId: string) {
    // Any text can be the id of a run that the program itself started.
    const home = join(root, /^[\da-f-]{32,36}$/.test(runId) ? runId : digest(runId));
    this.dir = join(home, 'project');
    this.#marks = join(home, 'uploads');
  }

  /** Regular files only: a link could lead out of the folder. */
  async list(): Promise<Artifact[]> {
    const paths: string[] = [];
    const folders = [''];
    for (const folder of folders) {
      for (const entry of await orNone(readdir(join(this.dir, folder), { withFileTypes: true }))) {
        if (UNLISTED.includes(entry.name)) continue;
        if (entry.isDirectory()) folders.push(posix.join(folder, entry.name));
        else if (entry.isFile()) paths.push(posix.join(folder, entry.name));
      }
    }
    const uploads = new Set(paths.length > 0 ? await orNone(readdir(this.#marks)) : []);
    return paths.sort().map((path) => ({ id: digest(path), path, uploaded: uploads.has(digest(path)) }));
  }

  async find(id: string): Promise<Artifact> {
    const found = (await this.list()).find((artifact) => artifact.id === id);
    if (!found) throw notFound('artifact', id);
    return found;
  }

  /** A file of the same path is replaced. */
  async upload(given: string, bytes: Uint8Array, limit: number): Promise<Artifact> {
    const path = safePath(given);
    const unlisted = path.split('/').find((name) => UNLISTED.includes(name));
    if (unlisted) throw badField('relative_path', `cannot have "${unlisted}" in it`);
    if (path.split('/').some((name) => Buffer.byteLength(name) > 255)) throw badField('file', 'has too long a name');
    const id = digest(path);
    for (const folder of [this.dir, this.#marks]) mkdirSync(folder, { recursive: true });
    existsSafely(this.dir, path);
    const marks = await readdir(this.#marks);
    if (marks.length >= limit && !marks.includes(id)) {
      throw new Refusal('too_large', `A task may have ${limit} uploads, and this one has as many.`);
    }
    const partial = `${this.#marks}-${randomUUID()}`;
    await writeFile(partial, bytes);
    await mkdir(dirname(join(this.dir, path)), { recursive: true });
    await rename(partial, join(this.dir, path));
    await writeFile(join(this.#marks, id), '');
    return { id, path, uploaded: true };
  }

  /** `from` is copied, so that the artifacts of an earlier run stay as they were. */
  async prepare({ from, repository }: { from?: Folder; repository: boolean }): Promise<void> {
    if (from && existsSync(from.dir)) {
      await rm(this.dir, { recursive: true, force: true });
      await cp(from.dir, this.dir, { recursive: true, verbatimSymlinks: true });
    }
    await mkdir(this.dir, { recursive: true });
    if (!repository || existsSync(join(this.dir, '.git'))) return;
    // Otherwise git would look further: it would find the server's own repository, or take uploads for a bare one.
    const { git } = await import('../software/project/git.ts');
    await git(this.dir, ['init']);
  }
}
