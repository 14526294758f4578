import { inspect } from 'node:util';
import type { Message } from '../../../machines/message.ts';
import type { Usage } from './model.ts';

export type UsageErrorCode =
  | 'invalid_argument'
  | 'invalid_input'
  | 'no_model'
  | 'no_price'
  | 'unhandled'
  | 'mailbox_full'
  | 'deadlock'
  | 'not_found'
  | 'conflict'
  | 'missing_package';

export type ModelErrorCode =
  | 'missing_key'
  | 'auth'
  | 'quota'
  | 'rate_limit'
  | 'unknown_model'
  | 'context_length'
  | 'content_filter'
  | 'bad_request'
  | 'bad_tool_arguments'
  | 'unsupported_file'
  | 'connection'
  | 'timeout'
  | 'incomplete'
  | 'empty'
  | 'server';

export type StoreErrorCode = 'store' | 'lease_lost' | 'chart_changed' | 'in_doubt';

export type ErrorCode =
  | UsageErrorCode
  | ModelErrorCode
  | StoreErrorCode
  | 'invalid_output'
  | 'budget'
  | 'crash'
  | 'gave_up'
  | 'cancelled'
  | 'stopped'
  | 'suspended'
  | 'interrupted'
  | 'failed'
  // Workflows and actions may name failures of their own.
  | (string & {});

/**
 * The base of every error of ours. Thrown from an action, it is an expected failure: the turn fails and the role keeps
 * running. Any other throw is a crash.
 */
export class RolechartError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/** The calling program is at fault. */
export class UsageError extends RolechartError {
  declare readonly code: UsageErrorCode;
}

const TRANSIENT_CODES: readonly ErrorCode[] = ['rate_limit', 'connection', 'timeout', 'incomplete', 'empty', 'server'];

/** The model's server gave no usable answer. */
export class ModelError extends RolechartError {
  declare readonly code: ModelErrorCode;

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return TRANSIENT_CODES.includes(this.code);
  }
}

/** The model answered, but not in the form that was asked for. */
export class OutputError extends RolechartError {
  declare readonly code: 'invalid_output';
}

/** A limit on turns, tokens, money or time was reached. */
export class BudgetError extends RolechartError {
  declare readonly code: 'budget';
}

/** A role's own code is at fault. `cause` is what it threw. */
export class CrashError extends RolechartError {
  declare readonly code: 'crash' | 'gave_up';
}

/** Nobody is at fault: the work was cancelled. */
export class CancelledError extends RolechartError {
  declare readonly code: 'cancelled' | 'stopped' | 'suspended' | 'interrupted';
}

/** What is stored cannot be written, read or resumed. */
export class StoreError extends RolechartError {
  declare readonly code: StoreErrorCode;
}

/** A run ended without doing its work. It has the `code` of its `cause`, and what the run had spent and said. */
export class RunError extends RolechartError {
  readonly usage: Usage;
  readonly messages: readonly Message[];

  constructor(cause: RolechartError, usage: Usage, messages: readonly Message[]) {
    super(cause.code, cause.message, { cause });
    this.usage = usage;
    this.messages = messages;
  }
}

/** An error as events and the journal hold it. */
export interface ErrorRecord {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
}

/** By the name that is stored. A subclass comes after its base. */
const CLASSES = new Map(
  Object.entries({
    RolechartError,
    UsageError,
    ModelError,
    OutputError,
    BudgetError,
    CrashError,
    CancelledError,
    StoreError,
  }),
);

// A bundler renames classes, but not keys.
for (const [value, errorClass] of [...CLASSES, ['RunError', RunError] as const]) {
  Object.defineProperty(errorClass, 'name', { value });
}

const MAX_TEXT = 100_000;
const MAX_NAME = 200;

/** What was thrown can throw again at any touch: a getter, a proxy's trap, and so even `instanceof`. */
function tryTo<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function cut(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const mark = `… (cut from ${text.length} characters)`;
  return text.slice(0, limit - mark.length).replace(/[\ud800-\udbff]$/, '') + mark;
}

function textAt(thrown: unknown, key: keyof ErrorRecord | 'stack', limit: number): string | undefined {
  const value = tryTo(() => Object(thrown)[key]);
  return typeof value === 'string' ? cut(value, limit) : undefined;
}

/** `instanceof Error` for what users' code threw: it never throws, and nor does reading the fields of one that passes. */
export function isError(thrown: unknown): thrown is Error {
  const fields = tryTo(() => thrown instanceof Error && ['message', 'name', 'code'].map((key) => Object(thrown)[key]));
  return Array.isArray(fields) && typeof fields[0] === 'string';
}

/** Whether it is an expected failure, and no crash. */
export const isOurs = (thrown: unknown): thrown is RolechartError =>
  isError(thrown) && thrown instanceof RolechartError;

export const stackOf = (thrown: unknown): string | undefined =>
  isError(thrown) ? textAt(thrown, 'stack', MAX_TEXT) : undefined;

/** Never throws, whatever was thrown. */
export function recordError(thrown: unknown): ErrorRecord {
  const error = tryTo(() => causeOfRun(thrown)) ?? thrown;
  const code = textAt(error, 'code', MAX_NAME);
  return {
    name: isOurs(error) ? nearestClassName(error) : (textAt(error, 'name', MAX_NAME) ?? 'Error'),
    message: textAt(error, 'message', MAX_TEXT) ?? cut(describe(error), MAX_TEXT),
    ...(code !== undefined && { code }),
  };
}

const causeOfRun = (error: unknown): unknown => (error instanceof RunError ? causeOfRun(error.cause) : error);

const describe = (thrown: unknown): string =>
  typeof thrown === 'string' ? thrown : (tryTo(() => inspect(thrown)) ?? 'What was thrown cannot be read.');

// A user's subclass must come back as an expected failure too, not as a crash.
function nearestClassName(error: RolechartError): string {
  return [...CLASSES].findLast(([, errorClass]) => error instanceof errorClass)?.[0] ?? 'RolechartError';
}

export function reviveError({ name, message, code }: ErrorRecord): Error {
  const errorClass = CLASSES.get(name);
  if (errorClass) return new errorClass(code ?? 'failed', message);
  return Object.assign(new Error(message), { name }, code === undefined ? {} : { code });
}

/** Keeps an error of ours as it is, and makes any other throw a crash of `who`. */
export function typedError(error: unknown, who: string): RolechartError {
  if (isOurs(error)) return error;
  return new CrashError('crash', `${who} crashed: ${recordError(error).message}`, { cause: error });
}

export function storeError(cause: unknown): StoreError {
  if (isOurs(cause) && cause instanceof StoreError) return cause;
  return new StoreError('store', `The store failed: ${recordError(cause).message}`, { cause });
}

/** How anything has ended: an effect, a turn, a chart or a run. */
export type Result<Value = unknown, Failure = RolechartError> = { readonly value: Value } | { readonly error: Failure };
