import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { RolechartError } from '../../runtime/api/errors.ts';
import { isWithin } from './rules.ts';

const PACKAGE = '@anthropic-ai/sandbox-runtime';

export const INSTALL_PROGRAMS =
  process.platform === 'linux'
    ? '\nOn Linux it needs user namespaces and three programs: apt install bubblewrap socat ripgrep'
    : '';

export const unavailable = (message: string): RolechartError => new RolechartError('sandbox_unavailable', message);

function installed(): string {
  if (process.platform === 'win32') throw unavailable('Commands cannot be confined on Windows. Use WSL 2.');
  try {
    return dirname(createRequire(import.meta.url).resolve(`${PACKAGE}/package.json`));
  } catch {
    const install = `Run, where Rolechart is installed: npm install ${PACKAGE}@0.0.84`;
    throw unavailable(`The sandbox for commands is not installed. ${install}${INSTALL_PROGRAMS}`);
  }
}

function copyPackage(from: string, to: string): void {
  cpSync(from, to, { recursive: true, filter: (path) => !/[\\/](?:node_modules|srt-win)$|\.(?:map|ts)$/.test(path) });
  const manifest = join(from, 'package.json');
  for (const name of Object.keys(JSON.parse(readFileSync(manifest, 'utf8')).dependencies ?? {})) {
    const places = createRequire(manifest).resolve.paths(name) ?? [];
    const found = places.map((folder) => join(folder, name)).find(existsSync);
    if (found) copyPackage(realpathSync(found), join(to, 'node_modules', name));
  }
}

let copy: string | undefined;

/**
 * The folder of the library that sets up the sandbox. It runs unconfined, so where it is installed in the project
 * itself, this process keeps a copy from before the first command.
 */
export function libraryFor(project: string): string {
  if (copy) return copy;
  const library = installed();
  if (!isWithin(project, library)) return library;
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'rolechart-sandbox-')));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  copyPackage(library, folder);
  copy = folder;
  return copy;
}
