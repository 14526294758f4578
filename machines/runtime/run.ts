import { setup } from 'xstate';

export type RunPhase = 'claimed' | 'replaying' | 'active' | 'draining' | 'suspended' | 'ended';

export type RunEvent =
  | { type: 'START' | 'REPLAYED' }
  /** All of it only waits: for a person, a timer, a caller, or an effect that the drain holds back. */
  | { type: 'PARKED' }
  /** The system begins to stop, with time to spare or with none. */
  | { type: 'DRAIN' | 'STOP' }
  /** This process cannot continue it. */
  | { type: 'FAULT' }
  | { type: 'END' };

export const runMachine = setup({
  types: { input: {} as { durable: boolean }, context: {} as { durable: boolean }, events: {} as RunEvent },
  guards: { isStored: ({ context }) => context.durable },
}).createMachine({
  id: 'run',
  description: 'A run or a conversation, for as long as one process drives it.',
  context: ({ input }) => input,
  initial: 'claimed',
  on: {
    END: '.ended',
    FAULT: '.suspended',
    STOP: [{ guard: 'isStored', target: '.suspended' }, { target: '.ended' }],
  },
  states: {
    claimed: { description: 'This process has its lease and its journal.', on: { START: 'replaying' } },
    replaying: {
      description: 'Its charts and its code come back to where the journal ends.',
      on: { REPLAYED: 'active', DRAIN: { guard: 'isStored', target: 'suspended' } },
    },
    active: {
      description: 'It takes commands, and starts effects.',
      on: { PARKED: { guard: 'isStored', target: 'suspended' }, DRAIN: { guard: 'isStored', target: 'draining' } },
    },
    draining: { description: 'Effects under way finish, and no new one starts.', on: { PARKED: 'suspended' } },
    suspended: { description: 'It is stored as it stands, and any process can go on with it.', type: 'final' },
    ended: { description: 'It is done, has failed or was cancelled.', type: 'final' },
  },
});
