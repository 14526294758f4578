import { z } from 'zod';
import { type ErrorRecord, type ModelErrorCode, RolechartError, recordError } from '../runtime/api/errors.ts';
import { describeIssues } from '../runtime/base/validate.ts';

/** The body of every refusal. Agent Protocol wants `message` at the top. */
export const Problem = z.object({
  code: z.string(),
  message: z.string(),
  fields: z.array(z.object({ path: z.string(), message: z.string() })).optional(),
});

type Problem = z.output<typeof Problem>;

const MAX_FIELDS = 10;
const MAX_MESSAGE = 2000;

const STATUS_BY_CODE = new Map([
  ['malformed', 400],
  ['unauthorized', 401],
  ['forbidden', 403],
  ['not_found', 404],
  ['conflict', 409],
  ['chart_changed', 409],
  ['too_large', 413],
  ['unsupported_type', 415],
  ['invalid_input', 422],
  ['invalid_argument', 422],
  ['unsafe_path', 422],
  ['unsupported_file', 422],
  ['too_many', 429],
  ['mailbox_full', 429],
  ['missing_package', 501],
  ['stopped', 503],
  ['suspended', 503],
]);

/** The request is at fault, and `message` is meant for its sender. */
export class Refusal extends RolechartError {
  readonly fields: Problem['fields'];

  constructor(code: string, message: string, fields?: Problem['fields']) {
    super(code, message);
    this.fields = fields;
  }
}

export const badField = (path: string, message: string): Refusal =>
  new Refusal('invalid_input', `${path}: ${message}`, [{ path, message }]);

export const notFound = (what: string, id: string): Refusal =>
  new Refusal('not_found', `There is no ${what} ${JSON.stringify(id.slice(0, 100))}.`);

/** `under` is where the value lies in the request. */
export function checked<Schema extends z.ZodType>(schema: Schema, value: unknown, under?: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = result.error.issues
    .flatMap((issue): z.core.$ZodIssue[] =>
      issue.code === 'unrecognized_keys'
        ? issue.keys.map((key) => ({ code: 'custom', path: [...issue.path, key], message: 'is not a known field' }))
        : [issue],
    )
    .slice(0, MAX_FIELDS)
    .map((issue) => ({ ...issue, path: under ? [under, ...issue.path] : issue.path }));
  const fields = issues.map(({ path, message }) => ({ path: path.join('.').slice(0, 200), message }));
  throw new Refusal('invalid_input', describeIssues(new z.ZodError(issues)), fields);
}

/** Errors of these classes are worded by the product or by the workflow's author, for whoever asked. */
const SPOKEN = ['RolechartError', 'UsageError', 'OutputError', 'BudgetError', 'CancelledError'];

// A chart passes on only an error's code, so the class alone does not tell.
const MODEL_CODES: readonly string[] = [
  ...(['missing_key', 'auth', 'quota', 'rate_limit', 'unknown_model', 'context_length', 'content_filter'] as const),
  ...(['bad_request', 'bad_tool_arguments', 'connection', 'timeout', 'incomplete', 'empty', 'server'] as const),
] satisfies ModelErrorCode[];
const SERVER_CODES = ['crash', 'gave_up', 'store', 'lease_lost', 'in_doubt', 'git'];

const STRANDED = "The server's code has changed, and cannot continue this work. It can be read, cancelled and deleted.";

/** Any other message may hold an address, a query or a key, and is for the server's log alone. */
export function publicError({ name, message, code = 'internal' }: ErrorRecord): { code: string; message: string } {
  if (code === 'unsupported_file') return { code, message: 'The model cannot take a file of this message.' };
  if (code === 'chart_changed') return { code, message: STRANDED };
  if (MODEL_CODES.includes(code)) return { code, message: `The model gave no usable answer (${code}).` };
  const isServers = SERVER_CODES.includes(code);
  if (SPOKEN.includes(name) && !isServers) return { code, message: message.slice(0, MAX_MESSAGE) };
  return { code: isServers ? code : 'internal', message: 'Something failed on the server. Its log has the cause.' };
}

export function problemOf(error: unknown): { status: number; body: Problem } {
  const { code, message } = publicError(recordError(error));
  const fields = error instanceof Refusal ? error.fields : undefined;
  return { status: STATUS_BY_CODE.get(code) ?? 500, body: { code, message, fields } };
}

/** Whether the cause belongs in the server's log, since the caller is not told it. */
export const isServersFault = ({ status, body }: ReturnType<typeof problemOf>): boolean =>
  status === 500 || body.code === 'chart_changed';

export function problemHeaders(status: number): Record<string, string> {
  if (status === 401) return { 'WWW-Authenticate': 'Bearer' };
  return status === 429 || status === 503 ? { 'Retry-After': '1' } : {};
}
