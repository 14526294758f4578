import { enclosing, isIntent, isOutcome } from './effect-tree.ts';
import { UsageError } from './errors.ts';
import type { Entry } from './journal.ts';
import { standing } from './reopening.ts';
import { checkMeta, checkRef, matching, type OpenOptions, type RunRef } from './run-ref.ts';
import type { Runs } from './runs.ts';
import type { RunRecord } from './store.ts';

/** With neither `before` nor `after`, the fork begins where the original stands now. */
export interface ForkOptions extends OpenOptions {
  /** Of the fork. It must be new. */
  readonly id?: string;
  /** The `replyId` of a turn that the fork takes anew. */
  readonly before?: string;
  /** The `replyId` of a turn whose outcome the fork keeps. */
  readonly after?: string;
}

/** Stores the run `ref` as a copy of the run `fromId` up to a turn. Call it in the lane of `ref`. */
export async function fork(runs: Runs, ref: RunRef, fromId: string, options: ForkOptions): Promise<RunRecord> {
  const { store, runtime } = runs;
  const from = { ...ref, id: fromId };
  checkRef(from);
  if (!runs.durable) throw new UsageError('invalid_argument', 'fork() needs a system that has a `store`.');
  const { kind, name, input, context, budget, owner, meta, forkedFrom = [] } = await runs.record(from);
  const all = await store.read(fromId, 0);
  const entries = upToTurn(all, fromId, options).map((entry) => ({ ...entry, runId: ref.id }));
  if (await store.get(ref.id)) throw new UsageError('conflict', `The id "${ref.id}" is taken. A fork needs a new one.`);
  const raised = budget && Object.assign({}, budget, ...all.map((entry) => entry.private?.budget));
  const same = { kind, name, input, context, budget: raised, owner, meta: checkMeta(options.meta) ?? meta };
  const run = { ...same, id: ref.id, createdAt: runtime.clock.now(), forkedFrom: [...forkedFrom, fromId] };
  return matching(ref, await store.create(run, entries));
}

function upToTurn(entries: readonly Entry[], runId: string, { before, after }: ForkOptions): readonly Entry[] {
  if (before !== undefined && after !== undefined) {
    throw new UsageError('invalid_argument', 'A fork begins either `before` a turn or `after` one, not both.');
  }
  const replyId = before ?? after;
  if (replyId === undefined) return entries;
  const [type, verb] = before === undefined ? ['turn.ended', 'ended'] : ['turn.started', 'started'];
  const turn = standing(entries).find((entry) => entry.type === type && entry.replyId === replyId);
  if (!turn) throw new UsageError('not_found', `No turn with the reply id "${replyId}" has ${verb} in "${runId}".`);
  // A cascade is never cut: half of one would have a reply that only some roles have heard.
  const cut = entries.findIndex((entry) => entry.cursor > turn.cursor && entry.first);
  if (cut < 0) return entries;
  const kept = entries.slice(0, cut);

  // What other turns had under way at that moment would be in doubt, though the original knows how it ended.
  const begun = new Set(kept.filter(isIntent).map(({ key }) => key));
  const laterTurns = entries.slice(cut).filter((entry) => entry.type === 'turn.ended');
  const awaitsTurn = enclosing(entries, laterTurns);
  const finished = standing(entries)
    .filter(isOutcome)
    .filter((entry) => entry.cursor > cut && entry.private?.result && begun.has(entry.key) && !awaitsTurn(entry.key));
  return [...kept, ...finished.map((entry, index) => ({ ...entry, cursor: cut + index + 1 }))];
}
