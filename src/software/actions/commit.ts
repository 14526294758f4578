import type { Commit, Delivery } from '../../../machines/software/team.ts';
import { commitFiles } from '../project/commit-files.ts';
import { isTeamFile } from '../project/documents.ts';
import { rewrittenBy } from '../project/write-log.ts';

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

export async function commit(delivery: Delivery): Promise<Commit> {
  const { project, written } = delivery.work;
  const { newBranch, gitHooks: hooks } = project;
  // Users may keep the documents out of git. Code was not ignored when it was planned, whatever a model's .gitignore says.
  const options = { mayBeIgnored: isTeamFile, hooks, newBranch };
  const make = (): Promise<Commit> => commitFiles(project, written, messageOf(delivery), options);
  return (await rewrittenBy(project, hooks ? written : {}, make)).result;
}
