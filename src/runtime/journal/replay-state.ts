import type { EventObject, StateValue } from 'xstate';
import type { Message } from '../../../machines/message.ts';
import type { Budget } from '../api/budget.ts';
import { reviveError, StoreError } from '../api/errors.ts';
import type { EventOf, TurnOutcome, Wait } from '../api/events.ts';
import type { Usage } from '../api/model.ts';
import { Ledger } from '../base/budget.ts';
import {
  type Entry,
  JOURNAL_VERSION,
  type MessageRef,
  type Private,
  type StoredResult,
  withoutVoided,
} from './entries.ts';
import { type Line, Transcript } from './transcript.ts';

export type ChartStep =
  | {
      readonly kind: 'event';
      readonly event: EventObject;
      readonly state: StateValue;
      readonly at: number;
      readonly replyId?: string;
    }
  | { readonly kind: 'timer'; readonly timer: string }
  | { readonly kind: 'reset' };

export interface PastTurn extends Pick<Private, 'context' | 'output' | 'hubs' | 'asked'> {
  readonly replyId: string;
  readonly message: Message;
  started: boolean;
  memoryLength?: number;
  action?: string;
}

export interface PastRole {
  readonly memory: Message[];
  /** Queued or under way, in the order of arrival. */
  readonly open: Map<string, PastTurn>;
  readonly ended: Map<string, TurnOutcome>;
}

/** `started` with nothing after it means that the outcome is in doubt. */
export type PastEffect = StoredResult | 'started' | 'paused';

/** Voided entries count too, since a resume gets no money back. Only a run's end has the calls that it broke off. */
function spentIn(entries: readonly Entry[]): Usage {
  let ledger = new Ledger();
  for (const entry of entries) {
    if (entry.type === 'model.ended') ledger.charge(entry.label, entry.usage);
    if (entry.type === 'run.ended') ledger = new Ledger(entry.usage);
  }
  return ledger.usage();
}

/** Where a run stood, by its journal. Nothing changes it once it is made. */
export class ReplayState {
  readonly usage: Usage;
  readonly lines: readonly Line[];
  #turns = 0;
  readonly #transcript = new Transcript();
  readonly #roles = new Map<string, PastRole>();
  readonly #charts = new Map<string, ChartStep[]>();
  readonly #waits = new Map<string, Wait>();
  readonly #handled = new Set<string>();
  readonly roles: ReadonlyMap<string, Readonly<PastRole>> = this.#roles;
  readonly charts: ReadonlyMap<string, readonly ChartStep[]> = this.#charts;
  readonly waits: ReadonlyMap<string, Wait> = this.#waits;
  /** The ids of the inbox's items that were dealt with. */
  readonly handled: ReadonlySet<string> = this.#handled;
  /** Of the last entry, or 0. */
  readonly cursor: number;
  /** By turn, so that those of a turn that has ended can go. Answers are here too, under the wait's id. */
  readonly #effects = new Map<string | undefined, Map<string, PastEffect>>();
  readonly #messages = new Map<string, Message>();
  ended: EventOf<'run.ended'> | undefined;
  /** The limits that resumes have set, and when `ms` was. */
  budget: Budget = {};
  timedFrom: number | undefined;

  constructor(entries: readonly Entry[]) {
    this.cursor = entries.at(-1)?.cursor ?? 0;
    for (const entry of withoutVoided(entries)) this.#apply(entry);
    this.#messages.clear();
    this.usage = { ...spentIn(entries), turns: this.#turns };
    this.lines = this.#transcript.lines();
  }

  effect(replyId: string | undefined, key: string): PastEffect | undefined {
    return this.#effects.get(replyId)?.get(key);
  }

  #apply(entry: Entry): void {
    const { replyId = '', private: hidden } = entry;
    if ((hidden?.version ?? JOURNAL_VERSION) > JOURNAL_VERSION) {
      throw new StoreError('store', `A newer Rolechart stored the run "${entry.runId}". Upgrade to open it.`);
    }
    switch (entry.type) {
      case 'note.handled':
        this.#handled.add(entry.letterId);
        return;
      case 'run.resumed':
        this.budget = { ...this.budget, ...hidden?.budget };
        if (hidden?.budget?.ms !== undefined) this.timedFrom = entry.at;
        return;
      case 'run.ended':
        this.ended = entry;
        this.#waits.clear();
        return;
      case 'turn.queued':
        this.#queueTurn(entry, replyId);
        return;
      case 'turn.started':
        this.#turns++;
        this.#updateTurn(entry, { started: true });
        return;
      case 'action.started':
        this.#updateTurn(entry, { action: entry.action });
        return;
      case 'turn.ended':
        this.#endTurn(entry, replyId);
        return;
      case 'message.published':
        this.#transcript.add(this.#keep(entry.message), entry.hubs);
        return;
      case 'note.remembered':
        this.#role(entry).memory.push(this.#keep(entry.message));
        return;
      case 'state':
        this.#chartEvent(entry);
        return;
      case 'note.timer':
        this.#chart(entry.chart).push({ kind: 'timer', timer: entry.timer });
        return;
      case 'note.reset':
        this.#chart(entry.chart).push({ kind: 'reset' });
        return;
      case 'wait.opened':
        this.#waits.set(entry.wait.id, entry.wait);
        return;
      case 'wait.closed':
        this.#waits.delete(entry.waitId);
        this.#setEffect(entry, entry.waitId, hidden?.result);
        return;
      case 'model.started':
      case 'tool.started':
      case 'step.started':
      case 'note.unpaused':
        this.#setEffect(entry, entry.key, 'started');
        return;
      case 'note.paused':
        this.#setEffect(entry, entry.key, 'paused');
        return;
      case 'model.ended':
      case 'tool.ended':
      case 'step.ended':
        this.#setEffect(entry, entry.key, hidden?.result);
        return;
    }
  }

  #queueTurn(entry: Entry & { type: 'turn.queued' }, replyId: string): void {
    const { context, output, hubs, asked } = entry.private ?? {};
    const message = this.#keep(entry.message);
    this.#role(entry).open.set(replyId, { context, output, hubs, asked, replyId, message, started: false });
  }

  #endTurn(entry: Entry & { type: 'turn.ended' }, replyId: string): void {
    const role = this.#role(entry);
    role.open.delete(replyId);
    role.ended.set(replyId, entry);
    this.#effects.delete(replyId);
    for (const wait of this.#waits.values()) if (wait.replyId === replyId) this.#waits.delete(wait.id);
    if ('reply' in entry && !entry.silent) this.#transcript.add(this.#keep(entry.reply), [], entry.finish);
  }

  #chartEvent(entry: Entry & { type: 'state' }): void {
    const { event, thrown, message } = entry.private ?? {};
    if (!event) return;
    if (message) this.#updateTurn(entry, { memoryLength: this.#role(entry).memory.length });
    // Not a spread, which takes several times as long, and this runs for every step of every turn.
    const revived = thrown ? { error: reviveError(thrown) } : message && { message: this.#keep(message) };
    this.#chart(entry.chart).push({
      kind: 'event',
      event: revived ? Object.assign({}, event, revived) : event,
      state: entry.state,
      at: entry.at,
      replyId: entry.replyId,
    });
  }

  #keep(message: MessageRef): Message {
    if (typeof message === 'string') return this.#messages.get(message) as Message;
    this.#messages.set(message.id, deepFreeze(message));
    return message;
  }

  #updateTurn(entry: Entry, change: Partial<PastTurn>): void {
    Object.assign(this.#role(entry).open.get(entry.replyId ?? '') ?? {}, change);
  }

  #setEffect({ replyId }: Entry, key: string, effect: PastEffect | undefined): void {
    if (effect) made(this.#effects, replyId, () => new Map()).set(key, effect);
  }

  #role({ roleId = '' }: Entry): PastRole {
    return made(this.#roles, roleId, () => ({ memory: [], open: new Map(), ended: new Map() }));
  }

  #chart(path: string): ChartStep[] {
    return made(this.#charts, path, () => []);
  }
}

function made<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  return map.get(key) ?? (map.set(key, make()).get(key) as Value);
}

function deepFreeze<Value>(value: Value): Value {
  if (typeof value === 'object' && value && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}
