import fc from 'fast-check';
import { agent } from 'rolechart';
import { expect, test } from 'vitest';
import { untagged, untagging } from '../../../src/roles/agent/untag.ts';
import { never, settle, testSystem } from '../../support.ts';

test('however a reply is cut into pieces, what is streamed adds up to the reply', () => {
  const part = fc.constantFrom(
    '<speaker name="Bob">',
    '&lt;speaker name="Al" x>',
    '</speaker>',
    '&lt;/speaker>',
    '<spe',
    '<',
    '&',
    '\n',
    ' ',
    'Hi',
    '"',
    '>',
  );
  const property = fc.property(fc.array(part), fc.integer({ min: 1, max: 9 }), (parts, size) => {
    const text = parts.join('');
    const filter = untagging();
    const pieces = text.match(new RegExp(`.{1,${size}}`, 'gs')) ?? [];
    expect(pieces.map((piece) => filter(piece)).join('') + filter()).toBe(untagged(text));
  });
  fc.assert(property, { seed: 4, numRuns: 2000 });
});

test('plain text is not held back', () => {
  const filter = untagging();
  expect(['<b', '>Hi ', '<'].map((piece) => filter(piece))).toEqual(['<b', '>Hi ', '<']);
});

test('neither the events nor an interrupted reply have the tag, also after a retry', async () => {
  const call = (_request, { onText, onRetry }) => {
    onText('Lost');
    onRetry({ attempt: 1, delayMs: 0, error: { name: 'Error', message: 'Cut.' } });
    for (const piece of ['<speaker na', 'me="Bob">\nI ', 'agree', '\n</spea']) onText(piece);
    return never();
  };
  const system = testSystem({ model: { name: 'small', call } });
  const alice = system.spawn(agent({ name: 'Alice' }));
  const asked = alice.ask('Speak.');
  await settle();
  await alice.interrupt();
  expect((await asked).content).toBe('I agree');
  expect(system.eventsOf('model.text').map(({ offset, text }) => `${offset}:${text}`)).toEqual([
    '0:Lost',
    '0:I',
    '1: agree',
  ]);
});
