import { AgentCard, type ListTasksRequest, type Message, type StreamResponse, type Task, TaskState } from '@a2a-js/sdk';
import {
  ContentTypeNotSupportedError,
  ExtendedAgentCardNotConfiguredError,
  PushNotificationNotSupportedError,
  TaskNotCancelableError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import type { A2ARequestHandler } from '@a2a-js/sdk/server';
import { z } from 'zod';
import type { Definition } from '../../runtime/api/runs.ts';
import { answerFrom, type Said } from '../inputs.ts';
import { badField, checked } from '../problems.ts';
import { MAX_PAGE, wholeNumber } from '../routes/schemas.ts';
import type { Visit } from '../thread.ts';
import { agentCard } from './card.ts';
import { type Job, roleJobs, workflowJobs } from './tasks.ts';
import { rests, updatesOf } from './updates.ts';

/** Tasks are not indexed, so a listing reads this many of the newest runs or conversations. */
const LISTED_RECORDS = 200;

const Id = z.string().regex(/^\P{Cc}{1,256}$/u, 'expected 1 to 256 characters');

function saidIn({ parts }: Message): Said {
  const contents = parts.map(({ content }) => content);
  if (contents.some((content) => content?.$case === 'raw' || content?.$case === 'url')) {
    throw new ContentTypeNotSupportedError('This agent takes text and data parts, and no files.');
  }
  const texts = contents.flatMap((content) => (content?.$case === 'text' ? [content.value] : []));
  const data = contents.flatMap((content) => (content?.$case === 'data' ? [content.value] : []));
  if (texts.length + data.length === 0) throw badField('message.parts', 'expected a text or data part');
  if (data.length > 1) throw badField('message.parts', 'expected at most one data part');
  return { text: texts.join('\n'), data: data[0] };
}

function trimmed(task: Task, historyLength: number | undefined): Task {
  const length = checked(wholeNumber(0).optional(), historyLength, 'historyLength');
  return length === undefined ? task : { ...task, history: length === 0 ? [] : task.history.slice(-length) };
}

const noPush = (): Promise<never> => Promise.reject(new PushNotificationNotSupportedError());

/** The protocol's methods for one request. `signal` ends a stream. */
export function methodsOf(visit: Visit, agent: Definition, signal: AbortSignal): A2ARequestHandler {
  const { service, caller } = visit;
  const jobs = agent.kind === 'role' ? roleJobs(visit, agent) : workflowJobs(visit, agent);
  const find = (id: string, field = 'id'): Promise<Job> => jobs.find(checked(Id, id, field));

  /** A message with no task starts one. With one, it answers what that task waits for. */
  async function take(message: Message | undefined): Promise<Job> {
    if (!message) throw badField('message', 'is required');
    const said = saidIn(message);
    const messageId = checked(Id, message.messageId, 'message.messageId');
    const contextId = message.contextId && checked(Id, message.contextId, 'message.contextId');
    if (!message.taskId) return jobs.start(said, messageId, contextId);
    const job = await find(message.taskId, 'message.taskId');
    if (contextId && contextId !== job.contextId) throw badField('message.contextId', "is not the task's");
    const history = await job.thread.history();
    if (job.thread.answerWith(messageId, history)) return job;
    const wanted = message.metadata?.waitId;
    const wait = job.waits(history).find(({ id }) => wanted === undefined || id === wanted);
    if (!wait) {
      const why = job.hasEnded(history) ? 'has ended' : 'does not wait for that';
      throw new UnsupportedOperationError(`The task ${why}. Send a message with no taskId to start another.`);
    }
    await job.thread.answer(wait.id, answerFrom(wait, said), messageId);
    return job;
  }

  async function listTasks(request: ListTasksRequest) {
    const pageSize = checked(wholeNumber(1, MAX_PAGE).default(50), request.pageSize, 'pageSize');
    const offset = checked(wholeNumber(0), request.pageToken, 'pageToken');
    const since = checked(z.coerce.date().optional(), request.statusTimestampAfter, 'statusTimestampAfter');
    const filter = { owner: caller.owner, kind: agent.kind, name: agent.name, limit: LISTED_RECORDS };
    const all: Task[] = [];
    for (const record of (await service.runs.store.list(filter)).runs) {
      const { jobs: found, history } = await jobs.within(record);
      for (const job of found) {
        if (history && [job.contextId, ''].includes(request.contextId))
          all.push(await job.view(history, { files: false }));
      }
    }
    const timeOf = ({ status }: Task): number => Date.parse(status?.timestamp ?? '');
    const matching = all
      .filter(({ status }) => [TaskState.TASK_STATE_UNSPECIFIED, status?.state].includes(request.status))
      .filter((task) => !since || timeOf(task) >= since.getTime())
      .sort((a, b) => timeOf(b) - timeOf(a));
    const next = offset + pageSize;
    return {
      tasks: matching.slice(offset, next).map((task) => trimmed(task, request.historyLength)),
      nextPageToken: next < matching.length ? String(next) : '',
      pageSize,
      totalSize: matching.length,
    };
  }

  return {
    listTasks,
    async sendMessage({ message, configuration }) {
      const blocks = !configuration?.returnImmediately;
      if (configuration?.taskPushNotificationConfig) return noPush();
      if (blocks) visit.holdOpen();
      const job = await take(message);
      // A turn that is queued behind one that waits for a person would keep its caller as long.
      const history = await job.thread.until((now) => !blocks || rests(job, now) || now.waits.length > 0);
      return trimmed(await job.view(history), configuration?.historyLength);
    },
    async *sendMessageStream({ message, configuration }): AsyncGenerator<StreamResponse, void, undefined> {
      visit.holdOpen();
      const job = await take(message);
      const history = await job.thread.history();
      const first = trimmed(await job.view(history, { files: false }), configuration?.historyLength);
      yield* updatesOf(job, history, first, signal);
    },
    async *resubscribe({ id }): AsyncGenerator<StreamResponse, void, undefined> {
      visit.holdOpen();
      const job = await find(id);
      const history = await job.thread.history();
      if (job.hasEnded(history)) throw new UnsupportedOperationError('The task has ended. Get it instead.');
      yield* updatesOf(job, history, await job.view(history), signal);
    },
    async getTask({ id, historyLength }) {
      const job = await find(id);
      return trimmed(await job.view(await job.thread.history()), historyLength);
    },
    async cancelTask({ id }) {
      const job = await find(id);
      await job.cancel();
      const task = await job.view(await job.thread.until((history) => job.hasEnded(history)));
      if (task.status?.state === TaskState.TASK_STATE_CANCELED) return task;
      throw new TaskNotCancelableError('The task has ended.');
    },
    getAgentCard: async () => AgentCard.fromJSON(agentCard(agent, '', {})),
    getAuthenticatedExtendedAgentCard: () => Promise.reject(new ExtendedAgentCardNotConfiguredError()),
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
}
