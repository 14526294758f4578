import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { filesOf, writeFiles } from '../recipes/recipe.ts';
import { appWith } from './app.ts';

const { 'jest.config.cjs': config, ...tests } = filesOf('jest');
let app: Awaited<ReturnType<typeof appWith>>;

beforeAll(async () => {
  const own = { 'realm.test.js': readFileSync(new URL('in-jest.js', import.meta.url), 'utf8') };
  app = await appWith('jest', { ...tests, ...own }, ['jest@30', '@babel/preset-env@7']);
});

async function expectJestToPass(env) {
  const { stdout } = await app.run({ env })`jest --json --runInBand --cacheDirectory ${join(app.cwd, '.cache')}`;
  expect(JSON.parse(stdout)).toMatchObject({ numPassedTests: 5, numTotalTests: 5 });
}

test('the Jest recipe passes as ES modules', () => expectJestToPass({ NODE_OPTIONS: '--experimental-vm-modules' }));

test('and as CommonJS', () => {
  writeFiles(app.cwd, { 'package.json': '{}', 'jest.config.cjs': config });
  return expectJestToPass({});
});
