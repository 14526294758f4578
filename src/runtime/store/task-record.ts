import type { RunRecord } from '../api/runs.ts';
import type { Store } from './store.ts';

const PREFIX = 'agent-protocol/';

/** An Agent Protocol task exists before its run or conversation does, so it has a record of its own, which is never driven. */
export const taskRecordId = (workId: string): string => PREFIX + workId;

/** The id of the run or conversation, if this is the record of a task. */
export const workIdOf = ({ id, meta }: RunRecord): string | undefined =>
  id.startsWith(PREFIX) && Object(meta).http ? id.slice(PREFIX.length) : undefined;

/** With its task's record, if it has one: a task that was left without its run would start it again. */
export async function deleteRun(store: Store, runId: string): Promise<boolean> {
  const task = await store.get(taskRecordId(runId));
  if (task && workIdOf(task)) await store.delete(task.id);
  return store.delete(runId);
}
