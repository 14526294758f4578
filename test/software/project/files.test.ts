import { once } from 'node:events';
import { chmodSync, readdirSync, statSync, utimesSync, watch } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openFile, readBackup, readText, saveFile } from '../../../src/software/project/files.ts';
import { open, read, repository, write } from '../folders.ts';

test.each([
  ['a\nb\r\nc\n', 'a\nB\nc\n', 'a\nB\r\nc\n'],
  ['a\r\nb\nc\r\nd\r\n', 'new\na\nB\nc\nD\n', 'new\r\na\r\nB\nc\r\nD\r\n'],
  ['a\n}\r\nb\n}\n', 'b\n}\n', 'b\n}\n'],
])('in %j, an edited line and its twin keep their own ends', async (before, text, after) => {
  const project = await open(repository({ 'a.txt': before }));
  saveFile(project, 'a.txt', text, openFile(project, 'a.txt', undefined).version);
  expect(read(project.dir, 'a.txt')).toBe(after);
});

test.each([
  ['CRLF', 'a\r\nb\r\n', 'a\r\nnew\r\nb\r\n'],
  ['a BOM', '\uFEFFa\nb\n', '\uFEFFa\nnew\nb\n'],
  ['mixed line ends', 'a\r\nb\n', 'a\r\nnew\nb\n'],
])('a file with %s reads as a clean one, and keeps its form', async (_, before, after) => {
  const project = await open(repository({ 'a.txt': before }));
  const { text, version } = openFile(project, 'a.txt', undefined);
  expect(text).toBe('a\nb\n');
  saveFile(project, 'a.txt', 'a\nnew\nb\n', version);
  expect(read(project.dir, 'a.txt')).toBe(after);
});

test('a save keeps the run bit and a copy of the first text, and leaves no other file', async () => {
  const dir = repository({ 'run.sh': 'one\n' });
  chmodSync(join(dir, 'run.sh'), 0o755);
  const project = await open(dir);
  saveFile(project, 'run.sh', 'three\n', saveFile(project, 'run.sh', 'two\n', undefined));

  expect(statSync(join(dir, 'run.sh')).mode & 0o777).toBe(0o755);
  expect(readBackup(project, 'run.sh')).toBe('one\n');
  expect(readdirSync(dir).sort()).toEqual(['.git', 'run.sh']);
});

test('a save that is repeated after a kill takes over the temporary file of the first', async () => {
  const project = await open(repository({ 'a.txt': 'old\n' }));
  const watcher = watch(project.dir);
  const changed = once(watcher, 'change');
  const version = saveFile(project, 'a.txt', 'one\n', undefined);
  const [, temporary] = await changed;
  watcher.close();
  expect(temporary).not.toBe('a.txt');

  write(project.dir, { [temporary]: 'tw' });
  saveFile(project, 'a.txt', 'two\n', version);
  expect(read(project.dir, 'a.txt')).toBe('two\n');
  expect(readdirSync(project.dir).sort()).toEqual(['.git', 'a.txt']);
});

test('a save can be repeated', async () => {
  const project = await open(repository({ 'a.txt': 'old\r\n' }));
  const { version } = openFile(project, 'a.txt', undefined);
  const first = saveFile(project, 'a.txt', 'new\n', version);
  expect(saveFile(project, 'a.txt', 'new\n', version)).toBe(first);
});

test('a file that was edited or made since it was read is not overwritten', async () => {
  const project = await open(repository({ 'a.txt': 'old\n' }));
  const { version } = openFile(project, 'a.txt', undefined);
  write(project.dir, { 'a.txt': 'mine\n', 'b.txt': 'mine\n' });

  expect(() => saveFile(project, 'a.txt', 'new\n', version)).toThrow('edited during the run');
  expect(() => saveFile(project, 'b.txt', 'new\n', null)).toThrow('edited during the run');
  expect([read(project.dir, 'a.txt'), read(project.dir, 'b.txt')]).toEqual(['mine\n', 'mine\n']);
});

test('a file from the future does not count as edited', async () => {
  const project = await open(repository({ 'a.txt': 'old\n' }));
  utimesSync(join(project.dir, 'a.txt'), new Date('2200-01-01'), new Date('2200-01-01'));
  expect(openFile(project, 'a.txt', undefined).text).toBe('old\n');
});

test('a file that is not UTF-8, or is too large, is refused by name', () => {
  const dir = repository({ 'latin.py': Buffer.from('caf\xe9', 'latin1'), 'big.txt': 'x'.repeat(1_000_001) });
  expect(() => readText(dir, 'latin.py')).toThrow('latin.py is not UTF-8');
  expect(() => readText(dir, 'big.txt')).toThrow('big.txt has more than');
});
