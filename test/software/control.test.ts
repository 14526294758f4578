import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { softwareTeam } from '../../src/software/index.ts';
import { undoRun } from '../../src/software/project/undo.ts';
import { recordingStore } from '../runtime/recording-store.ts';
import { commitAll, folder, git, read, repository, write } from './folders.ts';
import { calling, DOCUMENTS, finished, start } from './team.ts';

const SUM = 'def add(a, b):\n    return a - b\n';
const MEND = ['edit', { path: 'sum.py', old: 'a - b', new: 'a + b' }];
const NEW = ['write', { path: 'lib/new.py', content: 'x = 1' }];
const commits = (dir) => git(dir, 'rev-list', '--count', 'HEAD');

const fix = (dir, options, rounds = [calling(MEND, NEW), finished()], replies = {}) =>
  start(
    { dir, job: 'fix', request: 'add() subtracts' },
    { WriteCodePlanAndChange: rounds },
    { review: false, ...options },
    { replies },
  );

async function undoable({ result, events }) {
  const { commit } = await result.catch(() => ({ commit: null }));
  const { project } = events.find(({ message }) => message?.data?.project).message.data;
  return () => undoRun(project, commit);
}

test('with no commit the changes stay in the folder, and the index is left alone', async () => {
  const dir = repository({ 'sum.py': SUM });
  expect(await fix(dir, { commit: false }).result).toMatchObject({ commit: null, changed: ['lib/new.py', 'sum.py'] });
  expect(git(dir, 'status', '--porcelain')).toBe(' M sum.py\n?? lib/');
});

test("the diff has only the run's lines, and the run says when the user's go into the commit", async () => {
  const dir = repository({ 'sum.py': SUM, 'other.py': '' });
  write(dir, { 'sum.py': `# mine\n${SUM}`, 'other.py': 'mine' });
  const { result, said } = fix(dir);
  expect((await result).diff).not.toContain('+# mine');
  expect(said()).toMatch(/Your own uncommitted lines .*\nsum\.py$/);
});

test.each(['taken', 'taken/more', 'a b', '-x'])('the branch %s is refused before a model is paid', async (branch) => {
  const dir = repository({ 'sum.py': SUM });
  git(dir, 'branch', 'taken');
  const { result, calls } = fix(dir, { branch });
  await expect(result).rejects.toMatchObject({ code: 'invalid_input' });
  expect(calls).toEqual([]);
});

test.each([true, false])('with gitHooks %s', async (gitHooks) => {
  const dir = repository({ 'sum.py': SUM });
  write(dir, { '.git/hooks/pre-commit': '#!/bin/sh\ntouch .git/ran\n' });
  chmodSync(join(dir, '.git/hooks/pre-commit'), 0o755);
  await fix(dir, { gitHooks }).result;
  expect(existsSync(join(dir, '.git/ran'))).toBe(gitHooks);
});

test('a diff that is sent back with words is worked on in the same conversation, and shown again', async () => {
  const dir = repository({ 'sum.py': SUM });
  const rounds = [calling(MEND), finished(), calling(NEW), finished()];
  const { result, of, waits } = fix(dir, { confirm: true }, rounds, { diff: ['Define x too.', true] });
  expect((await result).changed).toEqual(['lib/new.py', 'sum.py']);
  expect(waits.map(({ data }) => data.files)).toEqual([['sum.py'], ['lib/new.py', 'sum.py']]);
  expect(of('WriteCodePlanAndChange')[2].prompt).toMatch(/a \+ b[\s\S]*Define x too\./);
  expect(of('SummarizeCode')[1].prompt).toContain('Define x too.');
  expect(commits(dir)).toBe('2');
});

test('a declined diff is not committed, and can be undone', async () => {
  const dir = repository({ 'sum.py': SUM });
  const run = fix(dir, { confirm: true }, undefined, { diff: false });
  await expect(run.result).rejects.toMatchObject({ code: 'declined' });
  await (await undoable(run))();
  expect([commits(dir), git(dir, 'status', '--porcelain')]).toEqual(['1', '']);
});

test("undo takes back the commit, its branch and a command's changes, and brings back the user's uncommitted bytes", async () => {
  const dir = repository({ 'sum.py': SUM, 'old.py': 'y = 1\n', 'other.py': '', '.gitattributes': '* text=auto\n' });
  const mine = `# mine\n${SUM}`.replaceAll('\n', '\r\n');
  write(dir, { 'sum.py': mine });
  const before = git(dir, 'branch', '--verbose');
  const rounds = [calling(MEND, NEW, ['run', { command: 'rm old.py' }]), finished()];
  const undo = await undoable(fix(dir, { branch: 'fix/sum', commands: 'allow' }, rounds));
  expect(git(dir, 'branch', '--show-current')).toBe('fix/sum');
  write(dir, { 'other.py': 'later' });

  expect((await undo()).restored).toEqual(['lib/new.py', 'old.py', 'sum.py']);
  expect(git(dir, 'branch', '--verbose')).toBe(before);
  expect(git(dir, 'status', '--porcelain')).toBe(' M other.py\n M sum.py');
  expect([read(dir, 'sum.py'), existsSync(join(dir, 'lib'))]).toEqual([mine, false]);
  expect(await undo()).toEqual({ restored: [], commit: null });
});

test.each([
  ['an edit', (dir) => write(dir, { 'lib/new.py': 'x = 2\n' }), 'later edits to lib/new.py'],
  ['a commit', commitAll, 'git revert'],
  ['a push', (dir) => git(dir, 'update-ref', 'refs/remotes/origin/main', 'HEAD'), 'pushed'],
  ['a switch to another branch at its commit', (dir) => git(dir, 'switch', '-qc', 'other'), 'not checked out'],
])('after %s, undo refuses and changes nothing', async (_, meddle, reason) => {
  const dir = repository({ 'sum.py': SUM });
  const undo = await undoable(fix(dir));
  meddle(dir);
  const state = () => [git(dir, 'rev-parse', 'HEAD'), git(dir, 'status', '--porcelain')];
  const before = state();
  await expect(undo()).rejects.toThrow(reason);
  expect(state()).toEqual(before);
});

test('an undone build leaves an empty repository', async () => {
  const dir = folder();
  await (await undoable(start({ dir, job: 'build', request: 'A game' }, DOCUMENTS)))();
  expect([readdirSync(dir), git(dir, 'status', '--porcelain')]).toEqual([['.git'], '']);
});

test('a file that is saved while its diff waits for a yes is shown again', async () => {
  const dir = repository({ 'sum.py': SUM });
  const { result, system, waits } = fix(dir, { confirm: true }, undefined, { diff: 'yes' });
  system.events$.subscribe(({ type }) => type === 'wait.opened' && write(dir, { 'lib/new.py': 'x = 2\n' }));
  expect((await result).diff).toContain('+x = 2');
  expect(waits.map(({ data }) => /\+x = (\d)/.exec(data.diff)[1])).toEqual(['1', '2']);
});

test('the run says when lines that the user saved after its own go into the commit', async () => {
  const dir = repository({ 'sum.py': SUM });
  const { result, said } = fix(dir, {}, [
    calling(MEND, NEW),
    () => {
      write(dir, { 'lib/new.py': '# mine\n' });
      return finished();
    },
  ]);
  await result;
  expect(said()).toMatch(/Your own uncommitted lines .*\nlib\/new\.py$/);
});

test("a check and a hook that reformat files are not taken for the user's edits", async () => {
  const dir = repository({ 'sum.py': `${SUM}x=1\n` });
  write(dir, { '.git/hooks/pre-commit': '#!/bin/sh\necho "# hook" >> lib/new.py && git add lib/new.py\n' });
  chmodSync(join(dir, '.git/hooks/pre-commit'), 0o755);
  const checkCommand = `text=$(sed 's/x=/x = /' sum.py) && echo "$text" > sum.py`;
  const edit = (old, text) => ['edit', { path: 'sum.py', old, new: text }];
  const rounds = [calling(MEND, edit('x = 1', 'x=2'), ['test'], edit('x = 2', 'x=3'), NEW), finished()];
  const run = fix(dir, { checkCommand, gitHooks: true }, rounds);
  await run.result;
  expect(git(dir, 'show', 'HEAD:sum.py')).toMatch(/a \+ b\nx = 3$/);
  expect(git(dir, 'status', '--porcelain')).toBe('');
  await (await undoable(run))();
  expect([commits(dir), read(dir, 'sum.py')]).toEqual(['1', `${SUM}x = 1\n`]);
});

const TESTED = { 'sum.py': SUM, 'sum.test.sh': 'grep -q "a + b" sum.py && ! grep -q broken sum.py\n' };
const fixTested = (dir, options, replies) =>
  start(
    { dir, job: 'fix', request: 'add() subtracts' },
    { WriteCodePlanAndChange: [calling(MEND), finished()], PlanTests: { tests: [] } },
    { review: false, testCommand: 'sh sum.test.sh', ...options },
    { replies },
  );

function hook(dir, script) {
  write(dir, { '.git/hooks/pre-commit': `#!/bin/sh\n${script}\n` });
  chmodSync(join(dir, '.git/hooks/pre-commit'), 0o755);
}

test.each([true, false])('a verdict does not hold for a file saved after the tests, with commit %s', async (commit) => {
  const dir = repository(TESTED);
  const { result, system, waits, said } = fixTested(dir, { confirm: true, commit }, { diff: true });
  system.events$.subscribe(({ type }) => type === 'wait.opened' && write(dir, { 'sum.py': 'broken\n' }));
  expect((await result).tests).toBe('not-run');
  expect(waits.map(({ data }) => data.edited)).toEqual([[], ['sum.py']]);
  expect(said()).toMatch(/The tests passed[\s\S]*count as not run:\nsum\.py/);
});

test.each([
  ['true', 'passed'],
  ['echo broken >> sum.py && git add sum.py', 'not-run'],
])('the verdict after the hook "%s" is %s', async (script, tests) => {
  const dir = repository(TESTED);
  hook(dir, script);
  expect(await fixTested(dir, { gitHooks: true }).result).toMatchObject({ tests });
});

test('the verdict is on the text that a check has rewritten', async () => {
  const dir = repository({ ...TESTED, 'tidy.sh': 'if grep -q "a + b" sum.py; then echo broken >> sum.py; fi\n' });
  const checkCommand = 'sh tidy.sh';
  await expect(fixTested(dir, { checkCommand, repairRounds: 0 }).result).rejects.toMatchObject({
    code: 'tests_failed',
  });
});

test.each([
  ['only staged', SUM, false],
  ['partly staged', `# staged\n${SUM}# unstaged\n`, false],
  ['staged before a commit that fails', SUM, true],
])('work that was %s is kept, and staged again by undo', async (_, working, gitHooks) => {
  const dir = repository({ 'sum.py': SUM });
  hook(dir, 'exit 1');
  write(dir, { 'sum.py': `# staged\n${SUM}` });
  git(dir, 'add', 'sum.py');
  write(dir, { 'sum.py': working });
  const state = () => [git(dir, 'ls-files', '--stage'), git(dir, 'status', '--porcelain'), read(dir, 'sum.py')];
  const before = state();
  const run = fix(dir, { gitHooks });
  const undo = await undoable(run);
  expect(read('/', /, and (.+staged\.patch) keeps it:\nsum\.py/.exec(run.said())[1])).toContain('+# staged');
  await undo();
  await undo();
  expect(state()).toEqual(before);
});

test("the diff to approve is the whole commit, with the user's lines and lock files", async () => {
  const dir = repository({ 'sum.py': SUM });
  write(dir, { 'sum.py': `${SUM}\n\n\n\n# mine\n` });
  const rounds = [calling(MEND, ['run', { command: 'echo {} > package-lock.json' }]), finished()];
  const { result, waits } = fix(dir, { confirm: true, commands: 'allow' }, rounds, { diff: true });
  expect((await result).changed).toEqual(['package-lock.json', 'sum.py']);
  expect(waits[0].data.diff).toContain('+# mine');
  expect(waits[0].data.diff.trim()).toBe(git(dir, 'diff', 'HEAD^', 'HEAD'));
});

test('a file that is saved between a yes and its delayed commit is not committed unseen', async () => {
  const dir = repository({ 'sum.py': SUM });
  const store = recordingStore();
  const { run, system } = start(
    { dir, job: 'fix', request: 'add() subtracts' },
    { WriteCodePlanAndChange: [calling(MEND), finished()] },
    { review: false, confirm: true },
    { store, replies: { diff: true } },
  );
  system.events$.subscribe(({ type }) => type === 'wait.opened' && git(dir, 'switch', '-qc', 'other'));
  await expect(run.result).rejects.toMatchObject({ code: 'git' });
  git(dir, 'switch', '-q', '-');
  write(dir, { 'sum.py': 'unseen\n' });
  const resumed = await system.resume(softwareTeam({ review: false, confirm: true }), run.id);
  await expect(resumed.result).rejects.toMatchObject({ code: 'file_edited' });
  expect(commits(dir)).toBe('1');
});
