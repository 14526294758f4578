import { expect, test } from 'vitest';
import { git, read, repository } from './folders.ts';
import { code, plan, start } from './team.ts';

const answer = (value) => `module.exports = ${value};`;
const check = (value) => `require('node:assert').equal(require('./answer.js'), ${value});`;
const testsAt = (path) => ({ tests: [{ path, covers: ['answer.js'], checks: 'The answer.' }] });

function fix(answers, options = {}, files = {}) {
  const dir = repository({ 'answer.js': `${answer(0)}\n`, ...files });
  const usual = {
    WriteCodePlanAndChange: plan('answer.js'),
    WriteCode: code(answer(42)),
    PlanTests: testsAt('answer.test.js'),
    WriteTest: code(check(42)),
  };
  const settings = { runTests: true, review: false, summarizeRounds: 0, ...options };
  return { dir, ...start({ dir, job: 'fix', request: 'The answer is 42' }, { ...usual, ...answers }, settings) };
}

test('a failure goes back to the Engineer with its output, and the same tests run again', async () => {
  const { result, of, events } = fix({ WriteCode: [code(answer(41)), code(answer(42))] });
  expect(await result).toMatchObject({ tests: 'passed', changed: ['answer.js', 'answer.test.js'] });
  expect(of('WriteCodePlanAndChange')[1].prompt).toContain('41 == 42');
  expect(of('WriteTest')).toHaveLength(1);
  expect(events.map(({ message }) => message?.content)).toContain('Changed files:\nanswer.js');
});

test('a failure that stays fails the run, and nothing is committed', async () => {
  const { dir, result, of } = fix({ WriteCode: [39, 40, 41].map((value) => code(answer(value))) }, { repairRounds: 2 });
  await expect(result).rejects.toMatchObject({ code: 'tests_failed', message: expect.stringContaining('41 == 42') });
  expect(of('WriteCodePlanAndChange')).toHaveLength(3);
  expect(git(dir, 'rev-list', '--count', 'HEAD')).toBe('1');
});

test('QA may correct a test that it wrote, and says so', async () => {
  const { result, of, events } = fix({
    WriteTest: code(check(24)),
    JudgeFailure: { analysis: 'The digits are swapped.', fault: 'answer.test.js' },
    CorrectTest: code(check(42)),
  });
  expect((await result).tests).toBe('passed');
  expect(of('WriteCode')).toHaveLength(1);
  expect(events.map(({ text }) => text)).toContain('QA corrected its own test answer.test.js: The digits are swapped.');
});

test.each([
  ['QA plans over it', { PlanTests: testsAt('mine.test.js') }, '42 == 0'],
  ['QA blames it', { JudgeFailure: { analysis: 'Wrong.', fault: 'mine.test.js' } }, 'fault'],
  ['the Engineer edits it', { WriteCodePlanAndChange: [plan('answer.js'), plan('mine.test.js')] }, 'is a test'],
  [
    'the Engineer deletes it',
    { WriteCodePlanAndChange: [plan('answer.js'), plan({ path: 'mine.test.js', action: 'delete' })] },
    'is a test',
  ],
])("a test of the user's stands when %s", async (_, answers, message) => {
  const { dir, result } = fix(answers, {}, { 'mine.test.js': check(0) });
  await expect(result).rejects.toThrow(message);
  expect(read(dir, 'mine.test.js')).toBe(check(0));
});

test('a model cannot change what the test command runs', async () => {
  const manifest = { WriteCodePlanAndChange: plan('package.json'), WriteCode: code('{"scripts":{"test":"true"}}') };
  await expect(fix(manifest, {}, { 'package.json': { scripts: { test: 'false' } } }).result).rejects.toThrow(
    'test scripts',
  );

  const script = fix(
    { WriteCodePlanAndChange: plan('verify.sh') },
    { testCommand: 'sh ./verify.sh' },
    { 'verify.sh': 'exit 1' },
  );
  await expect(script.result).rejects.toMatchObject({ code: 'protected_file' });
});

test('a test file that the command would not find is asked for again', async () => {
  const { result, files } = fix({ PlanTests: [testsAt('checks.js'), testsAt('answer.test.js')] });
  await result;
  expect(files('WriteTest')).toEqual(['answer.test.js']);
});

test('QA may add no test only where there are tests already', async () => {
  const PlanTests = { tests: [] };
  expect(await fix({ PlanTests }, {}, { 'mine.test.js': check(42) }).result).toMatchObject({ tests: 'passed' });
  await expect(fix({ PlanTests }).result).rejects.toMatchObject({ code: 'invalid_output' });
});

test('with no command for the language, QA calls no model and the result says not-run', async () => {
  const { result, calls } = fix({ WriteCodePlanAndChange: plan('answer.lua') });
  expect((await result).tests).toBe('not-run');
  expect(calls.map(({ role }) => role)).not.toContain('QA');
});

test('QA is told how to import Python code, and plans no more test files than files were changed', async () => {
  const path = 'src/shop/cart.py';
  const tests = ['tests/test_a.py', 'tests/test_b.py'].map((name) => ({ path: name, covers: [path], checks: 'All.' }));
  const { result, of } = fix({
    WriteCodePlanAndChange: plan(path),
    PlanTests: [{ tests }, { tests: tests.slice(1) }],
    WriteTest: { text: '', finish: 'length' },
  });
  await expect(result).rejects.toThrow('tests/test_b.py was not written');
  expect(of('WriteTest')[0].prompt).toContain('from shop.cart import ...');
});

test('a plan that names the code in place of its test gets the usual name of that test', async () => {
  const { result, of } = fix({
    PlanTests: testsAt('answer.js'),
    WriteTest: code(check(42).replace('./answer', '../answer')),
  });
  expect(await result).toMatchObject({ tests: 'passed', changed: ['answer.js', 'test/answer.test.js'] });
  expect(of('PlanTests')).toHaveLength(1);
});
