import { assign, enqueueActions, setup } from 'xstate';
import { type Failure, stub } from '../protocol.ts';
import {
  failureOf,
  type Project,
  type Task,
  versionIn,
  type Work,
  type Written,
  withoutCycles,
  withWritten,
} from './types.ts';
import { type FileOutcome, writeFileMachine } from './write-file.ts';

export interface BatchInput {
  work: Work;
  tasks: readonly Task[];
  plan: string | undefined;
}

export interface BatchOutcome {
  work: Work;
  failure?: Failure;
}

export interface FinishedFile {
  project: Project;
  task: Task;
  done: number;
  total: number;
}

export interface Batch extends BatchOutcome {
  plan: string | undefined;
  waiting: readonly Task[];
  running: readonly string[];
  unrecorded: readonly Task[];
  recorded: number;
  total: number;
}

type FileEnded = { type: `xstate.done.actor.file.${string}`; output: FileOutcome };

const actorId = (path: string): string => `file.${path}`;

function nextReady({ waiting, running }: Batch): Task | undefined {
  const unfinished = new Set([...running, ...waiting.map(({ path }) => path)]);
  return waiting.find(({ needs }) => !needs.some((path) => unfinished.has(path)));
}

function withOutcome(work: Work, { task: { path }, version, problems }: FileOutcome): Work {
  return {
    ...withWritten(work, version === undefined ? {} : { [path]: version }),
    findings: [
      ...work.findings.filter(({ file }) => file !== path),
      ...problems.map((todo) => ({ file: path, todo, check: 'review' })),
    ],
  };
}

/** Writes files side by side, each in a chart of its own, as soon as the files that it needs are done. */
export const writeFilesMachine = setup({
  types: { input: {} as BatchInput, context: {} as Batch, events: {} as FileEnded, output: {} as BatchOutcome },
  actors: { writeFile: writeFileMachine, RecordFile: stub<Written, FinishedFile>() },
  guards: {
    canStartFile: ({ context }) =>
      !context.failure &&
      context.running.length < context.work.project.limits.concurrency &&
      nextReady(context) !== undefined,
    fileFailed: ({ event }) => event.output.failure !== undefined,
    hasUnrecordedFile: ({ context }) => context.unrecorded.length > 0,
    failedAndSettled: ({ context }) => context.failure !== undefined && context.running.length === 0,
    allFilesDone: ({ context }) => context.recorded === context.total,
  },
  actions: {
    startFile: enqueueActions(({ context, enqueue }) => {
      const task = nextReady(context) as Task;
      const { work, plan, waiting, running } = context;
      enqueue.assign({ waiting: waiting.filter((other) => other !== task), running: [...running, task.path] });
      enqueue.spawnChild('writeFile', {
        id: actorId(task.path),
        input: { project: work.project, task, plan, version: versionIn(work.written, task.path) },
      });
    }),
    endFile: enqueueActions(({ context, event: { output }, enqueue }) => {
      enqueue.stopChild(actorId(output.task.path));
      enqueue.assign({
        running: context.running.filter((path) => path !== output.task.path),
        work: withOutcome(context.work, output),
      });
    }),
    queueRecord: assign({ unrecorded: ({ context, event }) => [...context.unrecorded, event.output.task] }),
    noteWritten: assign(({ context }, written: Written) => ({ work: withWritten(context.work, written) })),
    endRecord: assign(({ context }) => ({ unrecorded: context.unrecorded.slice(1), recorded: context.recorded + 1 })),
    noteFailure: assign(({ context }, { error }: { error: unknown }) => ({
      failure: context.failure ?? failureOf(error),
    })),
  },
}).createMachine({
  id: 'writeFiles',
  context: ({ input: { work, tasks, plan } }) => ({
    work,
    plan,
    waiting: withoutCycles(tasks),
    running: [],
    unrecorded: [],
    recorded: 0,
    total: tasks.length,
  }),
  initial: 'writing',
  states: {
    writing: {
      description: 'Starts every file that is ready, up to the limit. After a failure it starts no more.',
      always: { guard: 'canStartFile', actions: 'startFile' },
      on: {
        'xstate.done.actor.file.*': [
          {
            guard: 'fileFailed',
            actions: ['endFile', { type: 'noteFailure', params: ({ event }) => ({ error: event.output.failure }) }],
          },
          { actions: ['endFile', 'queueRecord'] },
        ],
      },
      initial: 'watching',
      states: {
        watching: {
          description: 'Files under way may finish even after a failure, since they are paid for.',
          always: [
            { guard: 'hasUnrecordedFile', target: 'RecordFile' },
            { guard: 'failedAndSettled', target: '#writeFiles.failed' },
            { guard: 'allFilesDone', target: '#writeFiles.done' },
          ],
        },
        RecordFile: {
          description: 'Notes which documents a file was made from. One at a time, as all share one record.',
          invoke: {
            id: 'RecordFile',
            src: 'RecordFile',
            input: ({ context: { work, unrecorded, recorded, total } }) => ({
              project: work.project,
              task: unrecorded[0] as Task,
              done: recorded + 1,
              total,
            }),
            onDone: {
              target: 'watching',
              actions: [{ type: 'noteWritten', params: ({ event }) => event.output }, 'endRecord'],
            },
            onError: {
              target: 'watching',
              actions: [{ type: 'noteFailure', params: ({ event }) => event }, 'endRecord'],
            },
          },
        },
      },
    },
    done: { description: 'Every file is saved.', type: 'final' },
    failed: { description: 'The output has the first failure.', type: 'final' },
  },
  output: ({ context: { work, failure } }) => ({ work, failure }),
});
