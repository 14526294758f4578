import { UsageError } from '../api/errors.ts';
import type { ForkOptions, RunRecord } from '../api/runs.ts';
import type { Entry } from '../journal/entries.ts';
import { enclosing, isEffectEnd, isIntent, withoutVoided } from '../journal/entries.ts';
import { checkMeta, checkRef, matching, type RunRef } from './ref.ts';
import type { RunRegistry } from './registry.ts';

/** Stores the run `ref` as a copy of the run `fromId` up to a turn. Call it under the lock of `ref`. */
export async function fork(runs: RunRegistry, ref: RunRef, fromId: string, options: ForkOptions): Promise<RunRecord> {
  const { store, env } = runs;
  const from = { ...ref, id: fromId };
  checkRef(from);
  if (!runs.durable) throw new UsageError('invalid_argument', 'fork() needs a system that has a `store`.');
  const { kind, name, version, input, context, budget, owner, meta, forkedFrom = [] } = await runs.record(from);
  const all = await store.read(fromId, 0);
  const entries = upToTurn(all, fromId, options).map((entry) => ({ ...entry, runId: ref.id }));
  if (await store.get(ref.id)) throw new UsageError('conflict', `The id "${ref.id}" is taken. A fork needs a new one.`);
  const raised = budget && Object.assign({}, budget, ...all.map((entry) => entry.private?.budget));
  const same = {
    kind,
    name,
    ...(version && { version }),
    input,
    context,
    budget: raised,
    owner,
    meta: checkMeta(options.meta) ?? meta,
  };
  const run = { ...same, id: ref.id, createdAt: env.clock.now(), forkedFrom: [...forkedFrom, fromId] };
  return matching(ref, await store.create(run, entries));
}

function upToTurn(entries: readonly Entry[], runId: string, { before, after }: ForkOptions): readonly Entry[] {
  if (before !== undefined && after !== undefined) {
    throw new UsageError('invalid_argument', 'A fork begins either `before` a turn or `after` one, not both.');
  }
  const replyId = before ?? after;
  if (replyId === undefined) return entries;
  const [type, verb] = before === undefined ? ['turn.ended', 'ended'] : ['turn.started', 'started'];
  const turn = withoutVoided(entries).find((entry) => entry.type === type && entry.replyId === replyId);
  if (!turn) throw new UsageError('not_found', `No turn with the reply id "${replyId}" has ${verb} in "${runId}".`);
  // A cascade is never cut: half of one would have a reply that only some roles have heard.
  const cut = entries.findIndex((entry) => entry.cursor > turn.cursor && entry.first);
  if (cut < 0) return entries;
  const kept = entries.slice(0, cut);

  // What other turns had under way at that moment would be in doubt, though the original knows how it ended.
  const begun = new Set(kept.filter(isIntent).map(({ key }) => key));
  const laterTurns = entries.slice(cut).filter((entry) => entry.type === 'turn.ended');
  const awaitsTurn = enclosing(entries, laterTurns);
  const finished = withoutVoided(entries)
    .filter(isEffectEnd)
    .filter((entry) => entry.cursor > cut && entry.private?.result && begun.has(entry.key) && !awaitsTurn(entry.key));
  return [...kept, ...finished.map((entry, index) => ({ ...entry, cursor: cut + index + 1 }))];
}
