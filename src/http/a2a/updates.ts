import { StreamResponse, type Task, TaskStatus } from '@a2a-js/sdk';
import type { SystemEvent } from '../../runtime/api/events.ts';
import type { History } from '../history.ts';
import { type Job, RESULT } from './tasks.ts';

/** It has ended, or it needs a person. */
export const rests = (job: Job, history: History): boolean => job.hasEnded(history) || job.waits(history).length > 0;

/** The task as it is, then what happens to it until it rests. */
export async function* updatesOf(
  job: Job,
  history: History,
  first: Task,
  signal: AbortSignal,
): AsyncGenerator<StreamResponse> {
  const ids = { taskId: job.id, contextId: job.contextId };
  let writing: string | undefined;

  const working = (event: SystemEvent, text?: string): StreamResponse => {
    const message = text && { ...ids, messageId: `${job.id}@${event.cursor}`, role: 'ROLE_AGENT', parts: [{ text }] };
    const timestamp = new Date(event.at).toISOString();
    const status = TaskStatus.fromJSON({ state: 'TASK_STATE_WORKING', timestamp, message: message || undefined });
    return { payload: { $case: 'statusUpdate', value: { ...ids, status, metadata: undefined } } };
  };
  const updateFor = (event: SystemEvent): StreamResponse | undefined => {
    const isOwn = job.streams(event);
    const isOfRun = job.thread.definition.kind === 'workflow';
    if (event.type === 'turn.started' && isOwn) return working(event);
    if (event.type === 'progress' && (isOwn || isOfRun)) return working(event, event.text);
    if (event.type === 'turn.ended' && isOfRun && 'reply' in event && !event.silent) {
      return working(event, `${event.reply.from}: ${event.reply.content}`);
    }
    if (event.type !== 'model.text' || !isOwn) return undefined;
    // The text of a new model call replaces that of the one before. Of calls in parallel, only the latest is shown.
    if (event.offset === 0) writing = event.key;
    if (event.key !== writing) return undefined;
    const artifact = { artifactId: RESULT, parts: [{ text: event.text }] };
    return StreamResponse.fromJSON({ artifactUpdate: { ...ids, artifact, append: event.offset > 0 } });
  };

  yield { payload: { $case: 'task', value: first } };
  if (!rests(job, history)) {
    for await (const { entries, events } of job.thread.follow(history.cursor, signal)) {
      for (const entry of entries) history.apply(entry);
      yield* events.flatMap((event) => updateFor(event) ?? []);
      if (rests(job, history)) break;
    }
    if (!rests(job, history)) return;
  }
  const { status, artifacts } = await job.view(history);
  for (const artifact of artifacts) {
    const value = { ...ids, artifact, append: false, lastChunk: true, metadata: undefined };
    yield { payload: { $case: 'artifactUpdate', value } };
  }
  yield { payload: { $case: 'statusUpdate', value: { ...ids, status, metadata: undefined } } };
}
