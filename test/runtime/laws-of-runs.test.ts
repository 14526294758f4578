import { BudgetError, memoryStore, team } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { describe, expect, test, vi } from 'vitest';
import { RoleSystem } from '../../src/runtime/system.ts';
import { actor, contents, deferred, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const talker = (name, options) => actor(name, ({ model, message }) => model.text(message.content), options);

describe('9. Every run ends for a stated reason, and a failure never looks like success', () => {
  const endless = (options) =>
    team({
      name: 'endless',
      roles: [talker('A', { on: ['Request', 'Act'] }), talker('B', { on: ['Act'] })],
      ...options,
    });
  const metered = (options) =>
    scripted(() => ({ text: 'more', usage: { inputTokens: 60, outputTokens: 40 } }), options);

  test('turns has a finite default', async () => {
    const error = await failureOf(testSystem({ model: metered() }).start(endless(), 'go').result);
    expect(error).toMatchObject({ code: 'budget', usage: { turns: 200, calls: 200, outputTokens: 8000 } });
    expect(error.cause).toBeInstanceOf(BudgetError);
  });

  test.each([
    [{ turns: 3 }, 3],
    [{ tokens: 450 }, 5],
    [{ usd: 0.25 }, 3],
    [{ turns: 0 }, 0],
  ])("the budget %j covers all of a run's roles", async (budget, calls) => {
    const model = metered({ usdPerMillion: { input: 1000, output: 1000 } });
    const { result } = testSystem({ model }).start(endless(), 'go', { budget });
    await expect(result).rejects.toMatchObject({ code: 'budget', usage: { calls } });
  });

  test('calls in flight are reserved for', async () => {
    const calls = vi.fn(() => ({ text: 'ok', usage: { inputTokens: 100, outputTokens: 20 } }));
    const greedy = actor('Greedy', ({ model }) => Promise.all([1, 2, 3].map(() => model.text('x'.repeat(400)))), {
      on: ['Request'],
    });
    const system = testSystem({ model: scripted(calls), budget: { tokens: 250 } });
    await expect(system.start(team({ name: 'one', roles: [greedy] }), 'go').result).rejects.toThrow('250 tokens');
    expect(calls).toHaveBeenCalledTimes(2);
  });

  test('time is up even while nothing happens', async () => {
    const clock = manualClock();
    const run = testSystem({ clock, model: scripted(never) }).start(endless(), 'go', { budget: { ms: 500 } });
    await clock.advance(500);
    await expect(run.result).rejects.toThrow('500 ms');
  });

  test('a usd budget for a model with no price is refused at the start', async () => {
    const model = scripted([]);
    const { result } = testSystem({ model }).start(endless(), 'go', { budget: { usd: 1 } });
    await expect(result).rejects.toMatchObject({ code: 'no_price', usage: { turns: 0 } });
  });
});

test('10. An ask that would close a cycle of waiting roles rejects at once', async () => {
  const system = testSystem();
  const gate = deferred();
  const roles = {};
  const asking = (name, other) =>
    actor(name, ({ ask, message }) => (message.content === 'leaf' ? name : gate.then(() => ask(roles[other], 'leaf'))));
  for (const [name, other] of ['AB', 'BC', 'CA']) roles[name] = system.spawn(asking(name, other));
  // Three separate callers: no chain of calls has a cycle, but the waits do.
  const results = Promise.allSettled(Object.values(roles).map((member) => member.ask('go')));
  gate.resolve();
  expect(await results).toMatchObject([
    { value: { content: 'B' } },
    { value: { content: 'C' } },
    { reason: { code: 'deadlock', message: 'These roles would wait for each other: C → A → B → C.' } },
  ]);
});

test('11. All I/O of a turn goes through one effect port', async () => {
  const held = [];
  const gate = (effect, run) => new Promise((resolve) => held.push({ effect, release: () => resolve(run()) }));
  const model = scripted(['text']);
  const io = vi.fn(() => 'io');
  const standIn = (invocation) => ({
    call: (...given) => gate({ kind: 'model', invocation }, () => model.call(...given)),
  });
  await using system = new RoleSystem({ model }, { gate, standIn });
  const alice = system.spawn(
    actor('Alice', async (scope) => (await Promise.all([scope.step('read', io), scope.model.text('x')])).join()),
  );
  const asked = alice.ask('go');
  await settle();
  expect(held.map(({ effect }) => [effect.kind, effect.invocation.origin.role])).toEqual([
    ['step', 'Alice'],
    ['model', 'Alice'],
  ]);
  expect([io.mock.calls, model.requests]).toEqual([[], []]);
  for (const { release } of held) release();
  expect((await asked).content).toBe('io,text');
});

test('12. With a store, a finished effect is never repeated, and the journal grows linearly', async () => {
  const store = memoryStore();
  const calls = vi.fn(() => 'y'.repeat(200));
  const chat = actor('Chat', ({ model, memory }) => model.text(contents(memory).join()));
  const sizes = [];
  for (let round = 0; round < 4; round++) {
    const system = testSystem({ store, model: scripted(calls) });
    for (let turn = 0; turn < 25; turn++) await system.open(chat, 'talk').ask('x'.repeat(200));
    await system.stop();
    sizes.push(JSON.stringify(await store.read('talk', 0)).length);
  }
  expect(calls).toHaveBeenCalledTimes(100);
  expect(sizes[3] / sizes[0]).toBeLessThan(4.1);
});
