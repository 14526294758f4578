import { assign, setup } from 'xstate';
import { type RoleEvent, stub, turnActions } from '../protocol.ts';
import {
  type Assignment,
  changedFiles,
  type EngineerTurn,
  type Focus,
  handOver,
  newTurn,
  noChange,
  type Summary,
  unique,
} from './engineer-context.ts';
import {
  CAUSE,
  type Checked,
  failureIn,
  isRefused,
  outputIn,
  PROPOSALS,
  type Refusal,
  type Work,
  withWritten,
  workOf,
} from './types.ts';
import { writeFilesMachine } from './write-files.ts';

const LOOKS = 4;

export const engineerMachine = setup({
  types: { context: {} as EngineerTurn, events: {} as RoleEvent },
  actors: {
    ReadTasks: stub<Assignment, EngineerTurn>(),
    SurveyCode: stub<Focus & { complete: boolean }, EngineerTurn>(),
    FindCode: stub<Focus, EngineerTurn>(),
    WriteCodePlanAndChange: stub<Checked<Assignment>, EngineerTurn>(),
    writeFiles: writeFilesMachine,
    SummarizeCode: stub<Summary, EngineerTurn>(),
  },
  guards: {
    isBugReport: ({ context }) => context.cause === CAUSE.bug,
    isChange: ({ context }) => context.work.project.job === 'change',
    hasCodeToSummarize: ({ context }) => context.unsummarized.length > 0,
    mayWriteFiles: ({ context }) => context.queue.length > 0 && context.unsummarized.length === 0,
    // After failed tests it is for QA to judge: the fault may lie in a test.
    changedNothing: ({ context }) =>
      ['change', 'fix'].includes(context.work.project.job) &&
      context.work.tests === 'not-run' &&
      changedFiles(context).length === 0,
    seesWholeRepository: (_, { complete }: { complete: boolean }) => complete,
    wantsAnotherLook: ({ context }, { search, read }: Focus) =>
      context.looks + 1 < LOOKS &&
      (search.some((text) => !context.focus.search.includes(text)) ||
        read.some((path) => !context.focus.read.includes(path))),
    planIsAccepted: (_, outcome: Checked<Assignment>) => !isRefused(outcome),
    mayPlanAgain: ({ context }) => context.proposals + 1 < PROPOSALS,
    batchFailed: (_, { failure }: { failure?: unknown }) => failure !== undefined,
    mayRework: ({ context }, { tasks }: Summary) =>
      tasks.length > 0 && context.batches <= context.work.project.limits.summarizeRounds,
  },
  actions: {
    ...turnActions,
    // The latest wishes come first, because the prompt has room only for the first.
    noteFocus: assign(({ context: { focus } }, { search, read }: Focus) => ({
      focus: { search: unique([...search, ...focus.search]), read: unique([...read, ...focus.read]) },
    })),
    countLook: assign({ looks: ({ context }) => context.looks + 1 }),
    noteRefusal: assign(({ context }, { failure }: Refusal) => ({
      refused: failure.message,
      proposals: context.proposals + 1,
    })),
    takeAssignment: assign(({ context }, { tasks, plan, findings, written }: Assignment) => ({
      queue: tasks,
      plan,
      work: { ...withWritten(context.work, written), findings: [...context.work.findings, ...findings] },
    })),
    endBatch: assign(({ context: { queue, tasks, batches } }, { work }: { work: Work }) => ({
      work,
      queue: [],
      tasks: [...new Map([...tasks, ...queue].map((task) => [task.path, task])).values()],
      batches: batches + 1,
      unsummarized: work.project.limits.summarizeRounds > 0 ? unique(queue.map(({ id }) => id)) : [],
    })),
    noteSummary: assign(({ context: { work, unsummarized } }, { check, findings, written }: Summary) => ({
      work: {
        ...withWritten(work, written),
        findings: [...work.findings.filter((finding) => finding.check !== check), ...findings],
      },
      unsummarized: unsummarized.slice(1),
    })),
    queueRework: assign(({ context }, { tasks }: Summary) => ({ queue: [...context.queue, ...tasks] })),
    beginTurn: assign(({ event }) =>
      event.type === 'TURN' ? newTurn(event.message.cause, workOf(event.message)) : {},
    ),
  },
}).createMachine({
  id: 'engineer',
  // Nothing reads it before the first turn fills it.
  context: {} as EngineerTurn,
  initial: 'idle',
  on: { ABORT: '.idle' },
  states: {
    idle: {
      description: 'Waits for tasks, a change or a bug report.',
      tags: 'idle',
      on: { TURN: { target: 'thinking', actions: 'beginTurn' } },
    },
    thinking: {
      description: 'Chooses the next action.',
      initial: 'byCause',
      states: {
        byCause: {
          description: 'A bug report or a change is planned first. New tasks go straight to the code.',
          always: [
            { guard: 'isBugReport', target: '#engineer.acting.WriteCodePlanAndChange' },
            { guard: 'isChange', target: '#engineer.acting.WriteCodePlanAndChange' },
            { target: '#engineer.acting.ReadTasks' },
          ],
        },
        byWorkLeft: {
          description: 'Written code is summarized before more is written. With nothing left, it is handed over.',
          always: [
            { guard: 'mayWriteFiles', target: '#engineer.acting.WriteCode' },
            { guard: 'hasCodeToSummarize', target: '#engineer.acting.SummarizeCode' },
            { guard: 'changedNothing', target: '#engineer.idle', actions: { type: 'fail', params: noChange } },
            { target: '#engineer.idle', actions: { type: 'reply', params: ({ context }) => handOver(context) } },
          ],
        },
      },
    },
    acting: {
      description: 'One action is under way.',
      initial: 'ReadTasks',
      states: {
        ReadTasks: {
          description: 'Lists the files of the task documents that are missing, or whose documents changed.',
          invoke: {
            id: 'ReadTasks',
            src: 'ReadTasks',
            input: ({ context }) => context,
            onDone: { target: '#engineer.thinking.byWorkLeft', actions: { type: 'takeAssignment', params: outputIn } },
            onError: { target: '#engineer.idle', actions: 'fail' },
          },
        },
        WriteCodePlanAndChange: {
          description: 'Finds the code that matters, and plans which files to change and how.',
          initial: 'surveying',
          states: {
            surveying: {
              description: 'Ranks the files by the words of the request, with no model.',
              invoke: {
                id: 'SurveyCode',
                src: 'SurveyCode',
                input: ({ context }) => context,
                onDone: [
                  {
                    guard: { type: 'seesWholeRepository', params: outputIn },
                    target: 'planning',
                    actions: { type: 'noteFocus', params: outputIn },
                  },
                  { target: 'finding', actions: { type: 'noteFocus', params: outputIn } },
                ],
                onError: { target: '#engineer.idle', actions: 'fail' },
              },
            },
            finding: {
              description: 'The model searches and reads until it has seen enough, or its looks are used up.',
              invoke: {
                id: 'FindCode',
                src: 'FindCode',
                input: ({ context }) => context,
                onDone: [
                  {
                    guard: { type: 'wantsAnotherLook', params: outputIn },
                    target: 'finding',
                    reenter: true,
                    actions: [{ type: 'noteFocus', params: outputIn }, 'countLook'],
                  },
                  { target: 'planning', actions: { type: 'noteFocus', params: outputIn } },
                ],
                onError: { target: '#engineer.idle', actions: 'fail' },
              },
            },
            planning: {
              description: 'A plan that names a file which may not be touched is sent back with the reason.',
              invoke: {
                id: 'WriteCodePlanAndChange',
                src: 'WriteCodePlanAndChange',
                input: ({ context }) => context,
                onDone: [
                  {
                    guard: { type: 'planIsAccepted', params: outputIn },
                    target: '#engineer.thinking.byWorkLeft',
                    actions: { type: 'takeAssignment', params: ({ event }) => event.output as Assignment },
                  },
                  {
                    guard: 'mayPlanAgain',
                    target: 'planning',
                    reenter: true,
                    actions: { type: 'noteRefusal', params: ({ event }) => event.output as Refusal },
                  },
                  { target: '#engineer.idle', actions: { type: 'fail', params: failureIn } },
                ],
                onError: { target: '#engineer.idle', actions: 'fail' },
              },
            },
          },
        },
        WriteCode: {
          description: 'Writes and reviews the queued files, side by side.',
          invoke: {
            id: 'writeFiles',
            src: 'writeFiles',
            input: ({ context: { work, queue, plan } }) => ({ work, tasks: queue, plan }),
            onDone: [
              {
                guard: { type: 'batchFailed', params: outputIn },
                target: '#engineer.idle',
                actions: { type: 'fail', params: failureIn },
              },
              { target: '#engineer.thinking.byWorkLeft', actions: { type: 'endBatch', params: outputIn } },
            ],
          },
        },
        SummarizeCode: {
          description: 'Reads the code against one design and its tasks. Only files with to-dos are written again.',
          invoke: {
            id: 'SummarizeCode',
            src: 'SummarizeCode',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'mayRework', params: outputIn },
                target: '#engineer.thinking.byWorkLeft',
                actions: [
                  { type: 'noteSummary', params: outputIn },
                  { type: 'queueRework', params: outputIn },
                ],
              },
              { target: '#engineer.thinking.byWorkLeft', actions: { type: 'noteSummary', params: outputIn } },
            ],
            onError: { target: '#engineer.idle', actions: 'fail' },
          },
        },
      },
    },
  },
});
