import { enqueueActions, setup } from 'xstate';
import type { Message, MessageInput } from '../message.ts';
import { type Failure, stub } from '../protocol.ts';
import type { AskInput } from './sequence.ts';

export interface FanOutInput {
  message: MessageInput;
  /** Their names. */
  roles: readonly string[];
  concurrency: number;
  onFailure: 'fail' | 'continue';
}

/** One role's reply, or why it has none. */
export type FanOutResult<Reply = Message> =
  { role: string; reply: Reply; error?: undefined } | { role: string; reply?: undefined; error: Failure };

interface Context extends FanOutInput {
  started: number;
  ended: number;
  results: readonly (FanOutResult | undefined)[];
  /** The first. */
  failure?: Failure;
}

type Ended =
  | { type: `xstate.done.actor.ask.${number}`; actorId: string; output: Message }
  | { type: `xstate.error.actor.ask.${number}`; actorId: string; error: Partial<Failure> };

export const fanOutMachine = setup({
  types: {
    input: {} as FanOutInput,
    context: {} as Context,
    events: {} as Ended,
    output: {} as readonly FanOutResult[] | Failure,
  },
  actors: { ask: stub<Message, AskInput>() },
  actions: {
    askNext: enqueueActions(({ context: { started, message }, enqueue }) => {
      enqueue.spawnChild('ask', { id: `ask.${started}`, input: { index: started, message } });
      enqueue.assign({ started: started + 1 });
    }),
    keepResult: enqueueActions(({ context: { roles, results, ended, failure }, event, enqueue }) => {
      const index = Number(event.actorId.slice('ask.'.length));
      const role = roles[index] as string;
      const result: FanOutResult =
        'error' in event
          ? { role, error: { code: event.error.code ?? 'failed', message: event.error.message ?? 'It failed.' } }
          : { role, reply: event.output };
      const named = result.error && { ...result.error, message: `${role} failed: ${result.error.message}` };
      enqueue.stopChild(event.actorId);
      enqueue.assign({ results: results.with(index, result), ended: ended + 1, failure: failure ?? named });
    }),
  },
  guards: {
    canAskNext: ({ context: { started, ended, roles, concurrency } }) =>
      started < roles.length && started - ended < concurrency,
    stopsAtFailure: ({ context }) => context.onFailure === 'fail',
    allFailed: ({ context: { ended, results } }) => ended === results.length && results.every((one) => one?.error),
    allEnded: ({ context }) => context.ended === context.roles.length,
  },
}).createMachine({
  id: 'fanOut',
  description: 'Roles answer one message side by side, and none hears another.',
  context: ({ input }) => ({ ...input, started: 0, ended: 0, results: input.roles.map(() => undefined) }),
  initial: 'asking',
  states: {
    asking: {
      description: 'Asks the roles in order, as many at a time as the limit allows.',
      always: [
        { guard: 'canAskNext', actions: 'askNext' },
        { guard: 'allFailed', target: 'failed' },
        { guard: 'allEnded', target: 'done' },
      ],
      on: {
        'xstate.done.actor.ask.*': { actions: 'keepResult' },
        'xstate.error.actor.ask.*': [
          { guard: 'stopsAtFailure', target: 'failed', actions: 'keepResult' },
          { actions: 'keepResult' },
        ],
      },
    },
    done: {
      description: 'The output has a result for each role, in their order.',
      type: 'final',
      output: ({ context }) => context.results,
    },
    failed: {
      description: 'The turns that are left are cancelled. The output is the first failure.',
      type: 'final',
      tags: 'failure',
      output: ({ context }) => context.failure,
    },
  },
  output: ({ event }) => event.output as readonly FanOutResult[] | Failure,
});
