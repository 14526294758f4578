import type { Message } from '../../../machines/message.ts';
import type { ErrorRecord } from '../../runtime/api/errors.ts';
import type { SystemEvent, Wait } from '../../runtime/api/events.ts';
import type { RunRecord } from '../../runtime/api/runs.ts';
import { digest } from '../../runtime/base/json.ts';
import type { Answer, History } from '../history.ts';
import { describeWaits } from '../inputs.ts';
import type { Thread } from '../thread.ts';
import type { State } from './params.ts';
import { partsOf, type Sent } from './parts.ts';

/** The id of the artifact that holds a turn's reply or a run's output. */
export const RESULT = 'result';

export interface Status {
  readonly state: State;
  readonly timestamp: string;
  readonly message?: object;
}

/** In the protocol's JSON form, where an empty list is left out. */
export interface Task {
  readonly id: string;
  readonly contextId: string;
  readonly status: Status;
  readonly artifacts?: readonly object[];
  readonly history?: readonly object[];
}

export interface Progress {
  readonly updatedAt: number;
  readonly started: boolean;
  readonly waits: readonly Wait[];
  readonly ended?: { readonly status: string; readonly error?: ErrorRecord };
}

/** An A2A task: one turn of a conversation, or one run. It is read from the journal, and nothing else is stored. */
export interface Job {
  readonly id: string;
  readonly contextId: string;
  readonly thread: Thread;
  /** As much of the thread's as the task needs. */
  history(): Promise<History>;
  progress(history: History): Progress;
  /** Its messages, and the answers to its waits, in order. */
  said(history: History): readonly (Message | Answer)[];
  artifacts(history: History, options: { bytes: boolean }): Promise<readonly object[]>;
  /** Whether the event is a piece of the result's text. */
  streams(event: SystemEvent): boolean;
  cancel(): Promise<void>;
}

export interface Jobs {
  start(sent: Sent, messageId: string, contextId: string | undefined): Promise<Job>;
  find(id: string): Promise<Job>;
  /** The runs or conversations in which a listing looks. */
  records(contextId: string | undefined): Promise<readonly RunRecord[]>;
  /** The oldest first. */
  within(record: RunRecord): Promise<{ jobs: Job[]; history: History } | undefined>;
}

/** It has ended, or it needs a person. */
export const rests = ({ ended, waits }: Progress): boolean => ended !== undefined || waits.length > 0;

export const messageOf = (
  { id, contextId }: Job,
  messageId: string,
  from: 'USER' | 'AGENT',
  parts: object[],
): object => ({
  messageId,
  contextId,
  taskId: id,
  role: `ROLE_${from}`,
  parts,
});

function questionOf(job: Job, waits: readonly Wait[]): object {
  const messageId = digest(`${job.id} INPUT_REQUIRED ${waits.map(({ id }) => id)}`);
  return messageOf(job, messageId, 'AGENT', partsOf({ text: describeWaits(waits), data: { waits } }));
}

export function stateOf({ started, waits, ended }: Progress): State {
  if (ended?.status === 'cancelled' || ended?.status === 'interrupted') return 'TASK_STATE_CANCELED';
  if (ended) return ended.error ? 'TASK_STATE_FAILED' : 'TASK_STATE_COMPLETED';
  if (waits.length > 0) return 'TASK_STATE_INPUT_REQUIRED';
  return started ? 'TASK_STATE_WORKING' : 'TASK_STATE_SUBMITTED';
}

export function statusOf(job: Job, progress: Progress): Status {
  const { updatedAt, waits, ended } = progress;
  const status = { state: stateOf(progress), timestamp: new Date(updatedAt).toISOString() };
  if (!ended?.error) return waits.length > 0 ? { ...status, message: questionOf(job, waits) } : status;
  const error = job.thread.shown.error(ended.error);
  const parts = partsOf({ text: error.message, data: { error } });
  return { ...status, message: messageOf(job, digest(`${job.id} ${status.state}`), 'AGENT', parts) };
}

/** An answer with no key came from somebody else, such as staff or the program, and its value is theirs. */
function exchangeOf(job: Job, { waitId, key, value, among }: Answer): object[] {
  const own = typeof value === 'string' ? { text: value } : { data: value };
  const parts = partsOf(key === undefined ? { data: { answered: true } } : own);
  const answer = messageOf(job, key ?? digest(`${job.id} answer ${waitId}`), 'USER', parts);
  return [questionOf(job, among), { ...answer, metadata: { waitId } }];
}

export interface View {
  readonly historyLength?: number;
  /** Whether files come with their bytes. */
  readonly bytes: boolean;
  /** Adds to an answer what the journal lacks. */
  recall(answer: Answer): Answer;
}

export async function taskOf(job: Job, history: History, { historyLength, bytes, recall }: View): Promise<Task> {
  const messages = job.said(history).flatMap((said) => {
    if ('waitId' in said) return exchangeOf(job, recall(said));
    const { id, replyId, content: text, data, files } = job.thread.shown.message(said);
    return messageOf(job, id, replyId ? 'AGENT' : 'USER', partsOf({ text, data, files }, { bytes }));
  });
  const recent = messages.slice(Math.max(0, messages.length - (historyLength ?? messages.length)));
  const status = statusOf(job, job.progress(history));
  const artifacts = await job.artifacts(history, { bytes });
  return {
    id: job.id,
    contextId: job.contextId,
    status,
    ...(artifacts.length > 0 && { artifacts }),
    ...(recent.length > 0 && { history: recent }),
  };
}
