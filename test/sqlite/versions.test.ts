import { copyFileSync } from 'node:fs';
import { sqlite } from 'rolechart/sqlite';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { contents, testSystem } from '../support.ts';
import { tempPath } from './files.ts';
import { desk, essay, guide } from './fixtures/definitions.ts';

test('a store of version 1 opens, and its runs, its wait and its conversation go on', async () => {
  const [path, prompts] = [tempPath(), []];
  copyFileSync(new URL('fixtures/version-1.db', import.meta.url), path);
  const model = scripted(({ messages }) => prompts.push(messages.at(-1).content) && `new ${prompts.at(-1)}`);
  const system = testSystem({ store: sqlite(path), model });
  expect((await system.list({ owner: 'ann' })).runs).toMatchObject([{ id: 'talk', meta: { title: 'Å 游戏' } }]);
  expect(await system.recover([essay, desk, guide])).toEqual(['unfinished']);

  const said = [expect.not.stringMatching(`^by ${process.pid}$`), 'old opening', 'new closing'];
  expect(await system.open(essay, 'unfinished').result).toEqual(said);
  expect(await system.resume(essay, 'failed', { budget: { turns: 2 } }).result).toEqual(said);

  const waiting = system.open(desk, 'waiting');
  await waiting.answer((await waiting.waiting())[0].id, true);
  expect((await waiting.result).last.content).toBe('new 5 back to ann');

  const talk = system.open(guide, 'talk');
  await talk.ask('three');
  expect(contents(await talk.memory())).toEqual(['one', 'old one', 'two', 'old two', 'three', 'new three']);
  expect(prompts).toEqual(['closing', 'closing', '5 back to ann', 'three']);
});
