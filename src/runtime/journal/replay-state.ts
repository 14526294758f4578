import type { EventObject, StateValue } from 'xstate';
import type { Message } from '../../../machines/message.ts';
import type { Budget } from '../api/budget.ts';
import { reviveError, StoreError } from '../api/errors.ts';
import type { Asker, EventOf, TurnOutcome, Wait } from '../api/events.ts';
import type { Usage } from '../api/model.ts';
import { Ledger } from '../base/budget.ts';
import type { Idle, IdleNote, RoleSummary, Summary } from './entries.ts';
import { type Entry, JOURNAL_VERSION, type MessageRef, type Private, withoutVoided } from './entries.ts';
import { patched } from './idle-context.ts';
import { type Line, Transcript } from './transcript.ts';

/** No role can have this id, since a name has no slash. */
export const WORKFLOW_PATH = '/';

export type ChartStep =
  | {
      readonly kind: 'event';
      readonly event: EventObject;
      /** Not set where any state will do. */
      readonly state?: StateValue;
      readonly at: number;
      readonly cursor: number;
      readonly invoked?: Private['invoked'];
    }
  | { readonly kind: 'timer'; readonly timer: string }
  | { readonly kind: 'reset' };

export interface PastTurn extends Pick<Private, 'context' | 'output' | 'hubs' | 'asked' | 'stateless' | 'roleVersion'> {
  readonly replyId: string;
  readonly message: Message;
  readonly askedBy?: Asker;
  started: boolean;
  memoryLength?: number;
  action?: string;
}

export interface PastRole {
  readonly memory: Message[];
  readonly earlier?: RoleSummary['earlier'];
  /** Queued or under way, in the order of arrival. */
  readonly open: Map<string, PastTurn>;
  readonly ended: Map<string, TurnOutcome>;
  /** Of the role whose chart took the steps. */
  version: number;
  /** The times of its crashes. */
  crashes?: number[];
  /** The last that was noted. */
  idle?: Idle;
  /** Where the chart's steps begin, unless that is its initial state. */
  base?: Idle & Pick<IdleNote, 'epoch'>;
}

/** Voided entries count too, since a resume gets no money back. Only a run's end has the calls that it broke off. */
function spentIn(entries: readonly Entry[], before: Usage | undefined): Usage {
  let ledger = new Ledger(before);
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
  /** Of the roles that were in a workflow's hubs. */
  readonly #members = new Set<string>();
  readonly members: ReadonlySet<string> = this.#members;
  readonly #messages = new Map<string, Message>();
  ended: EventOf<'run.ended'> | undefined;
  /** The limits that resumes have set, and when `ms` was. */
  budget: Budget = {};
  timedFrom: number | undefined;

  /** The format of its last entries. */
  version = 1;
  /** The code need not fit the entries before this cursor, and is of this version. */
  forced: { readonly cursor: number; readonly version: number } | undefined;
  readonly summary: Summary | undefined;

  /** With a summary, `entries` are those after it. */
  constructor(entries: readonly Entry[], summary?: Summary) {
    this.cursor = entries.at(-1)?.cursor ?? summary?.cursor ?? 0;
    this.summary = summary;
    this.#turns = summary?.usage.turns ?? 0;
    if (summary) this.#begin(summary);
    for (const entry of withoutVoided(entries)) this.#apply(entry);
    this.#messages.clear();
    this.usage = { ...spentIn(entries, summary?.usage), turns: this.#turns };
    this.lines = this.#transcript.lines();
  }

  #begin({ handled, roles }: Summary): void {
    this.version = JOURNAL_VERSION;
    for (const id of handled) this.#handled.add(id);
    for (const [id, { memory, earlier, idle }] of Object.entries(roles)) {
      this.#roles.set(id, { ...newRole(), memory: memory.map(deepFreeze), earlier });
      if (idle) this.#rebase(id, idle);
    }
  }

  #apply(entry: Entry): void {
    const { replyId = '', private: hidden } = entry;
    if ((hidden?.version ?? JOURNAL_VERSION) > JOURNAL_VERSION) {
      throw new StoreError('store', `A newer Rolechart stored the run "${entry.runId}". Upgrade to open it.`);
    }
    this.version = hidden?.version ?? this.version;
    switch (entry.type) {
      case 'role.started':
        if (!this.#charts.has(WORKFLOW_PATH)) this.#members.add(entry.roleId as string);
        return;
      case 'role.crashed': {
        const role = this.#role(entry);
        role.crashes ??= [];
        role.crashes.push(entry.at);
        return;
      }
      case 'note.idle':
        this.#noteIdle(entry);
        return;
      case 'note.handled':
        this.#handled.add(entry.letterId);
        return;
      case 'run.resumed':
        this.budget = { ...this.budget, ...hidden?.budget };
        if (hidden?.budget?.ms !== undefined) this.timedFrom = entry.at;
        if (hidden?.force) this.forced = { ...hidden.force, cursor: entry.cursor };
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
        this.#updateTurn(entry, { started: true, stateless: hidden?.stateless, roleVersion: hidden?.roleVersion });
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
      case 'note.reduced':
        this.#chart(entry.chart).push({ kind: 'event', event: entry.event, at: entry.at, cursor: entry.cursor });
        return;
      case 'note.reset':
        this.#chart(entry.chart).push({ kind: 'reset' });
        return;
      case 'wait.opened':
        this.#waits.set(entry.wait.id, entry.wait);
        return;
      case 'wait.closed':
        this.#waits.delete(entry.waitId);
        return;
    }
  }

  #noteIdle({ chart, state, patch, roleVersion, partial, epoch, at }: Entry & IdleNote): void {
    const role = this.#role({ roleId: chart });
    role.idle = { state, roleVersion, at, context: patched(role.idle?.context, patch) };
    if (!partial) this.#rebase(chart, role.idle, epoch);
  }

  /** The steps so far are no longer needed. A chart that restarts records its own first step. */
  #rebase(roleId: string, idle: Idle, epoch?: string): void {
    Object.assign(this.#role({ roleId }), { idle, base: { ...idle, epoch }, version: idle.roleVersion ?? 1 });
    this.#charts.set(roleId, epoch ? [] : [{ kind: 'event', event: { type: '' }, at: idle.at, cursor: 0 }]);
  }

  #queueTurn(entry: Entry & { type: 'turn.queued' }, replyId: string): void {
    const { context, output, hubs, asked } = entry.private ?? {};
    const message = this.#keep(entry.message);
    const { askedBy } = entry;
    this.#role(entry).open.set(replyId, { context, output, hubs, asked, askedBy, replyId, message, started: false });
  }

  #endTurn(entry: Entry & { type: 'turn.ended' }, replyId: string): void {
    const role = this.#role(entry);
    if (role.open.get(replyId)?.stateless) this.#charts.delete(entry.roleId as string);
    role.open.delete(replyId);
    role.ended.set(replyId, entry);
    for (const wait of this.#waits.values()) if (wait.replyId === replyId) this.#waits.delete(wait.id);
    if ('reply' in entry && !entry.silent) this.#transcript.add(this.#keep(entry.reply), [], entry.finish);
  }

  #chartEvent(entry: Entry & { type: 'state' }): void {
    const { event, thrown, message, invoked } = entry.private ?? {};
    if (!event) return;
    if (message) {
      const role = this.#role(entry);
      this.#updateTurn(entry, { memoryLength: (role.earlier?.count ?? 0) + role.memory.length });
      role.version = role.open.get(entry.replyId as string)?.roleVersion ?? 1;
    }
    // Not a spread, which takes several times as long, and this runs for every step of every turn.
    const revived = thrown ? { error: reviveError(thrown) } : message && { message: this.#keep(message) };
    this.#chart(entry.chart).push({
      kind: 'event',
      event: revived ? Object.assign({}, event, revived) : event,
      state: entry.state,
      at: entry.at,
      cursor: entry.cursor,
      invoked,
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

  #role({ roleId = '' }: Pick<Entry, 'roleId'>): PastRole {
    return made(this.#roles, roleId, newRole);
  }

  #chart(path: string): ChartStep[] {
    return made(this.#charts, path, () => []);
  }
}

const newRole = (): PastRole => ({ memory: [], open: new Map(), ended: new Map(), version: 1 });

function made<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  return map.get(key) ?? (map.set(key, make()).get(key) as Value);
}

export function deepFreeze<Value>(value: Value): Value {
  if (typeof value === 'object' && value && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}
