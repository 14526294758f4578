import {
  auditTime,
  BehaviorSubject,
  concatMap,
  defer,
  map,
  merge,
  type Observable,
  Subject,
  type Subscription,
  tap,
} from 'rxjs';
import type { StateValue } from 'xstate';
import { UsageError } from '../../runtime/api/errors.ts';
import type { Definition, RunRecord } from '../../runtime/api/runs.ts';
import type { PromptWatcher } from '../../runtime/core/effects.ts';
import type { RoleInstance } from '../../runtime/core/role-instance.ts';
import type { Chart } from '../../runtime/core/session.ts';
import { notWaiting } from '../../runtime/core/waits.ts';
import { ActiveRun } from '../../runtime/runs/active-run.ts';
import type { RoleSystem } from '../../runtime/system.ts';
import { LIMITS, type Limits } from './event-log.ts';
import { LiveRuns } from './live-runs.ts';
import { machineOf, Pictures } from './pictures.ts';
import {
  type CallPrompt,
  type Command,
  type Frame,
  type RunList,
  type RunQuery,
  type ShownEvent,
  SPAWNED,
} from './protocol.ts';
import { inputOf, type StoreReader } from './run-index.ts';
import { watchEvents } from './shown.ts';
import { pageOf, promptIn, type Source } from './source.ts';
import { notThere, StoreSource } from './stored.ts';

const BATCH_MS = 50;
const REASON = 'Interrupted in the viewer.';

const nameOf = ({ kind, name }: Pick<RunRecord, 'kind' | 'name'>): string => `${kind} ${name}`;

/** Through the registry, which closes the store again if the system has stopped. */
function readerOf({ runs }: RoleSystem): StoreReader {
  const { store } = runs;
  return {
    get: (id) => runs.withRunLock('', () => store.get(id)),
    list: (filter) => runs.withRunLock('', () => store.list(filter)),
    read: (...range) => runs.withRunLock('', () => store.read(...range)),
    due: (...query) => runs.withRunLock('', () => store.due(...query)),
    inbox: (id) => runs.withRunLock('', () => store.inbox(id)),
  };
}

/** All that a system does from now on, and what its store has of the past. */
export class LiveSource implements Source {
  readonly site = { kind: 'live' } as const;
  readonly pictures: Pictures;
  readonly #system: RoleSystem;
  readonly #stored: StoreSource | undefined;
  readonly #runs: LiveRuns;
  /** The last of each name, for a run that is only stored. */
  readonly #definitions = new Map<string, Definition>();
  readonly #spawned = new Set<RoleInstance>();
  readonly #watch: ReturnType<typeof watchEvents>;
  readonly #resumed = new Subject<ShownEvent>();
  readonly #isUp = new BehaviorSubject(true);
  readonly #subscription: Subscription;

  constructor(system: RoleSystem, limits: Limits = LIMITS) {
    const { durable } = system.runs;
    this.#system = system;
    this.#runs = new LiveRuns(durable, limits);
    this.#stored = durable
      ? new StoreSource(readerOf(system), async (record) => this.#definitionOf(record))
      : undefined;
    this.pictures = this.#stored?.pictures ?? new Pictures();
    this.#watch = watchEvents(system.controls, (chart, state) => this.pictures.light(machineOf(chart), state));
    const events$ = system.events$.pipe(map(this.#watch.shownOf), tap({ complete: () => this.#isUp.next(false) }));
    this.#subscription = merge(events$, this.#resumed)
      .pipe(
        tap((event) => this.#runs.add(event)),
        auditTime(BATCH_MS),
      )
      .subscribe(() => {
        this.#runs.flush();
        for (const instance of this.#spawned) if (instance.stopped) this.#spawned.delete(instance);
      });
    system.controls.chartWatchers.add(this.#onChart);
    system.controls.promptWatchers.add(this.#onPrompt);
  }

  async list(query: RunQuery, signal: AbortSignal): Promise<RunList> {
    const { sole } = this.#runs;
    if (!this.#stored) return { ...pageOf(this.#runs.summaries(), query), sole };
    const { runs, ...page } = await this.#stored.list(query, signal);
    const spawned = this.#runs.find(SPAWNED)?.summary;
    return { ...page, runs: [...pageOf(spawned ? [spawned] : [], query).runs, ...runs], sole };
  }

  follow(runId: string): Observable<Frame | string> {
    const events$ = defer(() => {
      if (this.#stored && runId !== SPAWNED) return this.#stored.follow(runId, this.#runs.open(runId).log);
      const run = this.#runs.find(runId);
      if (!run) throw notThere(runId);
      return run.log.frames$.pipe(concatMap((frame) => [frame, { summary: run.summary }]));
    });
    return merge(events$, this.#isUp.pipe(map((commands) => ({ commands, now: this.#system.env.clock.now() }))));
  }

  async prompt(runId: string, key: string): Promise<CallPrompt> {
    const seen = promptIn(this.#runs.find(runId)?.notes ?? [], key);
    if (seen.previous || !this.#stored || runId === SPAWNED) return seen;
    const kept = await this.#stored.prompt(runId, key);
    return kept.request ? kept : seen;
  }

  async command(runId: string, command: Command): Promise<void> {
    const { runs, env } = this.#system;
    env.refuseIfStopping();
    if (runId === SPAWNED) return this.#commandSpawned(command);
    const record = await this.#system.get(runId);
    if (!record) throw notThere(runId);
    const definition = this.#definitionOf(record);
    if (!definition) throw new UsageError('not_found', `This process has not run the ${nameOf(record)} yet.`);
    await runs.command({ id: runId, definition }, command.type === 'answer' ? command : { ...command, reason: REASON });
  }

  close(): void {
    const { chartWatchers, promptWatchers } = this.#system.controls;
    chartWatchers.delete(this.#onChart);
    this.#watch.stop();
    promptWatchers.delete(this.#onPrompt);
    this.#subscription.unsubscribe();
    this.#runs.flush();
  }

  #definitionOf(record: RunRecord): Definition | undefined {
    return (
      this.#runs.find(record.id)?.definition ??
      this.#system.runs.recovery.definitionOf(record) ??
      this.#definitions.get(nameOf(record))
    );
  }

  #commandSpawned(command: Command): void {
    const instances = [...this.#spawned];
    if (command.type === 'interrupt') {
      instances.find(({ turn }) => turn?.replyId === command.replyId)?.turn?.interrupt(REASON);
      return;
    }
    const asker = instances.find(({ session }) => session.waits.list().some(({ id }) => id === command.waitId));
    if (!asker) throw notWaiting(command.waitId);
    asker.session.waits.answer(command.waitId, command.value);
  }

  readonly #onChart = (chart: Chart, resumedIn?: StateValue): void => {
    const { session, instance, origin } = chart.host;
    const { run } = session;
    if (run instanceof ActiveRun) {
      const known = this.#runs.open(run.id);
      if (!known.definition) Object.assign(known, { owner: run.record.owner, input: inputOf(run.record) });
      known.definition = run.definition;
      this.#definitions.set(nameOf(run.record), run.definition);
    } else if (instance) this.#spawned.add(instance);
    if (resumedIn === undefined) return;
    const event = { type: 'state', chart: chart.path, trigger: 'resumed', state: resumedIn, ...origin } as const;
    const lighting = this.pictures.light(machineOf(chart), resumedIn);
    // After the events that came before it, which listeners also get in a microtask.
    queueMicrotask(() => this.#resumed.next({ ...event, ...lighting, at: this.#system.env.clock.now() }));
  };

  readonly #onPrompt: PromptWatcher = ({ origin, key }, request) =>
    this.#runs.addPrompt(origin.runId ?? SPAWNED, key, request);
}
