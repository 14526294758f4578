import type { Message } from '../../../machines/message.ts';

const INDEXED_FROM = 16;

/** What a role has heard and said. It only grows, so a length stands for how it was at some time. */
export class Memory {
  readonly #messages: Message[];
  #ids: Set<string> | undefined;

  constructor(messages: Message[] = []) {
    this.#messages = messages;
  }

  /** The live list, for reading in place. */
  get all(): readonly Message[] {
    return this.#messages;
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

  copy(length = this.#messages.length): readonly Message[] {
    return Object.freeze(this.#messages.slice(0, length));
  }
}
