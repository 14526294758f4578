import { assign, setup } from 'xstate';
import { type RoleEvent, stub, turnActions } from '../protocol.ts';
import {
  type Assignment,
  changedFiles,
  type Engineering,
  type EngineerTurn,
  type Focus,
  fileMissing,
  handOver,
  missingFiles,
  namedTask,
  newTurn,
  noChange,
  openFindings,
  rejectedTests,
  requestUndone,
  type Summary,
  testRejected,
  withBatch,
} from './engineer-context.ts';
import { type Investigation, investigateMachine, NO_CONVERSATION } from './investigate.ts';
import {
  CAUSE,
  type Checked,
  failureIn,
  isRefused,
  outputIn,
  PROPOSALS,
  type Refusal,
  unique,
  versionIn,
  type Work,
  withWritten,
  workOf,
} from './types.ts';
import { writeFilesMachine } from './write-files.ts';

const LOOKS = 4;

export const engineerMachine = setup({
  types: { context: {} as Engineering, events: {} as RoleEvent },
  actors: {
    ReadTasks: stub<Assignment, EngineerTurn>(),
    investigate: investigateMachine,
    SurveyCode: stub<Focus & { complete: boolean }, EngineerTurn>(),
    FindCode: stub<Focus, EngineerTurn>(),
    PlanFromSurvey: stub<Checked<Assignment>, EngineerTurn>(),
    writeFiles: writeFilesMachine,
    SummarizeCode: stub<Summary, EngineerTurn>(),
  },
  guards: {
    hasNewTasks: ({ context }) => context.cause === CAUSE.tasks && context.work.project.job !== 'change',
    startsFromNothing: ({ context: { work } }) =>
      work.project.job === 'build' && Object.keys(work.written).length === 0,
    namesOneFile: ({ context }) => context.work.project.named?.length === 1,
    usesTools: ({ context }) => !context.toolless,
    cannotUseTools: (_, { plan }: Investigation) => plan === undefined,
    mayReturnFindings: ({ context }) =>
      context.hasNewFindings &&
      !context.toolless &&
      context.tasks.some(({ made }) => made) &&
      openFindings(context).length > 0,
    mayWriteNamedFile: ({ context }) =>
      missingFiles(context).some((name) => !context.tasks.some(({ path }) => path === name)),
    lacksNamedFile: ({ context }) => missingFiles(context).length > 0,
    testIsRejected: ({ context }) => rejectedTests(context).length > 0,
    undidRequest: ({ context: { work, originals } }) =>
      work.tests === 'failed' &&
      Object.keys(originals).length > 0 &&
      Object.entries(originals).every(([path, version]) => versionIn(work.written, path) === version),
    summarySaysUndone: (_, { undone }: Summary) => undone === true,
    hasCodeToSummarize: ({ context }) => context.unsummarized.length > 0,
    mayWriteFiles: ({ context }) => context.queue.length > 0 && context.unsummarized.length === 0,
    // After failed tests it is for QA to judge: the fault may lie in a test.
    changedNothing: ({ context }) =>
      ['change', 'fix'].includes(context.work.project.job) &&
      context.work.tests === 'not-run' &&
      !context.work.feedback &&
      changedFiles(context).length === 0,
    seesWholeRepository: (_, { complete }: { complete: boolean }) => complete,
    wantsAnotherLook: ({ context }, { search, read }: Focus) =>
      context.looks + 1 < LOOKS &&
      (search.some((text) => !context.focus.search.includes(text)) ||
        read.some((path) => !context.focus.read.includes(path))),
    planIsAccepted: (_, outcome: Checked<Assignment>) => !isRefused(outcome),
    mayPlanAgain: ({ context }) => context.proposals + 1 < PROPOSALS,
    failed: (_, { failure }: { failure?: unknown }) => failure !== undefined,
    mayRework: ({ context }, { tasks }: Summary) =>
      tasks.length > 0 &&
      !context.tasks.some(({ made }) => made) &&
      context.batches <= context.work.project.limits.summarizeRounds,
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
    takeAssignment: assign(
      ({ context: { work, queue, plan: earlier } }, { tasks, plan, findings, written }: Assignment) => ({
        queue: withBatch(queue, tasks),
        plan: plan ?? earlier,
        work: { ...withWritten(work, written), findings: [...work.findings, ...findings] },
      }),
    ),
    takeInvestigation: assign((_, { work, conversation, tasks, plan }: Investigation) => ({
      work,
      conversation,
      queue: tasks,
      plan,
      toolless: plan === undefined,
    })),
    queueNamedFiles: assign({
      queue: ({ context }) => missingFiles(context).map((path) => namedTask(path, context.work.project.id)),
    }),
    countReturn: assign({ returns: ({ context }) => context.returns + 1, hasNewFindings: false }),
    endBatch: assign(({ context }, { work }: { work: Work }) => {
      const { queue, batches, originals } = context;
      const { summarizeRounds, short } = work.project.limits;
      const tasks = withBatch(context.tasks, queue);
      const changed = changedFiles({ ...context, work, tasks });
      const code = tasks.filter(({ path, isTest }) => !isTest && changed.includes(path));
      const oldTests = tasks.filter(({ path, isOldTest }) => isOldTest && changed.includes(path));
      // One file has no other to fit, and its review has read it against the request.
      const isSummarized = summarizeRounds > 0 && !(short && tasks.length === 1);
      return {
        work: { ...work, testsChanged: unique([...(work.testsChanged ?? []), ...oldTests.map(({ path }) => path)]) },
        queue: [],
        tasks,
        originals: { ...Object.fromEntries(code.map(({ path, base }) => [path, base])), ...originals },
        batches: batches + 1,
        unsummarized: isSummarized ? unique(queue.map(({ id }) => id)) : [],
        hasNewFindings: true,
      };
    }),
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
  // Nothing reads the rest before the first turn fills it.
  context: { ...({} as EngineerTurn), conversation: NO_CONVERSATION, toolless: false, originals: {} },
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
          description: 'New tasks go straight to the code. A bug report or a change is looked into first.',
          always: [
            { guard: 'hasNewTasks', target: '#engineer.acting.ReadTasks' },
            { guard: 'startsFromNothing', target: 'byRequest' },
            { guard: 'usesTools', target: '#engineer.acting.WriteCodePlanAndChange' },
            { target: '#engineer.acting.WriteCodePlanAndChange.surveying' },
          ],
        },
        byRequest: {
          description: 'An empty folder has nothing to look into, and one named file needs no plan.',
          always: [
            { guard: 'namesOneFile', target: 'byWorkLeft' },
            { target: '#engineer.acting.WriteCodePlanAndChange.planning' },
          ],
        },
        byWorkLeft: {
          description: 'Written code is summarized before more is written.',
          always: [
            { guard: 'mayWriteFiles', target: '#engineer.acting.WriteCode' },
            { guard: 'hasCodeToSummarize', target: '#engineer.acting.SummarizeCode' },
            { guard: 'mayReturnFindings', target: '#engineer.acting.WriteCodePlanAndChange', actions: 'countReturn' },
            { guard: 'mayWriteNamedFile', target: '#engineer.acting.WriteCode', actions: 'queueNamedFiles' },
            { target: 'byResult' },
          ],
        },
        byResult: {
          description: 'The work is handed over, unless it falls short of the request.',
          always: [
            { guard: 'lacksNamedFile', target: '#engineer.idle', actions: { type: 'fail', params: fileMissing } },
            { guard: 'testIsRejected', target: '#engineer.idle', actions: { type: 'fail', params: testRejected } },
            { guard: 'undidRequest', target: '#engineer.idle', actions: { type: 'fail', params: requestUndone } },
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
          description: 'Finds the cause, and changes files or plans their changes.',
          initial: 'investigating',
          states: {
            investigating: {
              description: 'The model reads, searches, edits and runs, until it gives its plan.',
              invoke: {
                id: 'investigate',
                src: 'investigate',
                input: ({ context }) => ({
                  work: context.work,
                  conversation: context.conversation,
                  todos: context.returns > 0 ? context.work.findings.filter(({ check }) => check !== 'tasks') : [],
                }),
                onDone: [
                  {
                    guard: { type: 'failed', params: outputIn },
                    target: '#engineer.idle',
                    actions: { type: 'fail', params: failureIn },
                  },
                  {
                    guard: { type: 'cannotUseTools', params: outputIn },
                    target: 'surveying',
                    actions: { type: 'takeInvestigation', params: outputIn },
                  },
                  { target: '#engineer.thinking.byWorkLeft', actions: { type: 'takeInvestigation', params: outputIn } },
                ],
              },
            },
            surveying: {
              description: 'For a model that cannot use tools: ranks the files by the words of the request.',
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
                id: 'PlanFromSurvey',
                src: 'PlanFromSurvey',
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
                guard: { type: 'failed', params: outputIn },
                target: '#engineer.idle',
                actions: { type: 'fail', params: failureIn },
              },
              { target: '#engineer.thinking.byWorkLeft', actions: { type: 'endBatch', params: outputIn } },
            ],
          },
        },
        SummarizeCode: {
          description: 'Reads the diff against the request and one design. Only files with to-dos are written again.',
          invoke: {
            id: 'SummarizeCode',
            src: 'SummarizeCode',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'summarySaysUndone', params: outputIn },
                target: '#engineer.idle',
                actions: { type: 'fail', params: requestUndone },
              },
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
