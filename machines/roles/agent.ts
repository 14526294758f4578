import { assign, setup } from 'xstate';
import type { Json } from '../message.ts';
import { type Failure, type Reply, type RoleEvent, stub, turnActions } from '../protocol.ts';

/** A model's reply that calls tools. `echo` is whatever its server wants to see again. */
export interface Round {
  text: string;
  calls: readonly { id: string; name: string; arguments: Json; echo?: Json }[];
  echo?: Json;
}

/** A reply that could not be used, and why. */
export interface Mistake {
  text: string;
  problem: string;
}

/** Which part of memory the prompt leaves out. It is remembered once the model has taken that prompt. */
export interface Recap {
  /** Messages before this place in memory are left out. */
  before: number;
  /** But not those from this place on, unless this turn made them: it has not seen them. */
  seen: number;
  summary: string;
  /** The window from now on, if the model has refused a larger one. */
  tokens?: number;
  /** Later turns ignore it: only a backup model needed the prompt so short. */
  forTurn?: true;
}

export interface ThinkInput {
  /** No more tools may be called. */
  capped: boolean;
  mistake?: Mistake;
  recap?: Recap;
}

export type Thought =
  | { type: 'reply'; reply: Reply }
  | { type: 'calls'; round: Round }
  | { type: 'mistake'; mistake: Mistake }
  /** The model was not called, since the memory is over its window. */
  | { type: 'overflow' };

export interface FitInput {
  recap?: Recap;
  /** How often to halve the window: once for each refusal of a prompt as too long. */
  halvings: number;
  /** The latest of those. */
  refusal?: Failure;
}

interface Context extends ThinkInput, FitInput {
  rounds: number;
  mistakes: number;
}

const MAX_MISTAKES = 2;
const MAX_HALVINGS = 4;

const fresh = (): Context => ({
  rounds: 0,
  mistakes: 0,
  halvings: 0,
  capped: false,
  mistake: undefined,
  recap: undefined,
  refusal: undefined,
});

const part = <Type extends Thought['type']>(thought: Thought, _type: Type) => thought as Thought & { type: Type };

export const agentMachine = setup({
  types: { context: {} as Context, events: {} as RoleEvent },
  actors: {
    think: stub<Thought, ThinkInput>(),
    act: stub<{ maxRounds: number }, Round>(),
    /** Gives no recap if the prompt cannot be made any shorter. */
    fit: stub<{ recap?: Recap }, FitInput>(),
  },
  actions: {
    ...turnActions,
    beginTurn: assign(fresh),
    countRound: assign(({ context }, capped: boolean) => ({
      rounds: context.rounds + 1,
      capped,
      mistake: undefined,
      recap: undefined,
    })),
    halveWindow: assign(({ context }, refusal: Failure) => ({ halvings: context.halvings + 1, refusal })),
  },
  guards: {
    hasReply: (_, { type }: Thought) => type === 'reply',
    callsTools: (_, { type }: Thought) => type === 'calls',
    overflowsWindow: (_, { type }: Thought) => type === 'overflow',
    mayTryAgain: ({ context }) => context.mistakes < MAX_MISTAKES,
    wasLastRound: ({ context }, maxRounds: number) => context.rounds + 1 >= maxRounds,
    wasTooLong: ({ context }, { code }: Failure) => code === 'context_length' && context.halvings < MAX_HALVINGS,
    isShorter: (_, recap: Recap | undefined) => recap !== undefined,
  },
}).createMachine({
  id: 'agent',
  description: 'A model that may call tools before it replies.',
  context: fresh,
  initial: 'idle',
  on: { ABORT: '.idle' },
  states: {
    idle: {
      description: 'Waits for a turn.',
      tags: 'idle',
      on: { TURN: { target: 'thinking', actions: 'beginTurn' } },
    },
    thinking: {
      description: 'Calls the model with the instructions, the memory and the tools.',
      invoke: {
        id: 'think',
        src: 'think',
        input: ({ context: { capped, mistake, recap } }) => ({ capped, mistake, recap }),
        onDone: [
          {
            guard: { type: 'hasReply', params: ({ event }) => event.output },
            target: 'idle',
            actions: { type: 'reply', params: ({ event }) => part(event.output, 'reply').reply },
          },
          {
            guard: { type: 'callsTools', params: ({ event }) => event.output },
            target: 'acting',
          },
          { guard: { type: 'overflowsWindow', params: ({ event }) => event.output }, target: 'fitting' },
          {
            guard: 'mayTryAgain',
            description: 'The model is told what was wrong with its reply.',
            target: 'thinking',
            reenter: true,
            actions: assign(({ context, event }) => ({
              mistakes: context.mistakes + 1,
              mistake: part(event.output, 'mistake').mistake,
              recap: undefined,
            })),
          },
          {
            description: 'no usable reply',
            target: 'idle',
            actions: {
              type: 'fail',
              params: ({ event }: { event: { output: Thought } }): Failure => ({
                code: 'invalid_output',
                message: `The model gave ${MAX_MISTAKES + 1} replies that could not be used. ${part(event.output, 'mistake').mistake.problem}`,
              }),
            },
          },
        ],
        onError: [
          {
            guard: { type: 'wasTooLong', params: ({ event }) => event.error as Failure },
            target: 'fitting',
            actions: { type: 'halveWindow', params: ({ event }) => event.error as Failure },
          },
          { target: 'idle', actions: 'fail' },
        ],
      },
    },
    acting: {
      description: 'Runs the tools in parallel, and remembers each call with its result.',
      invoke: {
        id: 'act',
        src: 'act',
        input: ({ event }) => part((event as unknown as { output: Thought }).output, 'calls').round,
        onDone: [
          {
            guard: { type: 'wasLastRound', params: ({ event }) => event.output.maxRounds },
            description: 'The model must now answer without tools.',
            target: 'thinking',
            actions: { type: 'countRound', params: true },
          },
          { target: 'thinking', actions: { type: 'countRound', params: false } },
        ],
        onError: { target: 'idle', actions: 'fail' },
      },
    },
    fitting: {
      description: 'Leaves the oldest messages out of the prompt, or puts a summary in their place.',
      invoke: {
        id: 'fit',
        src: 'fit',
        input: ({ context: { recap, halvings, refusal } }) => ({ recap, halvings, refusal }),
        onDone: [
          {
            guard: { type: 'isShorter', params: ({ event }) => event.output.recap },
            target: 'thinking',
            actions: assign({ recap: ({ event }) => event.output.recap, halvings: 0 }),
          },
          {
            description: 'nothing is left to drop',
            target: 'idle',
            actions: { type: 'fail', params: ({ context }: { context: Context }) => context.refusal },
          },
        ],
        onError: [
          {
            guard: { type: 'wasTooLong', params: ({ event }) => event.error as Failure },
            target: 'fitting',
            reenter: true,
            actions: { type: 'halveWindow', params: ({ event }) => event.error as Failure },
          },
          { target: 'idle', actions: 'fail' },
        ],
      },
    },
  },
});
