import { inspect } from 'node:util';
import { createAnthropic } from '@ai-sdk/anthropic';
import { agent, openai, tool } from 'rolechart';
import { aiSdk } from 'rolechart/ai-sdk';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { jsonSchemaOf } from '../../src/runtime/base/validate.ts';
import { weather } from '../roles/agent/support.ts';
import { failureOf, testSystem } from '../support.ts';
import { call } from './calling.ts';
import { event, mockServer, refuses } from './server.ts';
import { anthropic, chat, google, KEY, KINDS, kindOf, responses, SIGNATURE, USAGE } from './wire.ts';

const OSLO = { name: 'weather', input: { city: 'Oslo' } };
const png = { mediaType: 'image/png', data: 'iVBORw0KGgo=' };
const pdf = { mediaType: 'application/pdf', data: 'JVBERi0xLjQ=', name: 'a.pdf' };

async function served({ modelAt }, answers, options) {
  const server = await mockServer(answers);
  const sent = (at) => JSON.stringify(server.requests[at].body);
  return { ...server, sent, model: modelAt(server.url, options) };
}

const whole = (body) => ({ headers: { 'content-type': 'application/json' }, chunks: [JSON.stringify(body)] });

describe.each(KINDS)('$kind', (kind) => {
  const { says } = kind;

  test('streams a reply, and counts cached tokens apart', async () => {
    const { model } = await served(kind, [says({ text: 'Hello!' })]);
    const { reply, texts, timers } = call(model);
    expect(await reply).toMatchObject({ text: 'Hello!', finish: 'stop', usage: USAGE });
    expect([texts, timers.size]).toEqual([['Hel', 'lo!'], 0]);
  });

  test('carries a signature through a tool loop in a stored conversation', async () => {
    const { model, sent } = await served(kind, [says({ call: OSLO, thinks: true }), says({ text: 'Rain.' })]);
    const chatter = testSystem({ model }).open(agent({ name: 'Alice', tools: [weather] }), 'c');
    expect((await chatter.ask('Oslo?')).content).toBe('Rain.');
    expect(sent(1)).toContain(SIGNATURE);
    expect(sent(1)).toContain('Rain in Oslo');
  });

  test('charges for reasoning or a call that broke off, though no text came', async () => {
    const chunks = says({ call: { name: 'weather', input: { city: 'x'.repeat(4000) } } }).chunks.slice(0, -1);
    const { model } = await served(kind, [{ chunks }], { retries: 0 });
    const alice = testSystem({ model }).spawn(agent({ name: 'A', tools: [weather] }));
    expect((await failureOf(alice.ask('Oslo?'))).code).toBe('incomplete');
    const { inputTokens, outputTokens } = await alice.usage();
    expect([inputTokens > 0, Math.floor(outputTokens / 100)]).toEqual([true, 10]);
  });

  test('gives structured output', async () => {
    const { model, sent } = await served(kind, [says({ text: '{"age":36}' })]);
    const output = z.object({ age: z.int(), name: z.string().optional() });
    const { data } = await testSystem({ model })
      .spawn(agent({ name: 'A' }))
      .ask('Ada?', { output });
    expect(data).toEqual({ age: 36 });
    expect(sent(0)).toContain('"properties":{"age"');
    expect(sent(0)).not.toContain('"strict":true');
  });

  test("sends a message's files and a tool's as files", async () => {
    const { model, requests, sent } = await served(kind, [
      says({ call: { name: 'scan', input: {} } }),
      says({ text: 'Seen.' }),
    ]);
    const scan = tool({ name: 'scan', run: () => ({ content: 'Scanned.', files: [pdf] }) });
    await testSystem({ model })
      .spawn(agent({ name: 'A', tools: [scan] }))
      .ask({ content: 'Look.', files: [png] });
    expect(requests).toHaveLength(2);
    for (const { data } of [png, pdf])
      expect(sent(1)).toMatch(new RegExp(`(?:data|url)":"(?:data:[\\w/]+;base64,)?${data}"`));
  });

  test('tells a cut reply from a broken stream, which is tried again', async () => {
    const broken = { chunks: says({ text: 'Hello!' }).chunks.slice(0, -1) };
    const { model } = await served(kind, [broken, says({ text: 'Long', cut: true })]);
    const { reply, retries, texts } = call(model);
    expect(await reply).toMatchObject({ text: 'Long', finish: 'length' });
    expect([retries.map(({ error }) => error.code), texts.join('')]).toEqual([['incomplete'], 'Long']);
  });

  test('reports the count of an empty reply', async () => {
    const { model } = await served(kind, [says({})], { retries: 0 });
    const { error, counts } = call(model);
    expect([(await error).code, counts.at(-1)]).toEqual(['empty', USAGE]);
  });

  test('waits as the server says, and keeps an echoed key and the prompt out of errors', async () => {
    const { model } = await served(kind, [
      refuses(429, `slow ${KEY}`, { 'retry-after': '7' }),
      refuses(401, `not ${KEY}`),
    ]);
    const { error, retries } = call(model, { messages: [{ role: 'user', content: 'Private words' }] });
    expect([(await error).code, retries[0].error.code, Math.floor(retries[0].delayMs / 1000)]).toEqual([
      'auth',
      'rate_limit',
      7,
    ]);
    expect(inspect([await error, retries], { depth: null, showHidden: true })).not.toMatch(/Zq9|Private/);
  });

  test('gives up on a silent server, and hangs up', async () => {
    const { model, open } = await served(kind, [{ chunks: [': hello\n\n'], end: 'hang' }], {
      idleTimeoutMs: 100,
      retries: 0,
    });
    expect((await call(model).error).code).toBe('timeout');
    await vi.waitFor(() => expect(open.size).toBe(0), { timeout: 10_000 });
  });

  test('names a server that is down', async () => {
    const { model, close } = await served(kind, [], { retries: 0 });
    await close();
    expect(await call(model).error).toMatchObject({
      code: 'connection',
      message: expect.stringContaining('ECONNREFUSED'),
    });
  });

  test('uses its connections again', async () => {
    const { model, requests } = await served(kind, [says({ text: 'ok' })]);
    for (let count = 0; count < 6; count++) await call(model).reply;
    expect(new Set(requests.map(({ port }) => port)).size).toBeLessThan(3);
  });
});

test.each(['Responses', 'Anthropic v3', 'Google v4'])('%s takes a reply whole', async (name) => {
  const kind = kindOf(name);
  const { model, requests } = await served(kind, [whole(kind.says({ text: 'Hi.' }).whole)], { stream: false });
  const { reply, texts } = call(model);
  expect([await reply, texts.join('')]).toMatchObject([{ text: 'Hi.', usage: USAGE }, 'Hi.']);
  expect(requests[0].body.stream).toBeFalsy();
});

test('a server that will not stream is asked for whole replies from then on', async () => {
  const { model, requests } = await served(kindOf('chat completions'), ({ body }) =>
    body.stream
      ? refuses(400, { message: 'Your organization must be verified to stream this model.', param: 'stream' })
      : whole({ choices: [{ message: { content: 'Hi.' }, finish_reason: 'stop' }] }),
  );
  for (const _ of [1, 2]) expect((await call(model).reply).text).toBe('Hi.');
  expect(requests.map(({ body }) => [body.stream, 'stream_options' in body])).toEqual([
    [true, true],
    [false, false],
    [false, false],
  ]);
});

test('the Responses API is told to store nothing, and gets reasoning back before its call', async () => {
  const options = { reasoningEffort: 'low', body: { reasoning: { summary: 'auto' } } };
  const answers = [responses({ call: OSLO, thinks: true }), responses({ text: 'Rain.' })];
  const { model, requests } = await served(kindOf('Responses'), answers, options);
  await testSystem({ model })
    .spawn(agent({ name: 'A', tools: [weather], maxTokens: 5 }))
    .ask('Oslo?');
  expect(requests[1].url).toBe('/v1/responses');
  expect(requests[1].body).toEqual({
    model: 'mock',
    stream: true,
    store: false,
    include: ['reasoning.encrypted_content'],
    reasoning: { effort: 'low', summary: 'auto' },
    max_output_tokens: 16,
    tools: [{ type: 'function', ...weather.spec, strict: false }],
    input: [
      { type: 'message', role: 'user', content: 'Oslo?' },
      { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: SIGNATURE },
      { type: 'function_call', call_id: 'c1', name: 'weather', arguments: '{"city":"Oslo"}' },
      { type: 'function_call_output', call_id: 'c1', output: 'Rain in Oslo' },
    ],
  });
});

test('a response that has used its whole limit is cut, whatever its status', async () => {
  const { model } = await served(kindOf('Responses'), [responses({ text: 'Once upon' })]);
  const replies = await Promise.all([20, 21].map((maxTokens) => call(model, { maxTokens }).reply));
  expect(replies.map(({ finish }) => finish)).toEqual(['length', 'stop']);
});

test('a failed response is a failure with its count, and reasoning that a server cannot read is left out', async () => {
  const response = {
    status: 'failed',
    error: { code: 'server_error', message: 'Oops' },
    usage: { input_tokens: 7, output_tokens: 1 },
  };
  const unread = refuses(400, 'The encrypted content could not be verified.');
  const answers = [{ chunks: [event({ type: 'response.failed', response })] }, unread, responses({ text: 'ok' })];
  const { model, requests } = await served(kindOf('Responses'), answers);
  const echo = { responses: { reasoning: [{ type: 'reasoning', encrypted_content: 'old' }] } };
  const messages = [
    { role: 'user', content: 'A' },
    { role: 'assistant', content: 'B', echo },
    { role: 'user', content: 'C' },
  ];
  const { reply, retries, counts } = call(model, { messages });
  await reply;
  expect([retries[0].error.code, counts[0]]).toEqual(['server', { inputTokens: 7, outputTokens: 1 }]);
  expect(requests.map(({ body }) => body.input.length)).toEqual([4, 4, 3]);
});

test("OpenAI's own address gets the Responses API, unless the options were written for chat completions", () => {
  const isChat = (name, options) => openai(name, options).mediaTypes.includes('audio/*');
  const client = { chat: { completions: {} } };
  expect([isChat('m'), isChat('m', { body: {}, api: 'responses' })]).toEqual([false, false]);
  const others = [{ body: { seed: 1 } }, { client }, { api: 'chat' }, { baseURL: 'http://localhost/v1' }];
  expect([...others.map((options) => isChat('m', options)), isChat('gpt-audio')]).not.toContain(false);
});

test("one kind of model is not sent another's signatures", async () => {
  const first = await served(kindOf('Anthropic v3'), [anthropic({ text: 'So.', thinks: true })]);
  const { text, echo } = await call(first.model).reply;
  const messages = [
    { role: 'user', content: 'A' },
    { role: 'assistant', content: text, echo },
    { role: 'user', content: 'B' },
  ];
  for (const kind of KINDS) {
    const { model, sent } = await served(kind, [kind.says({ text: 'ok' })]);
    await call(model, { messages }).reply;
    expect(sent(0).includes(SIGNATURE), kind.kind).toBe(kind.says === anthropic);
  }
});

test("a provider gets its options and the marks for its cache, and OpenAI's stores nothing", async () => {
  const options = { cache: true, providerOptions: { anthropic: { metadata: { userId: 'u' } } } };
  const claude = await served(kindOf('Anthropic v3'), [anthropic({ text: 'ok' })], options);
  await call(claude.model, {
    messages: [
      { role: 'system', content: 'S' },
      { role: 'user', content: 'U' },
    ],
  }).reply;
  const marked = { cache_control: { type: 'ephemeral' } };
  expect(claude.requests[0].body).toMatchObject({
    system: [marked],
    messages: [{ content: [marked] }],
    metadata: { user_id: 'u' },
  });

  const gpt = await served(kindOf("OpenAI's provider"), [responses({ text: 'ok' })]);
  await call(gpt.model).reply;
  expect(gpt.requests[0].body.store).toBe(false);
});

test('an error inside a stream is retried, and a schema that is refused is asked for in words', async () => {
  const overloaded = event({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } });
  const { chunks } = anthropic({ text: '{}' });
  const answers = [
    { chunks: [...chunks.slice(0, 3), overloaded] },
    refuses(400, 'output_config.format: too complex'),
    { chunks },
  ];
  const { model, requests } = await served(kindOf('Anthropic v3'), answers);
  const { reply, retries } = call(model, { schema: jsonSchemaOf(z.object({})) });
  expect([(await reply).text, retries.map(({ error }) => error.code)]).toEqual(['{}', ['server']]);
  expect(requests.map(({ body }) => Boolean(body.output_config))).toEqual([true, true, false]);
});

test('a server that sends nothing when a tool is forced for the schema is asked in words from then on', async () => {
  const { url, requests } = await mockServer(({ body }) => anthropic(body.tools ? {} : { text: '{}' }));
  const model = aiSdk(createAnthropic({ baseURL: url, apiKey: KEY })('local'), { retries: 0 });
  const alice = testSystem({ model }).spawn(agent({ name: 'A' }));
  for (const text of ['One', 'Two']) await alice.ask(text, { output: z.object({}) });
  expect(requests.map(({ body }) => body.tools?.length)).toEqual([1, undefined, undefined]);
  expect((await alice.usage()).inputTokens).toBe(300);
});

test('a file that a provider cannot send is a clear error, and nothing is sent', async () => {
  const { model, requests } = await served(kindOf('Anthropic v4'), []);
  const files = [{ mediaType: 'audio/wav', data: 'AAAA', name: 'a.wav' }];
  const error = await call(model, { messages: [{ role: 'user', content: 'Hear.', files }] }).error;
  expect([error.code, requests]).toEqual(['unsupported_file', []]);
  expect(error.message).toContain('"a.wav" (audio/wav)');
});

test('audio reaches chat completions in the form that it takes', async () => {
  const { model, requests } = await served(kindOf('chat completions'), [chat({ text: 'ok' })]);
  await call(model, { messages: [{ role: 'user', content: '', files: [{ mediaType: 'audio/mpeg', data: 'AAAA' }] }] })
    .reply;
  expect(requests[0].body.messages[0].content).toEqual([
    { type: 'input_audio', input_audio: { data: 'AAAA', format: 'mp3' } },
  ]);
});

test('a missing key, an old provider and a wrong option are named', async () => {
  vi.stubEnv('ANTHROPIC_API_KEY', undefined);
  const claude = createAnthropic({ baseURL: (await mockServer([])).url })('claude-sonnet-4-5');
  expect(await call(aiSdk(claude)).error).toMatchObject({
    code: 'missing_key',
    message: expect.stringContaining('ANTHROPIC_API_KEY'),
  });
  expect(() => aiSdk({ specificationVersion: 'v2', provider: 'old', doStream() {} })).toThrow(/old is v2/);
  expect(() => aiSdk('claude')).toThrow(/language model/);
  expect(() => aiSdk(claude, { retry: 1 })).toThrow(/retry/);
  expect(() => aiSdk(claude, { reasoningEffort: 'low' })).toThrow(/providerOptions/);
});

const calls = ['functions.weather:0', 'functions.weather:1'].map((id) => ({ id, name: 'weather', arguments: {} }));
const ROUND = [
  { role: 'user', content: 'Oslo and Rome?' },
  { role: 'assistant', content: '', toolCalls: calls },
  ...calls.map(({ id }, at) => ({ role: 'tool', toolCallId: id, content: ['Rain', 'Sun'][at] })),
];

test.each(['Google v3', 'Google v4'])('%s gets all the results of a round in one turn', async (name) => {
  const { model, requests } = await served(kindOf(name), [google({ text: 'ok' })]);
  await call(model, { messages: ROUND, tools: [weather.spec] }).reply;
  expect(requests[0].body.contents.map(({ parts }) => parts.length)).toEqual([1, 2, 2]);
});

test("Claude gets another model's calls under ids that it takes", async () => {
  const { model, sent } = await served(kindOf('Anthropic v3'), [anthropic({ text: 'ok' })]);
  await call(model, { messages: ROUND, tools: [weather.spec] }).reply;
  expect(sent(0).match(/functions.weather.\d/g)).toEqual([0, 1, 0, 1].map((at) => `functions_weather_${at}`));
});

test('Bedrock is told the results in words when no tool may be called', async () => {
  const doStream = vi.fn(() => Promise.reject(new Error('Far enough.')));
  const model = aiSdk({ specificationVersion: 'v3', provider: 'amazon-bedrock', modelId: 'm', doStream });
  await call(model, { messages: ROUND, tools: [weather.spec], toolChoice: 'none' }).error;
  const text = 'Oslo and Rome?\n\nweather({}) gave:\nRain\n\nweather({}) gave:\nSun';
  expect(doStream.mock.calls[0][0].prompt).toEqual([{ role: 'user', content: [{ type: 'text', text }] }]);
});

test.each(['Anthropic v3', 'Anthropic v4'])(
  '%s is paid the prompt that it counted before it broke off',
  async (name) => {
    const overloaded = event({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } });
    const chunks = [anthropic({}).chunks[0], overloaded];
    const { model } = await served(kindOf(name), [{ chunks }, refuses(529, 'Overloaded')], { retries: 1 });
    const alice = testSystem({ model }).spawn(agent({ name: 'A' }));
    await failureOf(alice.ask('Hi'));
    expect(await alice.usage()).toMatchObject({ inputTokens: 100, cachedInputTokens: 60 });
  },
);

test.each([
  ['text/plain', 'latin1'],
  ['text/plain', 'utf16le'],
  ['text/csv', 'latin1'],
])('%s in %s is refused before it is sent, and spoils no later turn', async (mediaType, encoding) => {
  const { url, requests } = await mockServer([anthropic({ text: 'ok' })]);
  const system = testSystem({ model: aiSdk(createAnthropic({ baseURL: url, apiKey: KEY })('claude-sonnet-4-6')) });
  const alice = system.spawn(agent({ name: 'A' }));
  const files = [{ mediaType, data: Buffer.from('Müller £12', encoding) }];
  expect(await failureOf(alice.ask({ content: 'Read.', files }))).toMatchObject({
    code: 'unsupported_file',
    message: `The text of the file of type ${mediaType} is not UTF-8. Save it as UTF-8.`,
  });
  await alice.ask('Next.');
  expect(requests.map(({ body }) => JSON.stringify(body).includes('ller'))).toEqual([false]);
  expect(system.eventsOf('warning')[0].text).toContain('not UTF-8');
});

test("a provider's own refusal is not put in the server's mouth", async () => {
  const { url, requests } = await mockServer([anthropic({ text: 'ok' })]);
  const model = aiSdk(createAnthropic({ baseURL: url, apiKey: KEY })('claude-sonnet-4-6'));
  const files = [{ mediaType: 'audio/wav', data: 'AAAA' }];
  const { code, message } = await call(model, { messages: [{ role: 'user', content: 'Hear.', files }] }).error;
  expect([code, message, requests]).toEqual([
    'unsupported_file',
    expect.stringContaining("provider's package said"),
    [],
  ]);
});
