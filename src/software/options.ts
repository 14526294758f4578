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
  /** About how long a prompt may be, beside the file that it is about. Default 48,000; 16,000 suits 8k tokens. */
  promptChars?: number;
  /** A role that has none uses the system's. */
  models?: Partial<Record<(typeof ROLES)[number], Model>>;
}

const rounds = z.int().min(0);
const isModel = (value: unknown): boolean => typeof (value as Model | null)?.call === 'function';

export const Options = z.strictObject({
  review: z.boolean().default(true),
  reviewRounds: rounds.default(2),
  summarizeRounds: rounds.default(1),
  repairRounds: rounds.default(3),
  concurrency: z.int().min(1).default(8),
  runTests: z.boolean().default(false),
  testCommand: z.string().trim().min(1, 'expected a shell command').optional(),
  testTimeoutMs: z.int32().positive().default(300_000),
  promptChars: z.int().min(8000).default(48_000),
  models: z
    .partialRecord(z.enum(ROLES), z.custom<Model>(isModel, "expected a model, such as openai('name')").optional())
    .default({}),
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
