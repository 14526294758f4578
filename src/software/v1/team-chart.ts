import { assign, setup } from 'xstate';
import type { MessageInput } from '../../../machines/message.ts';
import { type Failure, stub } from '../../../machines/protocol.ts';
import type { Commit, Delivery } from '../../../machines/software/team.ts';
import {
  CAUSE,
  failureOf,
  type Project,
  type SoftwareInput,
  type SoftwareOutput,
  type Work,
  workOf,
} from '../../../machines/software/types.ts';
import type { TeamResult } from '../../../machines/workflows/team.ts';

type Output = Pick<SoftwareOutput, 'changed' | 'commit' | 'tests' | 'todos'>;

const NOT_KNOWN = { diff: '', testsChanged: [], failedBefore: [] };

export interface Run {
  input: SoftwareInput;
  work: Work;
  result: Output | Failure | undefined;
}

function firstCause({ job, id }: Project): string {
  const causes = {
    build: CAUSE.request,
    implement: CAUSE.tasks,
    change: id === null ? CAUSE.change : CAUSE.request,
    fix: CAUSE.bug,
  };
  return causes[job];
}

export const softwareTeamMachine = setup({
  types: { input: {} as SoftwareInput, context: {} as Run, output: {} as SoftwareOutput },
  actors: {
    openProject: stub<Project, SoftwareInput>(),
    team: stub<TeamResult, MessageInput>(),
    commit: stub<Commit, Delivery>(),
  },
  guards: {
    workIsComplete: (_, { last }: TeamResult) =>
      (last.cause === CAUSE.code || last.cause === CAUSE.tested) &&
      !last.interrupted &&
      workOf(last).tests !== 'failed',
  },
  actions: {
    noteUnfinished: assign({
      result: { code: 'unfinished', message: 'The team stopped before the work was done. Nothing was committed.' },
    }),
    beginWork: assign((_, project: Project) => ({
      work: { project, written: {}, findings: [], tests: 'not-run' as const },
    })),
    noteWork: assign((_, { last }: TeamResult) => ({ work: workOf(last) })),
    noteCommit: assign(({ context: { work } }, commit: Commit) => ({
      result: {
        ...commit,
        tests: work.tests === 'passed' ? ('passed' as const) : ('not-run' as const),
        todos: work.findings
          .map(({ file, todo }) => ({ file, todo }))
          .sort((a, b) => Number(a.file > b.file) - Number(a.file < b.file)),
      },
    })),
    noteFailure: assign((_, { error }: { error: unknown }) => ({ result: failureOf(error) })),
  },
}).createMachine({
  id: 'softwareTeam',
  context: ({ input }) => ({ input, work: {} as Work, result: undefined }),
  initial: 'opening',
  states: {
    opening: {
      invoke: {
        id: 'openProject',
        src: 'openProject',
        input: ({ context }) => context.input,
        onDone: { target: 'working', actions: { type: 'beginWork', params: ({ event }) => event.output } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    working: {
      invoke: {
        id: 'team',
        src: 'team',
        input: ({ context: { input, work } }) => ({
          cause: firstCause(work.project),
          content: input.request ?? 'Write the code for the task documents.',
          data: work,
        }),
        onDone: [
          {
            guard: { type: 'workIsComplete', params: ({ event }) => event.output },
            target: 'committing',
            actions: { type: 'noteWork', params: ({ event }) => event.output },
          },
          { target: 'failed', actions: 'noteUnfinished' },
        ],
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    committing: {
      invoke: {
        id: 'commit',
        src: 'commit',
        input: ({ context: { input, work } }) => ({ work, request: input.request }),
        onDone: { target: 'done', actions: { type: 'noteCommit', params: ({ event }) => event.output } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    done: { type: 'final' },
    failed: { type: 'final', tags: 'failure' },
  },
  output: ({ context }) =>
    ({ ...context.result, ...(context.result && 'commit' in context.result && NOT_KNOWN) }) as SoftwareOutput,
});
