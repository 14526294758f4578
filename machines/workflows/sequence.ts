import { assign, setup } from 'xstate';
import type { Message, MessageInput } from '../message.ts';
import { stub } from '../protocol.ts';

export interface SequenceInput {
  message: MessageInput;
  /** How many there are. */
  roles: number;
}

export interface SequenceOutput {
  last: Message;
  /** The reply of each role, in order. */
  messages: readonly Message[];
}

/** `seat` is the role's place in the list, from 0. */
export interface AskInput {
  index: number;
  message: MessageInput;
}

export const sequenceMachine = setup({
  types: {
    input: {} as SequenceInput,
    context: {} as SequenceInput & { messages: readonly Message[] },
    output: {} as SequenceOutput,
  },
  actors: { ask: stub<Message, AskInput>() },
  actions: { keep: assign(({ context }, reply: Message) => ({ messages: [...context.messages, reply] })) },
  guards: { hasNextRole: ({ context }) => context.messages.length + 1 < context.roles },
}).createMachine({
  id: 'sequence',
  description: 'Each role gets the reply of the one before it.',
  context: ({ input }) => ({ ...input, messages: [] }),
  initial: 'asking',
  states: {
    asking: {
      description: 'One role answers. If it fails, the run does.',
      invoke: {
        id: 'ask',
        src: 'ask',
        input: ({ context: { message, messages } }) => ({
          index: messages.length,
          message: messages.at(-1) ?? message,
        }),
        onDone: [
          {
            guard: 'hasNextRole',
            target: 'asking',
            reenter: true,
            actions: { type: 'keep', params: ({ event }) => event.output },
          },
          { target: 'done', actions: { type: 'keep', params: ({ event }) => event.output } },
        ],
      },
    },
    done: { description: 'The last role has replied.', type: 'final' },
  },
  output: ({ context: { messages } }) => ({ last: messages.at(-1) as Message, messages }),
});
