import { chmodSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as repo from '../../../src/software/project/commit-files.ts';
import { currentVersion } from '../../../src/software/project/files.ts';
import { listFiles, rankFiles } from '../../../src/software/project/search.ts';
import { commitAll, git, open, repository, write } from '../folders.ts';

function commitFiles(dir, paths, message, head, options = {}) {
  const written = Object.fromEntries(paths.map((path) => [path, currentVersion(dir, path)]));
  return repo.commitFiles({ dir, head }, written, message, { mayBeIgnored: () => true, ...options });
}
const head = (dir) => git(dir, 'rev-parse', 'HEAD');

test('a commit holds only the given files, and what was staged stays staged', async () => {
  const dir = repository({ '[id].js': '1', 'i.js': '1', 'staged.js': '1', 'gone.js': '1', '.gitignore': 'out' });
  write(dir, { '[id].js': '2', 'i.js': '2', 'staged.js': '2', '-new é.js': '1', out: '1' });
  git(dir, 'add', 'staged.js');
  rmSync(join(dir, 'gone.js'));

  const paths = ['[id].js', '-new é.js', 'gone.js', 'never.js', 'out'];
  const { changed, commit } = await commitFiles(dir, paths, '# Subject\n', head(dir));
  expect(changed).toEqual(['-new é.js', '[id].js', 'gone.js']);
  expect(commit).toBe(head(dir));
  expect(git(dir, 'status', '--porcelain')).toBe(' M i.js\nM  staged.js');
  expect(git(dir, 'log', '-1', '--format=%an: %s')).toBe('Rolechart: # Subject');
});

test('a commit that is repeated finds itself, and one with nothing new is not made', async () => {
  const dir = repository({ 'a.js': '1' });
  const base = head(dir);
  expect(await commitFiles(dir, ['a.js'], 'Subject', base)).toEqual({ changed: [], commit: null });
  write(dir, { 'a.js': '2' });
  const first = await commitFiles(dir, ['a.js'], 'Subject', base);
  expect(await commitFiles(dir, ['a.js'], 'Subject', base)).toEqual(first);
  commitAll(dir);
  expect(await commitFiles(dir, ['a.js'], 'Subject', base)).toEqual(first);
});

test("a commit has the user's identity, and runs hooks only when told to", async () => {
  const dir = repository();
  git(dir, 'config', 'user.name', 'Configured');
  write(dir, { 'a.js': '1', '.git/hooks/pre-commit': '#!/bin/sh\ntouch hooked' });
  chmodSync(join(dir, '.git/hooks/pre-commit'), 0o755);
  await commitFiles(dir, ['a.js'], 'Subject', head(dir));
  expect(git(dir, 'log', '-1', '--format=%an')).toBe('Configured');
  expect(existsSync(join(dir, 'hooked'))).toBe(false);
  write(dir, { 'a.js': '2' });
  await commitFiles(dir, ['a.js'], 'Subject', head(dir), { hooks: true });
  expect(existsSync(join(dir, 'hooked'))).toBe(true);
});

test('a commit on a new branch can be repeated after it failed there', async () => {
  const dir = repository();
  const project = await open(dir);
  write(dir, { 'a.js': '1', '.git/hooks/pre-commit': '#!/bin/sh\nexit 1' });
  chmodSync(join(dir, '.git/hooks/pre-commit'), 0o755);
  const commit = (hooks) =>
    repo.commitFiles(project, { 'a.js': '' }, 'Subject', { mayBeIgnored: () => true, hooks, newBranch: 'work' });
  await expect(commit(true)).rejects.toMatchObject({ code: 'git' });
  expect((await commit(false)).commit).toBe(git(dir, 'rev-parse', 'work'));
  expect(git(dir, 'rev-parse', project.branch)).toBe(project.head);
});

test('a folder inside a repository is committed to that repository', async () => {
  const root = repository({ 'packages/a/x.js': '1', 'other.js': '1' });
  const project = await open(join(root, 'packages/a'));
  write(root, { 'packages/a/x.js': '2' });
  expect(await listFiles(project)).toEqual(['x.js']);
  expect(await commitFiles(project.dir, ['x.js'], 'Subject', project.head)).toEqual({
    changed: ['x.js'],
    commit: head(root),
  });
});

test('a repository in the middle of a merge is refused at the start', async () => {
  const dir = repository({ 'a.js': '1' });
  git(dir, 'checkout', '-b', 'side');
  commitAll(dir);
  git(dir, 'checkout', '-');
  git(dir, 'merge', '--no-ff', '--no-commit', 'side');
  await expect(open(dir)).rejects.toThrow('middle of a merge');
});

test('the listing has new files, and no ignored or environment file, even a tracked one', async () => {
  const dir = repository({ 'a.js': '', '.env': '', 'tracked.key': '' });
  write(dir, { '.gitignore': '*.key', 'new.js': '', 'new.key': '' });
  expect(await listFiles(await open(dir))).toEqual(['.gitignore', 'a.js', 'new.js']);
});

test('files are ranked by the rare words and the names in a request', async () => {
  const files = { 'a.js': 'return total', 'b.js': 'return roundPrice(total)', 'c.js': 'return', 'cart.js': '' };
  const ranked = await rankFiles(repository(files), Object.keys(files), 'roundPrice gives a wrong total in cart.js.');
  expect(ranked).toEqual(['cart.js', 'b.js', 'a.js']);
});

test('a repository with a conflict anywhere in it is refused at the start', async () => {
  const dir = repository({ 'a.txt': 'one\n', 'app/b.txt': 'b\n' });
  write(dir, { 'a.txt': 'stashed\n' });
  git(dir, 'stash');
  write(dir, { 'a.txt': 'committed\n' });
  commitAll(dir);
  expect(() => git(dir, 'stash', 'pop')).toThrow();
  await expect(open(`${dir}/app`)).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringContaining('a conflict in a.txt'),
  });
});
