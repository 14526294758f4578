import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { assertDistinct, existsSafely, isEnvFile, safePath } from '../../../src/software/project/paths.ts';
import { folder } from '../folders.ts';

test.each([
  ['../x.py', '..'],
  ['a/../../x.py', '..'],
  ['a\\..\\..\\x.py', '..'],
  ['/tmp/x.py', 'absolute'],
  ['C:\\x.py', 'absolute'],
  ['~/x.py', 'absolute'],
  ['.git/hooks/pre-commit', '.git'],
  ['a/.GIT/config', '.git'],
  ['.git./config', '.git'],
  ['', 'no file'],
  ['src/', 'no file'],
  ['a\nb.py', 'character'],
  ['x'.repeat(300), 'more than'],
])('the path %j is refused', (path, reason) => {
  expect(() => safePath(path)).toThrow(reason);
});

test('a path has one spelling', () => {
  expect([' ./a//b.py ', 'a\\b.py', 'a/b.py'].map(safePath)).toEqual(['a/b.py', 'a/b.py', 'a/b.py']);
  expect(safePath('.github/工作 流.yml')).toBe('.github/工作 流.yml');
});

test('no accepted path leads out of the project or into .git', () => {
  const pieces = fc.array(fc.constantFrom('.', '..', '/', '\\', '.git', 'a', ' '), { maxLength: 8 });
  const outcome = (given) => {
    try {
      return join('/project', safePath(given));
    } catch {
      return '/project/refused';
    }
  };
  fc.assert(
    fc.property(pieces, (parts) => /^\/project\/(?!(?:.*\/)?\.git(?:\/|$))./.test(outcome(parts.join('')))),
    { seed: 1, numRuns: 3000 },
  );
});

test('paths that one system would take for the same are refused', () => {
  expect(() => assertDistinct(['Game.py', 'game.py'])).toThrow('letter case');
  expect(() => assertDistinct(['Src/a.py', 'src/b.py'])).toThrow('letter case');
  expect(() => assertDistinct(['a', 'a/b.py'])).toThrow('both a file and a folder');
  expect(() => assertDistinct(['a/b.py', 'a/c.py', 'a/b.py'])).not.toThrow();
});

test('a path that the disk shows to be unsafe is refused', () => {
  const dir = folder({ 'src/Game.py': '', 'vendor/.git': '' });
  mkdirSync(join(dir, '../outside'));
  symlinkSync('../outside', join(dir, 'link'));
  symlinkSync('../outside/absent.py', join(dir, 'dangling.py'));

  expect(() => existsSafely(dir, 'link/a.py')).toThrow('symbolic link');
  expect(() => existsSafely(dir, 'dangling.py')).toThrow('symbolic link');
  expect(() => existsSafely(dir, 'src/game.py')).toThrow('letter case');
  expect(() => existsSafely(dir, 'vendor/a.py')).toThrow('another git repository');
  expect(() => existsSafely(dir, 'src')).toThrow('not a file');
  expect([existsSafely(dir, 'src/Game.py'), existsSafely(dir, 'new/a.py')]).toEqual([true, false]);
});

test('environment files are known by name, and their examples are not among them', () => {
  const secret = ['.env', 'api/.env.local', '.envrc', 'prod.env', '.ENV'];
  expect([...secret, '.env.example', 'env.py', 'src/.environment.ts'].filter(isEnvFile)).toEqual(secret);
});
