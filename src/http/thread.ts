import { isDeepStrictEqual } from 'node:util';
import { CancelledError } from '../runtime/api/errors.ts';
import type { Wait } from '../runtime/api/events.ts';
import type { Definition, RunRecord } from '../runtime/api/runs.ts';
import { markHandled, onAbort } from '../runtime/base/async.ts';
import { digest, toJson } from '../runtime/base/json.ts';
import { notWaiting } from '../runtime/core/waits.ts';
import type { Command } from '../runtime/journal/entries.ts';
import { answerId } from '../runtime/store/journal-index.ts';
import { type Batch, follow } from './follow.ts';
import { mayAnswer, refuseAnswer } from './guard.ts';
import { type Answer, History } from './history.ts';
import type { Caller } from './options.ts';
import { Refusal } from './problems.ts';
import type { Service } from './service.ts';
import { Shown } from './shown.ts';
import { hasAllOpen, type Read, readBack, type Tail } from './tail.ts';

/** One request by a known caller. */
export interface Visit {
  readonly service: Service;
  readonly caller: Caller;
  /** The client has left, or the server is closing. */
  readonly stops: readonly (AbortSignal | undefined)[];
  /** Counts it against the owner's `streams`, or refuses it. Call it before changing anything, if it may wait. */
  holdOpen(): void;
  /** Gets the work that continues if the client disconnects, for a host that would end the process then. */
  readonly waitUntil?: (work: Promise<void>) => unknown;
}

/** A run or a conversation, as its owner may see it. Reading it wakes nothing. */
export class Thread<Of extends Definition = Definition> {
  /** In the store. */
  readonly id: string;
  readonly definition: Of;
  readonly owner: string;
  readonly shown: Shown;
  protected readonly visit: Visit;
  protected readonly service: Service;
  #woken: Promise<void> | undefined;

  constructor(visit: Visit, definition: Of, id: string) {
    this.visit = visit;
    this.service = visit.service;
    this.definition = definition;
    this.id = id;
    this.owner = visit.caller.owner;
    this.shown = new Shown(visit.service, this);
  }

  protected readonly read: Read = (after, limit) => this.service.runs.store.read(this.id, after, limit);

  /** Nothing if it has not begun, or is somebody else's. */
  async record(): Promise<RunRecord | undefined> {
    const { kind, name } = this.definition;
    const found = await this.service.runs.store.get(this.id);
    return found?.owner === this.owner && found.kind === kind && found.name === name ? found : undefined;
  }

  async history(): Promise<History> {
    const { kind, name } = this.definition;
    const history = new History(kind === 'role' ? name : undefined);
    if (await this.record()) for (const entry of await this.service.runs.store.read(this.id, 0)) history.apply(entry);
    return history;
  }

  /** As little of its end as has all that is open, and is `enough` or goes back to the cursor `from`. Of a run, all. */
  async tail(enough: (history: History) => boolean = () => true, from = 0): Promise<Tail> {
    const { kind, name } = this.definition;
    const { cursor = 0 } = (await this.record()) ?? {};
    const isEnough = (now: History, first: number): boolean => hasAllOpen(now) && (first <= from || enough(now));
    return readBack(this.read, kind === 'role' ? name : undefined, cursor, isEnough);
  }

  /** Call it only for one whose record was found. */
  follow(after: number, signal: AbortSignal): AsyncGenerator<Batch> {
    return follow(this.service, this.id, after, signal);
  }

  /** Call it before waiting for work that is open. It rejects if that is stranded, and so would never end. */
  wake(): Promise<void> {
    const { id, definition, owner } = this;
    this.#woken ??= markHandled(this.service.runs.wakeIfDue({ id, definition, owner }));
    return this.#woken;
  }

  /** For a request that may only read, which with `recover: false` starts no work. */
  async wakeIfRecovering(): Promise<void> {
    if (this.service.settings.recover) await this.wake();
  }

  /** Resolves once it has come that far. If the client leaves, only the waiting ends. */
  async until(reached: (history: History) => boolean, from?: History): Promise<History> {
    const history = from ?? (await this.history());
    const isOver = (): boolean => history.ended !== undefined || reached(history);
    if (isOver()) return history;
    await this.wakeIfRecovering();
    const left = new AbortController();
    const forgets = this.visit.stops.map((signal) => onAbort(signal, () => left.abort()));
    if (this.visit.stops.some((signal) => signal?.aborted)) left.abort();
    try {
      for await (const { entries } of this.follow(history.cursor, left.signal)) {
        for (const entry of entries) history.apply(entry);
        if (isOver()) return history;
      }
    } finally {
      for (const forget of forgets) forget();
    }
    throw new CancelledError('stopped', 'The server is closing. Ask again for the outcome.');
  }

  /** Where a request need not name its wait, a repeat of it would otherwise answer the next one. */
  answerWith(key: string | undefined, { answers }: History): Answer | undefined {
    if (key === undefined) return undefined;
    const waitId = this.service.answered.get(this.id, key);
    return answers.find((answer) => answer.key === key || answer.waitId === waitId);
  }

  /** Whether a message or an answer has come with that key. It reads no journal. */
  async hasHad(key: string): Promise<boolean> {
    if (!(await this.record())) return false;
    const { runs, answered } = this.service;
    const cursors = await Promise.all([key, answerId(key)].map((id) => runs.store.locate(this.id, id)));
    return cursors.some((cursor) => cursor !== undefined) || answered.get(this.id, key) !== undefined;
  }

  /** False past its deadline. It is still open then if no process has been there to close it. */
  readonly isInTime = ({ expiresAt = Number.POSITIVE_INFINITY }: Wait): boolean =>
    expiresAt > this.service.runs.env.clock.now();

  mayAnswer(wait: Wait): boolean {
    return mayAnswer(this.visit.caller, wait);
  }

  /** Giving the same answer again changes nothing. */
  answer(waitId: string, value: unknown, key?: string): Promise<void> {
    return this.service.inTurn(`answer ${this.id}`, async () => {
      const { history } = await this.tail(({ asked }) => asked.has(waitId));
      const earlier = history.answers.find((answer) => answer.waitId === waitId);
      const wait = (earlier?.among ?? history.waits).find(({ id }) => id === waitId);
      if (!wait) throw notWaiting(waitId);
      refuseAnswer(this.visit.caller, wait);
      const { answered, runs } = this.service;
      // With no store, the journal has no value to compare.
      const valueKey = runs.durable ? undefined : digest(JSON.stringify([waitId, value]));
      if (!earlier) {
        if (key !== undefined) answered.set(this.id, key, waitId);
        await this.command({ type: 'answer', waitId, value: toJson(value, 'An answer'), key });
        if (valueKey) answered.set(this.id, valueKey, waitId);
        return;
      }
      const isSame = valueKey ? this.answerWith(valueKey, history) : isDeepStrictEqual(earlier.value, value);
      if (isSame || this.answerWith(key, history)) return;
      throw new Refusal('conflict', `"${wait.name}" already has another answer.`);
    });
  }

  async delete(): Promise<void> {
    if (this.visit.caller.mayDelete !== true) {
      throw new Refusal('forbidden', 'This caller may not delete. The server sets that with `mayDelete`.');
    }
    if (await this.record()) await this.service.system.delete(this.id, { owner: this.owner });
  }

  protected command(command: Command): Promise<void> {
    const { id, definition, owner } = this;
    return this.service.runs.command({ id, definition, owner }, command);
  }
}
