import { assign, setup } from 'xstate';
import { type RoleEvent, stub, turnActions } from '../../../machines/protocol.ts';
import {
  bugReport,
  stillFailing,
  type TestFile,
  type Testing,
  type TestRun,
  testsPassed,
  UNTESTED,
  type WrongTest,
} from '../../../machines/software/qa-context.ts';
import {
  type Checked,
  failureIn,
  type HandOver,
  isRefused,
  outputIn,
  PROPOSALS,
  type Refusal,
  type TestCommand,
  type Written,
  withWritten,
  workOf,
} from '../../../machines/software/types.ts';

export const qaMachine = setup({
  types: { context: {} as Testing, events: {} as RoleEvent },
  actors: {
    ChooseTestCommand: stub<TestCommand | null, Testing>(),
    PlanTests: stub<Checked<{ tests: TestFile[] }>, Testing>(),
    WriteTest: stub<Written, Testing>(),
    RunCode: stub<TestRun, Testing>(),
    JudgeFailure: stub<WrongTest | null, Testing>(),
    CorrectTest: stub<Written, Testing>(),
  },
  guards: {
    isRepair: ({ context }) => context.work.tests === 'failed',
    hasChangedCode: ({ context }) => context.files.length > 0,
    found: (_, { output }: { output: unknown }) => output !== null,
    planIsAccepted: (_, outcome: object) => !isRefused(outcome),
    mayPlanAgain: ({ context }) => context.proposals + 1 < PROPOSALS,
    hasTestToWrite: ({ context }) => context.testsWritten < context.tests.length,
    passed: (_, { passed }: TestRun) => passed,
    mayCorrectOwnTest: ({ context }) => context.tests.length > 0 && context.wrong === null,
    mayAskForRepair: ({ context }) => context.repairs < context.work.project.limits.repairRounds,
  },
  actions: {
    ...turnActions,
    beginTurn: assign(({ event }) => {
      if (event.type !== 'TURN') return {};
      const { files, ...work } = workOf(event.message) as HandOver;
      return { work, files, wrong: null };
    }),
    noteCommand: assign((_, { output }: { output: TestCommand | null }) => ({ commands: output ? [output] : [] })),
    noteTests: assign((_, { tests }: { tests: TestFile[] }) => ({ tests })),
    noteRefusal: assign(({ context }, { failure }: Refusal) => ({
      refused: failure.message,
      proposals: context.proposals + 1,
    })),
    noteWritten: assign(({ context }, written: Written) => ({ work: withWritten(context.work, written) })),
    countTest: assign({ testsWritten: ({ context }) => context.testsWritten + 1 }),
    noteReport: assign((_, { report }: TestRun) => ({ report })),
    noteWrongTest: assign(({ context }, wrong: WrongTest) => ({
      wrong,
      corrections: [...context.corrections, `QA corrected its own test ${wrong.path}: ${wrong.reason}`],
    })),
    countRepair: assign({ repairs: ({ context }) => context.repairs + 1 }),
  },
}).createMachine({
  id: 'qa',
  context: UNTESTED,
  initial: 'idle',
  on: { ABORT: '.idle' },
  states: {
    idle: {
      tags: 'idle',
      on: { TURN: { target: 'thinking', actions: 'beginTurn' } },
    },
    thinking: {
      always: [
        { guard: 'isRepair', target: 'acting.RunCode' },
        { guard: 'hasChangedCode', target: 'acting.ChooseTestCommand' },
        { target: 'idle' },
      ],
    },
    acting: {
      initial: 'ChooseTestCommand',
      states: {
        ChooseTestCommand: {
          invoke: {
            id: 'ChooseTestCommand',
            src: 'ChooseTestCommand',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'found', params: ({ event }) => event },
                target: 'PlanTests',
                actions: { type: 'noteCommand', params: ({ event }) => event },
              },
              { target: '#qa.idle' },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        PlanTests: {
          invoke: {
            id: 'PlanTests',
            src: 'PlanTests',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'planIsAccepted', params: outputIn },
                target: 'nextTest',
                actions: { type: 'noteTests', params: ({ event }) => event.output as { tests: TestFile[] } },
              },
              {
                guard: 'mayPlanAgain',
                target: 'PlanTests',
                reenter: true,
                actions: { type: 'noteRefusal', params: ({ event }) => event.output as Refusal },
              },
              { target: '#qa.idle', actions: { type: 'fail', params: failureIn } },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        nextTest: {
          always: [{ guard: 'hasTestToWrite', target: 'WriteTest' }, { target: 'RunCode' }],
        },
        WriteTest: {
          invoke: {
            id: 'WriteTest',
            src: 'WriteTest',
            input: ({ context }) => context,
            onDone: { target: 'nextTest', actions: [{ type: 'noteWritten', params: outputIn }, 'countTest'] },
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        RunCode: {
          invoke: {
            id: 'RunCode',
            src: 'RunCode',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'passed', params: outputIn },
                target: '#qa.idle',
                actions: { type: 'reply', params: testsPassed },
              },
              { guard: 'mayCorrectOwnTest', target: 'JudgeFailure', actions: { type: 'noteReport', params: outputIn } },
              { target: '#qa.reporting', actions: { type: 'noteReport', params: outputIn } },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        JudgeFailure: {
          invoke: {
            id: 'JudgeFailure',
            src: 'JudgeFailure',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'found', params: ({ event }) => event },
                target: 'CorrectTest',
                actions: { type: 'noteWrongTest', params: ({ event }) => event.output as WrongTest },
              },
              { target: '#qa.reporting' },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        CorrectTest: {
          invoke: {
            id: 'CorrectTest',
            src: 'CorrectTest',
            input: ({ context }) => context,
            onDone: { target: 'RunCode', actions: { type: 'noteWritten', params: outputIn } },
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
      },
    },
    reporting: {
      always: [
        { guard: 'mayAskForRepair', target: 'idle', actions: ['countRepair', { type: 'reply', params: bugReport }] },
        { target: 'idle', actions: { type: 'fail', params: stillFailing } },
      ],
    },
  },
});
