import { expect } from 'vitest';
import { read } from '../../software/folders.ts';
import { giving, turnsIn } from '../model.ts';
import { dir, newCode, realRole, reset, workOn } from '../project.ts';

const TEST = 'test_old.py';
const planOf = (path) => ({ tests: [{ path, covers: ['old.py'], checks: 'The value.' }] });
const handOver = (testCommand, files, tests = 'not-run') => ({
  cause: 'WriteCode',
  content: 'Changed files.',
  data: { ...workOn({ id: null, testCommand }), files, tests },
});
const exits = (code) => ({
  when: ({ command }) => command?.command === `exit ${code}`,
  real: true,
  output: { passed: code === 0, report: '' },
});
const blaming = (fault, output) => ({ reply: { analysis: 'It is wrong.', fault }, output });
const written = { reply: newCode, output: { [TEST]: 'new' } };

const outcomes = {
  ChooseTestCommand: {
    chooses: {
      real: true,
      output: ({ work: { project } }) => (project.testCommand ? { command: project.testCommand } : null),
    },
  },
  PlanTests: {
    'plans a test': { when: ({ tests }) => tests.length === 0, reply: planOf(TEST), output: planOf(TEST) },
    'is refused': { reply: planOf('old.py'), output: { failure: { code: 'unsafe_path', message: 'No.' } } },
  },
  WriteTest: { writes: written },
  RunCode: { 'sees them pass': exits(0), 'sees them fail': exits(1) },
  JudgeFailure: {
    'blames the code': blaming('code', null),
    'blames the test': blaming(TEST, { path: TEST, reason: 'It is wrong.' }),
  },
  CorrectTest: { writes: written },
};
const inputs = [
  handOver('exit 0', ['old.py']),
  handOver('exit 1', ['old.py']),
  handOver('exit 1', ['old.py'], 'failed'),
  handOver(undefined, ['notes.txt']),
  handOver('exit 0', []),
];

function reports({ was, events }) {
  if (was.repairs === 0) expect(turnsIn(events, 'replied')).toMatchObject([{ reply: { cause: 'FixBug' } }]);
  else expect(turnsIn(events, 'failed')).toMatchObject([{ error: { code: 'tests_failed' } }]);
}

export default {
  walks: [[realRole('QA'), { inputs, outcomes, beforeEach: reset }]],
  laws: {
    '^a turn': ({ now }) =>
      now.work.tests === 'failed' ? 'RunCode' : now.files.length > 0 ? 'ChooseTestCommand' : 'idle',
    chooses: ({ now }) => (now.work.project.testCommand ? 'PlanTests' : 'idle'),
    'plans a test': () => 'WriteTest',
    'is refused': ({ was }) => (was.proposals < 2 ? 'PlanTests' : 'idle'),
    writes: ({ was, now }) => {
      expect(read(dir, TEST)).toMatch(/^value = /);
      expect(now.work.written[TEST]).not.toBe(was.work.written[TEST]);
      return 'RunCode';
    },
    'sees them pass': ({ events }) =>
      expect(turnsIn(events, 'replied')).toMatchObject([{ finish: true, reply: { data: { tests: 'passed' } } }]),
    'sees them fail': (step) => (step.was.tests.length > 0 && !step.was.wrong ? 'JudgeFailure' : reports(step)),
    'blames the code': reports,
    'blames the test': () => 'CorrectTest',
    fails: ({ events }) => expect(turnsIn(events, 'failed')).toHaveLength(1),
    'an interrupt': ({ events }) => expect(turnsIn(events, 'interrupted')).toHaveLength(1),
  },
  breakages: {
    'ChooseTestCommand knows none': giving('ChooseTestCommand', () => null),
    'PlanTests refuses nothing': giving('PlanTests', () => planOf(TEST)),
    'WriteTest forgets what it wrote': giving('WriteTest', () => ({})),
    'RunCode passes everything': giving('RunCode', (run) => ({ ...run, passed: true })),
    'JudgeFailure always blames the code': giving('JudgeFailure', () => null),
  },
};
