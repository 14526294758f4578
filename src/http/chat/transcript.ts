import type { SystemEvent } from '../../runtime/api/events.ts';
import type { Entry } from '../../runtime/journal/entries.ts';
import type { ServedConversation } from '../conversation.ts';
import type { Exchange, History } from '../history.ts';
import type { Tail } from '../tail.ts';
import { Reply, type Viewer } from './reply.ts';

/** The latest turns of a conversation as a chat shows them, kept up with the journal. */
export class Transcript {
  readonly history: History;
  readonly #conversation: ServedConversation;
  readonly #viewer: Viewer;
  readonly #replies = new Map<string, Reply>();
  #running: Reply | undefined;

  /** The client has what came up to the cursor `seen`, so that is no change. */
  constructor(conversation: ServedConversation, { history, entries }: Tail, seen = 0) {
    this.history = history;
    this.#conversation = conversation;
    this.#viewer = {
      shown: conversation.shown,
      mayAnswer: (wait) => conversation.mayAnswer(wait),
      isInTime: conversation.isInTime,
      callOf: ({ id }) => history.asked.get(id)?.call?.started,
    };
    for (const entry of entries) if (entry.cursor <= seen) this.#take(entry);
    for (const reply of this.#replies.values()) reply.takeChanges();
    for (const entry of entries) if (entry.cursor > seen) this.#take(entry);
  }

  replyTo({ replyId }: Exchange): Reply {
    return this.#replies.get(replyId) as Reply;
  }

  /** It is queued behind a turn that waits for a person. */
  isHeld({ status }: Reply): boolean {
    return status === 'queued' && this.history.waits.some(this.#viewer.isInTime);
  }

  /** Yields at once, and then whenever something has happened, until the signal. */
  async *follow(signal: AbortSignal): AsyncGenerator<void> {
    yield;
    await this.#conversation.wake();
    for await (const { entries, events } of this.#conversation.follow(this.history.cursor, signal)) {
      const stored = new Map(entries.map((entry) => [entry.cursor, entry]));
      for (const entry of entries) this.history.apply(entry);
      // Only the events have streamed text among them, and only the entries have what a model said.
      for (const event of events) this.#take(stored.get(event.cursor ?? 0) ?? event);
      yield;
    }
  }

  #take(event: Entry | SystemEvent): void {
    const { type, replyId = '' } = event;
    if (type === 'turn.queued' && this.history.exchanges.has(replyId)) {
      this.#replies.set(replyId, new Reply(replyId, this.#viewer));
    }
    const own = this.#replies.get(replyId);
    if (own && type === 'turn.started') this.#running = own;
    (own ?? this.#running)?.take(event);
    if (this.#running?.ended) this.#running = undefined;
  }
}
