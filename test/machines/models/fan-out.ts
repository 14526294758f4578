import { expect } from 'vitest';
import { fanOut } from '../../../src/index.ts';
import { actor } from '../../support.ts';
import { getting, giving } from '../model.ts';

const NAMES = ['A', 'B', 'C'];
const roles = NAMES.map((name) =>
  actor(name, ({ message, model }) => model.text('Answer.').then(() => message.content)),
);

export default {
  walks: ['fail', 'continue'].map((onFailure) => [fanOut({ roles, concurrency: 2, onFailure }), { input: 'Q' }]),
  laws: {
    '^$': ({ now }) => expect(now.started).toBe(2),
    '^ask': ({ name, now }) => {
      const failures = now.results.filter((result) => result?.error).length;
      if (name.endsWith('fails') && (now.onFailure === 'fail' || failures === 3)) return 'failed';
      expect(now.started).toBe(3);
      return now.results.every(Boolean) ? 'done' : 'asking';
    },
    'ask.* replies': ({ event }) =>
      expect(event.output).toMatchObject({ from: NAMES[event.actorId.at(-1)], content: 'Q' }),
  },
  ends: ({ output }) => output && expect(output.map(({ role }) => role)).toEqual(NAMES),
  breakages: {
    'ask always asks the first role': getting('ask', (input) => ({ ...input, index: 0 })),
    'ask drops the message': getting('ask', (input) => ({ ...input, message: '' })),
    'ask loses the text': giving('ask', (reply) => ({ ...reply, content: '' })),
  },
};
