import type { z } from 'zod';
import type { History } from '../history.ts';
import { badField } from '../problems.ts';
import type { ListParams } from './params.ts';
import { type Job, type Jobs, stateOf, type Task } from './task.ts';

interface Listed {
  readonly job: Job;
  readonly history: History;
  /** The listing is in the reverse order of these, and a page token is the last one given. */
  readonly rank: string;
}

const digits = (number: number): string => String(Math.trunc(number)).padStart(16, '0');

/** How many of the tasks come before the page. */
function startOf(all: readonly Listed[], token: string): number {
  // The first release gave offsets as tokens.
  if (/^\d*$/.test(token)) return Number(token);
  const last = Buffer.from(token, 'base64url').toString();
  if (!/^\d{16} /.test(last)) throw badField('pageToken', 'is not one that this agent gave');
  return all.filter(({ rank }) => rank >= last).length;
}

export async function listTasks(
  jobs: Jobs,
  {
    contextId,
    status,
    statusTimestampAfter: since,
    pageSize,
    pageToken,
    includeArtifacts,
  }: z.output<typeof ListParams>,
  view: (job: Job, history: History) => Promise<Task>,
): Promise<object> {
  const all: Listed[] = [];
  for (const record of await jobs.records(contextId)) {
    const found = await jobs.within(record);
    found?.jobs.forEach((job, index) => {
      const progress = job.progress(found.history);
      if (contextId && contextId !== job.contextId) return;
      if (status && status !== 'TASK_STATE_UNSPECIFIED' && status !== stateOf(progress)) return;
      if (since && progress.updatedAt < since.getTime()) return;
      all.push({ job, history: found.history, rank: `${digits(progress.updatedAt)} ${digits(index)} ${job.id}` });
    });
  }
  all.sort((a, b) => (a.rank < b.rank ? 1 : -1));
  const start = startOf(all, pageToken);
  const page = all.slice(start, start + pageSize);
  const last = start + pageSize < all.length ? page.at(-1) : undefined;
  const tasks: Task[] = [];
  for (const { job, history } of page) {
    const { artifacts = [], ...task } = await view(job, history);
    tasks.push(includeArtifacts ? { ...task, artifacts } : task);
  }
  return { tasks, nextPageToken: Buffer.from(last?.rank ?? '').toString('base64url'), pageSize, totalSize: all.length };
}
