import { expect, test } from 'vitest';
import { metaOf } from '../../src/cli/saved.ts';
import { mockServer, refuses } from '../model/server.ts';
import { anthropic, google, responses } from '../model/wire.ts';
import { tempPath } from '../sqlite/files.ts';
import { rolechart } from './command.ts';

const VERDICT = { text: '{"finished":true,"answer":"Tabs"}' };

test.each([
  [
    ['--model', 'anthropic:claude-sonnet-4-6', '--budget-usd', '1', '--body', '{"metadata":{"userId":"u"}}'],
    anthropic,
    { output_config: { effort: 'low' }, metadata: { user_id: 'u' } },
  ],
  [
    ['--model', 'anthropic:claude-sonnet-4-6', '--body', '{"anthropic":{"metadata":{"userId":"u"}}}'],
    anthropic,
    { output_config: { effort: 'low' }, metadata: { user_id: 'u' } },
  ],
  [
    ['--model', 'google:gemini-2.5-pro', '--budget-usd', '1'],
    google,
    { generationConfig: { thinkingConfig: { thinkingLevel: 'low' } } },
  ],
  [
    ['--model', 'mock', '--api', 'responses', '--body', '{"top_p":0.5}', '--input-price', '1', '--output-price', '1'],
    responses,
    { reasoning: { effort: 'low' }, top_p: 0.5 },
  ],
])('%j reaches its provider, and has a price', async (flags, says, body) => {
  const { url, requests } = await mockServer([says(VERDICT)]);
  const env = { ANTHROPIC_API_KEY: 'key', GOOGLE_GENERATIVE_AI_API_KEY: 'key' };
  const args = ['debate', 'Tabs?', '--base-url', url, '--reasoning-effort', 'low', '--json', ...flags];
  const { code, stdout, stderr } = await rolechart(args, { env });
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).usage.usd).toBeGreaterThan(0);
  expect(requests[0].body).toMatchObject(body);
});

test.each([
  ['{"google":{}}', 'ignore "google"'],
  ['{"anthropic":{"top_k":5}}', 'ignore "top_k"'],
  ['{"anthropic":1}', 'must be an object'],
])('--body %s, which the provider would ignore, is refused', async (body, problem) => {
  const { url, requests } = await mockServer([anthropic(VERDICT)]);
  const args = ['debate', 'Tabs?', '--model', 'anthropic:m', '--base-url', url, '--body', body];
  const { code, stderr } = await rolechart(args, { env: { ANTHROPIC_API_KEY: 'key' } });
  expect([code, stderr, requests]).toEqual([2, expect.stringContaining(problem), []]);
});

test("OPENAI_BASE_URL does not get another provider's key", async () => {
  const [other, own] = [await mockServer(['ok']), await mockServer([anthropic(VERDICT)])];
  const env = { ANTHROPIC_API_KEY: 'key', ANTHROPIC_BASE_URL: own.url, OPENAI_BASE_URL: other.url };
  const { stdout, stderr } = await rolechart(
    ['debate', 'Tabs?', '--model', 'anthropic:unheard-of', '--budget-calls', '1'],
    {
      env,
    },
  );
  expect([other.requests.length, own.requests.length]).toEqual([0, 1]);
  expect(stderr).toContain('Raise --budget-calls');
  expect(stdout + stderr, "the provider's warning").toContain('maxOutputTokens');
});

test('a --base-url that was typed holds, though OPENAI_BASE_URL is the same', async () => {
  const [typed, other] = [await mockServer([anthropic(VERDICT)]), await mockServer([anthropic(VERDICT)])];
  const env = { ANTHROPIC_API_KEY: 'key', ANTHROPIC_BASE_URL: other.url, OPENAI_BASE_URL: typed.url };
  const { code } = await rolechart(['debate', 'Tabs?', '--model', 'anthropic:m', '--base-url', typed.url], { env });
  expect([code, other.requests]).toEqual([0, []]);
});

test("a run that goes on with another provider sends that one's key to neither its server nor OPENAI_BASE_URL", async () => {
  const [spent, own] = [await mockServer([refuses(402, 'No credit.')]), await mockServer([anthropic(VERDICT)])];
  const env = { ANTHROPIC_API_KEY: 'key', ANTHROPIC_BASE_URL: own.url, OPENAI_BASE_URL: spent.url };
  const store = ['--store', tempPath()];
  const { stderr } = await rolechart(['debate', 'Tabs?', '--model', 'm', '--api', 'chat', ...store], { env });
  const [, id] = stderr.match(/rolechart resume (\S+)/);
  const resumed = await rolechart(['resume', id, '--model', 'anthropic:m', ...store], { env });
  expect([resumed.code, spent.requests.length], resumed.stderr).toEqual([0, 1]);
});

test('a run keeps its --body, unless that may hold a key', () => {
  expect(metaOf({ name: 'demo' }, { body: { max_tokens: 1 } }).cli.flags.body).toEqual({ max_tokens: 1 });
  const { cli } = metaOf({ name: 'demo' }, { body: { extra: { api_key: 'hunter2' } } });
  expect([cli.needsBody, JSON.stringify(cli).includes('hunter2')]).toEqual([true, false]);
});
