import { randomUUID } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, utimes, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../../../machines/software/types.ts';
import { foldersAbove } from './test-command.ts';

// A run can be stopped in a command and resumed days later. What was saved in between is the user's work.
// All times are the file system's ctime, which no command can set.

const BEAT_MS = 500;
const SLACK_MS = 2000;

const folderOf = ({ backupDir }: Project): string => join(backupDir, 'commands');

/** Keeps a file whose text says when the command began, and whose own time says when it last ran. */
export async function timed<Value>(project: Project, command: () => Promise<Value>): Promise<Value> {
  const marker = join(folderOf(project), randomUUID());
  mkdirSync(folderOf(project), { recursive: true });
  writeFileSync(marker, '');
  const began = String(statSync(marker).ctimeMs);
  writeFileSync(marker, began);
  const beat = setInterval(() => utimes(marker, new Date(), new Date(), () => {}), BEAT_MS);
  try {
    return await command();
  } finally {
    clearInterval(beat);
    writeFileSync(marker, began);
  }
}

/** Those of the files that last changed while a command ran. A deleted file has the time of its folder. */
export function changedByCommands<File extends { path: string }>(project: Project, files: readonly File[]): File[] {
  const folder = folderOf(project);
  const spans = (existsSync(folder) ? readdirSync(folder) : []).map((name) => ({
    from: Number(readFileSync(join(folder, name), 'utf8')),
    to: statSync(join(folder, name)).ctimeMs + SLACK_MS,
  }));
  return files.filter(({ path }) => {
    const found = [path, ...foldersAbove(path)].map((each) => join(project.dir, each)).find(isThere) as string;
    const { ctimeMs } = lstatSync(found);
    return spans.some(({ from, to }) => from <= ctimeMs && ctimeMs <= to);
  });
}

function isThere(path: string): boolean {
  try {
    return Boolean(lstatSync(path));
  } catch {
    // Not only ENOENT: a command may have put a file where a folder was.
    return false;
  }
}
