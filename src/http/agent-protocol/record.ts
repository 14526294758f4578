import type { RunRecord } from '../../runtime/store.ts';

const PREFIX = 'agent-protocol/';

/** A task exists before its run or conversation does, so it has a record beside that one's, which is never driven. */
export const taskRecordId = (workId: string): string => PREFIX + workId;

/** The id of the run or conversation, if this is the record of a task. */
export const workIdOf = ({ id }: RunRecord): string | undefined =>
  id.startsWith(PREFIX) ? id.slice(PREFIX.length) : undefined;
