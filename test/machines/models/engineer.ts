import { expect } from 'vitest';
import { ModelError } from '../../../src/index.ts';
import { ID } from '../../software/folders.ts';
import { plan } from '../../software/team.ts';
import { giving, turnsIn } from '../model.ts';
import { newCode, realRole, reset, taskFor, workOn } from '../project.ts';

const FILE = 'app/a.py';
const task = taskFor(FILE, { id: ID });
const assignment = (...tasks) => ({ tasks, findings: [], written: {} });
const wish = (term) => ({ search: [term], read: [] });
const turn = (cause, project, rest) => ({ cause, content: 'Make it work.', data: { ...workOn(project), ...rest } });
const todo = { file: FILE, todo: 'Finish it.' };
const summary = (...todos) => ({
  reply: { analysis: '', passed: todos.length === 0, todos },
  output: {
    ...assignment(...todos.map(() => task)),
    findings: todos.map((each) => ({ ...each, check: 's' })),
    check: 's',
  },
});
const investigating = (rest) => ({ output: ({ work, conversation }) => ({ work, conversation, tasks: [], ...rest }) });
const saving =
  (version, rest) =>
  ({ work, tasks }) => ({ work: { ...work, written: { [tasks[0]?.path]: version }, ...rest } });

const base = {
  ReadTasks: { 'finds a task': { real: true, output: assignment(task) }, 'finds none': { output: assignment() } },
  investigate: {
    'hands out a file': investigating({ tasks: [task], plan: 'Plan.' }),
    'changes nothing': investigating({ plan: 'Plan.' }),
    'has no tools': investigating({}),
    'is blocked': investigating({ failure: { code: 'blocked', message: 'No.' } }),
  },
  SurveyCode: {
    'sees all': { real: true, output: { ...wish('a'), complete: true } },
    'sees a part': { output: { ...wish('a'), complete: false } },
  },
  FindCode: {
    'has seen enough': { reply: wish('a'), output: wish('a') },
    'wants more': { output: ({ looks }) => wish(`term ${looks}`) },
  },
  PlanFromSurvey: {
    'plans a file': { reply: plan(FILE), output: assignment(task) },
    'is refused': { reply: plan('../outside.py'), output: { failure: { code: 'unsafe_path', message: 'No.' } } },
  },
  writeFiles: {
    'saves all': { reply: newCode, output: saving('new') },
    'loses a file': { reply: new ModelError('server', 'It is down.'), output: { failure: { code: 'server' } } },
  },
  SummarizeCode: { passes: summary(), 'finds a to-do': summary(todo) },
};

/** Stand-ins only, for what needs files that tools have made. */
const made = { ...task, made: true, base: 'old' };
const withTools = {
  ...base,
  investigate: {
    'edits a file': investigating({ tasks: [made], plan: 'Plan.' }),
    'edits a test': {
      when: ({ todos }) => todos.length === 0,
      ...investigating({ tasks: [{ ...made, isTest: true, isKept: true }], plan: 'Plan.' }),
    },
    'lets it stand': { when: ({ todos }) => todos.length > 0, ...investigating({ plan: 'Plan.' }) },
  },
  writeFiles: {
    'reviews it': { output: saving('new') },
    'rejects the test': {
      when: ({ tasks }) => tasks[0]?.isKept === true,
      output: saving('new', { findings: [{ ...todo, check: 'review' }] }),
    },
  },
  SummarizeCode: { agrees: { output: summary().output }, objects: { output: summary(todo).output } },
};
const undoing = {
  ...withTools,
  investigate: { 'edits again': investigating({ tasks: [made], plan: 'Plan.' }) },
  writeFiles: {
    'saves the change': { when: ({ work }) => work.tests !== 'failed', output: saving('new') },
    'saves the old text': { when: ({ work }) => work.tests === 'failed', output: saving('old') },
  },
  SummarizeCode: {
    'reads it': { output: summary().output },
    'sees it undone': { output: { ...summary(todo).output, undone: true } },
  },
};
const named = {
  ...base,
  PlanFromSurvey: { 'plans no file': { output: assignment() } },
  writeFiles: { 'writes the first': { output: saving('new') } },
  SummarizeCode: { 'looks at it': { output: summary().output } },
};

const fix = turn('FixBug', { job: 'fix' });
const repair = turn('FixBug', { job: 'fix' }, { tests: 'failed' });
const building = (...files) => turn('ChangeCode', { job: 'build', id: null, named: files });
const walk = (inputs, outcomes) => [realRole('Engineer'), { inputs, outcomes, beforeEach: reset, maxVisits: 20 }];

const handsOver = (events, files) =>
  expect(turnsIn(events, 'replied')).toMatchObject([{ reply: { cause: 'WriteCode', data: { files } } }]);
const failsWith = (events, code) => expect(turnsIn(events, 'failed')).toMatchObject([{ error: { code } }]);

export default {
  walks: [
    walk([turn('WriteTasks', { job: 'implement' }), turn('WriteTasks', { job: 'change' })], base),
    walk([fix], withTools),
    walk([fix, repair], undoing),
    walk([building('a.py'), building('a.py', 'b.py')], named),
  ],
  laws: {
    '^a turn': ({ now: { work, toolless } }) => {
      const { job, named } = work.project;
      if (job === 'build') return named.length === 1 ? 'WriteCode' : 'planning';
      return job === 'implement' ? 'ReadTasks' : toolless ? 'surveying' : 'investigating';
    },
    'finds a task|plans a file|hands out|edits |plans no file': () => 'WriteCode',
    'finds none': ({ events }) => handsOver(events, []),
    'has no tools': () => 'surveying',
    'sees all|has seen enough': () => 'planning',
    'sees a part': () => 'finding',
    'wants more': ({ was }) => (was.looks < 3 ? 'finding' : 'planning'),
    'is refused': ({ was }) => (was.proposals < 2 ? 'planning' : 'idle'),
    'saves |reviews it': () => 'SummarizeCode',
    'SummarizeCode passes': ({ events }) => handsOver(events, [FILE]),
    'finds a to-do': ({ was }) => (was.batches === 1 ? 'WriteCode' : 'idle'),
    objects: ({ was }) => (was.returns === 0 ? 'investigating' : 'idle'),
    'lets it stand': ({ was, events }) =>
      was.work.findings.some(({ check }) => check === 'review')
        ? failsWith(events, 'protected_file')
        : handsOver(events, [FILE]),
    'looks at it': ({ was, events }) =>
      was.work.project.named.length === 1 ? handsOver(events, ['a.py']) : failsWith(events, 'missing_file'),
    'reads it': ({ was, events }) =>
      was.work.tests === 'failed' && FILE in was.originals
        ? failsWith(events, 'request_undone')
        : expect(turnsIn(events, 'replied')).toHaveLength(1),
    'sees it undone': ({ events }) => failsWith(events, 'request_undone'),
    'changes nothing': ({ events }) => failsWith(events, 'no_change'),
    'fails|loses a file|is blocked': ({ events }) => expect(turnsIn(events, 'failed')).toHaveLength(1),
    'an interrupt': ({ events }) => expect(turnsIn(events, 'interrupted')).toHaveLength(1),
  },
  breakages: {
    'ReadTasks finds nothing': giving('ReadTasks', () => assignment()),
    'SurveyCode never sees all': giving('SurveyCode', (focus) => ({ ...focus, complete: false })),
    'FindCode always wants more': giving('FindCode', () => wish('more')),
    'PlanFromSurvey refuses nothing': giving('PlanFromSurvey', () => assignment(task)),
    'writeFiles hides its failure': giving('writeFiles', ({ work }) => ({ work })),
    'SummarizeCode sends nothing back': giving('SummarizeCode', (found) => ({ ...found, tasks: [] })),
  },
};
