import { setTimeout } from 'node:timers/promises';
import type { Budget } from '../api/budget.ts';
import { type ErrorRecord, isOurs, ModelError, reviveError, UsageError } from '../api/errors.ts';
import type { AnyWorkflow } from '../api/runs.ts';
import { findVersion } from '../base/versions.ts';
import type { CheckpointBody, Entry } from '../journal/entries.ts';
import { type EffectEnd, enclosing, isEffectEnd, isIntent, withoutVoided } from '../journal/entries.ts';
import { LEASE_MS } from './lease.ts';
import { readAfter } from './load.ts';
import type { Addition } from './offline.ts';
import { append } from './offline.ts';
import type { RunRef } from './ref.ts';
import type { RunRegistry } from './registry.ts';

const RETRY_MS = 50;

/** Undoes the run's failure if that is safe, and sets its new budget. Call it under the run's lock. */
export async function reopen(runs: RunRegistry, ref: RunRef, budget: Budget, force = false): Promise<void> {
  const { store, env } = runs;
  const { id, name, kind, status, version } = await runs.record(ref);
  const hasBudget = Object.keys(budget).length > 0;
  if (status !== 'failed' && !(status === 'active' && (hasBudget || force))) return;
  let lease = await (force ? runs.claimAtRest(id) : store.claim(id, LEASE_MS));
  // Whoever stored the failure is about to release the lease.
  while (!lease && (await store.get(id))?.status === 'failed') {
    await setTimeout(RETRY_MS);
    lease = await store.claim(id, LEASE_MS);
  }
  if (!lease && !hasBudget) return;
  if (!lease) throw new UsageError('conflict', `The run "${id}" is running, so its budget cannot be changed now.`);
  try {
    const entries = await readAfter(store, id, 0);
    const hasEnded = entries.at(-1)?.type === 'run.ended';
    const voids = hasEnded ? failureIn(withoutVoided(entries))?.map(({ cursor }) => cursor) : [];
    if (!voids) return;
    const forced = force
      ? { version: (findVersion(ref.definition as AnyWorkflow, version) ?? ref.definition).version ?? 1 }
      : undefined;
    const { overruns = [], ...checkpoint }: CheckpointBody = JSON.parse(
      (force && (await store.checkpoint(id))?.text) || '{}',
    );
    const additions: Addition[] = [
      { type: 'run.resumed', name, kind, private: { voids, budget, force: forced } },
      // They have run to their end once, so they are in doubt.
      ...overruns.map(({ key }) => ({ type: 'note.unpaused', key }) as const),
    ];
    const rest = { status: 'active', checkpoint: force ? JSON.stringify(checkpoint) : undefined } as const;
    await append(store, lease, { cursor: entries.length, at: env.clock.now() }, additions, rest);
  } finally {
    await store.release(lease, 0);
  }
}

/** The entries without which an ended run stands as it did just before a budget, a model or an idempotent step failed it, if one did. */
export function failureIn(entries: readonly Entry[]): Entry[] | undefined {
  const ended = entries.at(-1);
  if (ended?.type !== 'run.ended' || ended.status !== 'failed') return undefined;
  const committed = ended.private?.committed;
  if (committed !== undefined) {
    const neverBegan = entries.filter((entry) => entry.cursor > committed && begins(entry));
    return [...neverBegan, ended];
  }
  const faults = [...faultsBehind(entries, ended.error.code), ...failedStep(entries, ended.error)];
  for (const fault of faults) {
    const undone = undoneFrom(entries, fault);
    if (undone) return undone;
  }
  if (faults.length === 0) return undefined;
  const why = 'since a tool or step that is not idempotent ran around or after its failure, and would run again';
  throw new UsageError('conflict', `The run "${ended.runId}" cannot be resumed, ${why}. Fork it to accept that.`);
}

const begins = (entry: Entry): boolean => isIntent(entry) || entry.type === 'note.unpaused';

const isFault = (entry: Entry): entry is EffectEnd =>
  entry.type === 'model.ended' && entry.error?.name === ModelError.name && entry.private?.result !== undefined;

/** The failed calls that the run did not get over: no later call worked, or their turn passed the error on. */
function faultsBehind(entries: readonly Entry[], code: string | undefined): EffectEnd[] {
  const worked = new Set(entries.flatMap((entry) => (entry.type === 'model.ended' && !entry.error ? [entry.key] : [])));
  const lastWorked = entries.findLast((entry) => entry.type === 'model.started' && worked.has(entry.key))?.cursor ?? 0;
  const faults = entries.filter(isFault);
  const fatal = faults.findLast(({ error }) => error?.code === code);
  return faults.filter(({ cursor, replyId }) => cursor > lastWorked || (fatal && replyId === fatal.replyId));
}

/** The innermost idempotent step whose expected failure the run passed on, if it is safe to try that again. */
function failedStep(entries: readonly Entry[], { code }: ErrorRecord): EffectEnd[] {
  const once = new Set(entries.filter(isIntent).flatMap((intent) => (intent.private?.once ? intent.key : [])));
  const failed = entries
    .filter(isEffectEnd)
    .filter((end) => end.type === 'step.ended' && end.private?.result && end.error?.code === code)
    .filter(({ error }) => isOurs(reviveError(error as ErrorRecord)));
  const last = failed.at(-1);
  const innermost = failed.find(({ key }) => `${key}/`.startsWith(`${last?.key}/`));
  return innermost && !once.has(innermost.key) && undoneFrom(entries, innermost) ? [innermost] : [];
}

/** All from the fault on, but for results that are paid for. Nothing if going back there could repeat an effect. */
export function undoneFrom(entries: readonly Entry[], fault: EffectEnd): Entry[] | undefined {
  const at = entries.indexOf(fault);
  const [before, since] = [entries.slice(0, at), entries.slice(at)];
  const hasFault = enclosing(entries, [fault, ...since.filter(isFault)]);
  const settled = new Set(before.flatMap((entry) => (isEffectEnd(entry) && entry.private?.result ? [entry.key] : [])));
  const open = before.filter(isIntent).filter(({ key }) => !settled.has(key));
  if (since.some((entry) => entry.private?.once || entry.type === 'note.unpaused')) return undefined;
  if (open.some((intent) => intent.private?.once && hasFault(intent.key))) return undefined;

  const openKeys = new Set(open.map(({ key }) => key));
  const waitIds = new Set(before.flatMap((entry) => (entry.type === 'wait.opened' ? [entry.wait.id] : [])));
  const stays = (entry: Entry): boolean => {
    // A call's key has the hash of its request, so its reply is right wherever that key comes up again.
    if (entry.type === 'model.ended') return !isFault(entry);
    if (entry.type === 'wait.closed') return entry.answered && waitIds.has(entry.waitId);
    return (
      entry.type === 'run.resumed' ||
      (entry !== fault && isEffectEnd(entry) && openKeys.has(entry.key) && !hasFault(entry.key))
    );
  };
  return since.filter((entry) => !stays(entry));
}
