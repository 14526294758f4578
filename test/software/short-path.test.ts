import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { namedFiles } from '../../src/software/project/request.ts';
import { documents, folder, ID, repository } from './folders.ts';
import { calling, code, DOCUMENTS, finished, plan, start } from './team.ts';

const REQUEST = 'Write double.py, with a function double(n).\n\n>>> double(2)\n4\n>>> double(0.5) == 1\n';
const build = (request, answers, options) =>
  start({ dir: folder(), job: 'build', request }, answers, { documents: false, ...options });

test.each([
  ['names its file, and is sent back by every review', REQUEST, ['WriteCode', 'WriteCodeReview', 'WriteCode'], false],
  [
    'names no file',
    'A Python function that doubles a number',
    ['WriteCodePlanAndChange', 'WriteCode', 'WriteCodeReview'],
    true,
  ],
])('a small job that %s takes three calls, and makes only its file', async (_, request, actions, passed) => {
  const WriteCodeReview = { analysis: '', passed, problems: ['It is wrong.'] };
  const { run, result, calls } = build(request, { WriteCodePlanAndChange: plan('double.py'), WriteCodeReview });
  expect((await result).changed).toEqual(['double.py']);
  expect(calls.map(({ action }) => action)).toEqual(actions);
  expect((await run.usage()).inputTokens).toBeLessThan(1500);
});

test.runIf(spawnSync('python3', ['-V']).status === 0)(
  "the request's examples are run before any test is written",
  async () => {
    const answers = {
      WriteCode: code('def double(n):\n    return n * 3'),
      WriteCodePlanAndChange: [calling(['edit', { path: 'double.py', old: '3', new: '2' }]), finished()],
      PlanTests: { tests: [{ path: 'test_double.py', covers: ['double.py'], checks: 'More.' }] },
      WriteTest: code('import double'),
    };
    const { result, calls } = build(REQUEST, answers, { testCommand: 'true', review: false });
    expect((await result).tests).toBe('passed');
    expect(calls[1].prompt).toContain('double(2) gave 6, and should give 4\ndouble(0.5) == 1 is false');
  },
);

test('a file that the request names is written though the design forgets it', async () => {
  const { result, files } = start({ dir: folder(), job: 'build', request: 'A game, in game.py' }, DOCUMENTS);
  expect((await result).changed).toContain('game.py');
  expect(files('WriteCode')).toEqual(['a.py', 'b.py', 'game.py']);
});

test.each([
  ['build', 'Write the Python file solution.py, with f completed.', ['solution.py']],
  ['build', 'Create `src/a.ts`, src/b.ts and c.ts.', ['src/a.ts', 'src/b.ts', 'c.ts']],
  ['build', 'A script called wc.sh that counts lines, such as those in input.py', ['wc.sh']],
  ['build', 'A server in Node.js that reads config.json. Do not add setup.py.', []],
  ['build', 'A linter:\n```\nadd bad.py\n```', []],
  ['change', 'Add a new module lib/tax.py, and call it in cart.py', ['lib/tax.py']],
  ['fix', 'It crashes when I add empty.py', []],
])('a %s for %j asks for %j', (job, request, files) => expect(namedFiles(job, request)).toEqual(files));

test('a change does not write a file that the documents listed before it', async () => {
  const dir = repository({
    ...documents({ 'a.py': [] }),
    [`docs/system_design/${ID}.json`]: { 'File list': ['a.py', 'admin.py'] },
    'app/a.py': 'x = 1\n',
  });
  const WriteDesign = { ...DOCUMENTS.WriteDesign, files: ['a.py', 'admin.py', 'b.py'] };
  const { result, files, of } = start(
    { dir, job: 'change', request: 'Score' },
    { ...DOCUMENTS, WriteDesign, WriteCodePlanAndChange: plan('app/a.py') },
  );
  await result;
  expect(files('WriteCode')).toEqual(['a.py', 'b.py']);
  expect(of('WriteCodePlanAndChange')[0].prompt).toMatch(/# Tasks\n[^#]*Uses a\./);
});

test.runIf(spawnSync('python3', ['-V']).status === 0).each([
  [
    'is withdrawn where examples vouch for the code',
    REQUEST,
    { changed: ['double.py'], todos: [{ file: 'test_a.py' }] },
  ],
  ['fails the run where nothing else does', 'Write double.py', { code: 'tests_failed' }],
])('a test that QA calls wrong and cannot correct %s', async (_, request, ending) => {
  const answers = {
    WriteCode: code('def double(n):\n    return n * 2'),
    PlanTests: { tests: [{ path: 'test_a.py', covers: ['double.py'], checks: 'More.' }] },
    WriteTest: code('assert False'),
    JudgeFailure: { analysis: 'It asserts nonsense.', fault: 'test_a.py' },
    CorrectTest: code('assert False'),
  };
  const { result, said } = build(request, answers, { testCommand: 'python3 test_a.py', repairRounds: 0 });
  expect(await result.catch((error) => error)).toMatchObject(ending);
  expect(said()).toContain('QA could not correct its own test');
});
