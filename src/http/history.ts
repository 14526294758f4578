import { isDeepStrictEqual } from 'node:util';
import type { Json, Message } from '../../machines/message.ts';
import type { EventOf, Wait } from '../runtime/api/events.ts';
import { Ledger } from '../runtime/base/budget.ts';
import type { Entry } from '../runtime/journal/entries.ts';

/** A turn that a caller asked for. */
export interface Exchange {
  readonly replyId: string;
  readonly message: Message;
  /** Where it was queued. */
  readonly cursor: number;
  started: boolean;
  ended?: EventOf<'turn.ended'>;
  updatedAt: number;
}

export interface Answer {
  readonly waitId: string;
  /** The caller's turn that it was part of. */
  readonly replyId: string | undefined;
  /** Kept only by a system with a store. */
  readonly value: Json | undefined;
  /** Of the request that gave it. Kept only by a system with a store. */
  readonly key: string | undefined;
  /** All that waited just before. */
  readonly among: readonly Wait[];
  /** How many of the `messages` came before it. */
  readonly afterMessages: number;
}

export interface ToolUse {
  readonly started: EventOf<'tool.started'>;
  ended?: EventOf<'tool.ended'>;
}

export interface Asked {
  readonly wait: Wait;
  /** The caller's turn that it was part of. */
  readonly replyId: string | undefined;
  /** The tool call that it was part of. */
  readonly call: ToolUse | undefined;
}

/** What callers can know of a run or a conversation, as of one cursor. */
export class History {
  readonly ledger = new Ledger();
  readonly exchanges = new Map<string, Exchange>();
  /** In a conversation, what callers said and what they were told. In a run, what the roles replied. */
  readonly messages: Message[] = [];
  readonly answers: Answer[] = [];
  /** Every wait, open or not. */
  readonly asked = new Map<string, Asked>();
  /** Under way, by key. */
  readonly #calls = new Map<string, ToolUse>();
  ended: EventOf<'run.ended'> | undefined;
  cursor = 0;
  updatedAt: number | undefined;
  readonly #open = new Set<Exchange>();
  readonly #waits = new Map<string, Wait>();
  /** The role, if it is a conversation. */
  readonly #mainRole: string | undefined;

  constructor(mainRole: string | undefined) {
    this.#mainRole = mainRole;
  }

  get waits(): Wait[] {
    return [...this.#waits.values()];
  }

  /** The exchanges that have not ended, the one under way first. */
  get open(): Exchange[] {
    return [...this.#open];
  }

  /** What holds up this turn: its own waits, and those of the roles that it asks. */
  waitsOf(replyId: string): Wait[] {
    const [current] = this.#open;
    return current?.replyId === replyId ? this.waits : [];
  }

  apply(entry: Entry): void {
    const { replyId = '', at } = entry;
    const exchange = this.exchanges.get(replyId);
    this.cursor = entry.cursor;
    this.updatedAt = at;
    if (exchange) exchange.updatedAt = at;
    switch (entry.type) {
      case 'turn.queued': {
        if (entry.askedBy || entry.roleId !== this.#mainRole) return;
        const queued = { replyId, message: entry.message, cursor: entry.cursor, started: false, updatedAt: at };
        this.exchanges.set(replyId, queued);
        this.#open.add(queued);
        this.messages.push(entry.message);
        return;
      }
      case 'turn.started':
        this.ledger.turns++;
        if (exchange) exchange.started = true;
        return;
      case 'turn.ended':
        if (exchange) this.#open.delete(Object.assign(exchange, { ended: entry }));
        for (const wait of this.#waits.values()) if (wait.replyId === replyId) this.#waits.delete(wait.id);
        if ('reply' in entry && !entry.silent && (exchange || !this.#mainRole)) this.messages.push(entry.reply);
        return;
      case 'model.ended':
        this.ledger.charge(entry.label, entry.usage);
        return;
      case 'tool.started':
        if (!this.#calls.has(entry.key)) this.#calls.set(entry.key, { started: entry });
        return;
      case 'tool.ended':
        Object.assign(this.#calls.get(entry.key) ?? {}, { ended: entry });
        this.#calls.delete(entry.key);
        return;
      case 'wait.opened': {
        const { wait } = entry;
        const turn = this.open.find(({ started }) => started);
        this.asked.set(wait.id, { wait, replyId: turn?.replyId, call: this.#callOf(wait) });
        this.#waits.set(wait.id, wait);
        return;
      }
      case 'wait.closed': {
        const { value } = Object(entry.private?.result);
        const { waitId, answered } = entry;
        const [current] = this.#open;
        const key = entry.private?.answerKey;
        if (answered)
          this.answers.push({
            waitId,
            replyId: current?.replyId,
            value,
            key,
            among: this.waits,
            afterMessages: this.messages.length,
          });
        this.#waits.delete(waitId);
        return;
      }
      case 'run.resumed':
        this.ended = undefined;
        if (this.#mainRole) this.#takeBack(new Set(entry.private?.voids));
        return;
      case 'run.ended':
        this.ended = entry;
        this.#waits.clear();
        return;
    }
  }

  /** A model may give several calls one id, and an approval that release 0.1 stored has none. */
  #callOf({ replyId, callId, data }: Wait): ToolUse | undefined {
    const taken = new Set(this.waits.map(({ id }) => this.asked.get(id)?.call));
    const calls = [...this.#calls.values()].filter((use) => {
      const { started } = use;
      return !taken.has(use) && started.replyId === replyId && (callId ?? started.call.id) === started.call.id;
    });
    const same = calls.find(({ started: { call } }) =>
      isDeepStrictEqual(data, { tool: call.name, arguments: call.arguments }),
    );
    // A hook may have changed the arguments.
    return same ?? (callId === undefined ? undefined : calls.at(-1));
  }

  /** A reply was regenerated, or a message edited. Those are always the last. */
  #takeBack(voids: ReadonlySet<number>): void {
    const said = new Set<Message>();
    for (const { replyId, cursor, message, ended } of this.exchanges.values()) {
      if (!voids.has(cursor)) continue;
      this.exchanges.delete(replyId);
      said.add(message);
      if (ended && 'reply' in ended) said.add(ended.reply);
    }
    const first = this.messages.findIndex((message) => said.has(message));
    if (first >= 0)
      for (const message of this.messages.splice(first)) if (!said.has(message)) this.messages.push(message);
  }
}
