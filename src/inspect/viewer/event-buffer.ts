import type { SystemEvent } from '../../runtime/api/events.ts';
import type { Lighting } from './pictures.ts';

export type Shown = SystemEvent & Partial<Lighting>;

export interface Limits {
  readonly events: number;
  /** Of the events as JSON. */
  readonly characters: number;
}

/** The events that a viewer keeps, as the texts that it sends. Past a limit, it keeps the newest that fill half of it. */
export class EventBuffer {
  readonly #limits: Limits;
  #kept: string[] = [];
  #characters = 0;
  #dropped = 0;
  #fresh: Shown[] = [];
  /** Where in `#fresh` each model call's text is. */
  readonly #texts = new Map<string, number>();

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  add(event: Shown): void {
    if (event.type === 'model.text' || event.type === 'model.retry') {
      const call = `${event.runId}/${event.key}`;
      const place = this.#texts.get(call) ?? this.#fresh.length;
      const earlier = this.#fresh[place];
      if (event.type === 'model.retry') this.#texts.delete(call);
      else if (earlier?.type !== 'model.text') this.#texts.set(call, place);
      else {
        this.#fresh[place] = { ...earlier, text: earlier.text + event.text };
        return;
      }
    }
    this.#fresh.push(event);
  }

  /** What tells a page of all that was added since the last call. */
  news(): string {
    // The output of a run in memory need not be JSON, and the page shows neither it nor a stack.
    const texts = this.#fresh.map((event) => JSON.stringify({ ...event, output: undefined, stack: undefined }));
    this.#fresh = [];
    this.#texts.clear();
    for (const text of texts) {
      this.#kept.push(text);
      this.#characters += text.length;
    }
    if (!this.#exceeds(1)) return `{"events":[${texts.join(',')}]}`;
    const all = this.#kept;
    let first = 0;
    while (first < all.length && this.#exceeds(0.5, first)) this.#characters -= all[first++]?.length ?? 0;
    this.#kept = all.slice(first);
    this.#dropped += first;
    return this.whole();
  }

  /** What has a page start anew. */
  whole(): string {
    return `{"dropped":${this.#dropped},"events":[${this.#kept.join(',')}]}`;
  }

  #exceeds(share: number, skipped = 0): boolean {
    const { events, characters } = this.#limits;
    return this.#kept.length - skipped > events * share || this.#characters > characters * share;
  }
}
