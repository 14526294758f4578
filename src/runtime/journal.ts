import type { EventObject } from 'xstate';
import type { Json, Message } from '../../machines/message.ts';
import type { Budget } from './budget.ts';
import { type ErrorRecord, recordError, StoreError } from './errors.ts';
import type { EventBody, Origin, SystemEvent } from './events.ts';
import { handled } from './hooks.ts';
import type { JsonSchema } from './model.ts';
import type { Lease, RunStatus, Store } from './store.ts';

export const JOURNAL_VERSION = 1;

/** A message, or the id of one that an earlier entry holds. */
export type MessageRef = Message | string;

export type Settled = { readonly value?: Json } | { readonly error: ErrorRecord };

/** What a resume needs beside an event, and no listener gets. */
export interface Private {
  /** With `run.started`. A later release may put its own on any entry, and older ones then leave the run alone. */
  readonly version?: number;
  /** With `state`: the event that the chart took. Its error is in `thrown`, and the message of a `TURN` in `message`. */
  readonly event?: EventObject;
  readonly thrown?: ErrorRecord;
  readonly message?: MessageRef;
  /** With the end of an effect that was not abandoned, and with an answered wait. */
  readonly result?: Settled;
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
  | { readonly type: 'note.remembered'; readonly message: MessageRef }
  | { readonly type: 'note.timer'; readonly chart: string; readonly timer: string }
  /** The chart crashed, and starts again with the context of its last idle. */
  | { readonly type: 'note.reset'; readonly chart: string }
  /** While an effect is paused for a person, its outcome is not in doubt. */
  | { readonly type: 'note.paused' | 'note.unpaused'; readonly key: string }
  | { readonly type: 'note.handled'; readonly letterId: string; readonly error?: ErrorRecord };

export type Entry = (EventBody | NoteBody) &
  Origin & {
    readonly at: number;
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

interface JournalOptions {
  readonly store: Store;
  readonly lease: Lease;
  readonly cursor: number;
  readonly durable: boolean;
  readonly soon: (callback: () => void) => void;
  readonly onCommitted: (items: readonly Item[]) => void;
  readonly onFailed: (error: StoreError) => void;
}

/** Appends a run's entries. A commit never starts in mid-cascade, so the entries of one cascade commit together. */
export class Journal {
  readonly #options: JournalOptions;
  readonly #written = new Map<string, Message>();
  #pending: Item[] = [];
  #lastCommit: Promise<void> = Promise.resolve();
  #nextCommit: Promise<void> | undefined;
  #sealed = false;
  #inCascade = false;
  /** Of the last entry that was recorded. */
  cursor: number;
  /** Of the last entry that the store has. */
  committed: number;

  constructor(options: JournalOptions) {
    this.#options = options;
    this.cursor = this.committed = options.cursor;
  }

  /** Returns the entry's cursor. */
  record(body: (EventBody | NoteBody) & Origin & { at: number }, hidden?: Private): number | undefined {
    if (this.#sealed) return undefined;
    if (body.type === 'turn.queued' || body.type === 'message.published') this.#keep(body.message);
    if ('reply' in body && !body.silent) this.#keep(body.reply);
    const first = this.#options.durable && this.#beginsCascade() && { first: 1 as const };
    this.#push({ ...body, cursor: ++this.cursor, ...first, ...(hidden && { private: hidden }) });
    return this.cursor;
  }

  /** Shows readers an event that is not kept, in its place among the entries. */
  pass(event: SystemEvent): void {
    if (this.#sealed) return;
    const item = { passing: event, cursor: this.cursor };
    if (this.committed === this.cursor && this.#pending.length === 0) this.#options.onCommitted([item]);
    else this.#push(item);
  }

  refer(message: Message): MessageRef {
    return this.#written.get(message.id) === message ? message.id : this.#keep(message);
  }

  /** Resolves once the store has all that is recorded so far. After one failure it always rejects. */
  flush(): Promise<void> {
    if (this.#pending.length === 0) return this.#lastCommit;
    if (!this.#nextCommit) {
      this.#nextCommit = handled(this.#lastCommit.then(() => this.#commit()));
      this.#lastCommit = this.#nextCommit;
    }
    return this.#nextCommit;
  }

  /** Records nothing more, so that tearing a run down does not read as cancelling its work. */
  seal(): void {
    this.#sealed = true;
  }

  #beginsCascade(): boolean {
    if (this.#inCascade) return false;
    this.#inCascade = true;
    void Promise.resolve().then(() => {
      this.#inCascade = false;
    });
    return true;
  }

  #keep(message: Message): Message {
    this.#written.set(message.id, message);
    return message;
  }

  #push(item: Item): void {
    if (this.#pending.push(item) === 1) this.#options.soon(() => void this.flush());
  }

  async #commit(): Promise<void> {
    const items = this.#pending;
    this.#pending = [];
    this.#nextCommit = undefined;
    const entries = items.filter((item): item is Entry => !('passing' in item));
    const handled = entries.flatMap((entry) => (entry.type === 'note.handled' ? [entry.letterId] : []));
    const last = entries.at(-1);
    const status: RunStatus | undefined = last?.type === 'run.ended' ? last.status : undefined;
    try {
      if (last) await this.#options.store.append(this.#options.lease, { entries, handled, status });
    } catch (cause) {
      const error = storeError(cause);
      this.seal();
      this.#options.onFailed(error);
      throw error;
    }
    this.committed = last?.cursor ?? this.committed;
    this.#options.onCommitted(items);
  }
}

export function storeError(cause: unknown): StoreError {
  if (cause instanceof StoreError) return cause;
  return new StoreError('store', `The store failed: ${recordError(cause).message}`, { cause });
}
