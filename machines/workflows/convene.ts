import { setup } from 'xstate';

/** The facts about one hub, since the input was broadcast in it. */
export type HubEvent =
  | { type: 'BROADCAST'; woke: number; finish: boolean }
  | { type: 'TURN_ENDED'; finish: boolean }
  /** Every reply so far has reached the roles that it wakes. `busy` is how many have a turn, queued or under way. */
  | { type: 'DELIVERED'; busy: number };

/** What the team's chart invokes. It is no part of the journal: a resume tells it the facts again. */
export const conveneMachine = setup({
  types: { events: {} as HubEvent },
  guards: {
    wokeNobody: ({ event }) => event.type === 'BROADCAST' && event.woke === 0,
    roleFinished: ({ event }) => event.type !== 'DELIVERED' && event.finish,
    allAreIdle: ({ event }) => event.type === 'DELIVERED' && event.busy === 0,
  },
}).createMachine({
  id: 'convene',
  description: "Decides when a team's work in its hub is over.",
  initial: 'broadcasting',
  states: {
    broadcasting: {
      description: 'The input goes to every role that it is for.',
      on: {
        BROADCAST: [
          { guard: 'wokeNobody', target: 'unheard' },
          { guard: 'roleFinished', target: 'finished' },
          { target: 'working' },
        ],
      },
    },
    working: {
      description: 'The roles wake each other by cause.',
      on: {
        TURN_ENDED: { guard: 'roleFinished', target: 'finished' },
        DELIVERED: { guard: 'allAreIdle', target: 'idle' },
      },
    },
    unheard: { description: 'No role is on the cause of the input.', type: 'final' },
    finished: { description: 'A role replied with `finish`. The turns that are left are cancelled.', type: 'final' },
    idle: { description: 'Nobody has anything left to do.', type: 'final' },
  },
});
