import { expect } from 'vitest';
import { runMachine } from '../../../machines/runtime/run.ts';

const events = ['START', 'REPLAYED', 'PARKED', 'DRAIN', 'STOP', 'FAULT', 'END'].map((type) => ({ type }));

export default {
  walks: [[runMachine, { inputs: [{ durable: true }, { durable: false }], events }]],
  laws: {
    // Stopping a system loses no stored work, and leaves nobody waiting for work that is only in memory.
    '^STOP': ({ now }) => (now.durable ? 'suspended' : 'ended'),
    // Work that is only in memory would be lost if it were suspended, or held back by a drain.
    '^(PARKED|DRAIN)': ({ now, state, from }) => {
      if (now.durable) expect(['suspended', 'draining']).toContain(state);
      else expect(state).toBe(from);
    },
    // Another process, or other code, may do better.
    '^FAULT': () => 'suspended',
    '^END': () => 'ended',
  },
  breakages: {},
};
