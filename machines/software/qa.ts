import { assign, setup } from 'xstate';
import { type RoleEvent, stub, turnActions } from '../protocol.ts';
import {
  bugReport,
  hasOldTests,
  noNewFailures,
  notRepaired,
  notTested,
  type Suite,
  stillFailing,
  type TestFile,
  type Testing,
  type TestRun,
  testsPassed,
  UNTESTED,
  type WrongTest,
  withoutWrongTest,
} from './qa-context.ts';
import {
  type Checked,
  failureIn,
  type HandOver,
  isRefused,
  outputIn,
  PROPOSALS,
  type Refusal,
  unique,
  type Written,
  withWritten,
  workOf,
} from './types.ts';

export const qaMachine = setup({
  types: { context: {} as Testing, events: {} as RoleEvent },
  actors: {
    ChooseTestCommand: stub<Suite, Testing>(),
    RunExamples: stub<TestRun, Testing>(),
    PlanTests: stub<Checked<{ tests: TestFile[] }>, Testing>(),
    WriteTest: stub<Written, Testing>(),
    RunCode: stub<TestRun, Testing>(),
    JudgeFailure: stub<WrongTest | null, Testing>(),
    CorrectTest: stub<Written, Testing>(),
    WithdrawTest: stub<Written, Testing>(),
    RunOnOldCode: stub<unknown, Testing>(),
  },
  guards: {
    repairChangedNothing: ({ context }) => context.work.tests === 'failed' && context.files.length === 0,
    onlyOldTestsFail: ({ context }) => context.onlyOld,
    wasJudged: ({ context }) => context.judged,
    hasChangedCode: ({ context }) => context.changed.length > 0,
    hasCommand: (_, { commands }: Suite) => commands.length > 0,
    hasCheck: ({ context }) => context.work.project.checkCommand !== undefined,
    needsTests: ({ context }) => !context.planned && !context.hasTests,
    isUnrelated: ({ context }) => context.onlyOld && context.work.unrelated === true,
    ranNoTests: ({ context }) => context.commands.length === 0 && !context.examplesPassed,
    isFix: ({ context }) => context.work.project.job === 'fix',
    found: (_, { output }: { output: unknown }) => output !== null,
    planIsAccepted: (_, outcome: object) => !isRefused(outcome),
    mayPlanAgain: ({ context }) => context.proposals + 1 < PROPOSALS,
    hasOldTests: ({ context }) => hasOldTests(context),
    hasTestsLeft: ({ context }) => context.tests.length > 0 || context.hasTests === true || hasOldTests(context),
    // Code is not bent to a test that its own author calls wrong. But something else must then vouch for the code.
    mayWithdrawTest: ({ context }, written: Written) =>
      Object.keys(written).length === 0 &&
      (context.examplesPassed || context.tests.length > 1 || context.hasTests === true || hasOldTests(context)),
    hasTestToWrite: ({ context }) => context.testsWritten < context.tests.length,
    passed: (_, { passed }: TestRun) => passed,
    mayCorrectOwnTest: ({ context }) => context.tests.length > 0 && context.wrong === null && !context.onlyOld,
    mayAskForRepair: ({ context }) => context.repairs < context.work.project.limits.repairRounds,
  },
  actions: {
    ...turnActions,
    beginTurn: assign(({ context, event }) => {
      if (event.type !== 'TURN') return {};
      const { files, plan, hasTests, ...work } = workOf(event.message) as HandOver;
      return {
        work,
        files,
        plan,
        hasTests: hasTests || context.hasTests,
        changed: unique([...context.changed, ...files]),
        wrong: null,
        // What the user sends back is new work, with rounds of its own.
        repairs: work.tests === 'failed' ? context.repairs : 0,
      };
    }),
    noteSuite: assign(({ context }, { commands, answers }: Suite) => ({
      commands,
      work: { ...context.work, answers },
    })),
    noteTests: assign((_, { tests }: { tests: TestFile[] }) => ({ tests, planned: true })),
    noteRefusal: assign(({ context }, { failure }: Refusal) => ({
      refused: failure.message,
      proposals: context.proposals + 1,
    })),
    noteWritten: assign(({ context }, written: Written) => ({ work: withWritten(context.work, written) })),
    countTest: assign({ testsWritten: ({ context }) => context.testsWritten + 1 }),
    noteRun: assign(({ context }, { report, onlyOld = false, update }: TestRun) => ({
      report,
      onlyOld,
      judged: context.tests.length === 0,
      work: { ...context.work, ...update },
    })),
    noteJudged: assign({ judged: true }),
    noteWrongTest: assign(({ context }, wrong: WrongTest) => ({
      wrong,
      corrections: [...context.corrections, `QA corrected its own test ${wrong.path}: ${wrong.reason}`],
    })),
    noteExamples: assign((_, { report }: TestRun) => ({ examplesPassed: Boolean(report) })),
    dropCommands: assign({ commands: [] }),
    dropTest: assign(({ context }, written: Written) => withoutWrongTest(context, written)),
    countRepair: assign({ repairs: ({ context }) => context.repairs + 1 }),
  },
}).createMachine({
  id: 'qa',
  context: UNTESTED,
  initial: 'idle',
  on: { ABORT: '.idle' },
  states: {
    idle: {
      description: 'Waits for code.',
      tags: 'idle',
      on: { TURN: { target: 'thinking', actions: 'beginTurn' } },
    },
    thinking: {
      description: 'A repair that changed nothing is not tested again.',
      always: [
        { guard: 'repairChangedNothing', target: 'unrepaired' },
        { guard: 'hasChangedCode', target: 'acting.ChooseTestCommand' },
        { target: 'idle' },
      ],
    },
    unrepaired: {
      description: 'The run ends, unless the failure may still lie in a test that QA has just corrected.',
      always: [
        { guard: 'onlyOldTestsFail', target: 'concluding' },
        { guard: 'wasJudged', target: 'idle', actions: { type: 'fail', params: notRepaired } },
        { target: 'acting.JudgeFailure' },
      ],
    },
    acting: {
      description: 'One action is under way.',
      initial: 'ChooseTestCommand',
      states: {
        ChooseTestCommand: {
          description: "The user's command, or those of the changed files' packages.",
          invoke: {
            id: 'ChooseTestCommand',
            src: 'ChooseTestCommand',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'hasCommand', params: outputIn },
                target: 'RunExamples',
                actions: { type: 'noteSuite', params: outputIn },
              },
              { guard: 'hasCheck', target: 'RunCode', actions: { type: 'noteSuite', params: outputIn } },
              { target: '#qa.idle', actions: { type: 'reply', params: notTested } },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        RunExamples: {
          description: "Runs the request's own examples, with no model.",
          invoke: {
            id: 'RunExamples',
            src: 'RunExamples',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'passed', params: outputIn },
                target: 'byTests',
                actions: { type: 'noteExamples', params: outputIn },
              },
              { target: '#qa.reporting', actions: [{ type: 'noteRun', params: outputIn }, 'noteJudged'] },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        byTests: {
          description: 'Tests are planned once, and only if the Engineer wrote none.',
          always: [{ guard: 'needsTests', target: 'PlanTests' }, { target: 'RunCode' }],
        },
        PlanTests: {
          description:
            'Names new test files. A name that is taken or unsafe is sent back with the reason. With no usable plan, the old tests alone are run.',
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
              { guard: 'hasOldTests', target: 'RunCode', actions: { type: 'noteTests', params: { tests: [] } } },
              { target: '#qa.idle', actions: { type: 'fail', params: failureIn } },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        nextTest: {
          description: 'The tests run once all are written.',
          always: [{ guard: 'hasTestToWrite', target: 'WriteTest' }, { target: 'RunCode' }],
        },
        WriteTest: {
          description: 'Writes one test file.',
          invoke: {
            id: 'WriteTest',
            src: 'WriteTest',
            input: ({ context }) => context,
            onDone: { target: 'nextTest', actions: [{ type: 'noteWritten', params: outputIn }, 'countTest'] },
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        RunCode: {
          description: 'Runs the tests and the check, and tells old failures from new ones.',
          invoke: {
            id: 'RunCode',
            src: 'RunCode',
            input: ({ context }) => context,
            onDone: [
              {
                guard: { type: 'passed', params: outputIn },
                target: '#qa.concluding',
                actions: { type: 'noteRun', params: outputIn },
              },
              { target: 'byFailure', actions: { type: 'noteRun', params: outputIn } },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        byFailure: {
          description: 'Old failures are repaired too, unless the Engineer has called them unrelated.',
          always: [
            { guard: 'isUnrelated', target: '#qa.concluding' },
            { guard: 'mayCorrectOwnTest', target: 'JudgeFailure' },
            { target: '#qa.reporting' },
          ],
        },
        RunOnOldCode: {
          description: 'Says whether the new tests fail without the fix.',
          invoke: {
            id: 'RunOnOldCode',
            src: 'RunOnOldCode',
            input: ({ context }) => context,
            onDone: '#qa.answering',
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        JudgeFailure: {
          description: "Decides whether the code is at fault, or one of QA's own tests.",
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
              { target: '#qa.reporting', actions: 'noteJudged' },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        CorrectTest: {
          description: 'Corrects that test, and says so.',
          invoke: {
            id: 'CorrectTest',
            src: 'CorrectTest',
            input: ({ context }) => context,
            onDone: [
              { guard: { type: 'mayWithdrawTest', params: outputIn }, target: 'WithdrawTest' },
              { target: 'RunCode', actions: { type: 'noteWritten', params: outputIn } },
            ],
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        WithdrawTest: {
          description: 'Removes a test of its own that QA calls wrong and could not correct, and leaves a to-do.',
          invoke: {
            id: 'WithdrawTest',
            src: 'WithdrawTest',
            input: ({ context }) => context,
            onDone: { target: 'byTestsLeft', actions: { type: 'dropTest', params: outputIn } },
            onError: { target: '#qa.idle', actions: 'fail' },
          },
        },
        byTestsLeft: {
          description: "If no test is left, the request's examples have passed.",
          always: [
            { guard: 'hasTestsLeft', target: 'RunCode' },
            { guard: 'hasCheck', target: 'RunCode', actions: 'dropCommands' },
            { target: '#qa.concluding' },
          ],
        },
      },
    },
    concluding: {
      description: 'Nothing is left to repair.',
      always: [
        { guard: 'ranNoTests', target: 'idle', actions: { type: 'reply', params: notTested } },
        { guard: 'isFix', target: 'acting.RunOnOldCode' },
        { target: 'answering' },
      ],
    },
    answering: {
      description: 'Ends the work of the team.',
      always: [
        { guard: 'onlyOldTestsFail', target: 'idle', actions: { type: 'reply', params: noNewFailures } },
        { target: 'idle', actions: { type: 'reply', params: testsPassed } },
      ],
    },
    reporting: {
      description: 'A failure goes back as a bug report while rounds are left, and then fails the run.',
      always: [
        { guard: 'mayAskForRepair', target: 'idle', actions: ['countRepair', { type: 'reply', params: bugReport }] },
        { guard: 'onlyOldTestsFail', target: 'concluding' },
        { target: 'idle', actions: { type: 'fail', params: stillFailing } },
      ],
    },
  },
});
