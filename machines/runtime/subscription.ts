import { assign, fromCallback, setup } from 'xstate';
import { stub } from '../protocol.ts';

export type Stage = 'trigger' | 'turn' | 'callback';

export interface SubscriptionInput {
  /** Only a trigger that was given as a function can be opened again. */
  restartable: boolean;
  backoff: { initialMs: number; maxMs: number };
}

export const subscriptionMachine = setup({
  types: {
    input: {} as SubscriptionInput,
    context: {} as SubscriptionInput & { failures: number; draining: boolean },
    events: {} as { type: 'UNSUBSCRIBE' } | { type: 'DRAIN' },
  },
  actors: {
    trigger: fromCallback(() => {}),
    room: stub<void>(),
    pull: stub<{ done: boolean }>(),
    ask: stub<void>(),
    callback: stub<void>(),
    pause: stub<void, { ms: number }>(),
  },
  actions: {
    report: (_, _failure: { stage: Stage; error: unknown }) => {},
    countFailure: assign({ failures: ({ context }) => context.failures + 1 }),
  },
  guards: {
    isExhausted: (_, { done }: { done: boolean }) => done,
    isRestartable: ({ context }) => context.restartable,
    isDraining: ({ context }) => context.draining,
  },
}).createMachine({
  id: 'subscription',
  description: 'Takes one item at a time from a trigger to a role, and its reply to a callback.',
  context: ({ input }) => ({ ...input, failures: 0, draining: false }),
  initial: 'open',
  on: { UNSUBSCRIBE: '.unsubscribed', DRAIN: '.unsubscribed' },
  states: {
    open: {
      description: 'Holds the trigger. Leaving this state releases it.',
      invoke: { id: 'trigger', src: 'trigger' },
      initial: 'ready',
      states: {
        ready: {
          description: "Pulls nothing while the role's mailbox is full.",
          always: { guard: 'isDraining', target: '#subscription.unsubscribed' },
          invoke: { id: 'room', src: 'room', onDone: 'pulling' },
        },
        pulling: {
          description: 'Waits for the next item.',
          invoke: {
            id: 'pull',
            src: 'pull',
            onDone: [
              {
                guard: { type: 'isExhausted', params: ({ event }) => event.output },
                target: '#subscription.completed',
              },
              { target: 'working', actions: assign({ failures: 0 }) },
            ],
            onError: [
              {
                guard: 'isRestartable',
                target: '#subscription.backingOff',
                actions: [
                  { type: 'report', params: ({ event }) => ({ stage: 'trigger', error: event.error }) },
                  'countFailure',
                ],
              },
              {
                target: '#subscription.failed',
                actions: { type: 'report', params: ({ event }) => ({ stage: 'trigger', error: event.error }) },
              },
            ],
          },
        },
        working: {
          description: 'An item is under way. A failure here is reported, and ends nothing.',
          on: { DRAIN: { actions: assign({ draining: true }) } },
          initial: 'asking',
          states: {
            asking: {
              description: 'The role takes its turn.',
              invoke: {
                id: 'ask',
                src: 'ask',
                onDone: 'callingBack',
                onError: {
                  target: '#subscription.open.ready',
                  actions: { type: 'report', params: ({ event }) => ({ stage: 'turn', error: event.error }) },
                },
              },
            },
            callingBack: {
              description: 'The callback has the reply.',
              invoke: {
                id: 'callback',
                src: 'callback',
                onDone: '#subscription.open.ready',
                onError: {
                  target: '#subscription.open.ready',
                  actions: { type: 'report', params: ({ event }) => ({ stage: 'callback', error: event.error }) },
                },
              },
            },
          },
        },
      },
    },
    backingOff: {
      description: 'Waits to open the trigger again, twice as long after each failure in a row.',
      invoke: {
        id: 'pause',
        src: 'pause',
        input: ({ context: { backoff, failures } }) => ({
          ms: Math.min(backoff.initialMs * 2 ** (failures - 1), backoff.maxMs),
        }),
        onDone: 'open',
      },
    },
    completed: { description: 'The trigger has no more items.', type: 'final' },
    failed: { description: 'The trigger failed, and cannot be opened again.', type: 'final' },
    unsubscribed: { description: 'It was ended from outside.', type: 'final' },
  },
});
