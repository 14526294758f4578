import { z } from 'zod';
import { MAX_PAGE, wholeNumber } from '../routes/schemas.ts';

const fields = z.record(z.string(), z.unknown());

/** Clients send `null` for either. */
export const Request = z.object({ input: z.string().nullish(), additional_input: fields.nullish() });

const echo = { input: z.string().nullable(), additional_input: fields };

export const Artifact = z.object({
  artifact_id: z.string(),
  agent_created: z.boolean(),
  file_name: z.string(),
  relative_path: z.string(),
});

export const Task = z.object({ task_id: z.string(), ...echo, artifacts: z.array(Artifact) });

export const Step = z.object({
  task_id: z.string(),
  step_id: z.string(),
  name: z.string(),
  status: z.enum(['created', 'running', 'completed']),
  ...echo,
  output: z.string().nullable(),
  additional_output: fields,
  artifacts: z.array(Artifact),
  is_last: z.boolean(),
});

export const Paging = z.object({
  current_page: wholeNumber(1, 2 ** 31 - 1).default(1),
  // The protocol sets no limit, so a larger size is cut and not refused. The answer says what was used.
  page_size: wholeNumber(1)
    .overwrite((size) => Math.min(size, MAX_PAGE))
    .default(10),
});

export const pagination = z.object({
  total_items: z.int(),
  total_pages: z.int(),
  current_page: z.int(),
  page_size: z.int(),
});

export type Request = z.output<typeof Request>;
export type Artifact = z.output<typeof Artifact>;
export type Step = z.output<typeof Step>;
export type Paging = z.output<typeof Paging>;
