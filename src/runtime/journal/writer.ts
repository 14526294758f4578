import type { Message } from '../../../machines/message.ts';
import { type StoreError, storeError } from '../api/errors.ts';
import type { EventBody, Origin, SystemEvent } from '../api/events.ts';
import type { RunStatus } from '../api/runs.ts';
import { markHandled } from '../base/async.ts';
import type { Lease, Store } from '../store/store.ts';
import type { Entry, Item, MessageRef, NoteBody, Private } from './entries.ts';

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
      this.#nextCommit = markHandled(this.#lastCommit.then(() => this.#commit()));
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
