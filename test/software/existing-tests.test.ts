import { expect, test } from 'vitest';
import { createSystem, memoryStore } from '../../src/index.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { folder, git, read, repository } from './folders.ts';
import { calling, code, finished, plan, start } from './team.ts';

const HEAD = "const { test } = require('node:test');\nconst assert = require('node:assert');\n";
const is = (name, left, right) => `test('${name}', () => assert.equal(${left}, ${right}));\n`;
const ANSWER = "require('./answer.js')";
const FILES = { 'answer.js': 'module.exports = 0;\n', 'answer.test.js': HEAD + is('answer', ANSWER, 0) };
const MEND = ['edit', { path: 'answer.js', old: '0', new: '42' }];
const editTest = (old, text) => ['edit', { path: 'answer.test.js', old, new: text }];
const UPDATE = editTest(', 0)', ', 42)');
const OLD_FAILURE = {
  'answer.js': FILES['answer.js'],
  'other.test.js': HEAD + is('broken', 1, 2) + is('small', `${ANSWER} < 99`, true),
};
const QUICK = { review: false, summarizeRounds: 0 };

function fix(files, rounds, options, { answers, ...rest } = {}) {
  const dir = repository(files);
  const script = { WriteCodePlanAndChange: rounds, PlanTests: { tests: [] }, ...answers };
  return { dir, ...start({ dir, job: 'fix', request: 'The answer is 42' }, script, { ...QUICK, ...options }, rest) };
}

test('with editTests a test follows the request: it is judged, listed, and tried on the old code', async () => {
  const { result, of, said, files } = fix(FILES, [calling(MEND, UPDATE), finished()], {
    runTests: true,
    editTests: true,
  });
  expect(await result).toMatchObject({ tests: 'passed', testsChanged: ['answer.test.js'], failedBefore: [] });
  expect(files('WriteCodeReview')).toEqual(['answer.test.js']);
  expect(of('WriteCodeReview')[0].prompt).toMatch(/The answer is 42[\s\S]*was there before[\s\S]*\+test/);
  expect(of('PlanTests')).toEqual([]);
  expect(said()).toMatch(/Before the change, the tests passed[\s\S]*fail on the old code, as they should:\n.*answer$/);
});

test('a change to a test that the review does not accept is never committed', async () => {
  const answers = { WriteCodeReview: { analysis: '', passed: false, problems: ['It checks nothing.'] } };
  const { dir, result } = fix(
    FILES,
    [calling(MEND, editTest(ANSWER, '0')), finished()],
    { editTests: true },
    { answers },
  );
  await expect(result).rejects.toMatchObject({
    code: 'protected_file',
    message: expect.stringContaining('checks nothing'),
  });
  expect(git(dir, 'rev-list', '--count', 'HEAD')).toBe('1');
});

test.each([
  ['an edit without leave', {}, UPDATE, 'editTests'],
  ['a command without leave', {}, ['run', { command: 'echo // >> answer.test.js' }], 'editTests'],
  ['a skip', { editTests: true }, editTest("test('", "test.skip('"), 'skips a test'],
  ['a removed check', { editTests: true }, editTest('assert.equal', 'console.log'), 'removes a check'],
  ['a deletion by command', { editTests: true }, ['run', { command: 'mv answer.test.js gone.txt' }], 'never deleted'],
  ['an emptying by command', { editTests: true }, ['run', { command: ': > answer.test.js' }], 'removes a test'],
])('%s is refused, and the test stands', async (_, options, call, reason) => {
  const { dir, result, results } = fix(FILES, [calling(call, MEND), finished()], { commands: 'allow', ...options });
  expect((await result).testsChanged).toEqual([]);
  expect(results()[0]).toContain(reason);
  expect(read(dir, 'answer.test.js')).toBe(FILES['answer.test.js']);
});

test.each([true, false])('a person is asked once about a test, and says %s', async (answer) => {
  const rounds = [calling(UPDATE, editTest("'answer'", "'it'"), MEND), finished()];
  const { result, waits } = fix(FILES, rounds, { interactive: true }, { replies: { 'test-edit': answer } });
  expect((await result).testsChanged).toEqual(answer ? ['answer.test.js'] : []);
  expect(waits.map(({ data }) => data.path)).toEqual(['answer.test.js']);
  expect(waits[0].data.change).toMatch(/\n-test\('answer'.*, 0\)\);\n\+test\('answer'.*, 42\)\);$/);
});

test('a repair may not undo the request', async () => {
  const undo = calling(['edit', { path: 'answer.js', old: '42', new: '0' }]);
  const { result } = fix(FILES, [calling(MEND), finished(), undo, finished()], { runTests: true });
  await expect(result).rejects.toMatchObject({ code: 'request_undone' });
});

test("a repair that changes nothing ends the run at once, with the Engineer's reason", async () => {
  const rounds = [calling(MEND), finished(), finished({ steps: ['The test asserts the bug.'] })];
  const { result, of } = fix(FILES, rounds, { runTests: true });
  await expect(result).rejects.toMatchObject({
    code: 'tests_failed',
    message: expect.stringContaining('asserts the bug'),
  });
  expect(of('WriteCodePlanAndChange')).toHaveLength(3);
});

test('old failures that are called unrelated stop the run, and a resume that accepts them commits', async () => {
  const store = memoryStore();
  const { dir, run, result, of } = fix(
    OLD_FAILURE,
    [calling(MEND), finished({ unrelated: true })],
    { runTests: true },
    { store },
  );
  await expect(result).rejects.toThrow(/calls them unrelated\.\nother\.test\.js > broken\n.*acceptFailing/);
  expect(of('WriteCodePlanAndChange').map(({ prompt }) => prompt.includes('> broken'))).toEqual([true, true]);
  expect(git(dir, 'rev-list', '--count', 'HEAD')).toBe('1');

  await using system = createSystem({ store });
  const output = await system.resume(softwareTeam({ ...QUICK, runTests: true, acceptFailing: true }), run.id).result;
  expect(output).toMatchObject({
    tests: 'no-new-failures',
    failedBefore: ['other.test.js > broken'],
    commit: git(dir, 'rev-parse', 'HEAD'),
  });
});

test('old failures go to the Engineer for repair, and a yes commits if they stay', async () => {
  const options = { runTests: true, interactive: true };
  const { result, of } = fix(OLD_FAILURE, [calling(MEND), finished()], options, { replies: { 'failing-tests': true } });
  expect((await result).tests).toBe('no-new-failures');
  expect(of('WriteCodePlanAndChange')[2].prompt).toContain('failed before the change too');
});

test.each([
  ['a new failure beside an old one', { runTests: true }, '100'],
  ['any failure with no report', { testCommand: 'false' }, '42'],
])('acceptFailing does not accept %s', async (_, options, value) => {
  const rounds = [calling(['edit', { ...MEND[1], new: value }]), finished({ unrelated: true })];
  await expect(fix(OLD_FAILURE, rounds, { ...options, acceptFailing: true }).result).rejects.toMatchObject({
    code: 'tests_failed',
  });
});

test('a test that fails once is run again', async () => {
  const mark = JSON.stringify(`${folder()}/mark`);
  const flaky = `const fs = require('node:fs'); const isFirst = ${ANSWER} && !fs.existsSync(${mark}); if (isFirst) fs.writeFileSync(${mark}, '');\n`;
  const files = { ...FILES, 'answer.test.js': HEAD + flaky + is('flaky', 'Boolean(isFirst)', false) };
  const { result, said } = fix(files, [calling(MEND), finished()], { runTests: true });
  expect((await result).tests).toBe('passed');
  expect(said()).toMatch(/Flaky.*\n.*flaky/);
});

test("in a monorepo the changed package's script runs, and its old failures are found on a copy", async () => {
  const files = Object.fromEntries(Object.entries(OLD_FAILURE).map(([path, text]) => [`packages/a/${path}`, text]));
  const manifests = {
    'package.json': {},
    'packages/a/package.json': { scripts: { test: 'node --test .' } },
    'packages/b/package.json': { scripts: { test: 'false' } },
  };
  const rounds = [
    calling(['write', { path: 'packages/a/more.ts', content: 'export {};' }]),
    finished({ unrelated: true }),
  ];
  const { result } = fix({ ...files, ...manifests }, rounds, {
    runTests: true,
    acceptFailing: true,
    testTimeoutMs: 60_000,
  });
  expect(await result).toMatchObject({ tests: 'no-new-failures', failedBefore: ['packages/a/other.test.js > broken'] });
});

test('a project with no test command hears of it before a model is called', async () => {
  const { result, events } = fix({ 'a.lua': 'x = 0\n' }, plan('a.lua'), { runTests: true });
  await result;
  expect(events.find(({ type }) => type === 'progress' || type === 'model.started').text).toContain('No test command');
});

test.each([
  ['off', {}, 'not-run'],
  ['ask', { 'test-script': false }, 'not-run'],
  ['allow', {}, 'passed'],
])('a test script that the run wrote, with commands %s', async (commands, replies, tests) => {
  const answers = {
    WriteCodePlanAndChange: plan('package.json', 'a.ts'),
    WriteCode: ({ file }) => code(file === 'a.ts' ? 'export {};' : '{ "scripts": { "test": "test -f installed" } }'),
    PlanTests: { tests: [{ path: 'a.test.ts', covers: ['a.ts'], checks: 'All.' }] },
    WriteTest: code("import './a.ts';"),
  };
  const options = { ...QUICK, runTests: true, documents: false, commands, setupCommand: 'touch installed' };
  const output = await start({ dir: folder(), job: 'build', request: 'An API' }, answers, options, { replies }).result;
  expect(output.tests).toBe(tests);
  expect(output.changed.includes('installed')).toBe(tests === 'passed');
});

test('a failed check goes back to the Engineer, and a failed setup stops the run before a model is paid', async () => {
  const tidy = calling(['edit', { path: 'answer.js', old: '42;', new: '42; // tidy' }]);
  const checked = fix(FILES, [calling(MEND), finished(), tidy, finished()], { checkCommand: 'grep tidy answer.js' });
  expect((await checked.result).tests).toBe('not-run');
  expect(checked.of('WriteCodePlanAndChange')[2].prompt).toContain('The check command exited with 1');

  const { result, calls } = fix(FILES, [], { runTests: true, setupCommand: 'echo Offline; false' });
  await expect(result).rejects.toMatchObject({ code: 'setup_command', message: expect.stringContaining('Offline') });
  expect(calls).toEqual([]);
});

test.each([
  ['before the change', { ...FILES, 'answer.js': 'module.exports = 1;\n' }, []],
  ['under the Engineer', FILES, [MEND, ['test']]],
])('a test that the request names is not given up once it has failed %s', async (_, files, first) => {
  const dir = repository(files);
  const calls = [...first, editTest("test('", "test.skip('"), ['run', { command: 'rm answer.test.js' }]];
  const { result, results } = start(
    { dir, job: 'change', request: 'Make answer.test.js pass' },
    { WriteCodePlanAndChange: [calling(...calls), { blocked: 'It fails.' }] },
    { runTests: true, commands: 'allow' },
  );
  await expect(result).rejects.toMatchObject({ code: 'blocked' });
  expect(results().slice(-2).join()).toMatch(/skips a test[\s\S]*never deleted/);
  expect(read(dir, 'answer.test.js')).toBe(FILES['answer.test.js']);
});

test.each([
  ['with a report', { runTests: true }, /> broken\n[\s\S]*1 == 2/],
  ['with none', { testCommand: 'echo no database; false' }, /must pass in the end\.\n```\nno database/],
])('the Engineer is told why tests fail already, %s, and can run them before it edits', async (_, options, reason) => {
  const { result, calls, results } = fix(OLD_FAILURE, [calling(['test']), { blocked: 'No.' }], options);
  await expect(result).rejects.toMatchObject({ code: 'blocked' });
  expect(calls[0].prompt).toMatch(reason);
  expect(results()[0]).toContain('exited with 1');
});

test('tests that cannot run on a copy of the old code are not said to show the bug', async () => {
  const rounds = [calling(MEND, ['write', { path: 'new.test.js', content: HEAD }]), finished()];
  const { result, said } = fix(FILES, rounds, { testCommand: 'git rev-parse HEAD' });
  await result;
  expect(said()).toMatch(/old code is not known/);
});

test.each([
  ['the code', '/home/user/answer.js', ['answer.js', 'test/answer_more.test.js']],
  ['only what it cannot have', 'answer.test.js', ['answer.js']],
])('a fix is tested and committed though the tester names %s', async (_, path, changed) => {
  const files = { ...FILES, 'answer.test.js': HEAD + is('answer', ANSWER, 42) };
  const answers = {
    PlanTests: { tests: [{ path, covers: [], checks: 'It.' }] },
    WriteTest: code(HEAD + is('more', 1, 1)),
  };
  const { result } = fix(files, [calling(MEND), finished()], { runTests: true }, { answers });
  expect(await result).toMatchObject({ tests: 'passed', changed });
});

test("the tester's example is the test on the request's topic", async () => {
  const files = { 'answer.js': FILES['answer.js'], 'a.test.js': HEAD, 'z.test.js': `${HEAD}// the answer\n` };
  const answers = { PlanTests: { tests: [{ path: 'new.test.js', covers: [], checks: 'It.' }] }, WriteTest: code(HEAD) };
  const { result, of } = fix(files, [calling(MEND), finished()], { testCommand: 'true' }, { answers });
  await result;
  expect(of('WriteTest')[0].prompt).toContain('# One of them\n\n## z.test.js');
});
