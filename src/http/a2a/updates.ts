import type { SystemEvent } from '../../runtime/api/events.ts';
import type { History } from '../history.ts';
import { type Job, messageOf, type Progress, RESULT, type Status, statusOf } from './task.ts';

/** What happens to the task from the end of `history`, until it `isOver`. */
export async function* updatesOf(
  job: Job,
  history: History,
  isOver: (progress: Progress) => boolean,
  signal: AbortSignal,
): AsyncGenerator<object> {
  const ids = { taskId: job.id, contextId: job.contextId };
  const update = (status: Status): object => ({ statusUpdate: { ...ids, status } });
  let progress = job.progress(history);
  let writing: string | undefined;

  const working = (event: SystemEvent, text?: string): object => {
    const message = text ? messageOf(job, `${job.id}@${event.cursor}`, 'AGENT', [{ text }]) : undefined;
    return update({ state: 'TASK_STATE_WORKING', timestamp: new Date(event.at).toISOString(), message });
  };
  const workIn = (event: SystemEvent): object | undefined => {
    const isOwn = job.streams(event);
    const isOfRun = job.thread.definition.kind === 'workflow';
    if (event.type === 'turn.started' && isOwn) return working(event);
    if (event.type === 'progress' && (isOwn || isOfRun)) return working(event, event.text);
    if (event.type !== 'turn.ended' || !isOfRun || !('reply' in event) || event.silent) return undefined;
    return working(event, `${event.reply.from}: ${event.reply.content}`);
  };
  const textIn = (event: SystemEvent): object | undefined => {
    if (event.type !== 'model.text' || !job.streams(event)) return undefined;
    // The text of a new model call replaces that of the one before. Of calls in parallel, only the latest is shown.
    if (event.offset === 0) writing = event.key;
    if (event.key !== writing) return undefined;
    const artifact = { artifactId: RESULT, parts: [{ text: event.text }] };
    return { artifactUpdate: { ...ids, artifact, ...(event.offset > 0 && { append: true }) } };
  };

  if (!isOver(progress)) {
    await job.thread.wakeIfRecovering();
    for await (const { entries, events } of job.thread.follow(history.cursor, signal)) {
      const before = progress.waits.map(({ id }) => id);
      for (const entry of entries) history.apply(entry);
      progress = job.progress(history);
      const { waits, ended } = progress;
      const stillWaits = waits.some(({ id }) => before.includes(id));
      if (before.length > 0 && !stillWaits && ended?.status !== 'cancelled') {
        yield update(statusOf(job, { ...progress, waits: [], ended: undefined }));
      }
      // Work in another branch must not hide that the task needs input.
      yield* events.flatMap((event) => textIn(event) ?? (stillWaits ? undefined : workIn(event)) ?? []);
      if (isOver(progress)) break;
      if (waits.length > 0 && String(waits.map(({ id }) => id)) !== String(before))
        yield update(statusOf(job, progress));
    }
    if (!isOver(progress)) return;
  }
  for (const artifact of await job.artifacts(history, { bytes: true })) {
    yield { artifactUpdate: { ...ids, artifact, lastChunk: true } };
  }
  yield update(statusOf(job, progress));
}
