import { assign, setup } from 'xstate';
import { type Failure, stub } from '../protocol.ts';
import { failureOf, type Project, type Task, type Version } from './types.ts';

export interface FileInput {
  project: Project;
  task: Task;
  /** The plan of the change that the file is part of. */
  plan: string | undefined;
  /** The version that the run left of the file, if it has changed it. */
  version: Version | undefined;
}

export interface FileDraft extends FileInput {
  /** What the last review found wrong. */
  problems: readonly string[];
}

export interface FileOutcome {
  task: Task;
  version: Version | undefined;
  problems: readonly string[];
  failure?: Failure;
}

type Saved = Pick<FileInput, 'version'>;

/** One file from its task to the disk. The text stays on the disk: the chart holds only its version. */
export const writeFileMachine = setup({
  types: {
    input: {} as FileInput,
    context: {} as FileDraft & { rewrites: number; failure?: Failure },
    output: {} as FileOutcome,
  },
  actors: {
    WriteCode: stub<Saved, FileDraft>(),
    WriteCodeReview: stub<{ problems: string[] }, FileDraft>(),
    DeleteFile: stub<Saved, FileDraft>(),
  },
  guards: {
    isToBeDeleted: ({ context }) => context.task.remove === true,
    isToBeWritten: ({ context }) => !context.task.made,
    // A change to one of the user's tests is judged whatever the options say.
    needsReview: ({ context: { project, task, rewrites } }) =>
      task.isKept === true || (project.limits.reviewRounds !== null && !(project.limits.short && rewrites > 0)),
    // What a tool made goes back to the conversation that made it.
    mayRewrite: ({ context }, { problems }: { problems: string[] }) =>
      problems.length > 0 && !context.task.made && context.rewrites < (context.project.limits.reviewRounds ?? 0),
  },
  actions: {
    noteVersion: assign((_, { version }: Saved) => ({ version, problems: [] })),
    noteProblems: assign((_, { problems }: { problems: string[] }) => ({ problems })),
    countRewrite: assign({ rewrites: ({ context }) => context.rewrites + 1 }),
    noteFailure: assign((_, { error }: { error: unknown }) => ({ failure: failureOf(error) })),
  },
}).createMachine({
  id: 'writeFile',
  context: ({ input }) => ({ ...input, problems: [], rewrites: 0 }),
  initial: 'thinking',
  states: {
    thinking: {
      description: 'A plan may delete a file. One that a tool has written already is only reviewed.',
      always: [
        { guard: 'isToBeDeleted', target: 'DeleteFile' },
        { guard: 'isToBeWritten', target: 'WriteCode' },
        { guard: 'needsReview', target: 'WriteCodeReview' },
        { target: 'done' },
      ],
    },
    WriteCode: {
      description: 'Asks for the whole file or for exact edits, and saves it.',
      invoke: {
        id: 'WriteCode',
        src: 'WriteCode',
        input: ({ context }) => context,
        onDone: [
          {
            guard: 'needsReview',
            target: 'WriteCodeReview',
            actions: { type: 'noteVersion', params: ({ event }) => event.output },
          },
          { target: 'done', actions: { type: 'noteVersion', params: ({ event }) => event.output } },
        ],
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    WriteCodeReview: {
      description: 'Judges what was saved. On the short path, only the first draft.',
      invoke: {
        id: 'WriteCodeReview',
        src: 'WriteCodeReview',
        input: ({ context }) => context,
        onDone: [
          {
            guard: { type: 'mayRewrite', params: ({ event }) => event.output },
            target: 'WriteCode',
            actions: [{ type: 'noteProblems', params: ({ event }) => event.output }, 'countRewrite'],
          },
          { target: 'done', actions: { type: 'noteProblems', params: ({ event }) => event.output } },
        ],
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    DeleteFile: {
      description: 'Deletes the file, after keeping a copy.',
      invoke: {
        id: 'DeleteFile',
        src: 'DeleteFile',
        input: ({ context }) => context,
        onDone: { target: 'done', actions: { type: 'noteVersion', params: ({ event }) => event.output } },
        onError: { target: 'failed', actions: { type: 'noteFailure', params: ({ event }) => event } },
      },
    },
    done: { description: 'Problems that are left become to-dos.', type: 'final' },
    failed: { description: 'The file stands as it was last saved.', type: 'final' },
  },
  output: ({ context: { task, version, problems, failure } }) => ({ task, version, problems, failure }),
});
