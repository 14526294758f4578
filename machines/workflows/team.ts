import { assign, setup } from 'xstate';
import type { Message, MessageInput } from '../message.ts';
import { type Failure, stub } from '../protocol.ts';

export interface TeamOutput {
  /** `idle`: nobody had anything left to do. `finished`: a role replied with `finish`. */
  reason: 'idle' | 'finished';
  last: Message;
  /** All that was published in the hub, from the input on. */
  messages: readonly Message[];
}

/** How a round of work in a hub came to an end. `unheard` means that its message woke nobody. */
export type Meeting = Omit<TeamOutput, 'reason'> & { reason: TeamOutput['reason'] | 'unheard' };

/** `Meeting` is its released name. */
export type TeamResult = Meeting;

export const teamMachine = setup({
  types: {
    input: {} as MessageInput,
    context: {} as { message: MessageInput; result?: TeamOutput | Failure },
    output: {} as TeamOutput | Failure,
  },
  actors: { convene: stub<TeamResult, MessageInput>() },
  guards: { wokeNobody: (_, { reason }: TeamResult) => reason === 'unheard' },
}).createMachine({
  id: 'team',
  description: 'Roles on one hub, who wake each other by cause.',
  context: ({ input }) => ({ message: input }),
  initial: 'working',
  states: {
    working: {
      description: 'The input is broadcast, and the roles work until all are idle or one finishes.',
      invoke: {
        id: 'convene',
        src: 'convene',
        input: ({ context }) => context.message,
        onDone: [
          {
            guard: { type: 'wokeNobody', params: ({ event }) => event.output },
            target: 'unheard',
            actions: assign({
              result: ({ event: { output } }) => ({
                code: 'unhandled',
                message: `The input woke nobody. A role that it is for needs "${output.last.cause}" in its \`on\`.`,
              }),
            }),
          },
          { target: 'done', actions: assign({ result: ({ event }) => event.output as TeamOutput }) },
        ],
      },
    },
    done: { description: 'The work is done.', type: 'final' },
    unheard: { description: 'No role is on the cause of the input.', type: 'final', tags: 'failure' },
  },
  output: ({ context }) => context.result as TeamOutput | Failure,
});
