import { createAnthropic } from '@ai-sdk/anthropic';
import { agent, fanOut, ModelError, memoryStore, openai } from 'rolechart';
import { aiSdk } from 'rolechart/ai-sdk';
import { scripted } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { DEFAULT_MODEL } from '../../src/cli/flags.ts';
import { actor, deferred, failureOf, manualClock, never, settle, testSystem } from '../support.ts';
import { DONE, delta, event, mockServer } from './server.ts';
import { anthropic } from './wire.ts';

const billed = (fields, finish, usage = { prompt_tokens: 1000, completion_tokens: 16_000 }) => ({
  chunks: [delta(fields, finish), event({ choices: [], usage }), DONE],
});
const tokensOf = ({ inputTokens, outputTokens }) => inputTokens + outputTokens;

test.each([
  ['a cut call', billed({ tool_calls: [{ function: { name: 'add', arguments: '{"a":' } }] }, 'length'), 2],
  ['an empty reply', billed({ content: '' }, 'stop'), 2],
  ['a refusal', billed({ refusal: 'No.' }, 'stop'), 1],
])('%s is paid for, and is not asked for again past the budget', async (_, answer, count) => {
  const { url, requests } = await mockServer([answer]);
  const model = openai('mock', { baseURL: url, usdPerMillion: { input: 1000, output: 0 } });
  const alice = testSystem({ model, budget: { tokens: 20_000 } }).spawn(agent({ name: 'A' }));
  await failureOf(alice.ask('Hi'));
  const usage = await alice.usage();
  expect([requests.length, tokensOf(usage), usage.usd]).toEqual([count, count * 17_000, count]);
});

test('cached and reasoning tokens are counted and priced apart, also when read from a store', async () => {
  const details = {
    prompt_tokens_details: { cached_tokens: 6e5, cache_write_tokens: 1e5 },
    completion_tokens_details: { reasoning_tokens: 5e5 },
  };
  const { url } = await mockServer([
    billed({ content: 'ok' }, 'stop', { prompt_tokens: 1e6, completion_tokens: 1e6, ...details }),
  ]);
  const usdPerMillion = { input: 10, cachedInput: 1, cacheWrite: 20, output: 100, reasoning: 200 };
  const options = { model: openai('mock', { baseURL: url, usdPerMillion }), store: memoryStore() };
  const [role, first] = [agent({ name: 'A' }), testSystem(options)];
  await first.open(role, 'c').ask('Hi');
  await first.stop();
  expect(await testSystem(options).open(role, 'c').usage()).toMatchObject({
    ...{ inputTokens: 1e6, cachedInputTokens: 6e5, cacheWriteTokens: 1e5, outputTokens: 1e6, reasoningTokens: 5e5 },
    usd: 3 + 0.6 + 2 + 50 + 100,
  });
});

test('a known model has its list price, a given price wins, and an unknown one is refused before it is called', async () => {
  const { url, requests } = await mockServer([anthropic({ text: 'ok' })]);
  const claude = createAnthropic({ baseURL: url, apiKey: 'key' });
  const usd = async (id, options) => {
    const alice = testSystem({ model: aiSdk(claude(id), options), budget: { usd: 1 } }).spawn(agent({ name: 'A' }));
    return alice.ask('Hi').then(async () => (await alice.usage()).usd * 1e6);
  };
  expect(await usd('claude-sonnet-4-5')).toBeCloseTo(40 * 3 + 60 * 0.3 + 20 * 15);
  expect(await usd('claude-sonnet-4-5', { usdPerMillion: { input: 1, output: 1 } })).toBeCloseTo(120);
  expect([(await failureOf(usd('home-made'))).code, requests.length]).toEqual(['no_price', 2]);
});

test('the default model has a list price, which does not hold on a server of your own', async () => {
  const cost = await openai(DEFAULT_MODEL).findPrice();
  expect(cost({ inputTokens: 1000, outputTokens: 1000 })).toBeGreaterThan(0);
  expect(await openai(DEFAULT_MODEL, { baseURL: 'https://localhost/v1' }).findPrice()).toBeUndefined();
});

/** Each call takes a moment and spends 2,000 tokens. */
function researchers(count, maxTokens) {
  const seen = { calls: 0, open: 0, most: 0 };
  const model = scripted(async () => {
    seen.calls++;
    seen.most = Math.max(seen.most, ++seen.open);
    await settle();
    seen.open--;
    return { text: 'Found.', usage: { inputTokens: 0, outputTokens: 2000 } };
  });
  const roles = Array(count).fill(agent({ name: 'Researcher', maxTokens }));
  return { seen, model, study: fanOut({ roles, concurrency: count }) };
}

test.each([
  [2000, 2],
  [undefined, 1],
])('twenty calls with maxTokens %s overshoot by less than one reply', async (maxTokens, most) => {
  const { seen, model, study } = researchers(20, maxTokens);
  const { code, usage } = await failureOf(
    testSystem({ model }).start(study, 'Go', { budget: { tokens: 5000 } }).result,
  );
  expect([code, tokensOf(usage), usage.calls, seen.most]).toEqual(['budget', 6000, 3, most]);
});

test('calls that only their reservations keep out all get their turn', async () => {
  const { seen, model, study } = researchers(6, 10_000);
  await testSystem({ model }).start(study, 'Go', { budget: { tokens: 25_000 } }).result;
  expect(seen).toMatchObject({ calls: 6, most: 2 });
});

test.each([{ tokens: 5000 }, { calls: 3 }])(
  'a stored run that %j stopped goes on with more, and pays for nothing twice',
  async (budget) => {
    const { seen, model, study } = researchers(6, 2000);
    const store = memoryStore();
    const first = testSystem({ model, store });
    expect((await failureOf(first.start(study, 'Go', { id: 'r', budget }).result)).code).toBe('budget');
    await first.stop();
    const run = testSystem({ model, store }).resume(study, 'r', { budget: { tokens: 20_000, calls: 6 } });
    expect([(await run.result).length, seen.calls, (await run.usage()).calls]).toEqual([6, 6, 6]);
  },
);

test('a call that is called off while it waits frees its place and costs nothing', async () => {
  const gate = deferred();
  const model = scripted(() => gate.then(() => 'ok'));
  const helper = agent({ name: 'Helper' });
  const quitter = new AbortController();
  const lead = actor('Lead', async ({ spawn }) => {
    const asks = [undefined, quitter.signal, undefined].map((signal) => spawn(helper).ask('Go', { signal }));
    return (await Promise.allSettled(asks)).map(({ status }) => status).join();
  });
  const handle = testSystem({ model, budget: { tokens: 5000 } }).spawn(lead);
  const reply = handle.ask('Go');
  await settle();
  quitter.abort();
  gate.resolve();
  expect([(await reply).content, (await handle.usage()).calls]).toEqual(['fulfilled,rejected,fulfilled', 2]);
});

test('a budget of calls ends a loop that takes no turn', async () => {
  const looper = actor('Looper', async ({ model }) => {
    for (;;) await model.text('Again');
  });
  const handle = testSystem({ model: scripted(() => 'ok'), budget: { calls: 7 } }).spawn(looper);
  expect((await failureOf(handle.ask('Go'))).message).toContain('7 calls');
  expect((await handle.usage()).calls).toBe(7);
});

test.each([{ concurrency: 1 }, { requestsPerMinute: 1 }])(
  'of calls that are cancelled under %j, only the one that was sent is paid for',
  async (limit) => {
    const { url, requests } = await mockServer([{ chunks: [': waiting\n\n'], end: 'hang' }]);
    const system = testSystem({ model: openai('mock', { baseURL: url, ...limit }) });
    const run = system.start(fanOut({ roles: Array(5).fill(agent({ name: 'A' })) }), 'x'.repeat(4000));
    await vi.waitFor(() => expect(requests).toHaveLength(1), { timeout: 30_000 });
    run.cancel();
    const { usage } = await failureOf(run.result);
    expect([usage.inputTokens, await run.usage()]).toEqual([1000, usage]);
  },
);

test('what a call had been billed when its run failed is in the usage, and stays there after a resume', async () => {
  const billed = deferred();
  const stuck = {
    name: 'stuck',
    call(_, { onUsage }) {
      onUsage({ inputTokens: 700, outputTokens: 0 });
      billed.resolve();
      return never();
    },
  };
  const failing = {
    name: 'failing',
    async call(_, { onUsage }) {
      await billed;
      onUsage({ inputTokens: 30, outputTokens: 0 });
      throw new ModelError('empty', 'Nothing.');
    },
  };
  const free = scripted(() => ({ text: 'Found.', usage: { inputTokens: 0, outputTokens: 0 } }));
  const study = (a, b) => fanOut({ roles: [agent({ name: 'A', model: a }), agent({ name: 'B', model: b })] });
  const store = memoryStore();
  const first = testSystem({ store });
  const run = first.start(study(stuck, failing), 'Go', { id: 'r' });
  expect([(await failureOf(run.result)).usage.inputTokens, (await run.usage()).inputTokens]).toEqual([730, 730]);
  await first.stop();
  const again = testSystem({ store }).resume(study(free, free), 'r');
  await again.result;
  expect((await again.usage()).inputTokens).toBe(730);
});

test('a call that a budget of time breaks off is in the usage, also after a resume', async () => {
  const clock = manualClock();
  const stuck = { name: 'stuck', call: (_, { onUsage }) => onUsage({ inputTokens: 700, outputTokens: 0 }) ?? never() };
  const [study, store] = [fanOut({ roles: [agent({ name: 'A' })] }), memoryStore()];
  const first = testSystem({ store, clock, model: stuck });
  const failure = failureOf(first.start(study, 'Go', { id: 'r', budget: { ms: 1000 } }).result);
  await settle();
  await clock.advance(1000);
  expect((await failure).usage.inputTokens).toBe(700);
  await first.stop();
  const model = scripted([{ text: 'Found.', usage: { inputTokens: 1, outputTokens: 0 } }]);
  const again = testSystem({ store, clock, model }).resume(study, 'r', { budget: { ms: 1000 } });
  await again.result;
  expect((await again.usage()).inputTokens).toBe(701);
});
