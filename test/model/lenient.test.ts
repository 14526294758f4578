import fc from 'fast-check';
import { agent, memoryStore, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { roundedIn } from '../../src/runtime/base/json.ts';
import { jsonSchemaOf, parseLeniently } from '../../src/runtime/base/json-schema.ts';
import { partialJson } from '../../src/runtime/base/partial-json.ts';
import { alice, calling } from '../roles/agent/support.ts';
import { testSystem } from '../support.ts';

const tags = z.array(z.string());
const limit = z.number().optional();
const day = new Date('2026-03-04T00:00:00Z');

test.each([
  [z.object({ limit }), { limit: null }, {}],
  [z.object({ limit: limit.default(5) }), { limit: null }, { limit: 5 }],
  [z.object({ limit: limit.nullable(), tags }), { limit: null, tags: '["a"]' }, { limit: null, tags: ['a'] }],
  [z.object({ mode: z.enum(['a']).optional() }), { mode: null }, {}],
  [
    z.object({ rows: z.array(z.object({ limit, tags })) }),
    { rows: '[{"limit":null,"tags":"[]"}]' },
    { rows: [{ tags: [] }] },
  ],
  [z.union([z.object({ a: z.string() }), z.object({ tags })]), { tags: '["a"]' }, { tags: ['a'] }],
  [z.object({ text: z.string(), limit }), { text: '["a"]', limit: null }, { text: '["a"]' }],
  [z.array(z.date()), ['2026-03-04', '2026-03-04T01:00:00+01:00'], [day, day]],
  [z.array(z.bigint()), ['12345678901234567890', 3], [12345678901234567890n, 3n]],
])('slip %# is mended', (schema, given, value) => {
  expect(parseLeniently(schema, given).result.data).toEqual(value);
});

test.each([
  [z.object({ a: z.number() }), { a: null }],
  [z.array(limit), [null]],
  [z.record(z.string(), z.number()), { a: null }],
  [tags, 'a'],
  [tags, '["a"'],
  [z.array(z.number()), '[12345678901234567890]'],
  [z.int(), 1.5],
  [z.date(), '2026-02-30'],
  [z.date(), '2026-03-04T10:00:00'],
  [z.bigint(), 1e21],
])('value %# is refused, since mending it would lose something', (schema, given) => {
  expect(parseLeniently(schema, given)).toMatchObject({ result: { success: false }, json: given });
});

test('a number that would change is found, and no other', () => {
  const changed = ['9007199254740993', '[1,-12345678901234567890]', '0.12345678901234567891', '1e-999', '1e999'];
  expect(changed.filter((json) => !roundedIn(json))).toEqual([]);
  const kept = ['0', '-0.0', '19.90', '1000000000000000000', '0.10000000000000001', '6.02e23', '"9007199254740993"'];
  expect(kept.filter((json) => roundedIn(json) ?? roundedIn(json, { reprinted: true }))).toEqual([]);
  expect(roundedIn('12345678901234567000', { reprinted: true })).toContain('would be rounded');
});

test('a tool gets a date, and an approval shows the arguments that will run', async () => {
  const input = z.object({ day: z.date(), tags, limit });
  const seen = [];
  const plan = tool({ name: 'plan', input, needsApproval: true, run: (given) => seen.push(given) });
  const { system, alice: speaker } = alice(
    [calling(['plan', { day: '2026-03-04', tags: '["a"]', limit: null }]), 'ok'],
    { tools: [plan] },
  );
  system.events$.subscribe(({ wait }) => wait && queueMicrotask(() => speaker.answer(wait.id, true)));
  await speaker.ask('Plan.');
  expect(jsonSchemaOf(input).properties.day).toEqual({ type: 'string', format: 'date-time' });
  expect(seen).toEqual([{ day, tags: ['a'] }]);
  expect(system.eventsOf('wait.opened')[0].wait.data.arguments).toEqual({ day: '2026-03-04', tags: ['a'] });
});

test('a stored reply keeps a date as text, and its asker gets a Date', async () => {
  const system = testSystem({ model: scripted([{ day: '2026-03-04', limit: null }]), store: memoryStore() });
  const chat = system.open(agent({ name: 'A' }), 'c');
  expect((await chat.ask('When?', { output: z.object({ day: z.date(), limit }) })).data).toEqual({ day });
  expect((await chat.memory()).at(-1).data).toEqual({ day: '2026-03-04' });
});

test('a type that no JSON can fill gives one warning', async () => {
  const odd = tool({ name: 'odd', input: z.object({ seen: z.map(z.string(), z.number()) }), run() {} });
  const { system, alice: speaker } = alice(['One.', 'Two.'], { tools: [odd] });
  for (const text of ['A', 'B']) await speaker.ask(text);
  expect(system.eventsOf('warning').map(({ text }) => text)).toEqual([
    expect.stringMatching(/the tool odd.*seen \(map\)/),
  ]);
});

test('a turn with an output streams its object as it grows', async () => {
  const pieces = ['```json\n{"ti', 'tle":"A \\', '"b', '","n":1', '2,"tags":["x', '"]}\n```'];
  const { alice: speaker } = alice((_, { stream }) => pieces.map(stream) && pieces.join(''));
  const objects = [];
  await speaker
    .stream('Go.', { output: z.looseObject({}) })
    .forEach(({ type, object }) => void (type === 'model.text' && objects.push(object)));
  const whole = { title: 'A "b', n: 12, tags: ['x'] };
  expect(objects).toEqual([{}, { title: 'A ' }, { title: 'A "b' }, { title: 'A "b' }, whole, whole]);
});

test('every start of a JSON text can be read, and says nothing that the whole does not', () => {
  const isStartOf = (part, whole) => {
    if (typeof part === 'string') return whole.startsWith(part);
    if (typeof part !== 'object' || part === null) return part === whole;
    return Object.keys(part).every((key) => isStartOf(part[key], whole[key]));
  };
  const property = fc.property(fc.array(fc.jsonValue({ stringUnit: 'binary' }), { maxLength: 3 }), (value) => {
    const text = JSON.stringify(value, null, 1);
    const whole = JSON.parse(text);
    for (let end = 1; end < text.length; end += 1 + (text.length >> 7)) {
      expect(isStartOf(partialJson(text.slice(0, end)), whole), text.slice(0, end)).toBe(true);
    }
    expect(partialJson(text)).toEqual(whole);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
