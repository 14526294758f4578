import { isDeepStrictEqual } from 'node:util';
import { onAbort } from '../runtime/asks.ts';
import type { Attended } from '../runtime/contracts.ts';
import { CancelledError } from '../runtime/errors.ts';
import type { RunRecord } from '../runtime/store.ts';
import { notWaiting } from '../runtime/waits.ts';
import { type Batch, follow } from './follow.ts';
import { History } from './history.ts';
import type { Caller } from './options.ts';
import { Refusal } from './problems.ts';
import type { Definition, Service } from './service.ts';
import { Shown } from './shown.ts';

/** One request by a known caller. */
export interface Visit {
  readonly service: Service;
  readonly caller: Caller;
  /** The client has left, or the server is closing. */
  readonly stops: readonly (AbortSignal | undefined)[];
}

/** A run or a conversation, as its owner may see it. Reading it wakes nothing. */
export abstract class Thread<Of extends Definition = Definition> {
  /** In the store. */
  readonly id: string;
  readonly definition: Of;
  readonly owner: string;
  readonly shown: Shown;
  protected readonly visit: Visit;
  protected readonly service: Service;

  constructor(visit: Visit, definition: Of, id: string) {
    this.visit = visit;
    this.service = visit.service;
    this.definition = definition;
    this.id = id;
    this.owner = visit.caller.owner;
    this.shown = new Shown(visit.service, this);
  }

  protected abstract open(): Attended;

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

  /** Call it only for one whose record was found. */
  async *follow(after: number, signal: AbortSignal): AsyncGenerator<Batch> {
    const release = this.service.streams.take(this.owner);
    try {
      yield* follow(this.service, this.id, after, signal);
    } finally {
      release();
    }
  }

  /** Before a request that will stream or wait has changed anything. */
  refuseIfNoStream(): void {
    this.service.streams.refuseIfFull(this.owner);
  }

  /** Resolves once it has come that far. If the client leaves, only the waiting ends. */
  async until(reached: (history: History) => boolean): Promise<History> {
    const history = await this.history();
    const isOver = (): boolean => history.ended !== undefined || reached(history);
    if (isOver()) return history;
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

  /** Giving the same answer again changes nothing. */
  answer(waitId: string, value: unknown): Promise<void> {
    return this.service.inTurn(`answer ${this.id}`, async () => {
      const { waits, answers } = await this.history();
      const earlier = answers.find((answer) => answer.waitId === waitId);
      const wait = (earlier?.among ?? waits).find(({ id }) => id === waitId);
      if (!wait) throw notWaiting(waitId);
      const { mayAnswer = true } = this.visit.caller;
      if ((typeof mayAnswer === 'function' ? mayAnswer(wait) : mayAnswer) !== true) {
        throw new Refusal('forbidden', `This caller may not answer "${wait.name}".`);
      }
      if (!earlier) return this.open().answer(waitId, value);
      if (!isDeepStrictEqual(earlier.value, value)) throw new Refusal('conflict', `"${wait.name}" has been answered.`);
    });
  }
}
