import { once } from 'node:events';
import { inspect } from 'node:util';
import { agent, fallback, ModelError, memoryStore, openai, resilient, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { calling } from '../roles/agent/support.ts';
import { failureOf, manualClock, never, testSystem } from '../support.ts';
import { call } from './calling.ts';
import { delta, mockServer, refuses } from './server.ts';

const OK = { text: 'ok', toolCalls: [], finish: 'stop' };
const own = (answer, options) => resilient({ name: 'own', call: async (...given) => answer(...given) }, options);

/** Calls on a clock that stands still until it is moved. */
async function onClock(model) {
  const clock = manualClock();
  const options = { clock, signal: new AbortController().signal, onText() {}, onRetry() {} };
  // The first call loads the client, which takes real time.
  await failureOf(model.call({ messages: [] }, { ...options, signal: AbortSignal.abort() }));
  return { clock, send: (request, more) => model.call({ messages: [], ...request }, { ...options, ...more }) };
}

test('a model of your own is retried, and its secrets are kept out of errors', async () => {
  const faults = [
    new TypeError('fetch failed'),
    Object.assign(new ModelError('rate_limit', 'Slow.'), { retryAfterMs: 9000 }),
    new ModelError('auth', 'Not hunter2.'),
  ];
  const { error, retries } = call(own(() => Promise.reject(faults.shift()), { secrets: ['hunter2'] }));
  expect((await error).message).toBe('Not [redacted].');
  expect(retries.map((retry) => [retry.error.code, retry.delayMs >= 9000])).toEqual([
    ['connection', false],
    ['rate_limit', true],
  ]);
});

test('a lost body is retried, and a crash keeps no secret', async () => {
  const [plain, cause] = [new RangeError('Bad.'), { headers: { key: 'hunter2' } }];
  const faults = [new TypeError('terminated'), new RangeError('Not hunter2.', { cause }), plain];
  const model = own(() => Promise.reject(faults.shift()), { secrets: ['hunter2'] });
  const { error, retries } = call(model);
  expect(inspect(await error)).toMatch(/^(?!.*hunter2).*RangeError.*Not \[redacted]/s);
  expect([retries[0].error.code, (await call(model).error) === plain]).toEqual(['connection', true]);
});

test('any piece, even an empty one, puts the idle timeout off', async () => {
  let heard: { onText(text: string): void; signal: AbortSignal };
  const { clock, send } = await onClock(
    own(
      (_, options) => {
        heard = options;
        return never();
      },
      { idleTimeoutMs: 1000, retries: 0 },
    ),
  );
  const error = failureOf(send());
  await clock.advance(900);
  heard.onText('');
  await clock.advance(900);
  expect(heard.signal.aborted).toBe(false);
  await clock.advance(100);
  expect([(await error).code, heard.signal.aborted]).toEqual(['timeout', true]);
});

test('no minute has more requests than the limit, and one that waits can be called off', async () => {
  const times = [];
  const { clock, send } = await onClock(own(() => times.push(clock.now()) && OK, { requestsPerMinute: 2 }));
  await send();
  await clock.advance(30_000);
  const quitter = new AbortController();
  const calls = [send(), failureOf(send({}, { signal: quitter.signal })), send(), send()];
  await clock.advance(1);
  quitter.abort('enough');
  await clock.advance(120_000);
  expect([(await Promise.all(calls))[1], times]).toEqual(['enough', [0, 30_000, 60_000, 90_000]]);
});

test("tokens a minute go by the server's count, and a request over the limit goes alone", async () => {
  const times = [];
  const reply = { ...OK, usage: { inputTokens: 100, outputTokens: 200 } };
  const { clock, send } = await onClock(own(() => times.push(clock.now()) && reply, { tokensPerMinute: 1000 }));
  const calls = [600, 600, 600, 5000].map((maxTokens) => send({ maxTokens }));
  await clock.advance(200_000);
  await Promise.all(calls);
  expect(times.map((time) => Math.round(time / 60_000))).toEqual([0, 0, 1, 2]);
});

test.each([
  ['an outage', { chunks: [delta({ content: 'Half' })] }],
  ['a spent quota', refuses(402, 'No credit')],
])('after %s the next model answers, and events and cost name it', async (_, answer) => {
  const first = openai('first', { baseURL: (await mockServer([answer])).url, retries: 0 });
  const usage = { inputTokens: 1e6, outputTokens: 0 };
  const second = scripted([{ text: 'Whole', usage }], { name: 'second', usdPerMillion: { input: 3, output: 0 } });
  const system = testSystem({ model: fallback([first, second]) });
  const alice = system.spawn(agent({ name: 'Alice' }));
  expect((await alice.ask('Hi')).content).toBe('Whole');
  expect(system.eventsOf('model.retry')).toMatchObject([{ attempt: 1, delayMs: 0 }]);
  expect(system.eventsOf('model.text').at(-1)).toMatchObject({ text: 'Whole', offset: 0 });
  expect(system.eventsOf('model.ended')).toMatchObject([{ model: 'second', usage: { usd: 3 } }]);
});

test("a wrong key is not hidden by the next model, and the last model's failure is the call's", async () => {
  const failing = (code) => scripted([new ModelError(code, code)]);
  expect((await call(fallback([failing('auth'), scripted(['ok'])])).error).code).toBe('auth');
  expect((await call(fallback([failing('server'), failing('quota')])).error).code).toBe('quota');
  expect(() => fallback([])).toThrow(/list of models/);
});

const files = [{ mediaType: 'image/png', data: 'AAAA' }];
const lookUp = tool({ name: 'lookUp', run: () => 'Found.' });

test('the first model that takes a file answers, also after a tool, a restart and a further question', async () => {
  const seeing = scripted([calling('lookUp'), 'A cat.', 'Black.']);
  const options = { model: fallback([{ name: 'blind', call: never }, seeing]), store: memoryStore() };
  const [role, first] = [agent({ name: 'A', tools: [lookUp] }), testSystem(options)];
  expect((await first.open(role, 'c').ask({ content: '', files })).content).toBe('A cat.');
  await first.stop();
  expect((await testSystem(options).open(role, 'c').ask('Its colour?')).content).toBe('Black.');
  expect(seeing.requests.map(({ messages }) => messages[0].files)).toEqual([files, files, files]);
});

test('a server that refused the file does not take the turn back after a tool', async () => {
  const { url } = await mockServer(({ body }) =>
    JSON.stringify(body).includes('AAAA') ? refuses(400, 'No image input.') : 'I see nothing.',
  );
  const model = fallback([openai('blind', { baseURL: url }), scripted([calling('lookUp'), 'A cat.'])]);
  const alice = testSystem({ model }).spawn(agent({ name: 'A', tools: [lookUp] }));
  expect((await alice.ask({ content: '', files })).content).toBe('A cat.');
});

test('an outage is not blamed on a file that the other model cannot take', async () => {
  const model = fallback([scripted([new ModelError('server', 'Down.')]), { name: 'blind', call: never }]);
  expect((await call(model, { messages: [{ role: 'user', content: '', files }] }).error).code).toBe('server');
});

test("a model's billed failure counts against the budget, so the next is not asked past it", async () => {
  const spender = own(
    (_, { onUsage }) => {
      onUsage({ inputTokens: 1e6, outputTokens: 0 });
      throw new ModelError('server', 'Broke off.');
    },
    { retries: 0, usdPerMillion: { input: 2, output: 0 } },
  );
  for (const [usd, asked, paid] of [
    [1, 0, 2],
    [9, 1, 5],
  ]) {
    const usage = { inputTokens: 1e6, outputTokens: 0 };
    const next = scripted([{ text: 'ok', usage }], { usdPerMillion: { input: 3, output: 0 } });
    const alice = testSystem({ model: fallback([spender, next]), budget: { usd } }).spawn(agent({ name: 'A' }));
    await alice.ask('Hi').catch(() => {});
    expect([next.requests.length, (await alice.usage()).usd]).toEqual([asked, paid]);
  }
});

test('a usd budget needs the price of every model, before anything is sent', async () => {
  const priced = scripted(['ok'], { usdPerMillion: { input: 1, output: 1 } });
  const system = testSystem({ model: fallback([priced, scripted([])]), budget: { usd: 1 } });
  expect([(await failureOf(system.spawn(agent({ name: 'A' })).ask('Hi'))).code, priced.requests]).toEqual([
    'no_price',
    [],
  ]);
});

test('HTTP_PROXY, HTTPS_PROXY and NO_PROXY hold, and by default loopback is direct', async () => {
  const [proxy, direct] = [await mockServer(['by proxy']), await mockServer(['direct'])];
  const address = new URL(proxy.url).origin;
  for (const name of ['http_proxy', 'https_proxy', 'no_proxy', 'NO_PROXY']) vi.stubEnv(name, '');
  vi.stubEnv('HTTP_PROXY', address).stubEnv('HTTPS_PROXY', address.replace('//', '//me:pass@'));
  const text = async () => (await call(openai('mock', { baseURL: direct.url })).reply).text;
  expect(await text()).toBe('direct');
  vi.stubEnv('NO_PROXY', '.corp.test,127.0.0.1');
  expect(await text()).toBe('direct');
  vi.stubEnv('NO_PROXY', '.corp.test');
  expect([await text(), proxy.requests[0].url]).toEqual(['by proxy', `${direct.url}/chat/completions`]);

  const refused = call(openai('mock', { baseURL: direct.url.replace('http', 'https'), retries: 0 })).error;
  const [{ url, headers }, socket] = await once(proxy.server, 'connect');
  socket.end('HTTP/1.1 403 Forbidden\r\n\r\n', () => socket.destroy());
  expect([url, headers['proxy-authorization']]).toEqual([new URL(direct.url).host, `Basic ${btoa('me:pass')}`]);
  expect(await refused).toMatchObject({ code: 'connection', message: expect.stringMatching(/the proxy.*403/) });

  await proxy.close();
  for (const given of [address.replace('//', '//me:hunter2@'), 'ftp://me:hunter2@127.0.0.1']) {
    vi.stubEnv('HTTP_PROXY', given);
    const { message } = await call(openai('mock', { baseURL: direct.url, retries: 0 })).error;
    expect(message).toMatch(/^(?!.*hunter2).*through the proxy.*HTTP_PROXY/);
  }
});

test('no_price names the models that have none, however deep they are', async () => {
  const priced = { name: 'priced', call: never, usdPerMillion: { input: 1, output: 1 } };
  const inner = fallback([priced, { name: 'local', call: never }]);
  const model = { ...fallback([priced, inner, { name: 'other', call: never }]) };
  const alice = testSystem({ model, budget: { usd: 1 } }).spawn(agent({ name: 'A' }));
  expect((await failureOf(alice.ask('Hi'))).message).toContain('a price for "local" and for "other".');
});

test.each([false, true])("a backup's small context shortens one turn only (summarize: %s)", async (summarize) => {
  let outages = 0;
  const main = vi.fn(() => (outages-- > 0 ? new ModelError('server', 'Down.') : 'main'));
  const rounds = [calling('lookUp')];
  const small = scripted(({ messages, label }) => {
    if (JSON.stringify(messages).length > 3000) return new ModelError('context_length', 'Too long.');
    return (label.action === 'Reply' && rounds.pop()) || 'small';
  });
  const options = { model: fallback([scripted(main), small]), store: memoryStore() };
  const [role, first] = [agent({ name: 'A', tools: [lookUp], window: { summarize } }), testSystem(options)];
  const ask = async (system, text) => (await system.open(role, 'c').ask(text.padEnd(1000, '.'))).content;
  for (const text of ['Oldest', 'b', 'c', 'd']) await ask(first, text);
  const seesAll = () => main.mock.lastCall[0].messages[0].content.startsWith('Oldest');

  outages = Infinity;
  expect(await ask(first, 'e')).toBe('small');
  expect(first.eventsOf('warning')[0].text).toMatch(/backup.*for this turn/);
  outages = 0;
  expect([await ask(first, 'f'), seesAll()]).toEqual(['main', true]);
  outages = 1;
  expect([await ask(first, 'g'), seesAll()], 'back in the middle of a turn').toEqual(['main', false]);
  await first.stop();
  expect([await ask(testSystem(options), 'h'), seesAll()]).toEqual(['main', true]);
});

test("the first model's own refusal shortens later turns too, with a warning", async () => {
  const small = vi.fn(({ messages }) => (messages.length > 5 ? new ModelError('context_length', 'Long.') : 'ok'));
  const system = testSystem({ model: fallback([scripted(small), { name: 'unused', call: never }]) });
  const alice = system.spawn(agent({ name: 'A' }));
  for (let turn = 0; turn < 6; turn++) await alice.ask('x'.repeat(1000));
  expect(system.eventsOf('warning')).toMatchObject([{ text: expect.stringMatching(/tokens from now on/) }]);
  expect(small).toHaveBeenCalledTimes(7);
});

test.each([
  [{ requestsPerMinute: 1 }, '1 requests'],
  [{ tokensPerMinute: 150, maxTokens: 100 }, '150 tokens'],
])('a call waits for %j, also in a fallback, and says so once', async (limits, limit) => {
  const [backup, onWarning] = [scripted([]), vi.fn()];
  const { clock, send } = await onClock(fallback([own(() => OK, limits), backup]));
  await send();
  const waiting = send({}, { onWarning });
  await vi.waitFor(() => expect(onWarning).toHaveBeenCalled());
  await clock.advance(60_000);
  expect([await waiting, backup.requests]).toEqual([OK, []]);
  expect(onWarning.mock.calls).toEqual([[`Calls of "own" wait for its limit of ${limit} a minute.`]]);
});
