import type { EventObject } from 'xstate';
import type { Json, Message } from '../../../machines/message.ts';
import type { Budget } from '../api/budget.ts';
import type { ErrorRecord, Result } from '../api/errors.ts';
import type { Asker, EventBody, Origin, SystemEvent } from '../api/events.ts';
import type { JsonSchema } from '../api/model.ts';
import type { PromptNote } from './prompts.ts';

export const JOURNAL_VERSION = 1;

/** A message, or the id of one that an earlier entry holds. */
export type MessageRef = Message | string;

export type StoredResult = Result<Json | undefined, ErrorRecord>;

/** What a resume needs beside an event, and no listener gets. */
export interface Private {
  /** With `run.started`. A later release may put its own on any entry, and older ones then leave the run alone. */
  readonly version?: number;
  /** With `state`: the event that the chart took. Its error is in `thrown`, and the message of a `TURN` in `message`. */
  readonly event?: EventObject;
  readonly thrown?: ErrorRecord;
  readonly message?: MessageRef;
  /** With the end of an effect that was not abandoned, and with an answered wait. */
  readonly result?: StoredResult;
  /** With an answered wait: the idempotency key of the request that answered it. */
  readonly answerKey?: string;
  /** With `turn.queued`. */
  readonly context?: Json;
  readonly output?: JsonSchema;
  readonly hubs?: readonly string[];
  readonly asked?: boolean;
  /** With the intent of an effect that is not idempotent. */
  readonly once?: true;
  /** With a `run.ended` that a budget brought about between two cascades: no intent after this cursor was acted on. */
  readonly committed?: number;
  /** With `run.resumed`: the cursors of the entries that it takes back, and the limits that hold from then on. */
  readonly voids?: readonly number[];
  readonly budget?: Budget;
}

/** What only a resume needs. */
export type NoteBody =
  | PromptNote
  | { readonly type: 'note.remembered'; readonly message: MessageRef }
  | { readonly type: 'note.timer'; readonly chart: string; readonly timer: string }
  /** The chart crashed, and starts again with the context of its last idle. */
  | { readonly type: 'note.reset'; readonly chart: string }
  /** While an effect is paused for a person, its outcome is not in doubt. */
  | { readonly type: 'note.paused' | 'note.unpaused'; readonly key: string }
  | { readonly type: 'note.handled'; readonly letterId: string; readonly error?: ErrorRecord };

/** An entry before it has its place in the journal. */
export type Unplaced = (EventBody | NoteBody) & Origin & { readonly at: number };

export type Entry = Unplaced & {
  readonly cursor: number;
  /** It begins a cascade, so the journal before it is one that a run can go on from. */
  readonly first?: 1;
  readonly private?: Private;
};

/** What readers get: an entry once it is committed, or an event that is not kept, with the cursor that it follows. */
export type Item = Entry | { readonly passing: SystemEvent; readonly cursor: number };

export function eventOf(item: Item): SystemEvent | undefined {
  if ('passing' in item) return item.passing;
  const { private: _, first: __, ...event } = item;
  return event.type.startsWith('note.') ? undefined : (event as SystemEvent);
}

export type Intent = Entry & { readonly type: 'model.started' | 'tool.started' | 'step.started' };
export type EffectEnd = Entry & { readonly type: 'model.ended' | 'tool.ended' | 'step.ended' };

export const isIntent = (entry: Entry): entry is Intent => /^(model|tool|step)\.started$/.test(entry.type);
export const isEffectEnd = (entry: Entry): entry is EffectEnd => /^(model|tool|step)\.ended$/.test(entry.type);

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

/** The journal without the entries that a later one has taken back. */
export function withoutVoided(entries: readonly Entry[]): readonly Entry[] {
  const voided = new Set(
    entries.filter(({ type }) => type === 'run.resumed').flatMap((entry) => entry.private?.voids ?? []),
  );
  return voided.size === 0 ? entries : entries.filter(({ cursor }) => !voided.has(cursor));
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
export interface InboxItem {
  readonly id: string;
  readonly command: Command;
}
