import type { Definition } from '../../runtime/api/runs.ts';
import { refuseLarge } from '../body.ts';
import type { Answer, History } from '../history.ts';
import { answerFrom } from '../inputs.ts';
import type { LatestKeys } from '../latest-keys.ts';
import { badField, checked } from '../problems.ts';
import type { Visit } from '../thread.ts';
import { RpcError } from './errors.ts';
import { roleJobs, workflowJobs } from './jobs.ts';
import { listTasks } from './list.ts';
import { type GivenMessage, ListParams, SendParams, TaskParams } from './params.ts';
import { readParts } from './parts.ts';
import { type Job, type Progress, rests, stateOf, type Task, taskOf } from './task.ts';
import { updatesOf } from './updates.ts';

export type Method = (params: unknown) => Promise<object> | AsyncGenerator<object>;

/** By wait. Only a system with a store has an answer's value in its journal. */
export type GivenAnswers = LatestKeys<Pick<Answer, 'key' | 'value'>>;

const hasEnded = ({ ended }: Progress): boolean => ended !== undefined;

function noPush(): never {
  throw new RpcError('PUSH_NOTIFICATION_NOT_SUPPORTED', 'This agent sends no push notifications. Use SubscribeToTask.');
}

/** The protocol's methods for one request. `signal` ends a stream. */
export function methodsOf(
  visit: Visit,
  agent: Definition,
  given: GivenAnswers,
  signal: AbortSignal,
): Record<string, Method> {
  const jobs = agent.kind === 'role' ? roleJobs(visit, agent) : workflowJobs(visit, agent);

  const view = (job: Job, history: History, historyLength?: number, { bytes } = { bytes: true }): Promise<Task> =>
    taskOf(job, history, {
      historyLength,
      bytes,
      recall: (answer) => ({ ...answer, ...given.get(job.thread.id, answer.waitId) }),
    });

  /** A message with no task starts one. With one, it answers what that task waits for. */
  async function take({ messageId, contextId, taskId, parts, metadata }: GivenMessage): Promise<Job> {
    const sent = readParts(parts);
    refuseLarge({ ...sent, content: sent.text }, visit.service.settings.limits);
    if (!taskId) return jobs.start(sent, messageId, contextId);
    const job = await jobs.find(taskId);
    if (contextId && contextId !== job.contextId) throw badField('message.contextId', "is not the task's");
    const history = await job.history();
    if (job.thread.answerWith(messageId, history)) return job;
    const { waits, ended } = job.progress(history);
    const wait = waits.find(({ id }) => metadata?.waitId === undefined || id === metadata.waitId);
    if (!wait) {
      const why = ended ? 'has ended' : 'does not wait for that';
      throw new RpcError('UNSUPPORTED_OPERATION', `The task ${why}. Send a message with no taskId to start another.`);
    }
    if (sent.files) throw new RpcError('CONTENT_TYPE_NOT_SUPPORTED', 'An answer is text or data, with no files.');
    const value = answerFrom(wait, sent);
    await job.thread.answer(wait.id, value, messageId);
    if (!visit.service.runs.durable) given.set(job.thread.id, wait.id, { key: messageId, value });
    return job;
  }

  return {
    async SendMessage(params) {
      const { message, configuration } = checked(SendParams, params);
      const blocks = !configuration.returnImmediately;
      if (configuration.taskPushNotificationConfig) noPush();
      if (blocks) visit.holdOpen();
      const job = await take(message);
      const history = await job.thread.until((now) => !blocks || rests(job.progress(now)), await job.history());
      return { task: await view(job, history, configuration.historyLength) };
    },
    async *SendStreamingMessage(params) {
      const { message, configuration } = checked(SendParams, params);
      visit.holdOpen();
      const job = await take(message);
      const history = await job.history();
      yield { task: await view(job, history, configuration.historyLength, { bytes: false }) };
      yield* updatesOf(job, history, rests, signal);
    },
    async *SubscribeToTask(params) {
      const { id } = checked(TaskParams, params);
      visit.holdOpen();
      const job = await jobs.find(id);
      const history = await job.history();
      if (hasEnded(job.progress(history))) {
        throw new RpcError('UNSUPPORTED_OPERATION', 'The task has ended. Get it instead.');
      }
      yield { task: await view(job, history) };
      yield* updatesOf(job, history, hasEnded, signal);
    },
    async GetTask(params) {
      const { id, historyLength } = checked(TaskParams, params);
      const job = await jobs.find(id);
      return view(job, await job.history(), historyLength);
    },
    ListTasks(params) {
      const filter = checked(ListParams, params);
      return listTasks(jobs, filter, (job, history) => view(job, history, filter.historyLength, { bytes: false }));
    },
    async CancelTask(params) {
      const job = await jobs.find(checked(TaskParams, params).id);
      await job.cancel();
      const history = await job.thread.until((now) => hasEnded(job.progress(now)), await job.history());
      if (stateOf(job.progress(history)) === 'TASK_STATE_CANCELED') return view(job, history);
      throw new RpcError('TASK_NOT_CANCELABLE', 'The task has ended.');
    },
    GetExtendedAgentCard() {
      throw new RpcError('UNSUPPORTED_OPERATION', 'This agent has no extended card.');
    },
    CreateTaskPushNotificationConfig: noPush,
    GetTaskPushNotificationConfig: noPush,
    ListTaskPushNotificationConfigs: noPush,
    DeleteTaskPushNotificationConfig: noPush,
  };
}
