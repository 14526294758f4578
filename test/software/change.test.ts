import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readBackup } from '../../src/software/project/files.ts';
import { documents, folder, git, ID, read, readJson, repository, write } from './folders.ts';
import { code, DOCUMENTS, edit, plan, start } from './team.ts';

const SUM = 'def add(a, b):\n    return a - b\n';
const MEND = edit('    return a - b', '    return a + b');
const mending = (path = 'sum.py') => ({ WriteCodePlanAndChange: plan(path), WriteCode: MEND });
const fix = (dir, answers, options) => start({ dir, job: 'fix', request: 'add() subtracts' }, answers, options);

test("a fix builds on the user's uncommitted edits, commits one file and adds no documents", async () => {
  const dir = repository({ 'sum.py': SUM, 'staged.py': '1', 'dirty.py': '1' });
  write(dir, { 'sum.py': `\uFEFF# mine\r\n${SUM.replaceAll('\n', '\r\n')}`, 'staged.py': '2', 'dirty.py': '2' });
  git(dir, 'add', 'staged.py');
  const { result, of, calls } = fix(dir, mending());

  expect((await result).changed).toEqual(['sum.py']);
  expect(read(dir, 'sum.py')).toBe('\uFEFF# mine\r\ndef add(a, b):\r\n    return a + b\r\n');
  expect(git(dir, 'status', '--porcelain')).toBe(' M dirty.py\nM  staged.py');
  expect(git(dir, 'log', '-1', '--format=%s')).toBe('Fix: add() subtracts');
  expect(calls.map(({ action }) => action)).toEqual([
    'WriteCodePlanAndChange',
    'WriteCode',
    'WriteCodeReview',
    'SummarizeCode',
  ]);
  expect(of('WriteCode')[0].prompt).toContain('Do what was asked.');
  expect(of('WriteCodeReview')[0].prompt).toMatch(
    /Do what was asked\.[\s\S]*\n- {4}return a - b\n\+ {4}return a \+ b\n/,
  );
});

test.each([
  ['an empty plan', { WriteCodePlanAndChange: plan() }],
  ['the same text', { ...mending(), WriteCode: code(SUM) }],
  [
    'a change that its review takes back',
    {
      ...mending(),
      WriteCode: [MEND, code(SUM)],
      WriteCodeReview: { analysis: '', passed: false, problems: ['Undo it'] },
    },
  ],
  ['deleting what is not there', { WriteCodePlanAndChange: plan({ path: 'absent.py', action: 'delete' }) }],
])('a fix that changes nothing fails: %s', async (_, answers) => {
  await expect(fix(repository({ 'sum.py': SUM }), answers).result).rejects.toMatchObject({ code: 'no_change' });
});

test('only a file that was there is said to be deleted', async () => {
  const deletes = ['old.py', 'absent.py'].map((path) => ({ path, action: 'delete' }));
  const WriteCodePlanAndChange = plan('sum.py', ...deletes);
  const { result, events } = fix(repository({ 'sum.py': SUM, 'old.py': '1' }), {
    ...mending(),
    WriteCodePlanAndChange,
  });
  await result;
  expect(events.map(({ text }) => text)).toEqual(expect.arrayContaining(['Deleted old.py', 'There is no absent.py']));
});

test('a reply that leaves code out fails the run, and the old file stands', async () => {
  const dir = repository({ 'sum.py': SUM });
  const WriteCode = code('def add(a, b):\n    # ... the rest is unchanged');
  await expect(fix(dir, { ...mending(), WriteCode }).result).rejects.toMatchObject({ code: 'invalid_output' });
  expect(git(dir, 'status', '--porcelain')).toBe('');
});

test.each(['WriteCodePlanAndChange', 'WriteCode'])(
  'a file that is edited during %s is not overwritten',
  async (action) => {
    const dir = repository({ 'sum.py': SUM });
    const meddling = () => {
      write(dir, { 'sum.py': `${SUM}# mine\n` });
      return mending()[action];
    };
    await expect(fix(dir, { ...mending(), [action]: meddling }).result).rejects.toMatchObject({ code: 'file_edited' });
    expect(read(dir, 'sum.py')).toBe(`${SUM}# mine\n`);
  },
);

test.each([
  ['../out.py', 'unsafe_path'],
  ['.git/config', 'unsafe_path'],
  ['Sum.py', 'unsafe_path'],
  ['.env', 'unsafe_path'],
  ['local.py', 'unsafe_path'],
  ['.gitignore', 'protected_file'],
  ['tests/test_sum.py', 'protected_file'],
])('a plan for %s is sent back, and fails the run if it stays', async (path, reason) => {
  const dir = repository({ 'sum.py': SUM, '.gitignore': 'local.py', 'local.py': '', 'tests/test_sum.py': '' });
  const { result, calls } = fix(dir, mending(path));
  await expect(result).rejects.toMatchObject({ code: reason });
  expect(calls.map(({ prompt }) => prompt.includes('was refused'))).toEqual([false, true, true]);
  expect(git(dir, 'status', '--porcelain')).toBe('');
});

test('a change may edit a test that its request names', async () => {
  const input = { dir: repository({ 'test_sum.py': SUM }), job: 'change', request: 'Make test_sum.py add' };
  expect((await start(input, mending('test_sum.py')).result).changed).toEqual(['test_sum.py']);
});

test('a change may delete a file, of which a copy is kept', async () => {
  const dir = repository({ 'sum.py': SUM });
  write(dir, { 'sum.py': `${SUM}# mine\n` });
  const WriteCodePlanAndChange = plan({ path: 'sum.py', action: 'delete' }, 'lib/add.py');
  const { result, events } = start({ dir, job: 'change', request: 'Move it' }, { WriteCodePlanAndChange });

  expect((await result).changed).toEqual(['lib/add.py', 'sum.py']);
  expect(existsSync(join(dir, 'sum.py'))).toBe(false);
  const { project } = events.find(({ message }) => message?.data?.project).message.data;
  expect(readBackup(project, 'sum.py')).toBe(`${SUM}# mine\n`);
});

test('in a large repository a model with no tools searches and reads within a budget, and never sees a secret', async () => {
  const filler = Array.from({ length: 300 }, (_, n) => [`lib/${n % 10}/module_${n}.py`, `value = ${n}\n`.repeat(200)]);
  const long = `${'# a long preamble\n'.repeat(5000)}def combine(a, b):\n    return a - b\n`;
  const dir = repository({ ...Object.fromEntries(filler), 'core/sum.py': long, '.gitignore': 'keys.py' });
  write(dir, { '.env': 'combine=hush', 'keys.py': 'combine = "hush"' });
  const FindCode = [
    { search: ['combine'], read: ['.env', 'keys.py', '../x'] },
    { search: [], read: ['core/sum.py'] },
    { search: [], read: [] },
  ];
  const WriteCodePlanAndChange = [
    'Gladly!',
    plan({ path: 'core/sum.py', change: 'combine() adds', needs: ['.env', 'keys.py'] }),
  ];
  const { result, of, calls } = fix(dir, { FindCode, WriteCodePlanAndChange, WriteCode: MEND });

  expect((await result).changed).toEqual(['core/sum.py']);
  expect(of('FindCode')[1].prompt).toContain('core/sum.py:5001: def combine(a, b):');
  expect(of('WriteCodePlanAndChange')[1].prompt).toContain('def combine(a, b):\n    return a - b');
  for (const { prompt } of calls) expect(prompt.length).toBeLessThan(48_000);
  expect(JSON.stringify(calls)).not.toContain('hush');
});

test('the looks at a repository are bounded', async () => {
  const dir = repository({ 'sum.py': SUM, 'big.txt': 'words\n'.repeat(9000) });
  const FindCode = ({ prompt }) => ({ search: [`new ${prompt.length}`], read: [] });
  const { result, of } = fix(dir, { ...mending(), WriteCodePlanAndChange: ['Gladly!', plan('sum.py')], FindCode });
  await result;
  expect(of('FindCode')).toHaveLength(4);
});

test('a fix in a project with documents saves the report and the plan', async () => {
  const dir = repository({ ...documents({ 'sum.py': [] }), 'app/sum.py': SUM });
  const { result, files } = fix(dir, mending('sum.py'));
  expect((await result).changed).toContain('app/sum.py');
  expect(files('WriteCode')).toEqual(['sum.py']);
  expect(read(dir, 'docs/bugfix.txt')).toBe('add() subtracts\n');
  expect(readJson(dir, `docs/code_plan_and_change/${ID}.json`)).toEqual({
    'Development Plan': ['Do what was asked.'],
    'Incremental Change': ['sum.py: As asked.'],
  });
});

test('a change revises the documents of an older MetaGPT project in place, and leaves nothing stale', async () => {
  const dir = folder({
    [`docs/prds/${ID}.json`]: { 'Original Requirements': 'A game', 'Competitive Analysis': ['Kept'] },
    [`docs/system_design/${ID}.json`]: { 'File list': ['a.py', 'c.py'] },
    [`docs/tasks/${ID}.json`]: {
      'Required Python packages': [],
      'Logic Analysis': [['c.py', 'Old']],
      'Task list': ['a.py', 'c.py'],
    },
    '.dependencies.json': { 'game\\a.py': [`docs\\tasks\\${ID}.json`] },
    'game/a.py': SUM,
    'game/c.py': 'c = 1\n',
  });
  const answers = {
    ...DOCUMENTS,
    WriteDesign: { ...DOCUMENTS.WriteDesign, files: ['a.py', 'b.py', 'c.py'] },
    WriteCodePlanAndChange: plan('game/a.py'),
  };
  const { result, files } = start({ dir, job: 'change', request: 'Add a score' }, answers);
  await result;

  expect(files('WriteCode')).toEqual(['a.py', 'b.py']);
  const prd = readJson(dir, `docs/prds/${ID}.json`);
  expect(prd).toMatchObject({
    'Refined Requirements': 'A game\n\nThen: Add a score',
    'Competitive Analysis': ['Kept'],
  });
  expect(prd).not.toHaveProperty(['Original Requirements']);
  expect(readJson(dir, `docs/tasks/${ID}.json`)['Refined Logic Analysis']).toContainEqual(['c.py', 'Old']);
  expect(existsSync(join(dir, `resources/api_spec_and_tasks/${ID}.md`))).toBe(true);

  const again = start({ dir, job: 'implement' });
  await again.result;
  expect(again.calls).toEqual([]);
});

test.each([
  [1, false],
  [200, true],
])('for a file of %i lines, whether edits are offered is %s', async (lines, isOffered) => {
  const dir = repository({ 'a.py': `first = 1\n${'other = 2\n'.repeat(lines - 1)}` });
  const { result, of } = start(
    { dir, job: 'fix', request: 'The first is 3' },
    { WriteCodePlanAndChange: plan('a.py'), WriteCode: edit('first = 1', 'first = 3') },
  );
  expect((await result).changed).toEqual(['a.py']);
  expect(of('WriteCode')[0].prompt.includes('<<<<<<< SEARCH')).toBe(isOffered);
});

test.each([
  ['writes it too', [plan('sum.py', { path: 'sum.py', action: 'delete' })]],
  ['does nothing else', [plan({ path: 'sum.py', action: 'delete' }), plan('sum.py')]],
])('a fix does not delete a file by a plan that %s', async (_, WriteCodePlanAndChange) => {
  const dir = repository({ 'sum.py': SUM });
  await fix(dir, { ...mending(), WriteCodePlanAndChange }).result;
  expect(git(dir, 'show', 'HEAD:sum.py')).toContain('a + b');
});

test('what must change in a file is said once, after its old text', async () => {
  const WriteCodePlanAndChange = plan({ path: 'sum.py', change: 'Use plus.' });
  const { result, of } = fix(repository({ 'sum.py': SUM }), { ...mending(), WriteCodePlanAndChange });
  await result;
  expect(of('WriteCode')[0].prompt).toMatch(/a - b\n```\n\n# Change sum\.py\n\nUse plus\.\n/);
  expect(of('WriteCode')[0].prompt).not.toContain('What must change');
});
