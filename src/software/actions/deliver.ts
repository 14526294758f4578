import { z } from 'zod';
import type { Changes, Proposal } from '../../../machines/software/team.ts';
import { failedBefore, type Work } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { isTeamFile } from '../project/documents.ts';
import { ignoredAmong } from '../project/git.ts';
import { findRepository } from '../project/repository.ts';
import { listed } from '../project/run-tests.ts';
import { isWorthReading } from '../project/search.ts';
import { changedAmong, differences, diffOf } from '../project/snapshot.ts';
import { versionOnDisk } from '../project/write-log.ts';
import { allows, io } from './common.ts';

const isCode = (path: string): boolean => !isTeamFile(path) && isWorthReading(path);

/** The files that are no longer as the team left them. What the tests said does not hold for those. */
export function findEdited({ project, written, tests }: Work, scope?: Scope): string[] {
  const edited = Object.keys(written).filter(
    (path) => isCode(path) && versionOnDisk(project.dir, path) !== written[path],
  );
  if (edited.length > 0 && tests !== 'not-run') {
    scope?.progress(`These changed after the team wrote them, so the tests count as not run:\n${listed(edited, 20)}`);
  }
  return edited;
}

/** All that a yes would commit, with the user's own lines, the documents and lock files. */
async function proposalOf({ project, written }: Work): Promise<Proposal> {
  const { dir, commit } = project;
  const all = Object.keys(written);
  const ignored = await ignoredAmong(dir, all.filter(isTeamFile));
  const paths = all.filter((path) => !ignored.has(path));
  const base = commit ? { ...project, snapshot: undefined, head: (await findRepository(dir))?.head ?? null } : project;
  const [files, diff] = await Promise.all([changedAmong(base, paths), diffOf(base, paths)]);
  return { files: files.map(({ path }) => path), diff };
}

/** A commit that is resumed after a fault comes long after its yes. One that was made before a crash leaves no diff. */
export async function assertAsApproved(work: Work, approved: Proposal): Promise<void> {
  const { diff } = await proposalOf(work);
  if (diff === '' || diff === approved.diff) return;
  throw new RolechartError('file_edited', 'The files changed after you approved the diff. Nothing was committed.');
}

export async function changesOf(work: Work, scope: Scope): Promise<Changes> {
  const { project, written } = work;
  const paths = Object.keys(written);
  if (paths.length === 0) return { changed: [], diff: '' };
  const readable = paths.filter(isCode);
  const [files, diff] = await Promise.all([changedAmong(project, paths), diffOf(project, readable)]);
  return {
    changed: files.map(({ path }) => path),
    diff,
    // The commit looks again, and says it then.
    edited: findEdited(work, project.commit ? undefined : scope),
    ...(project.confirm && { proposal: await proposalOf(work) }),
  };
}

/** Also says where the user's lines, from before the run or saved during it, would be committed with the run's. */
export async function findChanges(work: Work, scope: Scope): Promise<Changes> {
  const { dir, head, snapshot, commit, job } = work.project;
  const [changes, dirty] = await Promise.all([
    changesOf(work, scope),
    commit && snapshot && job !== 'build' ? differences(dir, head, snapshot) : [],
  ]);
  const wasDirty = new Set(dirty.filter(({ exists }) => exists).map(({ path }) => path));
  const mixed = changes.changed.filter((path) => {
    const version = versionOnDisk(dir, path);
    return commit && version !== null && (wasDirty.has(path) || version !== work.written[path]);
  });
  if (mixed.length > 0) {
    scope.progress(`Your own uncommitted lines go into the commit with these files:\n${listed(mixed, 20)}`);
  }
  return changes;
}

export const askAboutFailing =
  (accepted: boolean) =>
  async (work: Work, scope: Scope): Promise<boolean> =>
    // In a step, so that a resume with another option still comes to the question that is open.
    (await io(scope, 'option', () => accepted)) ||
    (work.project.interactive === true && allows(scope, 'failing-tests', { tests: failedBefore(work) }));

/** The option is that of the process which runs this, and so can be given to a resume. */
export const acceptFailing =
  (accepted: boolean) =>
  (work: Work): boolean => {
    if (accepted) return true;
    const why = work.unrelated ? 'The Engineer calls them unrelated.' : 'The Engineer did not repair them.';
    throw new RolechartError(
      'tests_failed',
      `The work is done and nothing new fails, but tests fail that failed before it. ${why}\n${listed(failedBefore(work), 10)}\nTo accept that, resume with the option acceptFailing.`,
    );
  };

const Verdict = z.union([z.boolean(), z.string().trim().min(1)], { error: 'expected true, false or what to change' });

export async function confirm({ proposal, edited = [] }: Changes, scope: Scope): Promise<boolean | string> {
  const verdict = await scope.wait('diff', { schema: Verdict, data: { ...proposal, edited } });
  // A typed "no" is a refusal, and no wish for the Engineer to work on.
  return /^(?:y|yes|n|no)[.!]?$/i.test(String(verdict)) ? /^y/i.test(String(verdict)) : verdict;
}
