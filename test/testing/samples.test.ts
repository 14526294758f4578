import { expect, test } from 'vitest';
import { z } from 'zod';
import { jsonSchemaOf } from '../../src/runtime/base/validate.ts';
import { samplesOf } from '../../src/testing/samples.ts';

const samples = (schema) => samplesOf(jsonSchemaOf(schema));
const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
  get left() {
    return Tree.optional();
  },
});

test.each([
  [z.boolean(), [true, false]],
  [z.enum(['a', 'b']).nullable(), ['a', 'b', null]],
  [z.int().min(1).max(5), [5, 1]],
  [z.int(), [1]],
  [z.array(z.literal(7)), [[], [7]]],
  [
    z.object({ a: z.boolean(), b: z.literal('x') }),
    [
      { a: true, b: 'x' },
      { a: false, b: 'x' },
    ],
  ],
])('the samples have what a chart may branch on: %#', (schema, expected) => expect(samples(schema)).toEqual(expected));

test.each([
  z.string().min(10).max(12),
  z.object({ at: z.iso.datetime(), mail: z.email(), id: z.uuid(), link: z.url() }),
  z.number().gt(0).lt(1),
  z.tuple([z.boolean(), z.string()]),
  z.array(z.string()).min(2),
  z.record(z.string(), z.number()),
  z.discriminatedUnion('kind', [z.object({ kind: z.literal('a') }), z.object({ kind: z.literal('b'), n: z.int() })]),
  Tree,
])('every sample fits its schema: %#', (schema) => {
  expect(samples(schema).length).toBeGreaterThan(0);
  for (const sample of samples(schema)) schema.parse(sample);
});

test('many fields give few samples, and each value is in one', () => {
  const wide = samples(z.object(Object.fromEntries(Array.from({ length: 40 }, (_, n) => [`f${n}`, z.boolean()]))));
  expect(wide.map(({ f39 }) => f39)).toEqual([true, false]);
});
