import { expect } from 'vitest';
import { agent, debate } from '../../../src/index.ts';
import { getting, giving, swallowing } from '../model.ts';

const [pro, con, moderator] = ['Pro', 'Con', 'Moderator'].map((name) => agent({ name }));
const replies = {
  Moderator: [
    { finished: true, answer: 'Yes.' },
    { finished: false, answer: null },
  ],
};

export default {
  walks: [[debate({ debaters: [pro, con], moderator, maxRounds: 2 }), { input: { topic: 'Tea?' }, replies }]],
  laws: {
    'announce ends': ({ now }) => expect(now.messages).toMatchObject([{ content: 'Tea?' }]),
    'speak (replies|is interrupted)': ({ was, event }) => {
      expect(event.output.from).toBe(['Pro', 'Con'][was.index]);
      return event.output.from === 'Pro' ? 'speaking' : 'judging';
    },
    'judge says.*true': () => 'finished',
    'judge (says.*false|is interrupted)': ({ was }) => (was.round < 2 ? 'speaking' : 'outOfRounds'),
    'judge fails': () => 'judging',
  },
  ends: ({ output }) => output && expect(output.messages).toHaveLength(1 + 2 * output.rounds),
  breakages: {
    'announce loses the topic': giving('announce', (meeting) => ({ ...meeting, messages: [] })),
    'speak always asks the first debater': getting('speak', (turn) => ({ ...turn, index: 0 })),
    'judge never finishes': giving('judge', (reply) => ({ ...reply, data: { finished: false } })),
    'judge takes an interrupt for a verdict': swallowing('judge', { data: { finished: true } }),
  },
};
