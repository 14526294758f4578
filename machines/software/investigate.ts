import { assign, setup } from 'xstate';
import type { Json } from '../message.ts';
import { type Failure, stub } from '../protocol.ts';
import type { Round } from '../roles/agent.ts';
import { withBatch } from './engineer-context.ts';
import { failureOf, outputIn, PROPOSALS, type Task, type Todo, type Work } from './types.ts';

type Call = Round['calls'][number];

export type Line =
  | { role: 'user'; content: string }
  | { role: 'assistant'; content: string; toolCalls?: Round['calls']; echo?: Json }
  | { role: 'tool'; content: string; toolCallId: string };

/** It only grows at the end, so that a provider can cache it, unless the model refuses it as too long. */
export interface Conversation {
  lines: readonly Line[];
  /** The AGENTS.md files that it holds. */
  guides: readonly string[];
}

export const NO_CONVERSATION: Conversation = { lines: [], guides: [] };

export interface Inquiry {
  work: Work;
  conversation: Conversation;
  todos: readonly Todo[];
}

export interface Investigation extends Omit<Inquiry, 'todos'> {
  /** The files that tools have changed, and those that the plan hands out. */
  tasks: readonly Task[];
  /** None if the model could not work with tools. */
  plan?: string;
  failure?: Failure;
}

export interface Investigating extends Inquiry, Investigation {
  calls: readonly Call[];
  rounds: number;
  /** Calls in a row that failed, or that had been made before. */
  wasted: number;
  mistakes: number;
  proposals: number;
}

export interface Plan {
  steps: string[];
  files: { path: string; action: 'write' | 'delete'; change: string; needs: string[] }[];
  commitMessage?: string;
  blocked?: string;
  unrelated?: boolean;
}

export type Answer = Round & { plan?: Plan; problem?: string };

/** What a step adds to the conversation and to the work. */
export interface News {
  text: string;
  guides?: readonly string[];
  update?: Partial<Work>;
  tasks?: readonly Task[];
  /** A tool's call was of no use. */
  wasted?: boolean;
  /** Why a plan cannot be carried out. */
  failure?: Failure;
}

const MAX_MISTAKES = 2;
const MAX_WASTED = 6;
const KEPT_RESULT = 200;

const said = ({ conversation }: Investigating, line: Line, guides: readonly string[] = []): Conversation => ({
  lines: [...conversation.lines, line],
  guides: [...conversation.guides, ...guides],
});

const learned = ({ work, tasks }: Investigating, news: News): Partial<Investigating> => ({
  work: { ...work, ...news.update },
  tasks: withBatch(tasks, news.tasks ?? []),
});

const longResults = ({ lines }: Conversation): Line[] =>
  lines.filter(({ role, content }) => role === 'tool' && content.length > KEPT_RESULT);

const hasUsedTools = ({ lines }: Conversation): boolean => lines.some(({ role }) => role === 'tool');

/** The model does not know the options that would let it go on. */
function blocked({ project: { editTests, interactive, commands } }: Work, reason = ''): Failure {
  const lines = [
    `The Engineer cannot do the work: ${reason}`,
    !editTests && !interactive && /test/i.test(reason) && 'Existing tests are changed only with the option editTests.',
    commands === 'off' && /command|install|\brun\b/i.test(reason) && 'Commands are run only with the option commands.',
  ];
  return { code: 'blocked', message: lines.filter(Boolean).join('\n') };
}

export const isOutOfRounds = ({ rounds, work }: Investigating): boolean => rounds >= (work.project.toolRounds ?? 0);

/** The Engineer's loop: the model calls tools until it gives its plan. */
export const investigateMachine = setup({
  types: { input: {} as Inquiry, context: {} as Investigating, output: {} as Investigation },
  actors: {
    BriefEngineer: stub<News, Investigating>(),
    WriteCodePlanAndChange: stub<Answer, Investigating>(),
    UseTool: stub<News, Investigating>(),
    CheckPlan: stub<News, Investigating & { proposal: Plan }>(),
  },
  guards: {
    callsTools: (_, { calls }: Answer) => calls.length > 0,
    isBlocked: (_, { plan }: Answer) => Boolean(plan?.blocked),
    hasPlan: (_, { plan }: Answer) => plan !== undefined,
    mayTryAgain: ({ context }) => hasUsedTools(context.conversation) && context.mistakes < MAX_MISTAKES,
    mayForget: ({ context }, { code }: Failure) =>
      code === 'context_length' && longResults(context.conversation).length > 0,
    refusesTools: ({ context }, { code }: Failure) => code === 'bad_request' && !hasUsedTools(context.conversation),
    hasCallsLeft: ({ context }) => context.calls.length > 0,
    goesInCircles: ({ context }) => context.wasted >= MAX_WASTED,
    isAccepted: (_, { failure }: News) => failure === undefined,
    mayPlanAgain: ({ context }) => context.proposals + 1 < PROPOSALS,
  },
  actions: {
    tell: assign(({ context }, { text, guides }: News) => ({
      conversation: said(context, { role: 'user', content: text }, guides),
    })),
    noteAnswer: assign(({ context }, { text, calls, echo }: Answer) => ({
      conversation: said(context, {
        role: 'assistant',
        content: text,
        toolCalls: calls.length > 0 ? calls : undefined,
        echo,
      }),
      calls,
      rounds: context.rounds + Math.min(calls.length, 1),
    })),
    correct: assign(({ context }, { problem }: Answer) => ({
      conversation: said(context, { role: 'user', content: `${problem} Call a tool, or end with the JSON object.` }),
      mistakes: context.mistakes + 1,
    })),
    noteResult: assign(({ context }, news: News) => ({
      ...learned(context, news),
      conversation: said(
        context,
        { role: 'tool', content: news.text, toolCallId: (context.calls[0] as Call).id },
        news.guides,
      ),
      calls: context.calls.slice(1),
      wasted: news.wasted ? context.wasted + 1 : 0,
    })),
    forgetOldResults: assign(({ context: { conversation } }) => {
      const long = longResults(conversation);
      const oldest = new Set(long.slice(0, Math.ceil(long.length / 2)));
      const content = '[Left out, for lack of room.]';
      return {
        conversation: {
          ...conversation,
          lines: conversation.lines.map((line) => (oldest.has(line) ? { ...line, content } : line)),
        },
      };
    }),
    takePlan: assign(({ context }, news: News) => ({ ...learned(context, news), plan: news.text })),
    noteRefusal: assign(({ context }, news: News) => ({
      ...learned(context, news),
      proposals: context.proposals + 1,
    })),
    noteBlocked: assign(({ context }, { plan }: Answer) => ({ failure: blocked(context.work, plan?.blocked) })),
    noteFailure: assign((_, { error }: { error: unknown }) => ({ failure: failureOf(error) })),
  },
}).createMachine({
  id: 'investigate',
  description: "The Engineer's loop: the model calls tools until it gives its plan.",
  context: ({ input }) => ({ ...input, tasks: [], calls: [], rounds: 0, wasted: 0, mistakes: 0, proposals: 0 }),
  initial: 'briefing',
  states: {
    briefing: {
      description: 'Adds the request, or the failed tests or to-dos that came back, to the conversation.',
      invoke: {
        id: 'BriefEngineer',
        src: 'BriefEngineer',
        input: ({ context }) => context,
        onDone: { target: 'callingModel', actions: { type: 'tell', params: outputIn } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    callingModel: {
      description: 'After the last round the model must answer without tools.',
      invoke: {
        id: 'WriteCodePlanAndChange',
        src: 'WriteCodePlanAndChange',
        input: ({ context }) => context,
        onDone: [
          {
            guard: { type: 'callsTools', params: outputIn },
            target: 'usingTool',
            actions: { type: 'noteAnswer', params: outputIn },
          },
          {
            guard: { type: 'isBlocked', params: outputIn },
            target: 'failed',
            actions: { type: 'noteBlocked', params: outputIn },
          },
          {
            guard: { type: 'hasPlan', params: outputIn },
            target: 'checkingPlan',
            actions: { type: 'noteAnswer', params: outputIn },
          },
          {
            guard: 'mayTryAgain',
            target: 'callingModel',
            reenter: true,
            actions: [
              { type: 'noteAnswer', params: outputIn },
              { type: 'correct', params: outputIn },
            ],
          },
          { target: 'toolless' },
        ],
        onError: [
          {
            guard: { type: 'mayForget', params: ({ event }) => event.error as Failure },
            target: 'callingModel',
            reenter: true,
            actions: 'forgetOldResults',
          },
          { guard: { type: 'refusesTools', params: ({ event }) => event.error as Failure }, target: 'toolless' },
          { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
        ],
      },
    },
    usingTool: {
      description: 'One call at a time, in their order, since a test must see the edit before it.',
      invoke: {
        id: 'UseTool',
        src: 'UseTool',
        input: ({ context }) => context,
        onDone: { target: 'nextCall', actions: { type: 'noteResult', params: outputIn } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    nextCall: {
      description: 'The model gets the results of a round together.',
      always: [
        { guard: 'hasCallsLeft', target: 'usingTool' },
        { guard: 'goesInCircles', target: 'toolless' },
        { target: 'callingModel' },
      ],
    },
    checkingPlan: {
      description: 'A plan that names a file which may not be touched is sent back with the reason.',
      invoke: {
        id: 'CheckPlan',
        src: 'CheckPlan',
        input: ({ context, event }) => ({
          ...context,
          proposal: (event as unknown as { output: Answer }).output.plan as Plan,
        }),
        onDone: [
          {
            guard: { type: 'isAccepted', params: outputIn },
            target: 'planned',
            actions: { type: 'takePlan', params: outputIn },
          },
          {
            guard: 'mayPlanAgain',
            target: 'callingModel',
            actions: [
              { type: 'noteRefusal', params: outputIn },
              { type: 'tell', params: outputIn },
            ],
          },
          {
            target: 'failed',
            actions: { type: 'noteFailure', params: ({ event }) => ({ error: event.output.failure }) },
          },
        ],
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    planned: { description: 'The output has the plan, and every file to write or to review.', type: 'final' },
    toolless: { description: 'The model or its server cannot work with tools.', type: 'final' },
    failed: { description: 'The output has the reason.', type: 'final' },
  },
  output: ({ context: { work, conversation, tasks, plan, failure } }) => ({ work, conversation, tasks, plan, failure }),
});
