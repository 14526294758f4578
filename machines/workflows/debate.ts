import { assign, setup } from 'xstate';
import type { AttachmentInput, Message, MessageInput, TypedMessage } from '../message.ts';
import { type Failure, stub } from '../protocol.ts';
import type { TeamResult } from './team.ts';

export interface DebateInput {
  topic: string;
  files?: readonly AttachmentInput[];
  /** How many speak in a round. */
  debaters: number;
  maxRounds: number;
}

export type Verdict = { answer?: string | null; finished: boolean };

export interface DebateOutput {
  /** True if the moderator ended it, and false if `maxRounds` did. */
  finished: boolean;
  /** If it is not finished, the moderator's best answer so far, if there was one. */
  answer: string | null;
  rounds: number;
  /** All that was said in the hub: the topic, and then the speeches. */
  messages: readonly Message[];
}

/** Where the debate stands. `seat` is the debater whose turn it is, from 0. */
export interface DebateTurn {
  topic: string;
  round: number;
  maxRounds: number;
  index: number;
}

interface Context extends DebateInput, DebateTurn, Omit<DebateOutput, 'rounds'> {}

const turnOf = ({ topic, round, maxRounds, index }: Context): DebateTurn => ({ topic, round, maxRounds, index });

export const debateMachine = setup({
  types: { input: {} as DebateInput, context: {} as Context, output: {} as DebateOutput },
  actors: {
    announce: stub<TeamResult, MessageInput>(),
    speak: stub<Message, DebateTurn>(),
    judge: stub<TypedMessage<Verdict>, DebateTurn>(),
  },
  actions: {
    keep: assign(({ context }, message: Message) => ({ messages: [...context.messages, message] })),
    nextDebater: assign({ index: ({ context }) => context.index + 1 }),
    nextRound: assign({ index: 0, round: ({ context }) => context.round + 1 }),
    noteVerdict: assign(({ context }, { answer, finished }: Verdict) => ({
      answer: answer?.trim() || context.answer,
      finished,
    })),
  },
  guards: {
    hasNextDebater: ({ context }) => context.index + 1 < context.debaters,
    wasInterrupted: (_, { code }: Failure) => code === 'interrupted',
    isFinished: ({ context }) => context.finished,
    hasRoundsLeft: ({ context }) => context.round < context.maxRounds,
  },
}).createMachine({
  id: 'debate',
  description: 'Debaters speak in turn in one hub, and after each round a moderator says whether it is settled.',
  context: ({ input }) => ({ ...input, round: 1, index: 0, answer: null, finished: false, messages: [] }),
  initial: 'opening',
  states: {
    opening: {
      description: 'The topic is broadcast.',
      invoke: {
        id: 'announce',
        src: 'announce',
        input: ({ context }) => ({ cause: 'Topic', content: context.topic, files: context.files }),
        onDone: {
          target: 'speaking',
          actions: assign({ messages: ({ event }) => event.output.messages }),
        },
      },
    },
    speaking: {
      description: 'One debater speaks. The others and the moderator hear it.',
      invoke: {
        id: 'speak',
        src: 'speak',
        input: ({ context }) => turnOf(context),
        onDone: [
          {
            guard: 'hasNextDebater',
            target: 'speaking',
            reenter: true,
            actions: [{ type: 'keep', params: ({ event }) => event.output }, 'nextDebater'],
          },
          { target: 'judging', actions: { type: 'keep', params: ({ event }) => event.output } },
        ],
      },
    },
    judging: {
      description: 'The moderator gives a verdict, which no debater hears.',
      invoke: {
        id: 'judge',
        src: 'judge',
        input: ({ context }) => turnOf(context),
        onDone: { target: 'deciding', actions: { type: 'noteVerdict', params: ({ event }) => event.output.data } },
        onError: {
          guard: { type: 'wasInterrupted', params: ({ event }) => event.error as Failure },
          description: 'This round has no verdict.',
          target: 'deciding',
        },
      },
    },
    deciding: {
      description: 'Ends the debate, or opens the next round.',
      always: [
        { guard: 'isFinished', target: 'finished' },
        { guard: 'hasRoundsLeft', target: 'speaking', actions: 'nextRound' },
        { target: 'outOfRounds' },
      ],
    },
    finished: { description: 'The moderator has the answer.', type: 'final' },
    outOfRounds: { description: 'The last round did not settle it.', type: 'final' },
  },
  output: ({ context: { finished, answer, round, messages } }) => ({ finished, answer, rounds: round, messages }),
});
