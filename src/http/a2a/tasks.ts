import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Task } from '@a2a-js/sdk';
import type { Message } from '../../../machines/message.ts';
import type { ErrorRecord } from '../../runtime/api/errors.ts';
import type { SystemEvent, Wait } from '../../runtime/api/events.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow, RunRecord } from '../../runtime/api/runs.ts';
import { digest } from '../../runtime/base/json.ts';
import { ConversationName, ServedConversation } from '../conversation.ts';
import type { Exchange, History } from '../history.ts';
import { describeOutput, describeWaits, inputFrom, type Said } from '../inputs.ts';
import { notFound } from '../problems.ts';
import { ServedRun } from '../run.ts';
import type { Thread, Visit } from '../thread.ts';

/** The id of the artifact that holds a turn's reply or a run's output. */
export const RESULT = 'result';

/** Of all the files of one task. Those past it are listed by name alone. */
const INLINE_BYTES = 4 * 2 ** 20;

/** An A2A task: one turn of a conversation, or one run. It is read from the journal, and nothing else is stored. */
export interface Job {
  readonly id: string;
  readonly contextId: string;
  readonly thread: Thread;
  waits(history: History): readonly Wait[];
  hasEnded(history: History): boolean;
  /** Whether the event is a piece of the result's text. */
  streams(event: SystemEvent): boolean;
  view(history: History, options?: { files: boolean }): Promise<Task>;
  cancel(): Promise<void>;
}

export interface Jobs {
  start(said: Said, messageId: string, contextId: string): Promise<Job>;
  find(id: string): Promise<Job>;
  /** The newest first. */
  within(record: RunRecord): Promise<{ jobs: Job[]; history?: History }>;
}

const partsOf = (text: string, data?: unknown): object[] => [
  { text, mediaType: 'text/plain' },
  ...(data === undefined || data === null ? [] : [{ data, mediaType: 'application/json' }]),
];

interface Facts {
  readonly updatedAt: number;
  readonly started: boolean;
  readonly said: readonly Message[];
  readonly ended?: { status: string; error?: ErrorRecord };
  readonly artifacts: readonly object[];
}

function taskOf(job: Job, history: History, { updatedAt, started, said, ended, artifacts }: Facts): Task {
  const { id: taskId, contextId, thread } = job;
  const waits = job.waits(history);
  const error = ended?.error && thread.shown.error(ended.error);
  const endState = error ? 'FAILED' : 'COMPLETED';
  const openState = waits.length > 0 ? 'INPUT_REQUIRED' : started ? 'WORKING' : 'SUBMITTED';
  const calledOff = ended?.status === 'cancelled' || ended?.status === 'interrupted';
  const state = calledOff ? 'CANCELED' : ended ? endState : openState;
  const note = error ? partsOf(error.message, { error }) : waits.length > 0 && partsOf(describeWaits(waits), { waits });
  const messageOf = (messageId: string, role: string, parts: object[]) => ({
    messageId,
    taskId,
    contextId,
    role,
    parts,
  });
  return Task.fromJSON({
    id: taskId,
    contextId,
    status: {
      state: `TASK_STATE_${state}`,
      timestamp: new Date(updatedAt).toISOString(),
      message: note ? messageOf(digest(`${taskId} ${state} ${waits[0]?.id}`), 'ROLE_AGENT', note) : undefined,
    },
    artifacts,
    history: said
      .map((message) => thread.shown.message(message))
      .map(({ id, replyId, content, data }) =>
        messageOf(id, replyId ? 'ROLE_AGENT' : 'ROLE_USER', partsOf(content, data)),
      ),
  });
}

/** A context is a conversation, and a task is one of its turns. */
export function roleJobs(visit: Visit, role: Role): Jobs {
  const jobOf = (conversation: ServedConversation, replyId: string): Job => ({
    id: `${conversation.name}:${replyId}`,
    contextId: conversation.name,
    thread: conversation,
    waits: (history) => history.waitsOf(replyId),
    hasEnded: ({ exchanges }) => exchanges.get(replyId)?.ended !== undefined,
    streams: (event) => event.replyId === replyId,
    cancel: () => conversation.cancel(replyId),
    async view(history) {
      const { message, ...facts } = history.exchanges.get(replyId) as Exchange;
      const replies = facts.ended && 'reply' in facts.ended ? [facts.ended.reply] : [];
      const artifacts = replies.map(({ content, data }) => ({ artifactId: RESULT, parts: partsOf(content, data) }));
      return taskOf(this, history, { ...facts, said: [message, ...replies], artifacts });
    },
  });
  return {
    async start({ text = '', data }, messageId, contextId) {
      const conversation = new ServedConversation(visit, role, contextId || digest(messageId), 'message.contextId');
      return jobOf(conversation, await conversation.tell({ content: text, data, key: messageId }));
    },
    async find(id) {
      const [name = '', replyId = '', ...rest] = id.split(':');
      const isWellFormed = rest.length === 0 && ConversationName.safeParse(name).success;
      const conversation = isWellFormed && new ServedConversation(visit, role, name);
      if (!conversation || !(await conversation.history()).exchanges.has(replyId)) throw notFound('task', id);
      return jobOf(conversation, replyId);
    },
    async within(record) {
      const conversation = ServedConversation.of(visit, record);
      if (!conversation) return { jobs: [] };
      const history = await conversation.history();
      return { jobs: [...history.exchanges.keys()].reverse().map((replyId) => jobOf(conversation, replyId)), history };
    },
  };
}

async function filesOf({ folder }: ServedRun): Promise<object[]> {
  const artifacts = [];
  let room = INLINE_BYTES;
  for (const { id, path } of await folder.list()) {
    const { size } = await stat(join(folder.dir, path));
    const raw = size <= room ? await readFile(join(folder.dir, path), 'base64') : undefined;
    if (raw !== undefined) room -= size;
    const content = raw === undefined ? { data: { path, size, omitted: true } } : { raw };
    artifacts.push({ artifactId: id, name: path, parts: [{ ...content, filename: path }] });
  }
  return artifacts;
}

export function workflowJobs(visit: Visit, workflow: AnyWorkflow): Jobs {
  const jobOf = (run: ServedRun, record: RunRecord): Job => ({
    id: run.id,
    contextId: Object(record.meta).http?.contextId ?? run.id,
    thread: run,
    waits: ({ waits }) => waits,
    hasEnded: ({ ended }) => ended !== undefined,
    streams: () => false,
    cancel: () => run.cancel(),
    async view(history, { files } = { files: true }) {
      const { ended, messages: said, updatedAt = record.createdAt } = history;
      const { output } = Object(ended);
      const parts = partsOf(describeOutput(output), typeof output === 'string' ? undefined : output);
      const artifacts =
        ended?.status === 'done' ? [{ artifactId: RESULT, parts }, ...(files ? await filesOf(run) : [])] : [];
      return taskOf(this, history, { updatedAt, started: true, said, ended, artifacts });
    },
  });
  const find = async (id: string): Promise<Job> => {
    const run = new ServedRun(visit, workflow, id);
    const record = await run.record();
    if (!record) throw notFound('task', id);
    return jobOf(run, record);
  };
  return {
    find,
    async start(said, messageId, contextId) {
      const run = ServedRun.keyed(visit, workflow, `a2a ${messageId}`);
      const under = 'message.parts';
      await run.start({ input: inputFrom(workflow, said, under), under, note: contextId ? { contextId } : undefined });
      return find(run.id);
    },
    async within(record) {
      const run = new ServedRun(visit, workflow, record.id);
      return { jobs: [jobOf(run, record)], history: await run.history() };
    },
  };
}
