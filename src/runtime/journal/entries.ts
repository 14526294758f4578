import type { EventObject, StateValue } from 'xstate';
import type { Json, Message } from '../../../machines/message.ts';
import type { Budget } from '../api/budget.ts';
import type { ErrorRecord, Result } from '../api/errors.ts';
import type { Asker, EventBody, Origin, SystemEvent } from '../api/events.ts';
import type { JsonSchema, Usage } from '../api/model.ts';
import type { Patch } from './idle-context.ts';
import type { PromptNote } from './prompts.ts';

export const JOURNAL_VERSION = 2;

/** A message, or the id of one that an earlier entry holds. */
export type MessageRef = Message | string;

export type StoredResult = Result<Json | undefined, ErrorRecord>;

/** What a resume needs beside an event, and no listener gets. */
export interface Private {
  /** With the first entry that is written in this format. An older release then leaves the run alone. */
  readonly version?: number;
  /** With `state`: the event that the chart took. Its error is in `thrown`, and the message of a `TURN` in `message`. */
  readonly event?: EventObject;
  readonly thrown?: ErrorRecord;
  readonly message?: MessageRef;
  /** With `state`: the source of each child that it started and that has no id of its own. */
  readonly invoked?: Readonly<Record<string, string>>;
  /** With `turn.started`. */
  readonly stateless?: true;
  readonly roleVersion?: number;
  /** With a model call, an ask or a tell: the cursor of the last result that its task had been given. */
  readonly after?: number;
  /** With a model call: a digest of its schema. */
  readonly schema?: string;
  /** With `wait.opened`: the key of the code that waits. */
  readonly by?: string;
  /** With `wait.opened`, if it shows data: the task that waits, and a digest of its input. */
  readonly task?: { readonly key: string; readonly input: string };
  /** With an intent or `wait.opened`: a hook asked for it before its tool ran. */
  readonly ofHook?: true;
  /** With the end of an effect that was not abandoned, and with an answered wait. */
  readonly result?: StoredResult;
  /** With an answered wait: the idempotency key of the request that answered it. */
  readonly answerKey?: string;
  /** With `turn.queued`. */
  readonly context?: Json;
  readonly output?: JsonSchema;
  readonly hubs?: readonly string[];
  readonly asked?: boolean;
  readonly toldBy?: Asker;
  /** With the intent of an effect that is not idempotent. */
  readonly once?: true;
  /** With a `run.ended` that a budget brought about between two cascades: no intent after this cursor was acted on. */
  readonly committed?: number;
  /** With `run.resumed`: the cursors of the entries that it voids, and the limits that hold from then on. */
  readonly voids?: readonly number[];
  readonly budget?: Budget;
  /** With `run.resumed`: the code need not fit the entries before it. The run is on this version from then on. */
  readonly force?: { readonly version: number };
}

/** A role's chart is idle. */
export interface IdleNote {
  readonly type: 'note.idle';
  readonly chart: string;
  readonly state?: StateValue;
  /** Of the context in the note before. */
  readonly patch: Patch;
  readonly roleVersion?: number;
  /** The chart also has timers, children or history, which only a replay brings back. */
  readonly partial?: true;
  /** The chart restarts from here, and the keys of its children begin with this. */
  readonly epoch?: string;
}

/** What only a resume needs. */
export type NoteBody =
  | PromptNote
  | { readonly type: 'note.remembered'; readonly message: MessageRef }
  | { readonly type: 'note.timer'; readonly chart: string; readonly timer: string }
  /** A child that `fromTransition` made took this event. */
  | { readonly type: 'note.reduced'; readonly chart: string; readonly event: EventObject }
  /** The chart crashed, and starts again with the context of its last idle. */
  | { readonly type: 'note.reset'; readonly chart: string }
  /** While an effect is paused for a person, its outcome is not in doubt. */
  | { readonly type: 'note.paused' | 'note.unpaused'; readonly key: string }
  /** A person wants an effect that is in doubt run again. */
  | { readonly type: 'note.retry'; readonly key: string }
  /** A tool has run, and its hooks have yet to return. */
  | { readonly type: 'note.ran'; readonly key: string; readonly result: StoredResult }
  | { readonly type: 'note.broadcast'; readonly hub: string; readonly messageId: string; readonly by: string }
  | IdleNote
  | { readonly type: 'note.handled'; readonly letterId: string; readonly error?: ErrorRecord };

/** An entry before it has its place in the journal. */
export type Unplaced = (EventBody | NoteBody) & Origin & { readonly at: number };

export type Entry = Unplaced & {
  readonly cursor: number;
  /** It begins a cascade, so the journal before it is one that a run can resume from. */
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

/** The journal without the entries that a later one has voided. */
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
  /** `at` is when it was posted. Version 1 has none. */
  readonly command: Command & { readonly at?: number };
}

/** It needs no chart to be obeyed. */
export const endsWork = (command: Command): command is Command & { type: 'cancel' | 'interrupt' } =>
  command.type === 'cancel' || command.type === 'interrupt';

/** Where an idle conversation stood, so that the entries up to `cursor` need not be read. */
export interface Summary {
  readonly cursor: number;
  readonly usage: Usage;
  /** The last of the inbox's items that were dealt with. */
  readonly handled: readonly string[];
  readonly roles: Readonly<Record<string, RoleSummary>>;
}

export interface RoleSummary {
  readonly memory: readonly Message[];
  /** Set if `memory` is only the end: how many came before, and what the role needs to know of them. */
  readonly earlier?: { readonly count: number; readonly view: Json };
  readonly idle?: Idle;
}

export interface Idle extends Pick<IdleNote, 'state' | 'roleVersion'> {
  readonly context: Json | undefined;
  readonly at: number;
}

/** An effect that ran to its end in a replay, without coming to its wait. The same code must not run it again. */
export interface Overrun {
  readonly key: string;
  readonly source: string;
  readonly definition: string;
}

/** What a store keeps beside a journal. */
export interface CheckpointBody {
  readonly summary?: Summary;
  readonly overruns?: readonly Overrun[];
}
