import { expect } from 'vitest';
import { z } from 'zod';
import { agent, ModelError, tool } from '../../../src/index.ts';
import { getting, giving, swallowing, turnsIn } from '../model.ts';

const look = tool({ name: 'look', description: 'Looks.', input: z.object({}), run: () => 'seen' });
const call = { toolCalls: [{ id: 'c', name: 'look', arguments: {} }] };
const tooLong = new ModelError('context_length', 'The prompt is too long.');
const badArguments = new ModelError('bad_tool_arguments', 'The arguments are not JSON.');

const outcomes = {
  think: {
    answers: { reply: 'Hello.', output: { type: 'reply', reply: { content: 'Hello.' } } },
    'calls a tool': {
      when: ({ capped }) => !capped,
      reply: call,
      output: { type: 'calls', round: { text: '', calls: call.toolCalls } },
    },
    'makes a mistake': { reply: badArguments, output: { type: 'mistake', mistake: { text: '', problem: 'Bad.' } } },
    'is over its window': { output: { type: 'overflow' } },
    'is refused as too long': { reply: tooLong, error: tooLong },
  },
  fit: {
    'drops lines': { output: { recap: { before: 0, seen: 0, summary: '' } } },
    'can drop nothing': { when: ({ recap }) => !recap, real: true, output: {} },
    'is refused as too long': { error: tooLong },
  },
};

export default {
  walks: [[agent({ name: 'Alice', tools: [look], maxRounds: 2 }), { input: 'Hi.', outcomes, maxVisits: 10 }]],
  laws: {
    'think answers': ({ events }) =>
      expect(turnsIn(events, 'replied')).toMatchObject([{ reply: { content: 'Hello.' } }]),
    'think calls a tool': () => 'acting',
    'act runs the tools': ({ events }) =>
      expect(events.filter(({ type }) => type === 'tool.ended')).toMatchObject([{ result: 'seen' }]),
    'fit drops lines': () => 'thinking',
    'fails|can drop nothing': ({ events }) => expect(turnsIn(events, 'failed')).toHaveLength(1),
    'an interrupt': ({ events }) => expect(turnsIn(events, 'interrupted')).toHaveLength(1),
  },
  ends({ steps, error }) {
    const since = (pattern) => steps.slice(steps.findLastIndex(({ name }) => pattern.test(name)) + 1);
    const count = (pattern, among = steps) => among.filter(({ name }) => pattern.test(name)).length;
    const last = steps.at(-1).name;
    // What a user pays for: three unusable replies, two rounds of tools, and five prompts that are too long in a row.
    expect(count(/makes a mistake/)).toBeLessThanOrEqual(3);
    expect(count(/runs the tools/)).toBeLessThanOrEqual(2);
    expect(count(/too long/, since(/drops lines/))).toBeLessThanOrEqual(5);
    // And the turn is not given up sooner than that.
    if (error && /makes a mistake/.test(last)) expect(count(/makes a mistake/)).toBe(3);
    if (error && /too long/.test(last)) expect(count(/too long/, since(/drops lines/))).toBe(5);
    if (error) expect(last).not.toMatch(/over its window/);
    // Tools are taken away after the last round, and no earlier.
    const withoutTools = steps.findIndex(({ context }) => context.capped);
    if (count(/runs the tools/) === 2 || withoutTools >= 0) {
      expect(count(/runs the tools/, steps.slice(0, withoutTools + 1))).toBe(2);
    }
  },
  breakages: {
    'think takes tool calls for an answer': giving('think', (thought) => ({
      reply: { content: '' },
      ...thought,
      type: 'reply',
    })),
    'think hides that the prompt was refused': swallowing('think', { type: 'overflow' }),
    'act runs no tool': getting('act', (round) => ({ ...round, calls: [] })),
    'act forgets the limit on rounds': giving('act', () => ({ maxRounds: 100 })),
    'fit claims to have dropped lines': giving('fit', () => ({ recap: { before: 0, seen: 0, summary: '' } })),
  },
};
