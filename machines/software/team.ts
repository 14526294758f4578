import { assign, setup } from 'xstate';
import type { MessageInput } from '../message.ts';
import { type Failure, stub } from '../protocol.ts';
import type { TeamResult } from '../workflows/team.ts';
import { CAUSE, failureOf, type Project, type SoftwareInput, type SoftwareOutput, type Work, workOf } from './types.ts';

export interface Delivery {
  work: Work;
  request: string | undefined;
}

export type Commit = Pick<SoftwareOutput, 'changed' | 'commit'>;

interface Run {
  input: SoftwareInput;
  work: Work;
  result: SoftwareOutput | Failure | undefined;
}

/** The cause decides who starts: the documents come first where there are any to write. */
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
    // An interrupted role hands nothing on, and the others then fall idle with the work half done.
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
      description: 'Checks that the folder suits the job, before any model is called.',
      invoke: {
        id: 'openProject',
        src: 'openProject',
        input: ({ context }) => context.input,
        onDone: { target: 'working', actions: { type: 'beginWork', params: ({ event }) => event.output } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    working: {
      description: 'The roles work on one hub until the tests pass or all are idle.',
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
      description: "Commits the run's files, and nothing else.",
      invoke: {
        id: 'commit',
        src: 'commit',
        input: ({ context: { input, work } }) => ({ work, request: input.request }),
        onDone: { target: 'done', actions: { type: 'noteCommit', params: ({ event }) => event.output } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    done: { description: 'The work is committed.', type: 'final' },
    failed: { description: 'What was written stays in the folder, uncommitted.', type: 'final', tags: 'failure' },
  },
  // A failure is the output only of the state tagged `failure`, which rejects the run.
  output: ({ context }) => context.result as SoftwareOutput,
});
