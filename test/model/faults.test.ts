import { inspect } from 'node:util';
import { AzureOpenAI } from 'openai';
import { expect, test, vi } from 'vitest';
import { openai } from '../../src/model/openai/openai.ts';
import { call } from './calling.ts';
import { event, mockServer, refuses } from './server.ts';

const raw = (status, body, headers = {}) => ({
  status,
  headers,
  chunks: [typeof body === 'string' ? body : JSON.stringify(body)],
});
const gemini = (code, message, details) => raw(code, [{ error: { code, message, details } }]);
const PAGE = '<!DOCTYPE html>\n<html>Hello</html>';

test.each([
  [refuses(401, 'Incorrect API key provided'), 'auth', /Check OPENAI_API_KEY/],
  [gemini(400, 'API key not valid. Please pass a valid API key.'), 'auth', /Check OPENAI_API_KEY/],
  [refuses(402, 'Insufficient Balance'), 'quota', /Add credit/],
  [gemini(429, 'You exceeded your current quota', [{ quotaId: 'RequestsPerDay' }]), 'quota', /Add credit/],
  [gemini(429, 'You exceeded your current quota', [{ quotaId: 'RequestsPerMinute' }]), 'rate_limit', /concurrency/],
  [refuses(404, 'model "mock" not found, try pulling it first'), 'unknown_model', /no model "mock".*\/models lists/],
  [raw(404, { object: 'error', message: 'The model `mock` does not exist.' }), 'unknown_model', /no model/],
  [refuses(400, 'Model Not Exist'), 'unknown_model', /no model/],
  [refuses(400, 'mock is not a valid model ID'), 'unknown_model', /no model/],
  [refuses(400, "This model's maximum context length is 8192 tokens."), 'context_length', /8192/],
  [refuses(400, 'request (9000 tokens) exceeds the available context size'), 'context_length', /Shorten/],
  [refuses(400, 'input length and `max_tokens` exceed context limit: 9 + 2 > 10'), 'context_length', /Shorten/],
  [raw(400, { message: 'Input is too long for requested model.' }), 'context_length', /Shorten/],
  [raw(400, { error: "This model's maximum prompt length is 131072" }), 'context_length', /Shorten/],
  [
    refuses(400, 'The decoder prompt (length 9) is longer than the maximum model length of 8.'),
    'context_length',
    /Shorten/,
  ],
  [refuses(400, 'You have reached your specified API usage limits.'), 'quota', /Add credit/],
  [refuses(400, 'You have reached your specified workspace API usage limits.'), 'quota', /Add credit/],
  [gemini(429, 'Your project has exceeded its monthly spending cap.'), 'quota', /Add credit/],
  [raw(403, { error: 'Your team has reached its monthly spending limit.' }), 'quota', /Add credit/],
  [refuses(403, `Bad: ABSK${'Qm+/'.repeat(9)}=`), 'auth', /Bad: \[redacted]$/],
  [refuses(403, `Bad: bedrock-api-key-${'Ym'.repeat(20)}`), 'auth', /Bad: \[redacted]$/],
  [
    refuses(403, `Bad: Bearer ${'k'.repeat(20)}, not a Bearer token`),
    'auth',
    /Bearer \[redacted], not a Bearer token$/,
  ],
  [raw(404, '404 page not found'), 'bad_request', /it may be http.*\/v1\./],
  [raw(404, { detail: 'Not Found' }), 'bad_request', /it may be http.*\/v1\./],
  [raw(200, PAGE), 'bad_request', /web page.*Check the base URL/],
  [raw(200, 'Ollama is running'), 'bad_request', /Check the base URL/],
  [raw(200, 'default backend'), 'bad_request', /Check the base URL/],
  [raw(200, { status: 'ok' }), 'bad_request', /Check the base URL/],
  [raw(308, '', { location: '/v2/chat' }), 'bad_request', /redirects.*\/v2\/chat/],
  [raw(502, PAGE), 'server', /HTTP 502\.$/],
  [refuses(400, 'one\ntwo \u001b[2J'), 'bad_request', /said: one two \[2J$/],
])('refusal %# is one line that names the fix, and is retried only if it may pass', async (answer, code, message) => {
  const server = await mockServer([answer]);
  const model = openai('mock', { baseURL: server.url.replace('/v1', ''), apiKey: 'secret', retries: 1 });
  const error = await call(model).error;
  expect(error).toMatchObject({ name: 'ModelError', code, message: expect.stringMatching(message) });
  expect(error.message).not.toContain('\n');
  expect(server.requests).toHaveLength(['rate_limit', 'server'].includes(code) ? 2 : 1);
});

test('a server that is not running is named', async () => {
  const server = await mockServer(['ok']);
  await server.close();
  const { message } = await call(openai('mock', { baseURL: server.url, retries: 0 })).error;
  expect(message).toContain(`Cannot reach ${server.url} (ECONNREFUSED). Check the base URL`);
});

test("OpenAI's own address needs a key before anything is sent", async () => {
  const sent = call(openai('mock')).reply;
  await expect(sent).rejects.toMatchObject({ code: 'missing_key', message: expect.stringContaining('OPENAI_API_KEY') });
});

test('another server gets no key if there is none, and may ask for one', async () => {
  const server = await mockServer([refuses(401, 'Unauthorized')]);
  expect(await call(openai('mock', { baseURL: server.url })).error).toMatchObject({ code: 'missing_key' });
  expect(server.requests[0].headers.authorization).toBeUndefined();
});

const SECRET = 'Zq9/top+secret=7Xw';
const encoded = encodeURIComponent(SECRET);

test.each([
  ['a key', (url) => ({ baseURL: url, apiKey: `${SECRET}\n` })],
  ['a password in the URL', (url) => ({ baseURL: url.replace('//', `//me:${encoded}@`) })],
  ['a key in the query', (url) => ({ baseURL: `${url}?key=${encoded}` })],
  ['a header', (url) => ({ baseURL: url, headers: { authorization: `Token ${SECRET}` } })],
  ["a client's key", (url) => ({ client: new AzureOpenAI({ baseURL: url, apiKey: SECRET, apiVersion: '1' }) })],
])('%s reaches the server, but no error and no event, even when echoed', async (_, options) => {
  const server = await mockServer(({ url, headers }) => {
    const message = `${url} ${headers.authorization ?? headers['api-key']} ${SECRET} Zq9****7Xw`;
    return server.requests.length === 1 ? { chunks: [event({ error: { message } })] } : refuses(401, message);
  });
  const { error, retries } = call(openai('mock', options(server.url)));
  const shown = inspect([await error, retries], { depth: null, showHidden: true });
  const basic = btoa(`me:${SECRET}`);
  expect([SECRET, encoded, basic].some((form) => JSON.stringify(server.requests[0]).includes(form))).toBe(true);
  expect(retries).toHaveLength(1);
  for (const part of ['Zq9', '7Xw', basic]) expect(shown).not.toContain(part);
});

test('nothing is written to the console', async () => {
  vi.stubEnv('OPENAI_LOG', 'debug');
  const spies = ['log', 'debug', 'info', 'warn', 'error'].map((level) => vi.spyOn(console, level));
  const server = await mockServer([{ chunks: [event('{oops')] }, refuses(500, 'down'), 'ok']);
  await call(openai('mock', { baseURL: server.url })).reply;
  expect(spies.flatMap((spy) => spy.mock.calls)).toEqual([]);
});
