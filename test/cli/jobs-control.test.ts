import { join } from 'node:path';
import { expect, test } from 'vitest';
import { softwareQuestions } from '../../src/cli/software-questions.ts';
import { folder, git, read, repository } from '../software/folders.ts';
import { code, plan } from '../software/team.ts';
import { rolechart } from './command.ts';
import { teamServer } from './team-server.ts';

const BROKEN = "require('node:test').test('broken', () => { throw 1; });\n";

async function fixing(flags) {
  const dir = repository({ 'a.js': 'exports.a = 0;\n', 'b.test.js': BROKEN });
  const server = await teamServer({
    WriteCodePlanAndChange: { ...plan('a.js'), unrelated: true },
    WriteCode: code('exports.a = 1;'),
    PlanTests: { tests: [] },
  });
  const store = ['--store', join(folder(), 'runs.db')];
  const first = await rolechart(['fix', 'a is 1', '--dir', dir, ...flags, ...store, ...server.flags]);
  const id = /resume (\w+)/.exec(first.stdout)[1];
  return { dir, first, next: (command, ...rest) => rolechart([command, id, ...rest, ...store]) };
}

test('old failures name the flag, a resume with it shows the diff and commits, and undo takes that back', async () => {
  const { dir, first, next } = await fixing(['--run-tests']);
  expect(first).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/To continue: rolechart resume .* --accept-failing/),
  });
  const { stdout } = await next('resume', '--accept-failing');
  expect(stdout).toMatch(
    /\n\+exports\.a = 1;\n[\s\S]*no new failures\. 1 test failed before\.\nTo undo it: rolechart undo/,
  );
  expect((await next('undo')).stdout).toMatch(/^Reverted the commit/);
  expect([git(dir, 'rev-list', '--count', 'HEAD'), read(dir, 'a.js')]).toEqual(['1', 'exports.a = 0;\n']);
});

test('away from a terminal, --confirm leaves the run waiting for an answer', async () => {
  const { dir, first, next } = await fixing(['--confirm']);
  expect(first).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/\n\+exports\.a = 1;\n[\s\S]*rolechart answer/),
  });
  expect(await next('undo')).toMatchObject({ code: 2, stderr: expect.stringContaining('has not ended') });
  const again = await next('resume', '--json');
  expect([again.code, Object.keys(JSON.parse(again.stdout))]).toEqual([0, ['id', 'waits', 'usage']]);
  expect((await next('answer', 'yes')).stdout).toContain('Committed 1 file');
  expect(git(dir, 'rev-list', '--count', 'HEAD')).toBe('2');
});

test('"always" holds for one kind of question, and what is approved is shown with nothing hidden', async () => {
  const ask = softwareQuestions({});
  const [typed, shown] = [['', 'maybe', 'a', 'n'], []];
  const prompt = async (text) => shown.push(text) && typed.shift();
  const editing = { name: 'test-edit', data: { path: 'a.test.js', change: 'bad\r\u001b[2Kgood' } };
  const failing = { name: 'failing-tests', data: { tests: ['broken'] } };
  expect([await ask(editing, prompt), await ask(editing, prompt), await ask(failing, prompt)]).toEqual([
    true,
    true,
    false,
  ]);
  expect(shown).toHaveLength(4);
  expect(shown[0]).toContain('bad\\u000d\\u001b[2Kgood');
});
