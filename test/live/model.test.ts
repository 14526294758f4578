import { expect, test } from 'vitest';
import { z } from 'zod';
import { scopedModel } from '../../src/model/calls.ts';
import { openai } from '../../src/model/openai/openai.ts';
import { realClock } from '../../src/runtime/api/clock.ts';
import { jsonSchemaOf } from '../../src/runtime/base/validate.ts';

function live(signal, onText = (_text) => {}) {
  if (!process.env.OPENAI_MODEL) throw new Error('Set OPENAI_MODEL, and OPENAI_BASE_URL or OPENAI_API_KEY.');
  const model = openai(process.env.OPENAI_MODEL, {
    temperature: 0,
    maxTokens: 2000,
    retries: 0,
    idleTimeoutMs: 1_800_000,
  });
  const options = { signal, clock: realClock, onText, onRetry() {} };
  return scopedModel((request) => model.call({ ...request, label: { role: 'Live', action: 'Test' } }, options));
}

test('a reply streams in pieces, and its tokens are counted', async ({ signal }) => {
  const pieces = [];
  const reply = await live(signal, (text) => pieces.push(text)).call('Name the seven days of the week, in one line.');
  expect(reply.text).toMatch(/Wednesday/i);
  expect(pieces.join('')).toBe(reply.text);
  expect(pieces.length).toBeGreaterThan(1);
  expect(reply.usage.inputTokens).toBeGreaterThan(0);
  expect(reply.usage.outputTokens).toBeGreaterThan(0);
});

test('the token limit cuts a reply, and the reply says so', async ({ signal }) => {
  expect(await live(signal).call('Tell a long story.', { maxTokens: 16 })).toMatchObject({ finish: 'length' });
});

test('structured output passes its schema', async ({ signal }) => {
  const Person = z.object({ name: z.string(), age: z.int() });
  const person = await live(signal).object(Person, 'Ada is 36 years old. Give her name and age.');
  expect(person).toEqual({ name: 'Ada', age: 36 });
});

test('structured output need not be an object', async ({ signal }) => {
  const numbers = await live(signal).object(z.array(z.number()), 'List the numbers in: 3 cats, 5 dogs.');
  expect(numbers).toEqual([3, 5]);
});

test('a tool is called, and its result is used', async ({ signal }) => {
  const { call } = live(signal);
  const parameters = jsonSchemaOf(z.object({ city: z.string() }));
  const tools = [{ name: 'weather', description: 'The weather in a city', parameters }];
  const question = { role: 'user', content: 'What is the weather in Oslo?' };
  const { text, toolCalls, echo } = await call([question], { tools, toolChoice: 'required' });
  expect(toolCalls).toMatchObject([{ name: 'weather', arguments: { city: expect.stringContaining('Oslo') } }]);

  const asked = { role: 'assistant', content: text, toolCalls, echo };
  const result = { role: 'tool', content: 'It is 17 degrees in Oslo.', toolCallId: toolCalls[0].id };
  // With no word after the result, a small model may write its call again as text.
  const again = { role: 'user', content: 'How many degrees is it? Answer in words.' };
  expect((await call([question, asked, result, again], { tools, toolChoice: 'none' })).text).toMatch(/17|seventeen/i);
});
