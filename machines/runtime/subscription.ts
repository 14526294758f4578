import { and, assign, enqueueActions, fromCallback, not, setup } from 'xstate';
import { stub } from '../protocol.ts';

export type Stage = 'trigger' | 'turn' | 'callback';

export interface SubscriptionInput {
  /** Only a trigger that was given as a function can be opened again. */
  restartable: boolean;
  backoff: { initialMs: number; maxMs: number };
  /** How many items may be under way, each from its pull to the end of its callback. */
  concurrency: number;
}

interface Context extends SubscriptionInput {
  /** Of the trigger, in a row. */
  failures: number;
  /** The number of the next item. */
  pulled: number;
  running: number;
  draining: boolean;
}

type Ended =
  | { type: `xstate.done.actor.${'ask' | 'callback'}.${number}`; actorId: string }
  | { type: `xstate.error.actor.${'ask' | 'callback'}.${number}`; actorId: string; error: unknown };

export const subscriptionMachine = setup({
  types: {
    input: {} as SubscriptionInput,
    context: {} as Context,
    events: {} as { type: 'UNSUBSCRIBE' } | { type: 'DRAIN' } | Ended,
  },
  actors: {
    trigger: fromCallback(() => {}),
    room: stub<void>(),
    pull: stub<{ done: boolean }, { item: number }>(),
    ask: stub<void, { item: number }>(),
    callback: stub<void, { item: number }>(),
    pause: stub<void, { ms: number }>(),
  },
  actions: {
    report: (_, _failure: { stage: Stage; error: unknown }) => {},
    countFailure: assign({ failures: ({ context }) => context.failures + 1 }),
    ask: enqueueActions(({ context: { pulled, running }, enqueue }) => {
      enqueue.spawnChild('ask', { id: `ask.${pulled}`, input: { item: pulled } });
      enqueue.assign({ pulled: pulled + 1, running: running + 1, failures: 0 });
    }),
    callBack: enqueueActions(({ event, enqueue }) => {
      const { actorId } = event as Ended;
      const item = Number(actorId.slice('ask.'.length));
      enqueue.stopChild(actorId);
      enqueue.spawnChild('callback', { id: `callback.${item}`, input: { item } });
    }),
    endItem: enqueueActions(({ context, event, enqueue }) => {
      enqueue.stopChild((event as Ended).actorId);
      enqueue.assign({ running: context.running - 1 });
    }),
  },
  guards: {
    isExhausted: (_, { done }: { done: boolean }) => done,
    isRestartable: ({ context }) => context.restartable,
    mayPull: ({ context }) => context.running < context.concurrency && !context.draining,
    isIdle: ({ context }) => context.running === 0,
    isDraining: ({ context }) => context.draining,
  },
}).createMachine({
  id: 'subscription',
  description: 'Takes items from a trigger to a role, and each reply to a callback. An item that fails ends nothing.',
  context: ({ input }) => ({ ...input, failures: 0, pulled: 0, running: 0, draining: false }),
  initial: 'open',
  always: { guard: and(['isDraining', 'isIdle']), target: '.unsubscribed' },
  on: {
    UNSUBSCRIBE: '.unsubscribed',
    DRAIN: { actions: assign({ draining: true }) },
    'xstate.done.actor.ask.*': { actions: 'callBack' },
    'xstate.error.actor.ask.*': {
      actions: [{ type: 'report', params: ({ event }) => ({ stage: 'turn', error: event.error }) }, 'endItem'],
    },
    'xstate.done.actor.callback.*': { actions: 'endItem' },
    'xstate.error.actor.callback.*': {
      actions: [{ type: 'report', params: ({ event }) => ({ stage: 'callback', error: event.error }) }, 'endItem'],
    },
  },
  states: {
    open: {
      description: 'Holds the trigger. Leaving this state releases it.',
      invoke: { id: 'trigger', src: 'trigger' },
      initial: 'taking',
      states: {
        taking: {
          description: 'There is room for another item.',
          always: { guard: not('mayPull'), target: 'working' },
          initial: 'ready',
          states: {
            ready: {
              description: "Pulls nothing while the role's mailbox is full.",
              invoke: { id: 'room', src: 'room', onDone: 'pulling' },
            },
            pulling: {
              description: 'Waits for the next item.',
              invoke: {
                id: 'pull',
                src: 'pull',
                input: ({ context }) => ({ item: context.pulled }),
                onDone: [
                  {
                    guard: { type: 'isExhausted', params: ({ event }) => event.output },
                    target: '#subscription.completing',
                  },
                  { target: 'ready', actions: 'ask' },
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
                    target: '#subscription.failing',
                    actions: { type: 'report', params: ({ event }) => ({ stage: 'trigger', error: event.error }) },
                  },
                ],
              },
            },
          },
        },
        working: {
          description: 'As many items are under way as may be, or the last ones before a stop.',
          always: { guard: 'mayPull', target: 'taking' },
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
    completing: { description: 'The last items are under way.', always: { guard: 'isIdle', target: 'completed' } },
    failing: { description: 'Items from before are under way.', always: { guard: 'isIdle', target: 'failed' } },
    completed: { description: 'The trigger has no more items.', type: 'final' },
    failed: { description: 'The trigger failed, and cannot be opened again.', type: 'final' },
    unsubscribed: { description: 'It was ended from outside.', type: 'final' },
  },
});
