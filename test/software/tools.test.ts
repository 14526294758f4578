import { cpSync, existsSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ModelError, memoryStore } from '../../src/index.ts';
import { createSystem } from '../../src/runtime/system.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { scripted } from '../../src/testing/index.ts';
import { recordingStore } from '../runtime/recording-store.ts';
import { commitAll, folder, git, read, repository, write } from './folders.ts';
import { calling, code, edit, finished, plan, start } from './team.ts';

const SUM = 'def add(a, b):\n    return a - b\n';
const MEND = ['edit', { path: 'sum.py', old: 'a - b', new: 'a + b' }];
const LONG = `${Array.from({ length: 2611 }, (_, n) => `value_${n} = ${n}\n`).join('')}${SUM}`;

const fix = (dir, rounds, answers, ...rest) =>
  start({ dir, job: 'fix', request: 'add() subtracts' }, { WriteCodePlanAndChange: rounds, ...answers }, ...rest);

test('the Engineer searches, reads and edits a long file, which no prompt holds whole', async () => {
  const dir = repository({ 'sum.py': LONG });
  const rounds = [
    calling(['search', { pattern: 'def \\w+\\(' }], ['read', { path: 'sum.py', from: 2612, to: 2620 }]),
    calling(MEND),
    finished({ commitMessage: 'fix(sum): add\u001b\n\nIt subtracted.' }),
  ];
  const { result, calls, of, results } = fix(dir, rounds);

  expect(await result).toMatchObject({ changed: ['sum.py'], diff: expect.stringContaining('+    return a + b') });
  expect(results()).toEqual([
    'sum.py\n2612|def add(a, b):',
    '2612|def add(a, b):\n2613|    return a - b\n[Lines 2612-2613 of 2613]',
    '2613|    return a + b',
  ]);
  expect(git(dir, 'log', '-1', '--format=%B')).toBe('fix(sum): add\n\nIt subtracted.');
  for (const action of ['WriteCodeReview', 'SummarizeCode']) {
    expect(of(action)[0].prompt).toContain(' def add(a, b):\n-    return a - b\n+    return a + b');
  }
  expect(Math.max(...calls.map(({ prompt }) => prompt.length))).toBeLessThan(2500);
  const [first, second, third] = of('WriteCodePlanAndChange');
  expect(first).toMatchObject({ role: 'Engineer', prompt: expect.stringContaining('Work of the user') });
  expect(first.tools.map(({ name }) => name)).toEqual(['read', 'search', 'edit', 'write']);
  expect(third.messages.slice(0, second.messages.length)).toEqual(second.messages);
});

test('tools say what they left out, and what is wrong with a call', async () => {
  const dir = repository({ 'sum.py': LONG, 'lib/a.py': 'value_1 = 0\n' });
  const round = calling(
    ['read', { path: 'sum.py' }],
    ['search', { pattern: 'value_1' }],
    ['edit', { path: 'sum.py', old: 'value_1', new: 'x' }],
    ['edit', { path: 'sum.py', old: 'absent', new: 'x' }],
    ['read', { path: 'lib' }],
    ['write', { path: 'sum.py', content: SUM }],
    ['write', { path: 'b.py', content: '<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE\n' }],
    ['search', { pattern: '(' }],
    ['run', { command: 'touch made' }],
    MEND,
  );
  const { result, results } = fix(dir, [round, finished()]);
  expect((await result).changed).toEqual(['sum.py']);
  const expected = [
    /\[Lines 1-60 of 2613\]$/,
    /\[\d+ more in this file\]/,
    /more than once/,
    /is not in/,
    /^a\.py$/,
    /only a part/,
    /SEARCH/,
    /^Error/,
    /no tool named "run"/,
    /a \+ b/,
  ];
  expect(results()).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test('no tool reads or writes what is secret, ignored or outside the project', async () => {
  const dir = repository({ 'sum.py': SUM, '.gitignore': 'keys.py' });
  write(dir, { '.env': 'KEY=hush', 'keys.py': 'KEY = "hush"', '../outside.py': 'hush' });
  symlinkSync('../outside.py', join(dir, 'link.py'));
  const rounds = ['.env', 'keys.py', '../outside.py', 'link.py', '.git/config'].map((path) =>
    calling(['read', { path }], ['write', { path, content: 'x = 1' }], ['search', { pattern: 'KEY|hu.h' }]),
  );
  const { result, calls, results } = fix(dir, [...rounds, calling(MEND), finished()]);
  expect((await result).changed).toEqual(['sum.py']);
  expect(
    results()
      .slice(0, -1)
      .filter((text) => !/^Error|^No match/.test(text)),
  ).toEqual([]);
  expect(JSON.stringify(calls)).not.toContain('hush');
  expect(read(dir, '../outside.py')).toBe('hush');
});

test("AGENTS.md reaches whoever writes, reviews or tests: the root's, and the nearest", async () => {
  const dir = repository({
    'CLAUDE.md': 'Root rule.',
    'lib/AGENTS.md': 'Lib rule.',
    'web/AGENTS.md': 'Web rule.',
    'lib/sum.py': SUM,
  });
  symlinkSync('CLAUDE.md', join(dir, 'AGENTS.md'));
  commitAll(dir);
  const look = calling(['read', { path: 'lib/sum.py' }]);
  const answers = {
    WriteCode: edit('    return a - b', '    return a + b'),
    PlanTests: { tests: [{ path: 'test_sum.py', covers: ['lib/sum.py'], checks: 'Sums.' }] },
    WriteTest: code('import lib.sum'),
  };
  const { result, calls } = fix(dir, [look, look, plan('lib/sum.py')], answers, { testCommand: 'true' });
  await result;
  expect(calls[0].prompt).toContain('Root rule.');
  expect(new Set(calls.map(({ action }) => action)).size).toBe(6);
  for (const { prompt } of calls.slice(1)) expect(prompt.match(/\w+ rule\./g)).toEqual(['Root rule.', 'Lib rule.']);
});

test('to-dos and failed tests come back into the same conversation', async () => {
  const dir = repository({ 'sum.py': SUM, 'test_sum.py': '' });
  const to = (old, text) => calling(['edit', { path: 'sum.py', old, new: text }]);
  const rounds = [
    to('a - b', 'a * b'),
    finished({ commitMessage: 'Add' }),
    to('*', '/'),
    finished(),
    to('/', '+'),
    finished({ commitMessage: 'Repair' }),
  ];
  const WriteCodeReview = [false, true].map((passed) => ({ analysis: '', passed, problems: ['It multiplies.'] }));
  const { result, of } = fix(
    dir,
    rounds,
    { WriteCodeReview, PlanTests: { tests: [] } },
    { testCommand: 'grep + s*.py || { echo No plus; false; }' },
  );

  expect(await result).toMatchObject({ tests: 'passed', todos: [] });
  expect(of('WriteCodePlanAndChange').at(-1).prompt).toMatch(/add\(\) subtracts[\s\S]*It multiplies\.[\s\S]*No plus/);
  expect(of('WriteCode')).toEqual([]);
  expect(git(dir, 'log', '-1', '--format=%s')).toBe('Add');
});

test('after the last round the model must give its plan', async () => {
  const rounds = [calling(MEND), calling(['read', { path: 'sum.py' }]), finished()];
  const { result, of } = fix(repository({ 'sum.py': SUM }), rounds, {}, { toolRounds: 2 });
  await result;
  expect(of('WriteCodePlanAndChange').map(({ prompt }) => prompt.includes('No more tools'))).toEqual([
    false,
    false,
    true,
  ]);
});

test('a server that refuses tools gets the code shown instead', async () => {
  const refusing = ({ tools }) => (tools ? Promise.reject(new ModelError('bad_request', 'No tools.')) : plan('sum.py'));
  const { result, of } = fix(repository({ 'sum.py': SUM }), refusing, { WriteCode: code(SUM.replace('-', '+')) });
  expect((await result).changed).toEqual(['sum.py']);
  expect(of('WriteCodePlanAndChange')[1].prompt).toContain(SUM);
});

test('a blocked Engineer ends the run with its reason, and the option that would help', async () => {
  const { result, calls } = fix(repository({ 'sum.py': SUM }), { blocked: 'A test asserts the bug.' });
  await expect(result).rejects.toMatchObject({
    code: 'blocked',
    message: expect.stringMatching(/asserts the bug\.\n.*editTests/),
  });
  expect(calls).toHaveLength(1);
});

test('a file that the user edits during the loop is not overwritten', async () => {
  const dir = repository({ 'sum.py': SUM });
  const meddling = () => {
    write(dir, { 'sum.py': `${SUM}# mine\n` });
    return calling(MEND);
  };
  await expect(fix(dir, meddling).result).rejects.toMatchObject({ code: 'file_edited' });
  expect(read(dir, 'sum.py')).toBe(`${SUM}# mine\n`);
});

test("what a command changes is reviewed and committed, and the user's other files are not", async () => {
  const dir = repository({ 'sum.py': SUM, 'old.py': 'x = 1\n', 'mine.py': '1' });
  const command =
    'sed s/-/+/ sum.py > new && mv new sum.py && mv old.py moved.py && mkdir node_modules && touch node_modules/a.js; echo Ran; exit 3';
  const running = () => {
    write(dir, { 'mine.py': '2', 'draft.py': '3' });
    return calling(['run', { command }]);
  };
  const { result, results, files } = fix(dir, [running, finished()], {}, { commands: 'allow' });
  expect((await result).changed).toEqual(['moved.py', 'old.py', 'sum.py']);
  expect(results()[0]).toMatch(/^It exited with 3\.\nRan\n/);
  expect(files('WriteCodeReview').sort()).toEqual(['moved.py', 'sum.py']);
  expect(git(dir, 'status', '--porcelain')).toBe(' M mine.py\n?? draft.py\n?? node_modules/');
});

test('where somebody answers, a command waits for a yes, and the Engineer may ask', async () => {
  const dir = repository({ 'sum.py': SUM });
  const round = calling(['run', { command: 'touch made' }], ['ask_user', { question: 'Which sign?' }], MEND);
  const replies = { approval: false, question: 'Plus.' };
  const { result, results, waits } = fix(
    dir,
    [round, finished()],
    {},
    { commands: 'ask', interactive: true },
    { replies },
  );
  await result;
  expect(waits.map(({ data }) => data)).toEqual([
    { tool: 'run', arguments: { command: 'touch made' } },
    { question: 'Which sign?' },
  ]);
  expect(results().slice(0, 2)).toEqual([expect.stringContaining('refused'), 'Plus.']);
  expect(existsSync(join(dir, 'made'))).toBe(false);
});

test('a run that is killed in the loop applies no edit twice, and runs no command twice', async () => {
  const parent = folder();
  const dir = repository({ 'sum.py': SUM });
  const rounds = [
    calling(
      ['edit', { path: 'sum.py', old: 'def add', new: '# Adds.\ndef add' }],
      ['run', { command: 'echo x >> count.txt' }],
    ),
    calling(MEND),
  ];
  const model = scripted(
    ({ messages }) => rounds[messages.filter(({ role }) => role === 'assistant').length] ?? finished(),
  );
  const play = async (store) => {
    await using system = createSystem({ store, model });
    const team = softwareTeam({ commands: 'allow', review: false, summarizeRounds: 0 });
    await system.start(team, { dir, job: 'fix', request: 'It subtracts' }, { id: 'run' }).result;
    expect(read(dir, 'sum.py')).toBe(`# Adds.\n${SUM.replace('-', '+')}`);
    expect(git(dir, 'status', '--porcelain')).toBe('');
    expect(read(dir, 'count.txt')).toBe('x\n');
  };
  const recording = recordingStore();
  const kills = [];
  const append = (lease, commit) => {
    if (commit.entries.some(({ type, name }) => type === 'step.ended' && ['save', 'command', 'after'].includes(name))) {
      kills.push(recording.commits.length);
      cpSync(dir, join(parent, String(kills.at(-1))), { recursive: true, preserveTimestamps: true });
    }
    return recording.append(lease, commit);
  };
  await play({ ...recording, append });
  expect(kills).toHaveLength(4);
  for (const stored of kills) {
    rmSync(dir, { recursive: true });
    cpSync(join(parent, String(stored)), dir, { recursive: true, preserveTimestamps: true });
    await play(await recording.after(stored));
  }
});

test('a search with few hits shows them all, and passing tests show what their runner counted', async () => {
  const dir = repository({ 'sum.py': SUM, 'a.py': 'x = 1\n'.repeat(20), 'b.py': 'x = 2\n' });
  const round = calling(['search', { pattern: '^x' }], MEND, ['test']);
  const { result, results } = start(
    { dir, job: 'fix', request: 'add() subtracts' },
    {
      WriteCodePlanAndChange: [round, finished()],
      PlanTests: { tests: [{ path: 'test_a.py', covers: [], checks: 'A' }] },
      WriteTest: code('import a'),
    },
    { testCommand: 'seq 500; echo 7 passed' },
  );
  await result;
  expect(results()[0].match(/\|x/g)).toHaveLength(21);
  expect(results()[2]).toMatch(/^The tests passed\.\n\n4\d\d\n[\d\n]*7 passed$/);
});

test("what the user saves between a stop in a command and the resume is not the command's work", async () => {
  const dir = repository({ 'sum.py': SUM, 'test_sum.py': 'assert 1\n' });
  const command = 'rm -r tests; echo x > lib.py; mkdir mine; sleep 600';
  const rounds = [calling(['run', { command }]), calling(MEND)];
  write(dir, { 'tests/a/test_b.py': 'assert 3\n' });
  const model = scripted(
    ({ messages }) => rounds[messages.filter(({ role }) => role === 'assistant').length] ?? finished(),
  );
  const store = memoryStore();
  const team = softwareTeam({ commands: 'allow', review: false, summarizeRounds: 0 });
  const first = createSystem({ store, model });
  const { id, result } = first.start(team, { dir, job: 'fix', request: 'It subtracts' });
  result.catch(() => {});
  await expect.poll(() => existsSync(join(dir, 'mine')), { timeout: 60_000 }).toBe(true);
  await first.stop();
  await setTimeout(3000);
  write(dir, { 'test_sum.py': 'assert 11\n', 'mine/notes.py': '' });

  await using second = createSystem({ store, model });
  expect((await second.resume(team, id).result).changed).toEqual(['lib.py', 'sum.py']);
  expect([read(dir, 'test_sum.py'), read(dir, 'tests/a/test_b.py')]).toEqual(['assert 11\n', 'assert 3\n']);
});
