import { expect } from 'vitest';
import { read } from '../../software/folders.ts';
import { giving, turnsIn } from '../model.ts';
import { dir, newCode, realRole, reset, workOn } from '../project.ts';

const TEST = 'test_old.py';
const planOf = (path) => ({ tests: [{ path, covers: ['old.py'], checks: 'The value.' }] });
const handOver = (project, files, rest = {}) => ({
  cause: 'WriteCode',
  content: 'Changed files.',
  data: { ...workOn({ id: null, runTests: true, ...project }), files, ...rest },
});
const exits = (code) => ({
  when: ({ work: { project } }) => (project.testCommand ?? project.checkCommand) === `exit ${code}`,
  real: true,
  output: { passed: code === 0, report: '' },
});
const blaming = (fault, output) => ({
  when: ({ tests }) => tests.length > 0,
  reply: { analysis: 'It is wrong.', fault },
  output,
});
const written = { reply: newCode, output: { [TEST]: 'new' } };

const outcomes = {
  ChooseTestCommand: {
    chooses: {
      real: true,
      output: ({ work: { project } }) => ({
        commands: project.testCommand ? [{ command: project.testCommand, cwd: '.' }] : [],
      }),
    },
  },
  RunExamples: {
    'has no example': { real: true, output: { passed: true } },
    'sees all pass': { when: ({ work }) => work.project.job === 'build', output: { passed: true, report: 'Yes.' } },
    'sees one fail': { when: ({ work }) => work.project.job === 'build', output: { passed: false, report: '' } },
  },
  PlanTests: {
    'plans a test': { reply: planOf(TEST), output: planOf(TEST) },
    'is refused': { reply: planOf('old.py'), output: { failure: { code: 'unsafe_path', message: 'No.' } } },
  },
  WriteTest: { writes: written },
  RunCode: {
    'sees them pass': exits(0),
    'sees them fail': exits(1),
    'sees old ones fail': {
      when: ({ work }) => work.project.testCommand === 'old',
      output: { passed: false, onlyOld: true, report: '' },
    },
  },
  JudgeFailure: {
    'blames the code': blaming('code', null),
    'blames the test': blaming(TEST, { path: TEST, reason: 'It is wrong.' }),
  },
  CorrectTest: {
    corrects: { when: ({ examplesPassed }) => !examplesPassed, reply: newCode, output: { [TEST]: 'newer' } },
    'changes nothing': {
      when: ({ work }) => work.project.job === 'build',
      output: {},
    },
  },
  WithdrawTest: { withdraws: { output: { [TEST]: null } } },
  RunOnOldCode: { 'says so': { real: true } },
};
const failed = { tests: 'failed' };
const hasBaseline = ({ baseline = {} }) => Object.keys(baseline).length > 0;
const walk = (...inputs) => [realRole('QA'), { inputs, outcomes, beforeEach: reset, maxVisits: 30 }];

const endsAs = (events, tests) =>
  expect(turnsIn(events, 'replied')).toMatchObject([{ finish: true, reply: { data: { tests } } }]);

function reports({ was, now, events }) {
  if (was.repairs === 0) expect(turnsIn(events, 'replied')).toMatchObject([{ reply: { cause: 'FixBug' } }]);
  else if (now.onlyOld) endsAs(events, 'no-new-failures');
  else expect(turnsIn(events, 'failed')).toMatchObject([{ error: { code: 'tests_failed' } }]);
}

export default {
  walks: [
    walk(handOver({ testCommand: 'exit 0', job: 'fix' }, ['old.py'])),
    walk(handOver({ testCommand: 'exit 0' }, ['old.py'], { baseline: { '.: exit 0': { passed: true } } })),
    walk(handOver({ testCommand: 'exit 0', job: 'build' }, ['old.py'], { hasTests: true })),
    ...[{}, { checkCommand: 'exit 1' }].map((check) =>
      walk(handOver({ testCommand: 'exit 1', job: 'build', ...check }, ['old.py'])),
    ),
    walk(
      handOver({ testCommand: 'exit 1', job: 'build' }, ['old.py'], { baseline: { '.: exit 1': { passed: true } } }),
    ),
    walk(handOver({ testCommand: 'exit 1' }, ['old.py']), handOver({ testCommand: 'exit 1' }, [], failed)),
    walk(
      ...[{}, failed, { unrelated: true }].map((rest) =>
        handOver({ testCommand: 'old' }, ['old.py'], { hasTests: true, ...rest }),
      ),
      handOver({ testCommand: 'old' }, [], failed),
    ),
    walk(handOver({}, ['notes.txt']), handOver({}, []), handOver({ checkCommand: 'exit 0' }, ['notes.txt'])),
  ],
  laws: {
    '^a turn': ({ was, now, events }) => {
      if (now.work.tests !== 'failed' || now.files.length > 0)
        return now.changed.length > 0 ? 'ChooseTestCommand' : 'idle';
      if (was.onlyOld) return endsAs(events, 'no-new-failures');
      return was.judged ? expect(turnsIn(events, 'failed')).toHaveLength(1) : 'JudgeFailure';
    },
    chooses: ({ now: { work }, events }) =>
      work.project.testCommand ? 'RunExamples' : work.project.checkCommand ? 'RunCode' : endsAs(events, 'not-run'),
    'has no example|sees all pass': ({ was }) => (was.planned || was.hasTests ? 'RunCode' : 'PlanTests'),
    'plans a test': () => 'WriteTest',
    'is refused': ({ was }) => (was.proposals < 2 ? 'PlanTests' : was.work.baseline ? 'RunCode' : 'idle'),
    'changes nothing': ({ was }) => (was.examplesPassed || hasBaseline(was.work) ? 'WithdrawTest' : 'RunCode'),
    withdraws: ({ now: { work }, events }) => {
      expect(work.findings).toMatchObject([{ file: TEST }]);
      return hasBaseline(work) || work.project.checkCommand ? 'RunCode' : endsAs(events, 'passed');
    },
    'writes|corrects': ({ was, now }) => {
      expect(read(dir, TEST)).toMatch(/^value = /);
      expect(now.work.written[TEST]).not.toBe(was.work.written[TEST]);
      return 'RunCode';
    },
    'sees them pass': ({ was: { work }, events }) =>
      work.project.job === 'fix' ? 'RunOnOldCode' : endsAs(events, work.project.testCommand ? 'passed' : 'not-run'),
    'says so': ({ events }) => endsAs(events, 'passed'),
    'sees them fail': (step) => (step.was.tests.length > 0 && !step.was.wrong ? 'JudgeFailure' : reports(step)),
    'old ones fail': (step) => (step.was.work.unrelated ? endsAs(step.events, 'no-new-failures') : reports(step)),
    'blames the code|sees one fail': reports,
    'blames the test': () => 'CorrectTest',
    fails: ({ events }) => expect(turnsIn(events, 'failed')).toHaveLength(1),
    'an interrupt': ({ events }) => expect(turnsIn(events, 'interrupted')).toHaveLength(1),
  },
  breakages: {
    'ChooseTestCommand knows none': giving('ChooseTestCommand', () => ({ commands: [] })),
    'PlanTests refuses nothing': giving('PlanTests', () => planOf(TEST)),
    'WriteTest forgets what it wrote': giving('WriteTest', () => ({})),
    'RunCode passes everything': giving('RunCode', (run) => ({ ...run, passed: true })),
    'JudgeFailure always blames the code': giving('JudgeFailure', () => null),
  },
};
