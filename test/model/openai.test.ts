import { getEventListeners } from 'node:events';
import { AzureOpenAI } from 'openai';
import { expect, test, vi } from 'vitest';
import { openai } from '../../src/model/openai/openai.ts';
import { realClock } from '../../src/runtime/api/clock.ts';
import { call } from './calling.ts';
import { delta, mockServer, refuses } from './server.ts';

const HALF = { chunks: [delta({ content: 'Half' })] };
const until = (check) => vi.waitFor(check, { timeout: 3000 });

test('a request holds the options and the environment, and never its label', async () => {
  const server = await mockServer(['Hello']);
  vi.stubEnv('OPENAI_BASE_URL', `${server.url}/`).stubEnv('OPENAI_API_KEY', 'from-env');
  const options = { maxTokens: 5, temperature: 1, body: { seed: 7, model: 'other' }, headers: { 'X-Title': 'Mine' } };
  const { signal } = new AbortController();
  expect(await call(openai('mock', options), { temperature: 0 }, { signal }).reply).toEqual({
    text: 'Hello',
    toolCalls: [],
    finish: 'stop',
    usage: { inputTokens: 10, outputTokens: 5 },
  });
  const [{ url, headers, body }] = server.requests;
  expect([url, headers.authorization, headers['x-title']]).toEqual(['/v1/chat/completions', 'Bearer from-env', 'Mine']);
  expect(body).toEqual({
    model: 'mock',
    messages: [{ role: 'user', content: 'Hi' }],
    stream: true,
    stream_options: { include_usage: true },
    max_tokens: 5,
    temperature: 0,
    seed: 7,
  });
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test("an Azure client is used with its own address, and without the SDK's retries", async () => {
  const server = await mockServer([refuses(500, 'down'), 'Hello']);
  const client = new AzureOpenAI({ baseURL: server.url, apiKey: 'azure', apiVersion: '1' });
  const { reply, retries } = call(openai('mine', { client }));
  expect([(await reply).text, retries.length]).toEqual(['Hello', 1]);
  expect(server.requests[1].url).toBe('/v1/deployments/mine/chat/completions?api-version=1');
});

test('a retry voids the partial text', async () => {
  const server = await mockServer([HALF, 'Whole']);
  const { reply, texts, retries } = call(openai('mock', { baseURL: server.url }));
  expect([(await reply).text, texts]).toEqual(['Whole', ['Whole']]);
  expect(retries).toMatchObject([{ attempt: 1, error: { name: 'ModelError', code: 'incomplete' } }]);
});

test('retries are bounded, and their waits double, with jitter', async () => {
  const server = await mockServer([refuses(503, 'busy')]);
  const { error, retries } = call(openai('mock', { baseURL: server.url, retries: 6 }));
  expect([(await error).code, server.requests.length]).toEqual(['server', 7]);
  const shares = retries.map(({ delayMs }, index) => delayMs / (500 * 2 ** index));
  expect(shares.every((share) => share >= 0.5 && share <= 1)).toBe(true);
  expect(new Set(shares).size).toBeGreaterThan(1);
});

test.each([
  [refuses(429, 'slow', { 'retry-after': '7' }), 7000],
  [refuses(429, 'slow', { 'retry-after-ms': '30', 'retry-after': '1' }), 30],
  [refuses(503, 'slow', { 'retry-after': 'Tue, 01 Jan 2030 00:00:20 GMT' }), 20_000],
  [refuses(429, { message: 'slow', details: [{ retryDelay: '44s' }] }), 44_000],
  [refuses(429, 'slow', { 'retry-after': '86400' }), 60_000],
])("the server's wait %# is kept to, up to a minute", async (refusal, ms) => {
  const server = await mockServer([refusal, 'ok']);
  const { reply, retries } = call(openai('mock', { baseURL: server.url }));
  await reply;
  expect(retries[0].delayMs).toBeGreaterThanOrEqual(ms);
  expect(retries[0].delayMs).toBeLessThanOrEqual(ms + 250);
});

test.each([
  ['before the headers', { chunks: [], end: 'hang' }, 0],
  ['in the stream', { ...HALF, end: 'hang' }, 1],
])('an abort %s rejects with its reason, and leaves no socket or timer', async (_, answer, pieces) => {
  const server = await mockServer([answer]);
  const controller = new AbortController();
  const { error, texts, timers } = call(openai('mock', { baseURL: server.url }), {}, { signal: controller.signal });
  await until(() => expect([server.requests.length, texts.length]).toEqual([1, pieces]));
  controller.abort('enough');
  expect(await error).toBe('enough');
  await until(() => expect([server.sockets.size, timers.size]).toEqual([0, 0]));
});

test('an abort ends a backoff', async () => {
  const server = await mockServer([refuses(429, 'slow', { 'retry-after': '60' }), 'ok']);
  const controller = new AbortController();
  const onRetry = () => setImmediate(() => controller.abort('enough'));
  const options = { signal: controller.signal, clock: realClock, onText() {}, onRetry };
  const model = openai('mock', { baseURL: server.url, concurrency: 1 });
  await expect(model.call({ messages: [] }, options)).rejects.toBe('enough');
  expect((await call(model).reply).text).toBe('ok');
});

test('calls past the limit wait their turn, and can be called off while they wait', async () => {
  const server = await mockServer([{ ...HALF, end: 'hang' }, 'ok']);
  const model = openai('mock', { baseURL: server.url, concurrency: 1 });
  const controllers = [new AbortController(), new AbortController(), new AbortController()];
  const [first, second, third] = controllers.map(({ signal }) => call(model, {}, { signal }));
  await until(() => expect(first.texts).toEqual(['Half']));
  controllers[1].abort('second');
  expect([await second.error, server.requests.length]).toEqual(['second', 1]);
  controllers[0].abort('first');
  expect([(await third.reply).text, server.requests.length]).toEqual(['ok', 2]);
});

test.each([
  ['', {}, /needs a model's name/],
  ['m', { retries: -1 }, /retries/],
  ['m', { concurrency: 0 }, /concurrency/],
  ['m', { baseUrl: 'x' }, /baseUrl/],
  ['m', { baseURL: 'localhost:8080' }, /http or https/],
  ['m', { headers: { a: 'b\nc' } }, /HTTP forbids/],
  ['m', { client: {} }, /client/],
])('openai(%j, %j) is refused at once', (name, options, message) => {
  expect(() => openai(name, options)).toThrow(message);
});
