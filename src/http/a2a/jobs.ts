import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Attachment } from '../../../machines/message.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow, Definition, RunRecord } from '../../runtime/api/runs.ts';
import { digest } from '../../runtime/base/json.ts';
import { ConversationName, ServedConversation } from '../conversation.ts';
import type { Exchange, History } from '../history.ts';
import { describeOutput, inputFrom, worksInFolder } from '../inputs.ts';
import { badField, notFound } from '../problems.ts';
import { ServedRun } from '../run.ts';
import type { Visit } from '../thread.ts';
import { RpcError } from './errors.ts';
import { omitted, partsOf, type Sent } from './parts.ts';
import { type Job, type Jobs, RESULT } from './task.ts';

/** Tasks are not indexed, so a listing reads this many of the newest runs or conversations. */
const LISTED_RECORDS = 200;

/** Of all the files in the folder of one task. Those past it are listed by name alone. */
const INLINE_BYTES = 4 * 2 ** 20;

async function newest(
  { service, caller: { owner } }: Visit,
  { kind, name }: Definition,
): Promise<readonly RunRecord[]> {
  return (await service.runs.store.list({ owner, kind, name, limit: LISTED_RECORDS })).runs;
}

/** A context is a conversation, and a task is one of its turns. */
export function roleJobs(visit: Visit, role: Role): Jobs {
  const named = (name: string): ServedConversation | undefined =>
    ConversationName.safeParse(name).success ? new ServedConversation(visit, role, name) : undefined;

  function jobOf(conversation: ServedConversation, replyId: string): Job {
    const exchangeIn = ({ exchanges }: History): Exchange => exchanges.get(replyId) as Exchange;
    const repliesIn = (history: History) => {
      const { ended } = exchangeIn(history);
      return ended && 'reply' in ended ? [ended.reply] : [];
    };
    return {
      id: `${conversation.name}:${replyId}`,
      contextId: conversation.name,
      thread: conversation,
      history: async () => (await conversation.tailFrom(replyId)).history,
      progress: (history) => ({ ...exchangeIn(history), waits: history.waitsOf(replyId) }),
      said: (history) => [
        exchangeIn(history).message,
        ...history.answers.filter((answer) => answer.replyId === replyId),
        ...repliesIn(history),
      ],
      artifacts: async (history, options) =>
        repliesIn(history).map(({ content: text, data, files }) => ({
          artifactId: RESULT,
          parts: partsOf({ text, data, files }, options),
        })),
      streams: (event) => event.replyId === replyId,
      cancel: () => conversation.cancel(replyId),
    };
  }

  return {
    async start({ text = '', data, files }, messageId, contextId = digest(messageId)) {
      const conversation = new ServedConversation(visit, role, contextId, 'message.contextId');
      return jobOf(conversation, await conversation.tell({ content: text, data, files, key: messageId }));
    },
    async find(id) {
      const [name = '', replyId = '', ...rest] = id.split(':');
      const conversation = rest.length === 0 && named(name);
      const isThere = conversation && (await conversation.tailFrom(replyId)).history.exchanges.has(replyId);
      if (!isThere) throw notFound('task', id);
      return jobOf(conversation, replyId);
    },
    async records(contextId) {
      if (contextId === undefined) return newest(visit, role);
      const record = await named(contextId)?.record();
      return record ? [record] : [];
    },
    async within(record) {
      const conversation = ServedConversation.of(visit, record);
      if (!conversation) return undefined;
      const history = await conversation.history();
      return { jobs: [...history.exchanges.keys()].map((replyId) => jobOf(conversation, replyId)), history };
    },
  };
}

async function filesOf({ folder }: ServedRun, room: number): Promise<object[]> {
  const artifacts = [];
  for (const { id, path } of await folder.list()) {
    const { size } = await stat(join(folder.dir, path));
    const raw = size <= room ? await readFile(join(folder.dir, path), 'base64') : undefined;
    if (raw !== undefined) room -= size;
    artifacts.push({
      artifactId: id,
      name: path,
      parts: [raw === undefined ? omitted(path, size) : { raw, filename: path }],
    });
  }
  return artifacts;
}

/** The files go into the run's folder if it has one, and otherwise into its input. */
function startOf(workflow: AnyWorkflow, { files, ...said }: Sent, under: string) {
  const input = inputFrom(workflow, said, under);
  if (!files) return { input };
  if (worksInFolder(workflow)) {
    if (files.some(({ name }) => !name)) throw badField(under, 'a file needs a filename, to be put in the folder');
    return { input, uploads: files.map(({ name = '', data }) => ({ path: name, bytes: Buffer.from(data, 'base64') })) };
  }
  for (const given of [
    { ...(typeof input === 'object' && input), files },
    { content: said.text, data: said.data, files },
  ]) {
    // A schema drops the fields that it does not know, and a file must not be lost in silence.
    if (Object(workflow.input.safeParse(given).data).files) return { input: given };
  }
  throw new RpcError('CONTENT_TYPE_NOT_SUPPORTED', `The input of ${workflow.name} takes no such files.`);
}

const isFile = (given: unknown): given is Attachment =>
  typeof Object(given).mediaType === 'string' && typeof Object(given).data === 'string';

/** A run's output, and the files that it or a team's last message has. */
function resultOf(output: unknown): Sent {
  const { files } = Object(Object(output).last ?? output);
  return {
    text: describeOutput(output),
    data: typeof output === 'string' ? undefined : output,
    files: Array.isArray(files) ? files.filter(isFile) : undefined,
  };
}

export function workflowJobs(visit: Visit, workflow: AnyWorkflow): Jobs {
  const jobOf = (run: ServedRun, record: RunRecord): Job => ({
    id: run.id,
    contextId: Object(record.meta).http?.contextId ?? run.id,
    thread: run,
    history: () => run.history(),
    progress: ({ ended, waits, updatedAt = record.createdAt }) => ({ updatedAt, started: true, waits, ended }),
    said: ({ messages, answers }) =>
      [
        ...answers.map((answer) => ({ said: answer, at: answer.afterMessages })),
        ...messages.map((message, at) => ({ said: message, at })),
      ]
        .sort((a, b) => a.at - b.at)
        .map(({ said }) => said),
    async artifacts({ ended }, options) {
      if (ended?.status !== 'done') return [];
      const parts = partsOf(resultOf(ended.output), options);
      return [{ artifactId: RESULT, parts }, ...(await filesOf(run, options.bytes ? INLINE_BYTES : -1))];
    },
    streams: () => false,
    cancel: () => run.cancel(),
  });
  const find = async (id: string): Promise<Job> => {
    const run = new ServedRun(visit, workflow, id);
    const record = await run.record();
    if (!record) throw notFound('task', id);
    return jobOf(run, record);
  };
  return {
    find,
    async start(sent, messageId, contextId) {
      const run = ServedRun.keyed(visit, workflow, `a2a ${messageId}`);
      const under = 'message.parts';
      await run.start({ ...startOf(workflow, sent, under), under, note: contextId && { contextId } });
      return find(run.id);
    },
    records: () => newest(visit, workflow),
    async within(record) {
      const run = new ServedRun(visit, workflow, record.id);
      return { jobs: [jobOf(run, record)], history: await run.history() };
    },
  };
}
