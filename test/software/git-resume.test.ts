import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resumeCommand } from '../../src/cli/advice.ts';
import { createSystem } from '../../src/runtime/system.ts';
import { softwareTeam } from '../../src/software/index.ts';
import { scripted } from '../../src/testing/scripted.ts';
import { recordingStore } from '../runtime/recording-store.ts';
import { git, repository, write } from './folders.ts';
import { code, plan } from './team.ts';

const REPLIES = {
  WriteCodePlanAndChange: plan('a.js'),
  WriteCode: code('const a = 2;'),
  WriteCodeReview: { analysis: '', passed: true, problems: [] },
  SummarizeCode: { analysis: '', passed: true, todos: [] },
};

const FAULTS = {
  'a lock': [(dir) => write(dir, { '.git/index.lock': '' }), (dir) => rmSync(join(dir, '.git/index.lock'))],
  'a signing key': [
    (dir) => git(dir, 'config', 'commit.gpgsign', 'true'),
    (dir) => git(dir, 'config', 'commit.gpgsign', 'false'),
  ],
  'another branch': [(dir) => git(dir, 'checkout', '-b', 'other'), (dir) => git(dir, 'checkout', '-')],
  'a stash': [(dir) => git(dir, 'stash'), (dir) => git(dir, 'stash', 'pop')],
  'a broken index': [
    (dir) => {
      renameSync(join(dir, '.git/index'), join(dir, '.git/good'));
      write(dir, { '.git/index': 'broken' });
    },
    (dir) => renameSync(join(dir, '.git/good'), join(dir, '.git/index')),
  ],
};

test.for([
  ['a signing key', 'the start'],
  ['a broken index', 'WriteCodePlanAndChange'],
  ['a broken index', 'WriteCode'],
  ['a lock', 'WriteCode'],
  ['a signing key', 'WriteCode'],
  ['another branch', 'WriteCode'],
  ['a stash', 'SummarizeCode'],
])('after %s from %s on, a run is resumed and pays for no reply twice', async ([fault, moment]) => {
  const dir = repository({ 'a.js': 'const a = 1;\n' });
  git(dir, 'config', 'gpg.program', 'false');
  const [cause, mend] = FAULTS[fault];
  const calls = [];
  const model = scripted(({ label: { action } }) => {
    if (action === moment && !calls.includes(action)) cause(dir);
    calls.push(action);
    return REPLIES[action];
  });
  const store = recordingStore();
  const team = softwareTeam();
  const play = async (begin) => {
    await using system = createSystem({ store, model });
    return await begin(system).result;
  };
  const resume = () => play((system) => system.resume(team, 'run'));

  if (moment === 'the start') cause(dir);
  const first = play((system) => system.start(team, { dir, job: 'change', request: 'Set a to 2.' }, { id: 'run' }));
  await expect(first).rejects.toMatchObject({ code: 'git' });
  await expect(resume()).rejects.toMatchObject({ code: 'git' });
  expect(await resumeCommand(store, await store.get('run'), {})).toContain('resume run');

  mend(dir);
  expect(await resume()).toMatchObject({ changed: ['a.js'], commit: git(dir, 'rev-parse', 'HEAD') });
  expect(calls).toEqual(Object.keys(REPLIES));
  expect([git(dir, 'rev-list', '--count', '--all'), git(dir, 'status', '--porcelain')]).toEqual(['2', '']);
});
