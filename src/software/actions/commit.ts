import type { Commit, Delivery } from '../../../machines/software/team.ts';
import type { Scope } from '../../runtime/api/scope.ts';
import { commitFiles } from '../project/commit-files.ts';
import { isTeamFile } from '../project/documents.ts';
import { listed } from '../project/run-tests.ts';
import { keepStaged, stagedPatchOf } from '../project/staged.ts';
import { rewrittenBy } from '../project/write-log.ts';
import { assertAsApproved, findEdited } from './deliver.ts';

const SUBJECT_CHARS = 72;

const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, '');

function messageOf({ work: { project, commitMessage }, request = 'the task documents' }: Delivery): string {
  if (commitMessage) return `${printable(commitMessage)}\n`;
  const verb = { build: 'Build:', implement: 'Implement', change: 'Change:', fix: 'Fix:' }[project.job];
  const text = printable(request);
  const subject = [...`${verb} ${text.split('\n', 1)[0]}`];
  const isLong = subject.length > SUBJECT_CHARS;
  const firstLine = isLong ? `${subject.slice(0, SUBJECT_CHARS - 1).join('')}…` : subject.join('');
  return isLong || text.includes('\n') ? `${firstLine}\n\n${text}\n` : `${firstLine}\n`;
}

export async function commit(delivery: Delivery, scope: Scope): Promise<Commit> {
  const { project, written } = delivery.work;
  const { newBranch, gitHooks: hooks } = project;
  const beforeStaging = async (head: string | null, paths: readonly string[]): Promise<void> => {
    if (delivery.approved) await assertAsApproved(delivery.work, delivery.approved);
    const replaced = await keepStaged(project, head, paths);
    if (replaced.length === 0) return;
    scope.progress(
      `The commit replaces what you had staged of these files. An undo stages it again, and ${stagedPatchOf(project)} keeps it:\n${listed(replaced, 20)}`,
    );
  };
  // Users may keep the documents out of git. Code was not ignored when it was planned, whatever a model's .gitignore says.
  const options = { mayBeIgnored: isTeamFile, hooks, newBranch, beforeStaging };
  const make = (): Promise<Commit> => commitFiles(project, written, messageOf(delivery), options);
  const { result } = await rewrittenBy(project, hooks ? written : {}, make);
  // A hook may have changed a file, or the user before a resume. Runs with no snapshot have no use for the list.
  return project.snapshot ? { ...result, edited: findEdited(delivery.work, scope) } : result;
}
