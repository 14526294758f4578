import type { Commit, Delivery } from '../../../machines/software/team.ts';
import { commitFiles } from '../project/commit-files.ts';
import { isTeamFile } from '../project/documents.ts';

const SUBJECT_CHARS = 72;

function messageOf({ work: { project }, request = 'the task documents' }: Delivery): string {
  const verb = { build: 'Build:', implement: 'Implement', change: 'Change:', fix: 'Fix:' }[project.job];
  const text = request.replace(/[^\P{Cc}\n\t]/gu, '');
  const subject = [...`${verb} ${text.split('\n', 1)[0]}`];
  const isLong = subject.length > SUBJECT_CHARS;
  const firstLine = isLong ? `${subject.slice(0, SUBJECT_CHARS - 1).join('')}…` : subject.join('');
  return isLong || text.includes('\n') ? `${firstLine}\n\n${text}\n` : `${firstLine}\n`;
}

export function commit(delivery: Delivery): Promise<Commit> {
  const { project, written } = delivery.work;
  // Users may keep the documents out of git. Code was not ignored when it was planned, whatever a model's .gitignore says.
  return commitFiles(project, written, messageOf(delivery), { mayBeIgnored: isTeamFile });
}
