import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commitAll, documents, git, ID, repository, write } from './folders.ts';
import { code, plan, start } from './team.ts';

const FILES = { 'app/a.js': 'const a = 1;\n', 'lib/b.js': 'const precious = 1;\n' };
const QUICK = { review: false, summarizeRounds: 0 };

function change(dir, path, meanwhile = () => {}) {
  const writing = () => {
    meanwhile();
    return code('const fresh = 2;');
  };
  return start(
    { dir, job: 'change', request: 'Do it.' },
    { WriteCodePlanAndChange: plan(path), WriteCode: writing },
    QUICK,
  );
}

function addSubmodule(dir, path) {
  git(dir, '-c', 'protocol.file.allow=always', 'submodule', 'add', repository({ 'b.js': 'theirs' }), path);
  commitAll(dir);
  git(dir, 'submodule', 'deinit', path);
}

const commits = (dir) => Number(git(dir, 'rev-list', '--count', '--all'));

test.for([
  ['sparse checkout', 'lib/b.js', (dir) => git(dir, 'sparse-checkout', 'set', 'app')],
  ['sparse checkout', 'lib/B.js', (dir) => git(dir, 'sparse-checkout', 'set', '--sparse-index', 'app')],
  ['assume-unchanged', 'lib/b.js', (dir) => git(dir, 'update-index', '--assume-unchanged', 'lib/b.js')],
  ['skip-worktree', 'lib/b.js', (dir) => git(dir, 'update-index', '--skip-worktree', 'lib/b.js')],
  ['submodule', 'lib/sub/b.js', (dir) => addSubmodule(dir, 'lib/sub')],
])('a plan is refused before any code is written: %s, %s', async ([reason, path, prepare]) => {
  const dir = repository(FILES);
  prepare(dir);
  const before = commits(dir);
  const { result, of } = change(dir, path);
  await expect(result).rejects.toThrow(reason);
  expect([of('WriteCode'), commits(dir), git(dir, 'status', '--porcelain')]).toEqual([[], before, '']);
});

test.for(['app/a.js', 'lib/new.js'])('a sparse checkout commits %s, and keeps what it leaves out', async (path) => {
  const dir = repository(FILES);
  git(dir, 'sparse-checkout', 'set', '--sparse-index', 'app');
  expect((await change(dir, path).result).changed).toEqual([path]);
  expect(git(dir, 'show', '--format=', '--name-only')).toBe(path);
  expect(git(dir, 'show', 'HEAD:lib/b.js')).toContain('precious');
});

test('implement names the listed files that a sparse checkout leaves out, and replaces none', async () => {
  const dir = repository({ ...documents({ 'a.py': [], 'b.py': [] }), 'app/b.py': 'b = 1', 'app/__init__.py': 'i = 1' });
  git(dir, 'sparse-checkout', 'set', '--no-cone', '/*', '!b.py', '!__init__.py');
  const { changed, todos } = await start({ dir, job: 'implement' }, {}, QUICK).result;
  expect(changed.filter((path) => path.endsWith('.py'))).toEqual(['app/a.py']);
  expect(todos).toEqual([{ file: 'app/b.py', todo: expect.stringContaining('sparse checkout') }]);
});

test.for([
  ['index.lock', (dir) => write(dir, { '.git/index.lock': '' })],
  ['.lock is in the way', (dir) => write(dir, { [`.git/${git(dir, 'symbolic-ref', 'HEAD')}.lock`]: '' })],
  ['failed to sign', (dir) => write(dir, { '.git/config': '[commit]\ngpgSign\n[gpg]\nprogram = false\n' })],
  ['a revert', (dir) => git(dir, 'revert', '--no-commit', 'HEAD')],
  [
    'cannot keep its documents',
    (dir) => {
      write(dir, { ...documents({ 'a.js': [] }), [`resources/prd/${ID}.md`]: 'Mine' });
      git(commitAll(dir), 'sparse-checkout', 'set', 'app', 'docs');
    },
  ],
])('what would stop the commit is found before a model is called: %s', async ([reason, prepare]) => {
  const dir = repository(FILES);
  prepare(dir);
  const { result, calls } = change(dir, 'app/a.js');
  await expect(result).rejects.toThrow(reason);
  expect(calls).toEqual([]);
});

test('a submodule that is not checked out is no project', async () => {
  const dir = repository(FILES);
  addSubmodule(dir, 'sub');
  const { result, calls } = change(join(dir, 'sub'), 'b.js');
  await expect(result).rejects.toThrow('git submodule update --init');
  expect(calls).toEqual([]);
});

test.for([
  ['another branch', [], ['checkout', '-b', 'other']],
  ['a detached HEAD', [], ['checkout', '--detach']],
  ['an older commit', ['--detach'], ['checkout', 'HEAD~']],
])('nothing is committed to %s that is checked out during the run', async ([, first, then]) => {
  const dir = commitAll(repository(FILES));
  git(dir, 'checkout', ...first);
  await expect(change(dir, 'app/a.js', () => git(dir, ...then)).result).rejects.toMatchObject({
    code: 'git',
    message: expect.stringContaining('The run began on'),
  });
  expect([commits(dir), git(dir, 'status', '--porcelain')]).toEqual([2, ' M app/a.js']);
});

test.for([[[]], [['--detach']]])("the user's own commit during the run is built on (%j)", async ([first]) => {
  const dir = repository(FILES);
  git(dir, 'checkout', ...first);
  const { commit } = await change(dir, 'app/a.js', () => commitAll(dir)).result;
  expect([commit, commits(dir)]).toEqual([git(dir, 'rev-parse', 'HEAD'), 3]);
});

test.for([
  ['is gone', (dir) => git(dir, 'stash')],
  ['assume-unchanged', (dir) => git(dir, 'update-index', '--assume-unchanged', 'app/a.js')],
])('work that git no longer sees is no success: %s', async ([reason, meanwhile]) => {
  const dir = repository(FILES);
  const reviewing = () => {
    meanwhile(dir);
    return { analysis: '', passed: true, problems: [] };
  };
  const answers = { WriteCodePlanAndChange: plan('app/a.js'), WriteCodeReview: reviewing };
  const { result } = start({ dir, job: 'change', request: 'Do it.' }, answers, { summarizeRounds: 0 });
  await expect(result).rejects.toMatchObject({ code: 'git', message: expect.stringContaining(reason) });
});

test.for([
  ['on the disk', { 'app/pyproject.toml': '' }, ['shop/cart.py'], ['app/shop']],
  ['still to be written', {}, ['src/shop/cart.py', 'setup.py'], ['app/src/shop']],
  ['further down', { 'app/libs/one/setup.cfg': '' }, ['libs/one/one/a.py'], ['app/libs/one/one']],
])('no __init__.py goes beside or above a manifest that is %s', async ([, files, listed, packages]) => {
  const dir = repository({ ...documents(Object.fromEntries(listed.map((name) => [name, []]))), ...files });
  const { changed } = await start({ dir, job: 'implement' }, {}, QUICK).result;
  expect(changed.filter((path) => path.endsWith('__init__.py'))).toEqual(packages.map((name) => `${name}/__init__.py`));
});
