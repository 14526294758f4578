import { assign, setup } from 'xstate';
import type { MessageInput } from '../message.ts';
import { type Failure, stub } from '../protocol.ts';
import type { TeamResult } from '../workflows/team.ts';
import {
  CAUSE,
  failedBefore,
  failureOf,
  outputIn,
  type Project,
  type SoftwareInput,
  type SoftwareOutput,
  type TestVerdict,
  type Work,
  workOf,
} from './types.ts';

export interface Delivery {
  work: Work;
  request: string | undefined;
  approved?: Proposal;
}

export interface Edits {
  /** The run's files that are no longer as the team left them. */
  edited?: string[];
}

/** What the user is asked to approve. */
export interface Proposal {
  files: string[];
  diff: string;
}

export type Commit = Pick<SoftwareOutput, 'changed' | 'commit'> & Edits;

export type Changes = Pick<SoftwareOutput, 'changed' | 'diff'> & Edits & { proposal?: Proposal };

type Output = SoftwareOutput<TestVerdict>;

interface Run {
  input: SoftwareInput;
  work: Work;
  changes: Changes & Commit;
  /** The user is asked about old failures once, however often they send the diff back. */
  acceptsFailing: boolean;
  failure: Failure | undefined;
}

const outputOf = ({ work, changes: { changed, commit, diff, edited } }: Run): Output => ({
  changed,
  commit,
  diff,
  tests: edited?.length ? 'not-run' : (work.tests as TestVerdict),
  todos: work.findings
    .map(({ file, todo }) => ({ file, todo }))
    .sort((a, b) => Number(a.file > b.file) - Number(a.file < b.file)),
  testsChanged: changed.filter((path) => work.testsChanged?.includes(path)),
  failedBefore: failedBefore(work),
});

const shownOf = ({ proposal, changed, diff }: Changes): Proposal => proposal ?? { files: changed, diff };

const failing = {
  target: '#softwareTeam.failed',
  actions: { type: 'noteFailure', params: ({ event }: { event: { error: unknown } }) => event },
} as const;

/** The cause decides who starts: the documents come first where there are any to write. */
function firstCause({ job, id }: Project): string {
  const causes = {
    build: id === null ? CAUSE.change : CAUSE.request,
    implement: CAUSE.tasks,
    change: id === null ? CAUSE.change : CAUSE.request,
    fix: CAUSE.bug,
  };
  return causes[job];
}

export const softwareTeamMachine = setup({
  types: { input: {} as SoftwareInput, context: {} as Run, output: {} as Output },
  actors: {
    openProject: stub<Project, SoftwareInput>(),
    baseline: stub<Partial<Work>, Work>(),
    team: stub<TeamResult, MessageInput>(),
    diff: stub<Changes, Work>(),
    /** Fails unless the user accepts tests that failed before. */
    acceptFailing: stub<boolean, Work>(),
    /** Whether they do, by an option or by an answer. */
    askAboutFailing: stub<boolean, Work>(),
    /** A yes, a no, or what is to be different. */
    confirm: stub<boolean | string, Changes>(),
    diffAgain: stub<Changes, Work>(),
    commit: stub<Commit, Delivery>(),
  },
  guards: {
    // An interrupted role hands nothing on, and the others then fall idle with the work half done.
    workIsComplete: (_, { last }: TeamResult) =>
      (last.cause === CAUSE.code || last.cause === CAUSE.tested) &&
      !last.interrupted &&
      workOf(last).tests !== 'failed',
    hasOldFailures: ({ context }) => context.work.tests === 'no-new-failures' && !context.acceptsFailing,
    isYes: (_, answer: boolean | string) => answer === true,
    isFeedback: (_, answer: boolean | string) => typeof answer === 'string',
    needsConfirming: ({ context }) =>
      context.work.project.confirm === true && shownOf(context.changes).files.length > 0,
    isAsApproved: ({ context }, changes: Changes) => shownOf(changes).diff === shownOf(context.changes).diff,
    isToBeCommitted: ({ context }) => context.work.project.commit !== false,
  },
  actions: {
    noteUnfinished: assign({
      failure: { code: 'unfinished', message: 'The team stopped before the work was done. Nothing was committed.' },
    }),
    noteDeclined: assign({ failure: { code: 'declined', message: 'The diff was declined. Nothing was committed.' } }),
    noteAccepted: assign({ acceptsFailing: true }),
    beginWork: assign((_, project: Project) => ({
      work: { project, written: {}, findings: [], tests: 'not-run' as const },
    })),
    noteBaseline: assign(({ context }, update: Partial<Work>) => ({ work: { ...context.work, ...update } })),
    noteWork: assign((_, { last }: TeamResult) => ({ work: workOf(last) })),
    noteChanges: assign(({ context }, changes: Changes | Commit) => ({ changes: { ...context.changes, ...changes } })),
    noteFeedback: assign(({ context: { work } }, words: boolean | string) => ({
      work: { ...work, tests: 'not-run' as const, feedback: [...(work.feedback ?? []), String(words)] },
    })),
    noteFailure: assign((_, { error }: { error: unknown }) => ({ failure: failureOf(error) })),
  },
}).createMachine({
  id: 'softwareTeam',
  context: ({ input }) => ({
    input,
    work: {} as Work,
    changes: { changed: [], commit: null, diff: '' },
    acceptsFailing: false,
    failure: undefined,
  }),
  initial: 'opening',
  states: {
    opening: {
      description: 'Checks that the folder suits the job, before any model is called, and takes a snapshot.',
      invoke: {
        id: 'openProject',
        src: 'openProject',
        input: ({ context }) => context.input,
        onDone: { target: 'baseline', actions: { type: 'beginWork', params: outputIn } },
        onError: failing,
      },
    },
    baseline: {
      description: 'Sets the project up, and runs its tests before any change.',
      invoke: {
        id: 'baseline',
        src: 'baseline',
        input: ({ context }) => context.work,
        onDone: { target: 'working', actions: { type: 'noteBaseline', params: outputIn } },
        onError: failing,
      },
    },
    working: {
      description: 'The roles work on one hub until the tests pass or all are idle.',
      invoke: {
        id: 'team',
        src: 'team',
        input: ({ context: { input, work } }) => ({
          cause: work.feedback ? CAUSE.change : firstCause(work.project),
          content: work.feedback?.at(-1) ?? input.request ?? 'Write the code for the task documents.',
          data: work,
        }),
        onDone: [
          {
            guard: { type: 'workIsComplete', params: ({ event }) => event.output },
            target: 'delivering',
            actions: { type: 'noteWork', params: ({ event }) => event.output },
          },
          { target: 'failed', actions: 'noteUnfinished' },
        ],
        onError: failing,
      },
    },
    delivering: {
      description: 'The user has the last word.',
      initial: 'diffing',
      states: {
        diffing: {
          description: 'Compares the files with the snapshot.',
          invoke: {
            id: 'diff',
            src: 'diff',
            input: ({ context }) => context.work,
            onDone: [
              {
                guard: 'hasOldFailures',
                target: 'askingAboutFailing',
                actions: { type: 'noteChanges', params: outputIn },
              },
              { target: 'tested', actions: { type: 'noteChanges', params: outputIn } },
            ],
            onError: failing,
          },
        },
        askingAboutFailing: {
          description: 'Tests fail that failed before. An option or a yes commits all the same.',
          invoke: {
            id: 'askAboutFailing',
            src: 'askAboutFailing',
            input: ({ context }) => context.work,
            onDone: [
              { guard: { type: 'isYes', params: outputIn }, target: 'tested', actions: 'noteAccepted' },
              { target: 'stopping' },
            ],
            onError: failing,
          },
        },
        stopping: {
          description: 'Fails the run, in a way that a resume with acceptFailing takes back.',
          invoke: {
            id: 'acceptFailing',
            src: 'acceptFailing',
            input: ({ context }) => context.work,
            onDone: { target: 'tested', actions: 'noteAccepted' },
            onError: failing,
          },
        },
        tested: {
          description: 'The diff may need a yes.',
          always: [{ guard: 'needsConfirming', target: 'confirming' }, { target: 'approved' }],
        },
        confirming: {
          description: 'The user approves the diff, declines it, or sends it back with words.',
          invoke: {
            id: 'confirm',
            src: 'confirm',
            input: ({ context }) => context.changes,
            onDone: [
              { guard: { type: 'isYes', params: outputIn }, target: 'comparing' },
              {
                guard: { type: 'isFeedback', params: outputIn },
                target: '#softwareTeam.working',
                actions: { type: 'noteFeedback', params: outputIn },
              },
              { target: '#softwareTeam.failed', actions: 'noteDeclined' },
            ],
            onError: failing,
          },
        },
        comparing: {
          description:
            'A yes holds for the diff that was shown. If a file was saved meanwhile, the user is asked again.',
          invoke: {
            id: 'diffAgain',
            src: 'diffAgain',
            input: ({ context }) => context.work,
            onDone: [
              { guard: { type: 'isAsApproved', params: outputIn }, target: 'approved' },
              { target: 'confirming', actions: { type: 'noteChanges', params: outputIn } },
            ],
            onError: failing,
          },
        },
        approved: {
          description: 'The user may want no commit.',
          always: [{ guard: 'isToBeCommitted', target: 'committing' }, { target: '#softwareTeam.done' }],
        },
        committing: {
          description: "Commits the run's files, and nothing else.",
          invoke: {
            id: 'commit',
            src: 'commit',
            input: ({ context: { input, work, changes } }) => ({
              work,
              request: input.request,
              approved: changes.proposal,
            }),
            onDone: { target: '#softwareTeam.done', actions: { type: 'noteChanges', params: outputIn } },
            onError: failing,
          },
        },
      },
    },
    done: { description: 'The work is delivered.', type: 'final' },
    failed: { description: 'What was written stays in the folder, uncommitted.', type: 'final', tags: 'failure' },
  },
  // A failure is the output only of the state tagged `failure`, which rejects the run.
  output: ({ context }) => (context.failure as unknown as Output | undefined) ?? outputOf(context),
});
