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
 * The base of every error of ours. Thrown from an action, it is an expected failure: the turn fails and the role goes
 * on. Any other throw is a crash.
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

const PASSING_FAULTS: readonly ErrorCode[] = ['rate_limit', 'connection', 'timeout', 'incomplete', 'empty', 'server'];

/** The model's server gave no usable answer. */
export class ModelError extends RolechartError {
  declare readonly code: ModelErrorCode;

  /** Whether the same request may succeed later. */
  get retryable(): boolean {
    return PASSING_FAULTS.includes(this.code);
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

/** Nobody is at fault: the work was called off. */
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

const CLASSES = new Map(
  [RolechartError, UsageError, ModelError, OutputError, BudgetError, CrashError, CancelledError, StoreError].map(
    (errorClass) => [errorClass.name, errorClass],
  ),
);

export function recordError(error: unknown): ErrorRecord {
  if (error instanceof RunError) return recordError(error.cause);
  const { name, message, code } = Object(error) as Partial<Record<keyof ErrorRecord, unknown>>;
  return {
    name: error instanceof RolechartError ? nearestClassName(error) : typeof name === 'string' ? name : 'Error',
    message: typeof message === 'string' ? message : inspect(error).replace(/^'(.*)'$/s, '$1'),
    ...(typeof code === 'string' && { code }),
  };
}

// A user's subclass must come back as an expected failure too, not as a crash.
function nearestClassName(error: RolechartError): string {
  return [...CLASSES.values()].findLast((errorClass) => error instanceof errorClass)?.name ?? RolechartError.name;
}

export function reviveError({ name, message, code }: ErrorRecord): Error {
  const errorClass = CLASSES.get(name);
  if (errorClass) return new errorClass(code ?? 'failed', message);
  return Object.assign(new Error(message), { name }, code === undefined ? {} : { code });
}

/** Keeps an error of ours as it is, and makes any other throw a crash of `who`. */
export function typedError(error: unknown, who: string): RolechartError {
  if (error instanceof RolechartError) return error;
  return new CrashError('crash', `${who} crashed: ${recordError(error).message}`, { cause: error });
}

export function storeError(cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause;
  return new StoreError('store', `The store failed: ${recordError(cause).message}`, { cause });
}
