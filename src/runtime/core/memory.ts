import type { Message } from '../../../machines/message.ts';
import type { RoleSummary } from '../journal/entries.ts';

const INDEXED_FROM = 16;

/** What a role has heard and said. It only grows, so a length stands for how it was at some time. */
export class Memory {
  /** Set if a checkpoint has left out the first messages. They keep their places. */
  readonly earlier: RoleSummary['earlier'];
  readonly #messages: Message[];
  readonly #skipped: number;
  #ids: Set<string> | undefined;

  constructor(messages: Message[] = [], earlier?: RoleSummary['earlier']) {
    this.#messages = messages;
    this.earlier = earlier;
    this.#skipped = earlier?.count ?? 0;
  }

  get length(): number {
    return this.#skipped + this.#messages.length;
  }

  at(index: number): Message | undefined {
    return this.#messages[index - this.#skipped];
  }

  has(messageId: string): boolean {
    if (!this.#ids && this.#messages.length < INDEXED_FROM) return this.#messages.some(({ id }) => id === messageId);
    this.#ids ??= new Set(this.#messages.map(({ id }) => id));
    return this.#ids.has(messageId);
  }

  /** Returns false, and does nothing, if it has a message of that id. `isNew` says that it cannot have. */
  add(message: Message, isNew = false): boolean {
    if (!isNew && this.has(message.id)) return false;
    this.#ids?.add(message.id);
    this.#messages.push(message);
    return true;
  }

  copy(length = this.length, from = this.#skipped): readonly Message[] {
    return Object.freeze(this.#messages.slice(from - this.#skipped, length - this.#skipped));
  }
}
