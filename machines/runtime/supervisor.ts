import { assign, fromCallback, setup } from 'xstate';
import { stub } from '../protocol.ts';

export type Strategy = 'one-for-one' | 'one-for-all' | 'rest-for-one';

export interface RestartPolicy {
  readonly restart: boolean;
  readonly maxRestarts: number;
  readonly periodMs: number;
  readonly backoff: { readonly initialMs: number; readonly maxMs: number };
}

/** It brings the facts along. In the context they would be copied at each step, for all children. */
export interface Crash extends RestartPolicy {
  readonly type: 'CRASHED';
  readonly child: string;
  readonly at: number;
  /** The `crashes` of this child's last `RESTART`. */
  readonly earlier: readonly number[];
  /** All that can be restarted, this one included, the oldest first. */
  readonly family: () => readonly string[];
}

export type SupervisorEvent = { type: 'SPAWN' | 'CANCEL'; child: string } | Crash | { type: 'STOP'; drainMs: number };

/** What the supervisor has done to its children. */
export type Order =
  | { type: 'START' | 'REMOVE'; child: string }
  | { type: 'GIVE_UP'; child: string; why: string; escalate: boolean }
  /** Takes the `group` down, the youngest first, and starts it again after the delay. */
  | { type: 'RESTART'; child: string; group: readonly string[]; delayMs: number; crashes: readonly number[] };

/** The times of those that count against the limit. */
const recentCrashes = ({ earlier, at, periodMs }: Crash): number[] => [
  ...earlier.filter((time) => at - time < periodMs),
  at,
];

function restart(crash: Crash, group: readonly string[]): Order {
  const { initialMs, maxMs } = crash.backoff;
  const crashes = recentCrashes(crash);
  const delayMs = Math.min(initialMs * 2 ** (crashes.length - 1), maxMs);
  return { type: 'RESTART', child: crash.child, group, delayMs, crashes };
}

const giveUp = ({ child }: Crash, why: string, escalate: boolean): Order => ({ type: 'GIVE_UP', child, why, escalate });

const itAndYounger = ({ child }: Crash, family: readonly string[]): string[] => family.slice(family.indexOf(child));

export const supervisorMachine = setup({
  types: {
    input: {} as { strategy: Strategy },
    context: {} as { strategy: Strategy; drainMs: number },
    events: {} as SupervisorEvent,
  },
  actors: {
    // One actor is the parent of them all, because XState's own spawn copies every child each time.
    children: fromCallback(() => {}),
    drain: stub<void>(),
  },
  actions: { order: (_, _order: Order) => {} },
  guards: {
    isNeverRestarted: (_, { restart }: Crash) => !restart,
    isPastItsLimit: (_, crash: Crash) => recentCrashes(crash).length > crash.maxRestarts,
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
            actions: { type: 'order', params: ({ event }) => giveUp(event, 'since it is not restarted', false) },
          },
          {
            guard: { type: 'isPastItsLimit', params: ({ event }) => event },
            actions: {
              type: 'order',
              params: ({ event }) => giveUp(event, `after ${recentCrashes(event).length} crashes`, true),
            },
          },
          { guard: 'isOneForAll', actions: { type: 'order', params: ({ event }) => restart(event, event.family()) } },
          {
            guard: 'isRestForOne',
            actions: { type: 'order', params: ({ event }) => restart(event, itAndYounger(event, event.family())) },
          },
          { actions: { type: 'order', params: ({ event }) => restart(event, [event.child]) } },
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
