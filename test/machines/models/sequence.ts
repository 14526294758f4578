import { expect } from 'vitest';
import { sequence } from '../../../src/index.ts';
import { actor } from '../../support.ts';
import { getting, giving } from '../model.ts';

const NAMES = ['A', 'B', 'C'];
const passingOn = (name) =>
  actor(name, ({ message, model }) => model.text('Go on.').then(() => message.content + name));

export default {
  walks: [[sequence({ roles: NAMES.map(passingOn) }), { input: '>' }]],
  laws: {
    'ask (replies|is interrupted)': ({ was, event }) => {
      expect(event.output.from).toBe(NAMES[was.messages.length]);
      return was.messages.length === 2 ? 'done' : 'asking';
    },
    'ask replies': ({ was, event: { output } }) =>
      expect(output.content).toBe((was.messages.at(-1)?.content ?? '>') + output.from),
  },
  breakages: {
    'ask always asks the first role': getting('ask', (input) => ({ ...input, index: 0 })),
    "ask passes on the input, not the last role's reply": getting('ask', (input) => ({ ...input, message: '>' })),
    'ask loses the text': giving('ask', (reply) => ({ ...reply, content: '' })),
  },
};
