import { concat, defer, type Observable, of, Subject } from 'rxjs';
import type { ShownEvent } from './protocol.ts';

export interface Limits {
  readonly events: number;
  /** Of the events as JSON. */
  readonly characters: number;
}

export const LIMITS: Limits = { events: 100_000, characters: 100_000_000 };

interface Kept extends Pick<ShownEvent, 'type' | 'cursor'> {
  readonly text: string;
}

const keep = (event: ShownEvent): Kept => ({ type: event.type, cursor: event.cursor, text: JSON.stringify(event) });

const listOf = (events: readonly Kept[]): string => `"events":[${events.map(({ text }) => text).join(',')}]`;

/** One run's events, as the texts that pages are sent. Past a limit, it keeps the newest that fill half of it. */
export class EventLog {
  /** All so far, and then the news. */
  readonly frames$: Observable<string> = defer(() => concat(of(this.#whole()), this.#news));
  /** The journal has been read up to this cursor. */
  filled = 0;
  characters = 0;
  readonly #limits: Limits;
  readonly #news = new Subject<string>();
  #kept: Kept[] = [];
  #dropped: number;
  #fresh: ShownEvent[] = [];
  /** Where in `#fresh` each model call's text is. */
  readonly #texts = new Map<string, number>();

  constructor(limits = LIMITS, dropped = 0) {
    this.#limits = limits;
    this.#dropped = dropped;
  }

  get length(): number {
    return this.#kept.length;
  }

  get dropped(): number {
    return this.#dropped;
  }

  get isFollowed(): boolean {
    return this.#news.observed;
  }

  /** Pages get it at the next `flush`. */
  add(event: ShownEvent): void {
    if (event.cursor !== undefined && event.cursor <= this.filled) return;
    if (event.type === 'model.retry') this.#texts.delete(event.key);
    if (event.type === 'model.text') {
      const place = this.#texts.get(event.key) ?? this.#fresh.length;
      const earlier = this.#fresh[place];
      this.#texts.set(event.key, place);
      this.#fresh[place] = earlier?.type === 'model.text' ? { ...earlier, text: earlier.text + event.text } : event;
    } else this.#fresh.push(event);
  }

  flush(): void {
    const fresh = this.#fresh.map(keep);
    this.#fresh = [];
    this.#texts.clear();
    if (fresh.length === 0) return;
    for (const event of fresh) this.#kept.push(event);
    this.#announce(fresh, true);
  }

  /** Takes the journal's next events. Those that were not seen live, since another process drove the run, go in their places. */
  fill(journal: readonly ShownEvent[], upTo: number): void {
    this.flush();
    const start = this.#kept.findLastIndex(({ cursor }) => cursor !== undefined && cursor <= this.filled) + 1;
    const seen = this.#kept.splice(start);
    const cursors = new Set(seen.map(({ cursor }) => cursor));
    // What comes before the oldest event that is kept has been dropped.
    const least = this.#dropped > 0 && start === 0 ? (seen.find(({ cursor }) => cursor)?.cursor ?? 0) : 0;
    const missing = journal
      .filter(({ cursor = 0 }) => cursor > Math.max(least, this.filled) && !cursors.has(cursor))
      .map(keep);
    let placed = 0;
    const placeBefore = (cursor = Number.POSITIVE_INFINITY): void => {
      for (let next = missing[placed]; next && (next.cursor ?? 0) < cursor; next = missing[++placed]) {
        this.#kept.push(next);
      }
    };
    for (const [index, event] of seen.entries()) {
      if (event.cursor) placeBefore(event.cursor);
      else if (event.type === 'run.resumed') placeBefore(seen.find(({ cursor }, at) => at > index && cursor)?.cursor);
      this.#kept.push(event);
    }
    const areLast = placed === 0;
    placeBefore();
    this.filled = Math.max(this.filled, upTo);
    if (missing.length > 0) this.#announce(missing, areLast);
  }

  #announce(added: readonly Kept[], areLast: boolean): void {
    for (const { text } of added) this.characters += text.length;
    const isFull = this.#exceeds(1);
    if (isFull) {
      let first = 0;
      while (first < this.length && this.#exceeds(0.5, first)) this.characters -= this.#kept[first++]?.text.length ?? 0;
      this.#kept = this.#kept.slice(first);
      this.#dropped += first;
    }
    if (this.isFollowed) this.#news.next(areLast && !isFull ? `{${listOf(added)}}` : this.#whole());
  }

  #whole(): string {
    return `{"dropped":${this.#dropped},${listOf(this.#kept)}}`;
  }

  #exceeds(share: number, skipped = 0): boolean {
    const { events, characters } = this.#limits;
    return this.length - skipped > events * share || this.characters > characters * share;
  }
}
