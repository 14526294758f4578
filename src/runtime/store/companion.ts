import type { RunRecord } from '../api/runs.ts';
import type { Store } from './store.ts';

/** Stored, and so kept for good. */
const PREFIX = 'agent-protocol/';

/** A protocol may keep a record beside a run or conversation, and before it. Such a record is never driven. */
export const companionIdOf = (workId: string): string => PREFIX + workId;

/** The id of the run or conversation, if this is its companion. */
export const workIdOf = ({ id, meta }: RunRecord): string | undefined =>
  id.startsWith(PREFIX) && Object(meta).http ? id.slice(PREFIX.length) : undefined;

/** With its companion, which would otherwise start the work again. */
export async function deleteRun(store: Store, runId: string): Promise<boolean> {
  const task = await store.get(companionIdOf(runId));
  if (task && workIdOf(task)) await store.delete(task.id);
  return store.delete(runId);
}
