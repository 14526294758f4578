import { expect, test } from 'vitest';
import { z } from 'zod';
import { scopedModel } from '../../src/model/calls.ts';
import { jsonSchemaOf } from '../../src/runtime/base/validate.ts';

function answering(...replies) {
  const requests = [];
  const model = scopedModel(async (request) => {
    const reply = replies[Math.min(requests.push(request), replies.length) - 1];
    return { toolCalls: [], finish: 'stop', ...(typeof reply === 'string' ? { text: reply } : reply) };
  });
  return { ...model, requests };
}

const Count = z.object({ count: z.number(), unit: z.string().default('m') });

test('the system text comes first, and the other options pass through', async () => {
  const { text, requests } = answering('Hi');
  expect(await text('Hello', { system: 'Be brief.', maxTokens: 5, label: { file: 'a' } })).toBe('Hi');
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Hello' },
  ];
  expect(requests).toEqual([{ messages, maxTokens: 5, label: { file: 'a' } }]);
});

test('text that was cut is an error', async () => {
  await expect(answering({ text: 'Hi', finish: 'length' }).text('Hello')).rejects.toThrow(/cut off/);
});

test('an object is asked for by its input schema, and again with what was wrong', async () => {
  const { object, requests } = answering('{"count":"two"}', '{"count":2}');
  expect(await object(Count, 'How many?')).toEqual({ count: 2, unit: 'm' });
  expect(requests[0].schema).toBe(jsonSchemaOf(Count));
  expect(requests[0].schema.required).toEqual(['count']);
  expect(requests[1].messages.slice(1)).toEqual([
    { role: 'assistant', content: '{"count":"two"}' },
    { role: 'user', content: expect.stringContaining('count: Invalid input: expected number') },
  ]);
});

test('asking again is bounded in number and in size', async () => {
  const { object, requests } = answering('no '.repeat(1e5));
  await expect(object(Count, 'How many?', { attempts: 6 })).rejects.toThrow(/6 attempts.*no JSON/);
  expect(requests).toHaveLength(6);
  expect(JSON.stringify(requests[5]).length).toBeLessThan(5000);
});

test("a reader's own bug is not blamed on the model", async () => {
  const { read, requests } = answering('Hi');
  await expect(read((reply) => reply.missing.field, 'Hello')).rejects.toThrow(TypeError);
  expect(requests).toHaveLength(1);
});

test.each([0, 1.5, Number.NaN])('%d attempts are refused', async (attempts) => {
  await expect(answering('1').object(z.number(), 'n?', { attempts })).rejects.toThrow(/attempts must be/);
});
