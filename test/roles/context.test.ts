import { agent, memoryStore, role, team, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { actor, failureOf, testSystem } from '../support.ts';

const User = z.object({ id: z.string(), plan: z.string().default('free') });

test.each([
  ['in memory', () => undefined],
  ['with a store', memoryStore],
])("a role's actions get the parsed context, and a turn with a wrong one fails alone, %s", async (_, store) => {
  const run = vi.fn(({ context }) => `${context.id} ${context.plan}`);
  const talk = testSystem({ store: store() }).open(actor('Clerk', run, { context: User }), 'talk');
  const error = await failureOf(talk.ask('Hi.', { context: { id: 7 } }));
  expect(error).toMatchObject({ code: 'invalid_input', message: expect.stringMatching(/context for Clerk.* id:/) });
  expect((await talk.ask('Hi.', { context: { id: 'ada' } })).content).toBe('ada free');
  expect(run).toHaveBeenCalledOnce();
});

test("a run's context is checked for a role that a hub wakes, before its model is called", async () => {
  const model = scripted([]);
  const crew = team({ name: 'crew', roles: [agent({ name: 'Clerk', on: ['Request'], context: User })] });
  expect(await failureOf(testSystem({ model }).start(crew, 'Go.').result)).toMatchObject({ code: 'invalid_input' });
  model.assertDone();
});

test.each([undefined, 1000])('a tool with timeoutMs %s runs only with a context that passes', async (timeoutMs) => {
  const plan = tool({ name: 'plan', context: User, timeoutMs, run: (_, { context }) => context.plan });
  const model = scripted(({ messages }) =>
    messages.at(-1).role === 'tool' ? messages.at(-1).content : { toolCalls: [{ name: 'plan' }] },
  );
  const clerk = testSystem({ model }).spawn(agent({ name: 'Clerk', tools: [plan] }));
  expect((await clerk.ask('Which?', { context: { id: 'ada' } })).content).toBe('free');
  expect((await clerk.ask('Which?')).content).toMatch(/^Error: The context for plan is not valid/);
});

test('a context that is no schema is refused', () => {
  expect(() => role({ name: 'A', context: { id: 1 }, actions: { Act: { run() {} } } })).toThrow('not a zod schema');
  expect(() => tool({ name: 'a', context: { id: 1 }, run() {} })).toThrow('not a zod schema');
});
