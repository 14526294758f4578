import type { Asker } from './events.ts';
import type { Entry } from './journal.ts';

export type Intent = Entry & { readonly type: 'model.started' | 'tool.started' | 'step.started' };
export type Outcome = Entry & { readonly type: 'model.ended' | 'tool.ended' | 'step.ended' };

export const isIntent = (entry: Entry): entry is Intent => /^(model|tool|step)\.started$/.test(entry.type);
export const isOutcome = (entry: Entry): entry is Outcome => /^(model|tool|step)\.ended$/.test(entry.type);

/** Gives a test of whether the effect of some key has one of `inner` within it: in its own code, or in a turn it asked for. */
export function enclosing(entries: readonly Entry[], inner: readonly Partial<Asker>[]): (key: string) => boolean {
  const askers = new Map(
    entries.flatMap((entry) => (entry.type === 'turn.queued' && entry.askedBy ? [[entry.replyId, entry.askedBy]] : [])),
  );
  const places = inner.flatMap(({ key, replyId }) => {
    const keys = key === undefined ? [] : [key];
    for (let asker = askers.get(replyId); asker; asker = askers.get(asker.replyId)) keys.push(`${asker.key}/`);
    return keys;
  });
  return (key) => places.some((place) => place.startsWith(`${key}/`));
}
