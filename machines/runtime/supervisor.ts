import { assign, fromCallback, sendTo, setup } from 'xstate';
import { stub } from '../protocol.ts';

export type Strategy = 'one-for-one' | 'one-for-all' | 'rest-for-one';

export interface Crash {
  type: 'CRASHED';
  child: string;
  /** This child's crashes within its period, this one included. */
  crashes: number;
  restart: boolean;
  maxRestarts: number;
  backoff: { initialMs: number; maxMs: number };
}

export type SupervisorEvent =
  { type: 'SPAWN'; child: string } | { type: 'CANCEL'; child: string } | Crash | { type: 'STOP'; drainMs: number };

/** What the supervisor has its `children` actor do. */
export type Order =
  | { type: 'START' | 'REMOVE' | 'RETIRE' | 'ESCALATE'; child: string }
  | { type: 'RESTART'; child: string; with: 'nobody' | 'younger' | 'all'; delayMs: number };

const restartOrder = ({ child, crashes, backoff }: Crash, others: 'nobody' | 'younger' | 'all'): Order => ({
  type: 'RESTART',
  child,
  with: others,
  delayMs: Math.min(backoff.initialMs * 2 ** (crashes - 1), backoff.maxMs),
});

export const supervisorMachine = setup({
  types: {
    input: {} as { strategy: Strategy },
    context: {} as { strategy: Strategy; drainMs: number },
    events: {} as SupervisorEvent,
  },
  actors: {
    // One actor is the parent of them all, because XState's own spawn copies every child each time.
    children: fromCallback<Order>(() => {}),
    drain: stub<void>(),
  },
  actions: {
    order: sendTo('children', (_, order: Order) => order),
  },
  guards: {
    isNeverRestarted: (_, { restart }: Crash) => !restart,
    isPastItsLimit: (_, { crashes, maxRestarts }: Crash) => crashes > maxRestarts,
    isOneForAll: ({ context }) => context.strategy === 'one-for-all',
    isRestForOne: ({ context }) => context.strategy === 'rest-for-one',
    hasTimeToDrain: ({ event }) => event.type === 'STOP' && event.drainMs > 0,
  },
  delays: {
    drainTime: ({ context }) => context.drainMs,
  },
}).createMachine({
  id: 'supervisor',
  description: 'Spawns, monitors, restarts and cancels its children.',
  context: ({ input }) => ({ strategy: input.strategy, drainMs: 0 }),
  initial: 'supervising',
  states: {
    supervising: {
      description: 'Its children live as long as this state. Leaving it stops them, the youngest first.',
      invoke: { id: 'children', src: 'children' },
      on: {
        SPAWN: { actions: { type: 'order', params: ({ event }) => ({ type: 'START', child: event.child }) } },
        CANCEL: { actions: { type: 'order', params: ({ event }) => ({ type: 'REMOVE', child: event.child }) } },
        CRASHED: [
          {
            guard: { type: 'isNeverRestarted', params: ({ event }) => event },
            actions: { type: 'order', params: ({ event }) => ({ type: 'RETIRE', child: event.child }) },
          },
          {
            guard: { type: 'isPastItsLimit', params: ({ event }) => event },
            actions: { type: 'order', params: ({ event }) => ({ type: 'ESCALATE', child: event.child }) },
          },
          { guard: 'isOneForAll', actions: { type: 'order', params: ({ event }) => restartOrder(event, 'all') } },
          { guard: 'isRestForOne', actions: { type: 'order', params: ({ event }) => restartOrder(event, 'younger') } },
          { actions: { type: 'order', params: ({ event }) => restartOrder(event, 'nobody') } },
        ],
      },
      initial: 'running',
      states: {
        running: {
          description: 'Its children take work.',
          on: {
            STOP: [
              {
                guard: 'hasTimeToDrain',
                target: 'draining',
                actions: assign({ drainMs: ({ event }) => event.drainMs }),
              },
              { target: '#supervisor.stopped' },
            ],
          },
        },
        draining: {
          description: 'Its children finish the work that they have, for as long as the time to drain lasts.',
          invoke: { id: 'drain', src: 'drain', onDone: '#supervisor.stopped' },
          after: { drainTime: '#supervisor.stopped' },
          on: { STOP: '#supervisor.stopped' },
        },
      },
    },
    stopped: { description: 'No child is left.', type: 'final' },
  },
});
