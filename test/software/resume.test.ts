import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createSystem } from '../../src/runtime/system.ts';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { scripted } from '../../src/testing/index.ts';
import { recordingStore } from '../runtime/recording-store.ts';
import { folder, git, read, repository } from './folders.ts';
import { calling, finished } from './team.ts';

const EVERY = 7;

test('a run that is killed after an effect, and before its result is stored, ends with the same files', async () => {
  const parent = folder();
  const dir = join(parent, 'bill');
  const play = async (store) => {
    await using system = createSystem({ store, model: demoModel });
    const team = softwareTeam({ testCommand: 'grep -q % src/split.js' });
    const { changed } = await system.start(team, { dir, job: 'build', request: demoRequest }, { id: 'run' }).result;
    return {
      files: changed.map((path) => [path, read(dir, path)]),
      status: git(dir, 'status', '--porcelain'),
      commits: git(dir, 'rev-list', '--count', 'HEAD'),
    };
  };

  const recording = recordingStore();
  const kills = [];
  const append = (lease, commit) => {
    const stored = recording.commits.length;
    if (stored % EVERY === EVERY - 1 && existsSync(dir)) {
      cpSync(dir, join(parent, String(stored)), { recursive: true, preserveTimestamps: true });
      kills.push(stored);
    }
    return recording.append(lease, commit);
  };
  const unbroken = await play({ ...recording, append });
  expect(unbroken).toMatchObject({ status: '', commits: '1' });
  expect(kills.length).toBeGreaterThan(5);

  for (const stored of kills) {
    rmSync(dir, { recursive: true });
    cpSync(join(parent, String(stored)), dir, { recursive: true, preserveTimestamps: true });
    expect(await play(await recording.after(stored)), `after ${stored} commits`).toEqual(unbroken);
  }
});

test('a fix with every kind of question ends alike, at whichever of them it is killed', async () => {
  const parent = folder();
  const dir = repository({ 'sum.sh': 'echo -1\n', 'sum.test.sh': 'test $(sh sum.sh) = -1\n' });
  const edit = (path, old, text) => ['edit', { path, old, new: text }];
  const rounds = [
    calling(['ask_user', { question: 'Which sum?' }], ['run', { command: 'touch refused' }]),
    calling(edit('sum.sh', '-1', '2'), edit('sum.test.sh', '-1', '3'), ['test']),
    finished(),
    calling(edit('sum.sh', '2', '3')),
    finished(),
    calling(['write', { path: 'NOTES.md', content: 'It adds.' }]),
    finished(),
  ];
  const model = scripted(({ tools, messages }) =>
    tools
      ? rounds[messages.filter(({ role }) => role === 'assistant').length]
      : { analysis: '', passed: true, problems: [], todos: [] },
  );
  const answerTo = ({ name, data }) =>
    ({ question: '1 + 2', approval: false, 'test-edit': true })[name] ??
    (data.files.includes('NOTES.md') || 'Add notes');
  const play = async (store) => {
    await using system = createSystem({ store, model });
    const team = softwareTeam({ testCommand: 'sh sum.test.sh', commands: 'ask', interactive: true, confirm: true });
    const run = system.start(team, { dir, job: 'fix', request: 'It subtracts' }, { id: 'run' });
    const answer = async ({ id }) => {
      const wait = (await run.waiting()).find((open) => open.id === id);
      if (wait) await run.answer(id, answerTo(wait));
    };
    run.events().subscribe({ next: ({ type, wait }) => type === 'wait.opened' && answer(wait), error() {} });
    const { changed, tests } = await run.result;
    return { tests, files: changed.map((path) => [path, read(dir, path)]), status: git(dir, 'status', '--porcelain') };
  };

  const recording = recordingStore();
  const kills = [];
  const append = (lease, commit) => {
    const stored = recording.commits.length;
    if (commit.entries.some(({ type }) => type.startsWith('wait.'))) {
      cpSync(dir, join(parent, String(stored)), { recursive: true, preserveTimestamps: true });
      kills.push(stored);
    }
    return recording.append(lease, commit);
  };
  const unbroken = await play({ ...recording, append });
  expect(unbroken).toMatchObject({ tests: 'passed', status: '', files: { length: 3 } });
  expect(kills.length).toBeGreaterThan(4);

  for (const stored of kills) {
    rmSync(dir, { recursive: true });
    cpSync(join(parent, String(stored)), dir, { recursive: true, preserveTimestamps: true });
    expect(await play(await recording.after(stored)), `after ${stored} commits`).toEqual(unbroken);
  }
});
