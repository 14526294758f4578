import type { ErrorRecord } from '../../runtime/api/errors.ts';
import type { Wait } from '../../runtime/api/events.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow, RunRecord } from '../../runtime/api/runs.ts';
import { ServedConversation } from '../conversation.ts';
import type { History } from '../history.ts';
import { answerFrom, describeOutput, describeWaits, inputFrom } from '../inputs.ts';
import { badField, Refusal } from '../problems.ts';
import { isAtRest, ServedRun } from '../run.ts';
import type { Thread, Visit } from '../thread.ts';
import type { Request, Step } from './schemas.ts';

export type Progress = Omit<Step, 'task_id' | 'artifacts'>;

/** No step is stored: each is read from the journal of the task's conversation or run. */
export interface Steps {
  list(): Promise<Progress[]>;
  /** Resolves when the step has ended, or waits for a person. */
  take(given: Request, key: string | undefined): Promise<Progress>;
  /** Throws if the task's files cannot be changed now. */
  admitUpload(): Promise<void>;
}

type Outcome = Pick<Step, 'output' | 'additional_output'>;

const MAX_NOTE = 60_000;
const NOTHING_YET: Outcome = { output: null, additional_output: {} };

const waitingFor = (waits: readonly Wait[]): Outcome => ({
  output: describeWaits(waits),
  additional_output: { waits },
});

function failure({ shown }: Thread, record: ErrorRecord): Outcome {
  const error = shown.error(record);
  return { output: `Failed: ${error.message}`, additional_output: { error } };
}

/** The first step has the task's input as well as its own. Clients often give both the same text. */
const merged = (task: Request, step: Request): Request => ({
  input: [...new Set([task.input, step.input])].filter(Boolean).join('\n\n'),
  additional_input: { ...task.additional_input, ...step.additional_input },
});

/** Resolves with the id of the wait. */
async function answer(thread: Thread, waits: readonly Wait[], given: Request, key?: string): Promise<string> {
  const { wait_id: id, value } = given.additional_input ?? {};
  const wait = waits.find((each) => id === undefined || each.id === id);
  if (!wait) throw badField('additional_input.wait_id', 'nothing waits under this id');
  if (!given.input && value === undefined) {
    throw badField('input', `the task waits for "${wait.name}". Answer in input, or in additional_input.value`);
  }
  await thread.answer(wait.id, answerFrom(wait, { text: given.input ?? undefined, data: value }), key);
  return wait.id;
}

/** A step is a turn. One that waits for a person stays `running`, and the next request answers it. */
export function roleSteps(visit: Visit, role: Role, taskId: string, task: Request): Steps {
  const conversation = new ServedConversation(visit, role, taskId);

  const stepsIn = (history: History): Progress[] =>
    [...history.exchanges.values()].map(({ replyId, message, started, ended }) => {
      const waits = history.waitsOf(replyId);
      const open = waits.length > 0 ? waitingFor(waits) : NOTHING_YET;
      const outcome =
        ended && 'reply' in ended
          ? { output: ended.reply.content, additional_output: { data: ended.reply.data } }
          : ended && failure(conversation, ended.error);
      return {
        step_id: replyId,
        name: role.name,
        status: ended ? 'completed' : started ? 'running' : 'created',
        input: message.content,
        additional_input: { ...Object(message.data) },
        ...(outcome ?? open),
        // Clients ask for steps until the last, and a role that has replied has no more to do until it is told more.
        is_last: ended !== undefined,
      };
    });

  async function begin(history: History, given: Request, key: string | undefined): Promise<string> {
    const [first] = history.exchanges.values();
    const [current] = history.open;
    const isRepeat = key !== undefined && [...history.exchanges.values()].some(({ message }) => message.id === key);
    const answered = conversation.answerWith(key, history);
    if (answered) return answered.replyId as string;
    if (current && history.waits.length > 0 && !isRepeat) {
      await answer(conversation, history.waits, given, key);
      return current.replyId;
    }
    if (current && !given.input && !isRepeat) return current.replyId;
    const { input, additional_input: fields } = !first || first.message.id === key ? merged(task, given) : given;
    if (!input) throw badField('input', `expected what to say to ${role.name}`);
    const data = fields && Object.keys(fields).length > 0 ? fields : undefined;
    const folder = visit.service.folder(taskId);
    await folder.prepare({ repository: false });
    return conversation.tell({ content: input, data, key, context: { taskDir: folder.dir } });
  }

  return {
    list: async () => stepsIn(await conversation.history()),
    async take(given, key) {
      visit.holdOpen();
      const isRepeat = key !== undefined && (await conversation.hasHad(key));
      const known = isRepeat ? await conversation.history() : (await conversation.tail()).history;
      const replyId = await begin(known, given, key);
      return stepsIn(await conversation.rested(replyId)).find(({ step_id }) => step_id === replyId) as Progress;
    },
    admitUpload: async () => {},
  };
}

/** What a run keeps of the step that started it. */
interface Note {
  readonly key?: string;
  readonly first?: Request;
}

const noteOf = ({ meta }: RunRecord): Note => Object(meta).http ?? {};

/** The first step starts the run, and each later one answers a wait. */
export function workflowSteps(visit: Visit, workflow: AnyWorkflow, taskId: string, task: Request): Steps {
  const run = new ServedRun(visit, workflow, taskId);

  async function stepsIn({ answers, waits, ended }: History): Promise<Progress[]> {
    const record = await run.record();
    if (!record) return [];
    const inputs: Request[] = [
      noteOf(record).first ?? task,
      ...answers.map(({ value }) => (typeof value === 'string' ? { input: value } : { additional_input: { value } })),
    ];
    const end =
      ended?.status === 'done'
        ? { output: describeOutput(ended.output), additional_output: { output: ended.output } }
        : ended && failure(run, ended.error);
    return inputs.map(({ input, additional_input }, index) => {
      const stoppedAt = answers[index]?.among ?? waits;
      const outcome = stoppedAt.length > 0 ? waitingFor(stoppedAt) : end;
      return {
        step_id: String(index + 1),
        name: workflow.name,
        status: outcome ? 'completed' : 'running',
        input: input ?? null,
        additional_input: additional_input ?? {},
        ...(outcome ?? NOTHING_YET),
        is_last: ended !== undefined && index === answers.length,
      };
    });
  }

  async function start(given: Request, key: string | undefined): Promise<undefined> {
    const first = merged(task, given);
    const input = inputFrom(workflow, { text: first.input ?? undefined, data: first.additional_input }, 'input');
    // It is kept only to be shown, and may not be what refuses a long input.
    const note: Note = { key, first: JSON.stringify(first).length <= MAX_NOTE ? first : undefined };
    await run.start({ input, under: 'additional_input', note });
  }

  /** Resolves with the wait whose answer began the step, or with nothing for the first step. */
  async function begin(given: Request, key: string | undefined): Promise<string | undefined> {
    const record = await run.record();
    if (!record) return start(given, key);
    if (key !== undefined && key === noteOf(record).key) return undefined;
    const history = await run.history();
    const repeated = run.answerWith(key, history);
    if (repeated) return repeated.waitId;
    if (history.waits.length > 0) return answer(run, history.waits, given, key);
    // Clients send the same text with each step. Any other would be lost.
    const known = [task.input, (await stepsIn(history)).at(-1)?.input];
    if (!given.input || known.some((text) => text?.includes(given.input as string))) {
      return history.answers.at(-1)?.waitId;
    }
    const why = history.ended ? 'has ended. Make another' : 'is busy. Send no input to join its current step';
    throw new Refusal('conflict', `The task takes no input, since it ${why}.`);
  }

  return {
    list: async () => stepsIn(await run.history()),
    async take(given, key) {
      visit.holdOpen();
      const waitId = await begin(given, key);
      const indexIn = ({ answers }: History): number => answers.findIndex((each) => each.waitId === waitId) + 1;
      const history = await run.until((now) => isAtRest(now) || indexIn(now) < now.answers.length);
      return (await stepsIn(history))[indexIn(history)] as Progress;
    },
    async admitUpload() {
      if ((await run.record())?.status !== 'active' || (await run.history()).waits.length > 0) return;
      throw new Refusal('conflict', 'The task is working on its files. Upload before a step, or after it.');
    },
  };
}
