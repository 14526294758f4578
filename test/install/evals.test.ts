import { expect, test } from 'vitest';
import { mockServer } from '../model/server.ts';
import { filesOf } from '../recipes/recipe.ts';
import { appWith } from './app.ts';

test('the evals recipe scores a model, and then its recording with no key', async () => {
  const app = await appWith('evals', filesOf('evals'), ['vitest@4', 'vitest-evals@0.16']);
  const scoresWith = async (env) => {
    const { stdout } = await app.run({ env, reject: false })`vitest run --reporter=json`;
    return JSON.parse(stdout).testResults[0].assertionResults.map(({ status, meta }) => [status, meta.eval?.avgScore]);
  };
  const { url } = await mockServer(['{"team":"billing"}', '{"team":"billing"}']);
  const scores = [
    ['passed', 1],
    ['failed', 0],
  ];
  expect(await scoresWith({ OPENAI_BASE_URL: url, OPENAI_API_KEY: 'test', CI: '' })).toEqual(scores);
  expect(await scoresWith({ OPENAI_BASE_URL: url, OPENAI_API_KEY: '', CI: '1' })).toEqual(scores);
}, 900_000);
