import { z } from 'zod';
import type { Changes } from '../../../machines/software/team.ts';
import { failedBefore, type Work } from '../../../machines/software/types.ts';
import { RolechartError } from '../../runtime/api/errors.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { isTeamFile } from '../project/documents.ts';
import { listed } from '../project/run-tests.ts';
import { isWorthReading } from '../project/search.ts';
import { changedAmong, differences, diffOf } from '../project/snapshot.ts';
import { versionOnDisk } from '../project/write-log.ts';
import { allows, io } from './common.ts';

export async function changesOf({ project, written }: Work): Promise<Changes> {
  const paths = Object.keys(written);
  if (paths.length === 0) return { changed: [], diff: '' };
  const readable = paths.filter((path) => !isTeamFile(path) && isWorthReading(path));
  const [files, diff] = await Promise.all([changedAmong(project, paths), diffOf(project, readable)]);
  return { changed: files.map(({ path }) => path), diff };
}

/** Also says where the user's lines, from before the run or saved during it, would be committed with the run's. */
export async function findChanges(work: Work, scope: Scope): Promise<Changes> {
  const { dir, head, snapshot, commit, job } = work.project;
  const [changes, dirty] = await Promise.all([
    changesOf(work),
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

export async function confirm({ changed: files, diff }: Changes, scope: Scope): Promise<boolean | string> {
  const verdict = await scope.wait('diff', { schema: Verdict, data: { files, diff } });
  // A typed "no" is a refusal, and no wish for the Engineer to work on.
  return /^(?:y|yes|n|no)[.!]?$/i.test(String(verdict)) ? /^y/i.test(String(verdict)) : verdict;
}
