import type { RolechartError } from '../api/errors.ts';
import { storeError } from '../api/errors.ts';
import { Observable, type Subscriber } from '../base/rxjs.ts';
import type { Item } from '../journal/entries.ts';
import type { Store } from '../store/store.ts';

interface Reader {
  readonly subscriber: Subscriber<Item>;
  receive(items: readonly Item[]): void;
}

/** Follows journals: at once for a run that this process drives, and otherwise by reading the store when it changes. */
export class JournalFollower {
  readonly #store: Store;
  readonly #committedHere: (runId: string) => number | undefined;
  readonly #readers = new Map<string, Set<Reader>>();
  #closedWith: RolechartError | undefined;

  /** `committedHere` gives the last committed cursor of a run that this process drives. */
  constructor(store: Store, committedHere: (runId: string) => number | undefined) {
    this.#store = store;
    this.#committedHere = committedHere;
  }

  publish(runId: string, items: readonly Item[]): void {
    for (const reader of this.#readers.get(runId) ?? []) reader.receive(items);
  }

  fail(runId: string, error: RolechartError): void {
    for (const { subscriber } of this.#readers.get(runId) ?? []) subscriber.error(error);
  }

  close(error: RolechartError): void {
    this.#closedWith = error;
    for (const runId of this.#readers.keys()) this.fail(runId, error);
  }

  /** Each item after that cursor, once and in order. It completes when the run ends. */
  follow(runId: string, after: number): Observable<Item> {
    return new Observable((subscriber) => {
      if (this.#closedWith) throw this.#closedWith;
      let cursor = after;
      /** What this process has published while the store is being read. */
      let held: Item[] | undefined;
      let readAgain = false;

      const give = (item: Item, latest = item): void => {
        if (item.cursor !== ('passing' in item ? cursor : cursor + 1)) return;
        cursor = item.cursor;
        const isEnd = 'type' in item && item.type === 'run.ended';
        // An end that a resume has voided is not shown, so that the end is always the last event.
        if (!isEnd || latest.cursor === cursor) subscriber.next(item);
        if (isEnd && latest.cursor === cursor) subscriber.complete();
      };
      const read = async (): Promise<void> => {
        readAgain = held !== undefined;
        if (readAgain) return;
        held = [];
        const items = [...(await this.#store.read(runId, cursor)), ...held];
        held = undefined;
        for (const item of items.sort((a, b) => a.cursor - b.cursor)) give(item, items.at(-1));
        if (readAgain && !subscriber.closed) return read();
      };
      const catchUp = (): void => {
        if ((this.#committedHere(runId) ?? Number.POSITIVE_INFINITY) <= cursor) return;
        read().catch((error) => subscriber.error(storeError(error)));
      };
      const receive = (items: readonly Item[]): void => {
        const [first] = items;
        if (!held && first && first.cursor > cursor + ('passing' in first ? 0 : 1)) catchUp();
        for (const item of items) held ? held.push(item) : give(item);
      };

      const reader = { subscriber, receive };
      const readers = this.#readers.get(runId) ?? new Set();
      this.#readers.set(runId, readers.add(reader));
      const unwatch = this.#store.watch(runId, 'entries', () => {
        if (this.#committedHere(runId) === undefined) catchUp();
      });
      catchUp();
      return () => {
        unwatch();
        if (readers.delete(reader) && readers.size === 0) this.#readers.delete(runId);
      };
    });
  }
}
