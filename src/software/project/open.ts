import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { basename, join, posix, resolve } from 'node:path';
import type { Project, Rules, SoftwareInput } from '../../../machines/software/types.ts';
import { UsageError } from '../../runtime/api/errors.ts';
import { rehearseCommit } from './commit-files.ts';
import { assertNamedById, type Documents, idsOf, isTeamFile, namesIn, readDocuments } from './documents.ts';
import { readText } from './files.ts';
import { brokenDocument } from './format.ts';
import { git } from './git.ts';
import { safePath, spelled } from './paths.ts';
import { readSources } from './records.ts';
import { currentBranch, findRepository, hiddenEntries, unfinishedWork } from './repository.ts';
import { hasNpmTest } from './test-command.ts';

export type Settings = Pick<Project, 'testCommand' | 'runTests' | 'limits'> & Partial<Rules>;

type Layout = Pick<Project, 'id' | 'sourceDir'>;

const unfit = (message: string): UsageError => new UsageError('invalid_input', message);

export const folderName = (name: string): string =>
  name
    .replace(/[^\p{L}\p{N}_-]+/gu, '_')
    .slice(0, 60)
    .replace(/^_|_$/g, '');

function findSourceDir(dir: string, documents: readonly Documents[]): string {
  const stated = readText(dir, '.src_workspace')?.trim();
  if (stated) {
    const name = spelled(stated).replace(/(.)\/$/, '$1');
    try {
      return name === '.' ? name : safePath(name);
    } catch (error) {
      throw brokenDocument('.src_workspace', (error as Error).message);
    }
  }

  const listed = documents.flatMap(namesIn);
  const recorded = new Set(readSources(dir).keys());
  const folders = [...recorded].filter((path) => path.includes('/')).map((path) => path.split('/')[0] ?? '');
  const candidates = [...new Set([...folders, ...readdirSync(dir).sort(), '.'])].filter(
    (name) => !/^(?:\.git|\.\.|docs|resources|)$/.test(name),
  );
  const holdingMost = (has: (path: string) => boolean): string | undefined =>
    candidates
      .map((name) => ({ name, count: listed.filter((file) => has(posix.join(name, file))).length }))
      .filter(({ count }) => count > 0)
      .sort((a, b) => b.count - a.count)[0]?.name;
  return (
    holdingMost((path) => recorded.has(path)) ??
    // A README or a requirements.txt lies in the root too, wherever the code is.
    holdingMost((path) => !/\.(?:md|txt)$/i.test(path) && existsSync(join(dir, path))) ??
    (folderName(documents.at(-1)?.prd?.value['Project Name'] ?? '') || folderName(basename(dir)) || '.')
  );
}

function openEmpty(dir: string, now: Date): Layout {
  mkdirSync(dir, { recursive: true });
  const found = readdirSync(dir).filter((name) => name !== '.git' && name !== '.DS_Store');
  if (found.length > 0) {
    throw unfit(`${dir} is not empty: it holds ${found[0]}. Build in a new folder, or use change for this one.`);
  }
  return { id: now.toISOString().replace(/\D/g, '').slice(0, 14), sourceDir: '.' };
}

async function openExisting(dir: string, job: string): Promise<Layout> {
  if (!existsSync(dir)) throw unfit(`There is no folder ${dir}.`);
  if (job === 'implement') await assertNamedById(dir);
  const ids = new Set([...(await idsOf(dir, 'design')), ...(await idsOf(dir, 'task'))].sort());
  const documents = await Promise.all([...ids].map((id) => readDocuments(dir, id)));
  const planned = documents.findLast(({ task }) => task?.value['Task list'].length);
  if (job === 'implement' && !planned) {
    const expected = `docs/task/${[...ids].at(-1) ?? '<id>'}.json`;
    throw unfit(
      `${dir} has nothing to implement: expected files in the "Task list" of ${expected}. The job change writes one from a design.`,
    );
  }
  const latest = planned ?? documents.findLast(({ design }) => design);
  return latest ? { id: latest.id, sourceDir: findSourceDir(dir, documents) } : { id: null, sourceDir: '.' };
}

/** The team writes its own records with no plan, so none of them may be out of git's sight. */
async function assertCheckedOut(dir: string, { id }: Layout): Promise<void> {
  const hidden = await hiddenEntries(dir, ['.']);
  if (hidden.has('./'))
    throw unfit(`${dir} is a submodule that is not checked out. Run "git submodule update --init".`);
  const isInTheWay = ([path]: [string, string]): boolean => isTeamFile(path) || ['docs', 'resources'].includes(path);
  const [path, reason] = (id !== null && [...hidden].find(isInTheWay)) || [];
  if (path) throw unfit(`The team cannot keep its documents in ${join(dir, path)}: ${reason}.`);
}

export async function openProject({ dir: given, job, files }: SoftwareInput, settings: Settings): Promise<Project> {
  const dir = resolve(given);
  if (existsSync(dir) && !existsSync(`${dir}/`)) throw unfit(`${dir} is a file, not a folder.`);
  const now = new Date();
  const layout = job === 'build' ? openEmpty(dir, now) : await openExisting(dir, job);

  const found = job === 'build' && !existsSync(join(dir, '.git')) ? undefined : await findRepository(dir);
  if (!found && layout.id === null) throw unfit(`${dir} is not a git repository. Run "git init" there first.`);
  if (!found) await git(dir, ['init']);
  const { gitDir, head } = found ?? { gitDir: join(dir, '.git'), head: null };
  const branch = await currentBranch(dir);
  // What would stop the commit is looked for now, before a model is paid.
  const unfinished = await unfinishedWork(dir, { gitDir, head });
  if (unfinished) throw unfit(unfinished);
  if (head) await assertCheckedOut(dir, layout);
  if (settings.commit !== false) await rehearseCommit({ dir, head, branch });

  return {
    ...settings,
    ...layout,
    dir,
    job,
    only: files,
    startedAt: now.getTime(),
    head,
    branch,
    backupDir: join(gitDir, 'rolechart', `${now.toISOString().replaceAll(':', '')}-${randomUUID().slice(0, 4)}`),
    npmTest: hasNpmTest(dir),
  };
}
