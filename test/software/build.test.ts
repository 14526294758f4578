import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createSystem } from '../../src/runtime/system.ts';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { folder, git, read, readJson } from './folders.ts';
import { DOCUMENTS, start } from './team.ts';

function demoSystem() {
  const system = createSystem({ model: demoModel });
  onTestFinished(() => system.stop());
  return system;
}

test('the demo is built, fails its tests once, is repaired and is committed', async () => {
  const dir = join(folder(), 'new/bill');
  const run = demoSystem().start(softwareTeam({ runTests: true }), { dir, job: 'build', request: demoRequest });
  const output = await run.result;

  expect(output).toMatchObject({ commit: git(dir, 'rev-parse', 'HEAD'), tests: 'passed', todos: [] });
  expect(git(dir, 'status', '--porcelain')).toBe('');
  expect(output.changed).toEqual(git(dir, 'ls-files').split('\n'));
  expect(execFileSync(process.execPath, ['src/cli.js', '10.01', '3'], { cwd: dir }).toString()).toBe(
    '3.34\n3.34\n3.33\n',
  );
  const { byLabel } = await run.usage();
  expect(byLabel.find(({ action, file }) => action === 'WriteCodePlanAndChange' && !file).calls).toBe(3);

  const [name] = readdirSync(join(dir, 'docs/prd'));
  expect(name).toMatch(/^\d{14}\.json$/);
  expect(readJson(dir, '.dependencies.json')).toMatchObject({
    [`docs/system_design/${name}`]: [`docs/prd/${name}`],
    'src/cli.js': [`docs/system_design/${name}`, `docs/task/${name}`],
  });
  expect(readJson(dir, `docs/task/${name}`)['File dependencies']['src/cli.js']).toEqual(['src/split.js']);
  expect(read(dir, `resources/seq_flow/${name.replace('json', 'mmd')}`)).toMatch(/^sequenceDiagram/);
  expect(read(dir, 'docs/requirement.txt')).toBe(`${demoRequest}\n`);
});

test("the demo's model answers no other request", async () => {
  const run = demoSystem().start(softwareTeam(), { dir: folder(), job: 'build', request: 'A chess engine' });
  await expect(run.result).rejects.toThrow('only the demo request');
});

test('one team serves several runs at once, and without a test command runs no tests', async () => {
  const [system, team] = [demoSystem(), softwareTeam()];
  const runs = [folder(), folder()].map((dir) => system.start(team, { dir, job: 'build', request: demoRequest }));
  for (const { changed, tests } of await Promise.all(runs.map(({ result }) => result))) {
    expect(tests).toBe('not-run');
    expect(changed.filter((path) => path.endsWith('.js'))).toEqual(['src/cli.js', 'src/split.js']);
  }
});

test('build refuses a folder that is not empty before it calls a model', async () => {
  const dir = folder({ 'notes.txt': 'mine' });
  const { result, calls } = start({ dir, job: 'build', request: 'A game' });
  await expect(result).rejects.toMatchObject({ code: 'invalid_input', message: expect.stringContaining('not empty') });
  expect([calls, readdirSync(dir)]).toEqual([[], ['notes.txt']]);
});

test('a request with a BOM and CRLF gives the same prompts as a clean one', async () => {
  const runs = ['写一个\n游戏', '\uFEFF写一个\r\n游戏\r\n', '写一个\r游戏\r'].map((request) =>
    start({ dir: folder(), job: 'build', request }, DOCUMENTS),
  );
  await Promise.all(runs.map(({ result }) => result));
  for (const { calls } of runs) expect(calls).toEqual(runs[0].calls);
  expect(runs[0].of('WriteCode')[0].prompt).toContain('写一个\n游戏');
});

test('a design with an unsafe path is asked for again', async () => {
  const dir = folder();
  const WriteDesign = [{ ...DOCUMENTS.WriteDesign, files: ['../a.py'] }, DOCUMENTS.WriteDesign];
  const { result, of } = start({ dir, job: 'build', request: 'A game' }, { ...DOCUMENTS, WriteDesign });
  await result;
  expect(of('WriteDesign')[1].prompt).toContain('leaves the project');
  expect(existsSync(join(dir, '../a.py'))).toBe(false);
});

test('a role uses its own model', async () => {
  const models = { ProductManager: demoModel };
  const { result, calls } = start({ dir: folder(), job: 'build', request: demoRequest }, DOCUMENTS, { models });
  await result;
  expect(new Set(calls.map(({ role }) => role))).toEqual(new Set(['Architect', 'ProjectManager', 'Engineer']));
});

test.each([
  [{ concurrency: 0 }, 'concurrency'],
  [{ summarizeRounds: 1.5 }, 'summarizeRounds'],
  [{ testCommand: ' ' }, 'testCommand'],
  [{ models: { Enginer: demoModel } }, 'Enginer'],
  [{ models: { QA: 'gpt-5' } }, 'expected a model'],
  [{ reveiw: false }, 'reveiw'],
])('a wrong option is refused by name (%#)', (options, name) => {
  expect(() => softwareTeam(options)).toThrow(name);
});

test.each([
  [{ job: 'build', request: ' \n' }, 'say what to build'],
  [{ job: 'fix', request: 'It breaks', files: ['a.py'] }, 'only implement takes files'],
  [{ job: 'implement', request: 'More' }, 'takes none'],
  [{ job: 'fix', request: 'It breaks' }, 'not a git repository'],
  [{ job: 'implement' }, 'nothing to implement'],
])('wrong input is refused with its cause (%#)', async (input, message) => {
  await expect(async () => start({ dir: folder(), ...input }).result).rejects.toThrow(message);
});
