import { z } from 'zod';
import type { SoftwareInput } from '../../machines/software/types.ts';
import type { Model } from '../runtime/api/model.ts';
import { plain } from './project/files.ts';

const ROLES = ['ProductManager', 'Architect', 'ProjectManager', 'Engineer', 'QA'] as const;

export interface SoftwareTeamOptions {
  /** Whether each file is reviewed after it is written, which doubles the calls. Default true. */
  review?: boolean;
  /** How often a review may send a file back. Default 2. */
  reviewRounds?: number;
  /** How often the summary may send files back. 0 turns the summary off. Default 1. */
  summarizeRounds?: number;
  /** How often failing tests may go back to the Engineer before the run fails. Default 3. */
  repairRounds?: number;
  /** How many files are written at a time. Default 8. */
  concurrency?: number;
  /** Runs tests with the command for the language. That runs code which a model wrote. Default false. */
  runTests?: boolean;
  /** Runs tests with this shell command, in the project's folder. That runs code which a model wrote. */
  testCommand?: string;
  /** For one run of the test command. Default 300,000. */
  testTimeoutMs?: number;
  /** Installs what the tests need: before they first run, and again when the run changes a manifest. */
  setupCommand?: string;
  /** Such as lint and types. It runs after the tests, and a failure goes back to the Engineer like theirs. */
  checkCommand?: string;
  /** Whether existing tests may be added to, or changed where the request changes what they assert. Default false. */
  editTests?: boolean;
  /** Commits though tests fail that failed before the change. Default false. */
  acceptFailing?: boolean;
  /**
   * The model's shell commands: none, each after a yes (in the sandbox, if there is one), all in the sandbox, or all
   * unconfined. Default `'off'`.
   */
  commands?: 'off' | 'ask' | 'sandbox' | 'allow';
  /** Whether the test, setup and check commands run in the sandbox too. Default false. */
  sandbox?: boolean;
  /** What the sandbox may reach, such as `registry.npmjs.org` or `*.pypi.org`. By default nothing. */
  allowHosts?: readonly string[];
  /** Somebody answers the run's waits, so it asks where `editTests` or `acceptFailing` is missing, and may ask questions. */
  interactive?: boolean;
  /** How often the Engineer may call tools before it must give its plan. Default 30. */
  toolRounds?: number;
  /** With `false`, no requirements, design or tasks are read or written. Default true. */
  documents?: boolean;
  /** With `false`, the changes stay in the folder, uncommitted. Default true. */
  commit?: boolean;
  /** A new branch to commit on. */
  branch?: string;
  /** Waits for the diff to be approved, declined, or sent back with words. Default false. */
  confirm?: boolean;
  /** Runs the repository's hooks at the commit. They may run code that a model wrote. Default false. */
  gitHooks?: boolean;
  /** About how long a prompt may be, beside the file that it is about. Default 48,000; 16,000 suits 8k tokens. */
  promptChars?: number;
  /** A role that has none uses the system's. */
  models?: Partial<Record<(typeof ROLES)[number], Model>>;
}

const rounds = z.int().min(0);
const shellCommand = z.string().trim().min(1, 'expected a shell command').optional();
const isModel = (value: unknown): boolean => typeof (value as Model | null)?.call === 'function';

export const Options = z
  .strictObject({
    review: z.boolean().default(true),
    reviewRounds: rounds.default(2),
    summarizeRounds: rounds.default(1),
    repairRounds: rounds.default(3),
    concurrency: z.int().min(1).default(8),
    runTests: z.boolean().default(false),
    testCommand: shellCommand,
    setupCommand: shellCommand,
    checkCommand: shellCommand,
    editTests: z.boolean().default(false),
    acceptFailing: z.boolean().default(false),
    commands: z.enum(['off', 'ask', 'sandbox', 'allow']).default('off'),
    sandbox: z.boolean().default(false),
    allowHosts: z
      .array(z.string().regex(/^(?:\*\.)?[\w-]+(?:\.[\w-]+)*(?::\d+)?$/, 'expected a host, such as registry.npmjs.org'))
      .readonly()
      .default([]),
    interactive: z.boolean().default(false),
    toolRounds: z.int().min(1).default(30),
    documents: z.boolean().default(true),
    commit: z.boolean().default(true),
    branch: z.string().trim().min(1, "expected a branch's name").optional(),
    confirm: z.boolean().default(false),
    gitHooks: z.boolean().default(false),
    testTimeoutMs: z.int32().positive().default(300_000),
    promptChars: z.int().min(8000).default(48_000),
    models: z
      .partialRecord(z.enum(ROLES), z.custom<Model>(isModel, "expected a model, such as openai('name')").optional())
      .default({}),
  })
  .refine(({ branch, commit }) => commit || !branch, {
    path: ['branch'],
    error: 'a run with no commit needs no branch',
  }) satisfies z.ZodType<SoftwareTeamOptions>;

const MAX_REQUEST = 100_000;

export const Input: z.ZodType<SoftwareInput, SoftwareInput> = z
  .strictObject({
    dir: z.string().min(1, "expected the project's folder"),
    job: z.enum(['build', 'implement', 'change', 'fix']),
    request: z
      .string()
      .max(MAX_REQUEST, `expected at most ${MAX_REQUEST} characters`)
      .overwrite((request) => plain(request).replaceAll('\r', '\n').trim())
      .optional(),
    files: z.array(z.string()).min(1, 'expected at least one file').readonly().optional(),
  })
  .superRefine(({ job, request, files }, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    if (job === 'implement' && request) refuse('request', 'implement follows the documents, and takes none');
    if (job !== 'implement' && !request) refuse('request', `say what to ${job}`);
    if (job !== 'implement' && files) refuse('files', 'only implement takes files');
  });
