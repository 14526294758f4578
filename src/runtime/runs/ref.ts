import { z } from 'zod';
import type { Json } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { Definition, RunFilter, RunRecord, WaitFilter } from '../api/runs.ts';
import { toJson } from '../base/json.ts';
import { parse } from '../base/validate.ts';

const MAX_ID_LENGTH = 256;
const MAX_META_LENGTH = 65_536;

/** Names a run or a conversation, and has the code to drive it. */
export interface RunRef {
  readonly id: string;
  readonly definition: Definition;
  /** If it is set, a run of any other owner, or of none, is not found. */
  readonly owner?: string;
}

export function checkRef({ id, owner }: Omit<RunRef, 'definition'>): void {
  checkText(id, 'An id');
  if (owner !== undefined) checkText(owner, 'An owner');
}

function checkText(text: unknown, what: string): void {
  if (typeof text === 'string' && text !== '' && text.length <= MAX_ID_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(text)) return;
  const rule = `a string of 1 to ${MAX_ID_LENGTH} characters, with no line break`;
  throw new UsageError('invalid_argument', `${what} is ${rule}.`);
}

const count = z.int().min(0);
const filterSchema = z
  .strictObject({
    owner: z.string(),
    kind: z.enum(['workflow', 'role']),
    name: z.string().refine((name) => !name.includes('\0'), 'expected a name'),
    status: z.enum(['active', 'done', 'failed', 'cancelled']),
    updatedBefore: z.number(),
    limit: count,
    offset: count,
  })
  .partial();

export function checkFilter(filter: RunFilter): RunFilter {
  if (filter?.owner !== undefined) checkText(filter.owner, 'An owner');
  return parse(filterSchema, filter, 'The filter');
}

const waitFilterSchema = filterSchema
  .pick({ owner: true, kind: true, name: true, offset: true })
  .extend({ after: z.string().optional(), limit: count.min(1).optional() });

export function checkWaitFilter(filter: WaitFilter): WaitFilter {
  if (filter?.owner !== undefined) checkText(filter.owner, 'An owner');
  return parse(waitFilterSchema, filter, 'The filter');
}

export function checkMeta(meta: unknown): Json | undefined {
  const json = toJson(meta, '`meta`');
  if (JSON.stringify(json ?? null).length <= MAX_META_LENGTH) return json;
  throw new UsageError('invalid_argument', `\`meta\` may have ${MAX_META_LENGTH} characters as JSON, and has more.`);
}

/** The record, if it is the one that `ref` means. The owner comes first, so that a stranger learns nothing of it. */
export function matching({ id, definition, owner }: RunRef, record: RunRecord | undefined): RunRecord {
  if (!record || (owner !== undefined && record.owner !== owner)) {
    throw new UsageError('not_found', `There is no run with the id "${id}".`);
  }
  if (record.kind === definition.kind && record.name === definition.name) return record;
  const [is, wanted] = [`${record.kind} ${record.name}`, `${definition.kind} ${definition.name}`];
  throw new UsageError('conflict', `The id "${id}" belongs to the ${is}, not to the ${wanted}.`);
}
