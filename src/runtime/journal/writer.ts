import { type StoreError, storeError } from '../api/errors.ts';
import type { RunStatus } from '../api/runs.ts';
import { markHandled } from '../base/async.ts';
import type { Entry, Item, Unplaced } from './entries.ts';

/** Stored whole or not at all. */
export interface Commit {
  readonly entries: readonly Entry[];
  /** The ids of the inbox's items that these entries deal with, which leave it. */
  readonly handled: readonly string[];
  /** Set when the entries end the run, or take its end back. */
  readonly status?: RunStatus;
  /** A JSON text that takes the place of the run's last checkpoint. With `null` the run has none. */
  readonly checkpoint?: string | null;
}

interface WriterOptions {
  readonly cursor: number;
  readonly append: (commit: Commit) => Promise<void>;
  readonly soon: (callback: () => void) => void;
  readonly onCommitted: (items: readonly Item[]) => void;
  readonly onFailed: (error: StoreError) => void;
}

/**
 * Appends a run's entries. A cascade is everything that one event causes synchronously. A commit never starts in the
 * middle of one, so its entries commit together.
 */
export class JournalWriter {
  readonly #options: WriterOptions;
  #pending: Item[] = [];
  #lastCommit: Promise<void> = Promise.resolve();
  #nextCommit: Promise<void> | undefined;
  #sealed = false;
  #release: (() => void) | undefined;
  /** Of the last entry that was written. */
  cursor: number;
  /** Of the last entry that the store has. */
  committed: number;

  constructor(options: WriterOptions) {
    this.#options = options;
    this.cursor = this.committed = options.cursor;
  }

  /** Returns the entry's cursor. Streamed text gets none: readers are shown it in its place, and it is not kept. */
  write(body: Unplaced, marks?: Pick<Entry, 'first' | 'private'>): number | undefined {
    if (this.#sealed) return undefined;
    const isKept = body.type !== 'model.text';
    // Not a spread, which is several times slower where it meets so many shapes.
    const item = isKept
      ? Object.assign({}, body, { cursor: ++this.cursor }, marks)
      : { passing: body, cursor: this.cursor };
    if (this.committed === this.cursor && this.#pending.length === 0) this.#options.onCommitted([item]);
    else if (this.#pending.push(item) === 1) this.#options.soon(() => void this.flush());
    return isKept ? this.cursor : undefined;
  }

  /** Resolves once the store has all that is written so far. After one failure it always rejects. */
  flush(): Promise<void> {
    if (this.#pending.length === 0) return this.#lastCommit;
    this.#nextCommit ??= markHandled(this.#lastCommit.then(() => this.#commit()));
    this.#lastCommit = this.#nextCommit;
    return this.#nextCommit;
  }

  /** Keeps what is written from the store until `release`, since a replay that fails must leave no trace. */
  hold(): void {
    this.#lastCommit = new Promise((resolve) => {
      this.#release = resolve;
    });
  }

  release({ discard = false } = {}): void {
    if (discard && this.#release) this.#pending = [];
    this.#release?.();
    this.#release = undefined;
  }

  /** Writes nothing more, so that tearing a run down does not read as cancelling its work. */
  seal(): void {
    this.#sealed = true;
  }

  async #commit(): Promise<void> {
    const items = this.#pending;
    this.#pending = [];
    this.#nextCommit = undefined;
    const entries = items.filter((item): item is Entry => !('passing' in item));
    const handled = entries.flatMap((entry) => (entry.type === 'note.handled' ? [entry.letterId] : []));
    const last = entries.at(-1);
    const status = last?.type === 'run.ended' ? last.status : undefined;
    try {
      if (last) await this.#options.append({ entries, handled, status });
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
