import type { Message } from '../../../machines/message.ts';

export interface Line {
  readonly message: Message;
  hubs: readonly string[];
  readonly finish: boolean;
}

/** All that was replied or broadcast in a run, in order and once each. */
export class Transcript {
  readonly #lines = new Map<string, Line>();

  add(message: Message, hubs: readonly string[], finish = false): void {
    const line = this.#lines.get(message.id);
    if (line) line.hubs = [...line.hubs, ...hubs];
    else this.#lines.set(message.id, { message, hubs, finish });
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
