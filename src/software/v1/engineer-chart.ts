import { assign, setup } from 'xstate';
import { type RoleEvent, stub, turnActions } from '../../../machines/protocol.ts';
import {
  type Assignment,
  changedFiles,
  type EngineerTurn,
  type Focus,
  handOver,
  newTurn,
  noChange,
  type Summary,
} from '../../../machines/software/engineer-context.ts';
import {
  CAUSE,
  type Checked,
  failureIn,
  isRefused,
  outputIn,
  PROPOSALS,
  type Refusal,
  unique,
  type Work,
  withWritten,
  workOf,
} from '../../../machines/software/types.ts';
import { writeFilesMachine } from '../../../machines/software/write-files.ts';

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
  context: {} as EngineerTurn,
  initial: 'idle',
  on: { ABORT: '.idle' },
  states: {
    idle: {
      tags: 'idle',
      on: { TURN: { target: 'thinking', actions: 'beginTurn' } },
    },
    thinking: {
      initial: 'byCause',
      states: {
        byCause: {
          always: [
            { guard: 'isBugReport', target: '#engineer.acting.WriteCodePlanAndChange' },
            { guard: 'isChange', target: '#engineer.acting.WriteCodePlanAndChange' },
            { target: '#engineer.acting.ReadTasks' },
          ],
        },
        byWorkLeft: {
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
      initial: 'ReadTasks',
      states: {
        ReadTasks: {
          invoke: {
            id: 'ReadTasks',
            src: 'ReadTasks',
            input: ({ context }) => context,
            onDone: { target: '#engineer.thinking.byWorkLeft', actions: { type: 'takeAssignment', params: outputIn } },
            onError: { target: '#engineer.idle', actions: 'fail' },
          },
        },
        WriteCodePlanAndChange: {
          initial: 'surveying',
          states: {
            surveying: {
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
