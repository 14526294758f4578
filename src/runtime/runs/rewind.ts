import { UsageError } from '../api/errors.ts';
import type { Entry } from '../journal/entries.ts';
import { append } from './offline.ts';
import type { RunRef } from './ref.ts';
import type { RunRegistry } from './registry.ts';

/** What was spent stays spent, and a turn or a command that comes again is still known. */
const KEPT = /^(turn\.started|turn\.ended|model\.ended|note\.handled|run\..*)$/;

const busy = (): UsageError => new UsageError('conflict', 'The conversation is busy. Try again when it has replied.');

/**
 * Undoes the turn that was queued at that cursor, and all later ones: the role's memory and chart are as they were
 * before it. A fork would need a new id, and a copy of the journal each time.
 */
export function rewind(runs: RunRegistry, ref: RunRef, queuedAt: number): Promise<void> {
  const { store, env } = runs;
  const { name, kind } = ref.definition;
  return runs.withRunLock(ref.id, async () => {
    await runs.record(ref);
    const lease = await runs.claimAtRest(ref.id);
    try {
      const entries = await store.read(ref.id, queuedAt - 1);
      const place = { at: env.clock.now(), cursor: queuedAt - 1 + entries.length };
      await append(store, lease, place, [
        { type: 'run.resumed', name, kind, private: { voids: undone(entries, name) } },
      ]);
    } finally {
      await store.release(lease, 0);
    }
  });
}

function undone(entries: readonly Entry[], mainRole: string): number[] {
  const turnsThat = (type: Entry['type']): Set<string | undefined> =>
    new Set(entries.filter((entry) => entry.type === type && entry.roleId === mainRole).map(({ replyId }) => replyId));
  const [turns, ended] = [turnsThat('turn.queued'), turnsThat('turn.ended')];
  if ([...turns].some((replyId) => !ended.has(replyId))) throw busy();
  // Until the first of them starts, the entries may be of a turn that was ahead of it.
  const start = entries.find(({ type, replyId }) => type === 'turn.started' && turns.has(replyId))?.cursor;
  const wasObserved = ({ type, roleId, replyId }: Entry): boolean =>
    type === 'note.remembered' && roleId === mainRole && replyId === undefined;
  return entries
    .filter(({ cursor, replyId }) => turns.has(replyId) || (start !== undefined && cursor >= start))
    .filter((entry) => !KEPT.test(entry.type) && !wasObserved(entry))
    .map(({ cursor }) => cursor);
}
