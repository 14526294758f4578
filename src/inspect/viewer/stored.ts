import {
  concat,
  defer,
  distinctUntilChanged,
  exhaustMap,
  ignoreElements,
  map,
  merge,
  type Observable,
  timer,
} from 'rxjs';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Role } from '../../runtime/api/roles.ts';
import type { RunRecord } from '../../runtime/api/runs.ts';
import { eventOf } from '../../runtime/journal/entries.ts';
import type { Drawable } from '../charts/draw.ts';
import { EventLog } from './event-log.ts';
import { chartFinder, Pictures } from './pictures.ts';
import type { CallPrompt, Frame, RunList, RunQuery, ShownEvent, Site } from './protocol.ts';
import { RunIndex, type StoreReader } from './run-index.ts';
import { shown } from './shown.ts';
import { promptIn, type Source } from './source.ts';

/** A store holds no charts. */
export type DefinitionOf = (record: RunRecord) => Promise<Role | Drawable | undefined>;

/** It polls, since a lease that runs out, which is how a kill shows, is no change to watch for. */
const POLL_MS = 400;
const ENTRIES_AT_ONCE = 20_000;

export const notThere = (runId: string): UsageError =>
  new UsageError('not_found', `There is no run with the id "${runId}".`);

/** The runs of a store, or `only` one of them. It writes nothing. */
export class StoreSource implements Source {
  readonly site: Site;
  readonly pictures = new Pictures();
  readonly #store: StoreReader;
  readonly #definitionOf: DefinitionOf;
  readonly #only: string | undefined;
  readonly #index: RunIndex;

  constructor(store: StoreReader, definitionOf: DefinitionOf, only?: string) {
    this.site = { kind: only === undefined ? 'store' : 'run' };
    this.#store = store;
    this.#definitionOf = definitionOf;
    this.#only = only;
    this.#index = new RunIndex(store);
  }

  async list(query: RunQuery, signal: AbortSignal): Promise<RunList> {
    return this.#only === undefined ? this.#index.list(query, signal) : { runs: [], hasMore: false, sole: this.#only };
  }

  /** `log` may have what a live system has told of the run. */
  follow(runId: string, log = new EventLog()): Observable<Frame | string> {
    let findChart: ReturnType<typeof chartFinder> | undefined;
    const catchUp = async (): Promise<RunRecord> => {
      const record = await this.#record(runId);
      const definition = !findChart && (await this.#definitionOf(record));
      if (definition) findChart = chartFinder(definition, record.version);
      while (log.filled < record.cursor) {
        const entries = await this.#store.read(runId, log.filled, ENTRIES_AT_ONCE);
        const events = entries.flatMap((entry): ShownEvent[] => {
          const [event, machine] = [eventOf(entry), findChart?.(entry)];
          if (event?.type !== 'state') return event ? [shown(event, () => entry.private ?? {})] : [];
          return [{ ...event, ...this.pictures.light(machine, event.state) }];
        });
        log.fill(events, entries.at(-1)?.cursor ?? record.cursor);
      }
      return record;
    };
    const summaries$ = timer(0, POLL_MS).pipe(
      exhaustMap(() => catchUp().then(this.#index.summarizer())),
      map((summary) => JSON.stringify({ summary })),
      distinctUntilChanged(),
    );
    return concat(defer(catchUp).pipe(ignoreElements()), merge(log.frames$, summaries$));
  }

  async prompt(runId: string, key: string): Promise<CallPrompt> {
    await this.#record(runId);
    const notes = (await this.#store.read(runId, 0)).filter((entry) => entry.type === 'note.prompt');
    return promptIn(notes, key);
  }

  async #record(runId: string): Promise<RunRecord> {
    const record = (this.#only ?? runId) === runId ? await this.#store.get(runId) : undefined;
    if (!record) throw notThere(runId);
    return record;
  }
}
