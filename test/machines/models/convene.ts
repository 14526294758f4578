import { expect } from 'vitest';
import { conveneMachine } from '../../../machines/workflows/convene.ts';

const events = [
  ...[0, 1].map((woke) => ({ type: 'BROADCAST', woke, finish: false })),
  { type: 'BROADCAST', woke: 1, finish: true },
  ...[true, false].map((finish) => ({ type: 'TURN_ENDED', finish })),
  ...[0, 1].map((busy) => ({ type: 'DELIVERED', busy })),
];

export default {
  walks: [[conveneMachine, { events }]],
  laws: {
    '^(BROADCAST|TURN_ENDED|DELIVERED)': ({ event, state }) => {
      // Work that nobody did never looks like work that is done.
      if (event.woke === 0) expect(state).toBe('unheard');
      // No role's work is cut short unless a role has asked for that.
      else if (!event.finish && event.busy !== 0) expect(state).toBe('working');
      else expect(state).toBe(event.finish ? 'finished' : 'idle');
    },
  },
  breakages: {},
};
