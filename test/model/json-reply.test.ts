import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readJson } from '../../src/model/json-reply.ts';
import cases from '../cases/json-replies.json' with { type: 'json' };

const REASONS = { truncated: /cut off/, 'no json': /no JSON/, schema: /does not fit/, ambiguous: /ambiguous/ };
const Verdict = z.object({ finished: z.boolean(), answer: z.string().nullable() });
const read = (schema, text) => readJson(schema, { text, finish: 'stop' }).value;

test.each(cases)('$id: $why', ({ reply, expect: expected }) => {
  if (expected.reject) expect(() => read(Verdict, reply)).toThrow(REASONS[expected.reject]);
  else expect(read(Verdict, reply)).toEqual(expected.value);
});

test.each([
  ['{finished: true, /* sure */ answer: "a" // done\n}', 'a'],
  ['{"finished": true, "answer": "a\nb",}', 'a\nb'],
  [`{'finished': True, 'answer': 'it\\'s "None", ]'}`, `it's "None", ]`],
  [`It's in [0, 1), see [1] and {name}: {"finished": true, "answer": "a"}`, 'a'],
  ['{"finished": true, "answer": "a"} So: {"answer": "a", "finished": true}', 'a'],
])('%j is read without loss', (reply, answer) => {
  expect(read(Verdict, reply)).toEqual({ finished: true, answer });
});

test.each([
  '{"finished": true, "answer": }',
  '{"finished": true, "answer": unsure}',
  '{"finished": true, "answer": "C:\\dir"}',
  '{"finished": true, "answer": "a", ...}',
  '{"draft": {"finished": true, "answer": "a"}, oops}',
  '{"finished": true, "answer": "a"} No: {"finished": true, "answer": "b',
  '[{"finished": true, "answer": "a"},',
  '<think>{"finished": true, "answer": "a"}',
])('%j could only be read by guessing, and is refused', (reply) => {
  expect(() => read(Verdict, reply)).toThrow(expect.objectContaining({ code: 'invalid_output' }));
});

test('a reply that the token limit cut is refused even if it parses', () => {
  expect(() => readJson(z.number(), { text: '12', finish: 'length' })).toThrow(/token limit/);
});

test('the root may be any kind of value', () => {
  expect(read(z.array(z.number()), 'These: [1, 2,]')).toEqual([1, 2]);
  expect(read(z.enum(['yes', 'no']), '```json\n"yes"\n```')).toBe('yes');
  expect(read(z.boolean(), 'False')).toBe(false);
  expect(() => read(z.string(), 'I cannot help with that.')).toThrow(/no JSON/);
});

test('an aside that passes does not stand in for an answer that fails', () => {
  expect(() => read(z.array(z.number()), 'As in [1]: [1, "two", 3]')).toThrow(/\[1\]: Invalid input/);
});

test('raw is what the model wrote, and value what the schema made of it', () => {
  const schema = z.object({ n: z.string().transform(Number) });
  expect(readJson(schema, { text: '{"n":"1"}', finish: 'stop' })).toEqual({ raw: { n: '1' }, value: { n: 1 } });
});

test('nesting past the limit is refused', () => {
  expect(() => read(z.json(), '['.repeat(1e5) + ']'.repeat(1e5))).toThrow(/nested/);
});

test('valid JSON is never changed, and no prefix of an object is accepted', () => {
  fc.assert(
    fc.property(fc.jsonValue(), fc.nat(), (value, cut) => {
      expect(JSON.stringify(read(z.unknown(), JSON.stringify(value, null, 1)))).toBe(JSON.stringify(value));
      const text = JSON.stringify({ value });
      expect(() => read(z.unknown(), text.slice(0, cut % text.length))).toThrow(/cut off|no JSON/);
    }),
    { seed: 1, numRuns: 500 },
  );
});
