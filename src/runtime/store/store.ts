import { StoreError } from '../api/errors.ts';
import type { NewRun, RunFilter, RunPage, RunRecord, WaitFilter, WaitPage } from '../api/runs.ts';
import type { Entry, InboxItem } from '../journal/entries.ts';
import type { Commit } from '../journal/writer.ts';

export const DEFAULT_PAGE = 100;

/** The right to drive a run. A store refuses any lease but the one with the run's latest epoch. */
export interface Lease {
  readonly runId: string;
  readonly epoch: number;
}

export interface Checkpoint {
  /** Of the run's last entry once the commit that carried it was stored. */
  readonly cursor: number;
  readonly text: string;
}

/** The entries between two cursors, without those two. */
export interface Range {
  readonly after?: number;
  readonly before?: number;
  readonly limit?: number;
  /** The newest first, so that `limit` keeps the last of them. */
  readonly backwards?: boolean;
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
  /** Some of the ids that begin so, among all runs. */
  idsStartingWith(prefix: string, limit: number): Promise<readonly string[]>;
  /** The open waits of all runs. One whose answer still lies in the inbox is open. */
  waits(filter?: WaitFilter): Promise<WaitPage>;
  /** The ids of runs of this kind and name that are due by that time and have no live lease. */
  due(of: Pick<NewRun, 'kind' | 'name'>, by: number, limit: number): Promise<readonly string[]>;
  /** With all that it has. Whoever drives it loses the lease. Resolves with whether it was there. */
  delete(runId: string): Promise<boolean>;
  /** Resolves with nothing while another lease is live. The run is due until the lease is released. */
  claim(runId: string, leaseMs: number): Promise<Lease | undefined>;
  renew(lease: Lease, leaseMs: number): Promise<void>;
  append(lease: Lease, commit: Commit): Promise<void>;
  /** Resolves with when the run is due: `dueAt`, or 0 if its inbox has items. */
  release(lease: Lease, dueAt: number | undefined): Promise<number | undefined>;
  /** The entries whose cursor is above `after`, in order: all, or the first `limit`. */
  read(runId: string, after: number, limit?: number): Promise<readonly Entry[]>;
  range(runId: string, range: Range): Promise<readonly Entry[]>;
  /**
   * The cursor of the first `turn.queued` whose reply or message has this id, or `note.remembered` whose message has.
   * Or of the `wait.closed` whose key has this `answerId`. An entry that was voided counts too.
   */
  locate(runId: string, id: string): Promise<number | undefined>;
  /** The last that was committed. A fork begins with none. */
  checkpoint(runId: string): Promise<Checkpoint | undefined>;
  /** Makes the run due. */
  post(runId: string, item: InboxItem): Promise<void>;
  /** In the order of posting. */
  inbox(runId: string): Promise<readonly InboxItem[]>;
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

/** Cursors have no gaps, so any range is one forward read. */
export async function readRange(
  store: Pick<Store, 'get' | 'read'>,
  runId: string,
  { after = 0, before = Number.POSITIVE_INFINITY, limit = Number.POSITIVE_INFINITY, backwards }: Range,
): Promise<readonly Entry[]> {
  if (!backwards) return store.read(runId, after, Math.max(0, Math.min(limit, before - after - 1)));
  const last = Math.min(before - 1, (await store.get(runId))?.cursor ?? 0);
  const from = Math.max(after, last - limit);
  return (await store.read(runId, from, Math.max(0, last - from))).toReversed();
}

/** What the ids of its turns and waits are made from. A fork has that of the original, to find those it began with. */
export const seedOf = ({ id, forkedFrom }: NewRun): string => forkedFrom?.[0] ?? id;

export const noSuchRun = (runId: string): StoreError => new StoreError('store', `The store has no run "${runId}".`);

export const leaseLost = (runId: string): StoreError =>
  new StoreError('lease_lost', `Another worker has taken over the run "${runId}".`);
