import type { Message } from '../../../machines/message.ts';

export interface Line {
  readonly message: Message;
  readonly hubs: readonly string[];
  readonly finish: boolean;
}

/** All that was replied or broadcast in a run, in order and once each. */
export class Transcript {
  readonly #lines: Map<string, Line>;

  constructor(lines: readonly Line[] = []) {
    this.#lines = new Map(lines.map((line) => [line.message.id, line]));
  }

  add(message: Message, hubs: readonly string[], finish = false): void {
    const line = this.#lines.get(message.id);
    this.#lines.set(message.id, line ? { ...line, hubs: [...line.hubs, ...hubs] } : { message, hubs, finish });
  }

  has(messageId: string): boolean {
    return this.#lines.has(messageId);
  }

  lines(): Line[] {
    return [...this.#lines.values()];
  }

  messages(): Message[] {
    return this.lines().map(({ message }) => message);
  }
}
