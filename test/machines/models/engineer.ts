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
const turn = (cause, job) => ({ cause, content: 'Make it work.', data: workOn({ job }) });
const summary = (...todos) => ({
  reply: { analysis: '', passed: todos.length === 0, todos },
  output: { ...assignment(...todos.map(() => task)), check: 'summary' },
});

const outcomes = {
  ReadTasks: { 'finds a task': { real: true, output: assignment(task) }, 'finds none': { output: assignment() } },
  SurveyCode: {
    'sees all': { real: true, output: { ...wish('a'), complete: true } },
    'sees a part': { output: { ...wish('a'), complete: false } },
  },
  FindCode: {
    'has seen enough': { reply: wish('a'), output: wish('a') },
    'wants more': { output: ({ looks }) => wish(`term ${looks}`) },
  },
  WriteCodePlanAndChange: {
    'plans a file': { reply: plan(FILE), output: assignment(task) },
    'plans nothing': { output: assignment() },
    'is refused': { reply: plan('../outside.py'), output: { failure: { code: 'unsafe_path', message: 'No.' } } },
  },
  writeFiles: {
    'saves all': { reply: newCode, output: ({ work }) => ({ work: { ...work, written: { [FILE]: 'new' } } }) },
    'loses a file': { reply: new ModelError('server', 'It is down.'), output: { failure: { code: 'server' } } },
  },
  SummarizeCode: { passes: summary(), 'finds a to-do': summary({ file: FILE, todo: 'Finish it.' }) },
};
const inputs = [turn('WriteTasks', 'implement'), turn('WriteTasks', 'change'), turn('FixBug', 'fix')];

const handsOver = (events, files) =>
  expect(turnsIn(events, 'replied')).toMatchObject([{ reply: { cause: 'WriteCode', data: { files } } }]);

export default {
  walks: [[realRole('Engineer'), { inputs, outcomes, beforeEach: reset, maxVisits: 20 }]],
  laws: {
    '^a turn': ({ now }) => (now.work.project.job === 'implement' ? 'ReadTasks' : 'surveying'),
    'finds a task|plans a file': () => 'WriteCode',
    'finds none': ({ events }) => handsOver(events, []),
    'sees all|has seen enough': () => 'planning',
    'sees a part': () => 'finding',
    'wants more': ({ was }) => (was.looks < 3 ? 'finding' : 'planning'),
    'is refused': ({ was }) => (was.proposals < 2 ? 'planning' : 'idle'),
    'saves all': () => 'SummarizeCode',
    'SummarizeCode passes': ({ events }) => handsOver(events, [FILE]),
    'finds a to-do': ({ was }) => (was.batches === 1 ? 'WriteCode' : 'idle'),
    'fails|loses a file|plans nothing': ({ events }) => expect(turnsIn(events, 'failed')).toHaveLength(1),
    'an interrupt': ({ events }) => expect(turnsIn(events, 'interrupted')).toHaveLength(1),
  },
  breakages: {
    'ReadTasks finds nothing': giving('ReadTasks', () => assignment()),
    'SurveyCode never sees all': giving('SurveyCode', (focus) => ({ ...focus, complete: false })),
    'FindCode always wants more': giving('FindCode', () => wish('more')),
    'WriteCodePlanAndChange refuses nothing': giving('WriteCodePlanAndChange', () => assignment(task)),
    'writeFiles hides its failure': giving('writeFiles', ({ work }) => ({ work })),
    'SummarizeCode sends nothing back': giving('SummarizeCode', (found) => ({ ...found, tasks: [] })),
  },
};
