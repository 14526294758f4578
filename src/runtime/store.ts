import type { EventObject } from 'xstate';
import type { Json, Message } from '../../machines/message.ts';
import type { Budget } from './budget.ts';
import { StoreError } from './errors.ts';
import type { Entry } from './journal.ts';
import type { JsonSchema } from './model.ts';

export type RunStatus = 'active' | 'done' | 'failed' | 'cancelled';

/** How a run or a conversation began. It never changes. */
export interface NewRun {
  readonly id: string;
  readonly kind: 'workflow' | 'role';
  /** Of the workflow or the role. */
  readonly name: string;
  readonly createdAt: number;
  readonly input?: unknown;
  readonly context?: Json;
  readonly budget?: Budget;
  /** Only a handle that has this owner, or none, can reach it. */
  readonly owner?: string;
  /** A note for whoever started it. The runtime never reads it. */
  readonly meta?: Json;
  /** The runs whose journals it began with: first the oldest, last the one that it was forked from. */
  readonly forkedFrom?: readonly string[];
}

export interface RunRecord extends NewRun {
  readonly status: RunStatus;
  /** The cursor of its last entry, or 0. */
  readonly cursor: number;
  /** The time of its last entry. */
  readonly updatedAt: number;
  /** From when it needs a worker: 0 for at once. Not set while only a person or a caller can move it on. */
  readonly dueAt?: number;
}

/** A run must match all that is given. */
export interface RunFilter {
  readonly owner?: string;
  readonly kind?: NewRun['kind'];
  readonly name?: string;
  readonly status?: RunStatus;
  readonly updatedBefore?: number;
  /** Default 100. */
  readonly limit?: number;
  readonly offset?: number;
}

export const DEFAULT_PAGE = 100;

export interface RunPage {
  /** The newest first. */
  readonly runs: readonly RunRecord[];
  /** Of all pages. */
  readonly total: number;
}

/** The right to drive a run. A store refuses any lease but the one with the run's latest epoch. */
export interface Lease {
  readonly runId: string;
  readonly epoch: number;
}

/** Stored whole or not at all. */
export interface Commit {
  readonly entries: readonly Entry[];
  /** The letters that these entries deal with, which leave the inbox. */
  readonly handled: readonly string[];
  /** Set when the entries end the run, or take its end back. */
  readonly status?: RunStatus;
}

export type Command =
  | {
      readonly type: 'tell';
      readonly replyId: string;
      readonly message: Message;
      readonly context?: Json;
      readonly output?: JsonSchema;
      /** The same `replyId` may come again, and is then ignored. */
      readonly once: boolean;
    }
  | { readonly type: 'observe'; readonly message: Message }
  | { readonly type: 'interrupt'; readonly replyId?: string; readonly reason?: string }
  /** Of one turn, or else of the run. */
  | { readonly type: 'cancel'; readonly replyId?: string }
  | { readonly type: 'answer'; readonly waitId: string; readonly value: Json | undefined; readonly key?: string }
  | { readonly type: 'send'; readonly event: EventObject };

/** A command for a run that another process drives. */
export interface Letter {
  readonly id: string;
  readonly command: Command;
}

/**
 * Keeps runs. Every fault is a `StoreError`: `lease_lost` for a stale lease, otherwise `store`. Only `close` is for
 * users: the rest is between the runtime and its own stores, and may change.
 */
export interface Store {
  /** Returns the run that has this id, old or new. A new one is due at once if it is a workflow or has `entries`, unless they end it. */
  create(run: NewRun, entries?: readonly Entry[]): Promise<RunRecord>;
  get(runId: string): Promise<RunRecord | undefined>;
  list(filter?: RunFilter): Promise<RunPage>;
  /** The ids of runs of this kind and name that are due by that time and have no live lease. */
  due(of: Pick<NewRun, 'kind' | 'name'>, by: number, limit: number): Promise<readonly string[]>;
  /** With its journal and inbox. Whoever drives it loses the lease. Resolves with whether it was there. */
  delete(runId: string): Promise<boolean>;
  /** Resolves with nothing while another lease is live. The run is due until the lease is released. */
  claim(runId: string, leaseMs: number): Promise<Lease | undefined>;
  renew(lease: Lease, leaseMs: number): Promise<void>;
  append(lease: Lease, commit: Commit): Promise<void>;
  /** Resolves with when the run is due: `dueAt`, or 0 if there are letters. */
  release(lease: Lease, dueAt: number | undefined): Promise<number | undefined>;
  /** The entries whose cursor is above `after`, in order: all, or the first `limit`. */
  read(runId: string, after: number, limit?: number): Promise<readonly Entry[]>;
  /** Makes the run due. */
  post(runId: string, letter: Letter): Promise<void>;
  /** In the order of posting. */
  inbox(runId: string): Promise<readonly Letter[]>;
  /** Calls `listener` soon after each append, or each post, and perhaps at other times. Returns how to stop. */
  watch(runId: string, what: 'entries' | 'letters', listener: () => void): () => void;
  /** Lets go of files and connections, until the next call needs them. A system calls it when it stops. */
  close(): Promise<void>;
}

export function firstRecord(run: NewRun, entries: readonly Entry[]): RunRecord {
  const last = entries.at(-1);
  const status = last?.type === 'run.ended' ? last.status : 'active';
  const dueAt = status === 'active' && (run.kind === 'workflow' || last) ? 0 : undefined;
  return { ...run, status, cursor: entries.length, updatedAt: run.createdAt, dueAt };
}

/** What the ids of its turns and waits are made from. A fork has that of the original, to find those it began with. */
export const seedOf = ({ id, forkedFrom }: NewRun): string => forkedFrom?.[0] ?? id;

export const noSuchRun = (runId: string): StoreError => new StoreError('store', `The store has no run "${runId}".`);

export const leaseLost = (runId: string): StoreError =>
  new StoreError('lease_lost', `Another worker has taken over the run "${runId}".`);
