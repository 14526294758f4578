import type { z } from 'zod';
import { CancelledError, type RolechartError, RunError, storeError, typedError } from '../api/errors.ts';
import type { EventBody, RunOutcome } from '../api/events.ts';
import type { AnyWorkflow, Definition, RunRecord } from '../api/runs.ts';
import { spent } from '../base/budget.ts';
import { parse } from '../base/validate.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import { Session } from '../core/session.ts';
import type { Env } from '../env/env.ts';
import { type Item, JOURNAL_VERSION } from '../journal/entries.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import { Journal } from '../journal/writer.ts';
import { type Command, type Lease, type Store, seedOf } from '../store/store.ts';
import { overriding } from '../supervisor/policy.ts';
import type { Child, Supervisor } from '../supervisor/supervisor.ts';
import { applyCommand } from './inbox.ts';
import { budgetOf, createHubs, outcomeOf, type Result, WorkflowDriver } from './workflow.ts';

const NEVER = Number.POSITIVE_INFINITY;
const DRAIN_POLL_MS = 20;

/** Why this process stopped driving a run. */
export type Closing =
  | { readonly kind: 'ended'; readonly result: Result }
  /** It goes on at `dueAt`, or when somebody writes to it. */
  | { readonly kind: 'suspended'; readonly dueAt: number | undefined }
  | { readonly kind: 'abandoned'; readonly error: RolechartError };

export interface ActiveRunOptions {
  readonly env: Env;
  readonly supervisor: Supervisor;
  readonly store: Store;
  readonly durable: boolean;
  readonly definition: Definition;
  readonly record: RunRecord;
  readonly lease: Lease;
  readonly replay: ReplayState;
  readonly onCommitted: (items: readonly Item[]) => void;
}

/** A run or a conversation while this process drives it, from its journal so far until it ends or is put away. */
export class ActiveRun implements Child {
  readonly id: string;
  readonly session: Session;
  readonly journal: Journal;
  /** Resolves once nothing of it is left running and the store has all that it did. */
  readonly closed: Promise<Closing>;
  readonly #options: ActiveRunOptions;
  readonly #origin: { readonly runId: string };
  #chart: WorkflowDriver | undefined;
  #deadline: { readonly at: number; readonly timer: unknown } | undefined;
  #onClosed!: (closing: Promise<Closing>) => void;

  constructor(options: ActiveRunOptions) {
    const { env, supervisor, store, durable, definition, record, lease, replay, onCommitted } = options;
    const { cursor } = replay;
    const isRun = definition.kind === 'workflow';
    const fail = isRun ? (error: RolechartError): void => this.#end({ error }) : undefined;
    const halt = isRun && durable ? (error: RolechartError): void => this.#halt(error) : undefined;
    const abandon = (error: RolechartError): void => this.abandon(error);
    // A stored conversation cannot be given up on, since there is nobody above it to take over.
    const always = { strategy: 'one-for-one', maxRestarts: Number.POSITIVE_INFINITY } as const;
    const policy = overriding(env.policy, isRun ? definition.supervision : always);
    this.#options = options;
    this.#origin = { runId: record.id };
    this.id = `/${definition.name}/${record.id}`;
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
    this.journal = new Journal({ store, lease, cursor, durable, soon: env.soon, onCommitted, onFailed: abandon });
    this.session = new Session({
      env,
      name: definition.name,
      budget: isRun ? budgetOf(env, definition, record, replay) : env.budget,
      policy,
      supervise: () => supervisor.nested({ id: this.id, strategy: policy.strategy, escalate: fail }),
      staging: {
        ...this.#origin,
        seed: seedOf(record),
        journal: this.journal,
        replay,
        durable,
        context: record.context,
        hubs: new Map(),
        everyone: new Set(),
        turnListeners: new Set(),
        fail,
        halt,
        abandon,
      },
    });
  }

  get record(): RunRecord {
    return this.#options.record;
  }

  /** Whether it only waits for a person, a timer or a caller. */
  get parked(): boolean {
    return (this.#chart?.parked ?? true) && this.#instances().every((instance) => instance.parked);
  }

  start(): void {
    const { definition, replay } = this.#options;
    const { name, kind } = definition;
    if (replay.cursor === 0)
      this.session.emit({ type: 'run.started', name, kind }, { origin: this.#origin }, { version: JOURNAL_VERSION });
    else this.#announce({ type: 'run.resumed', name, kind });
    if (definition.kind === 'role') this.session.mainRole = this.session.instance(definition);
    else this.#startWorkflow(definition);
  }

  applyCommand(command: Command, output?: z.ZodType): void {
    applyCommand(command, this.session, this.#chart, output);
  }

  drained(): Promise<void> | undefined {
    const { env, durable } = this.#options;
    if (this.session.closed) return undefined;
    if (this.session.mainRole && !durable) return this.session.mainRole.drained();
    if (durable && this.parked) return undefined;
    // Nothing announces that a run has come to rest, so this looks again.
    let timer: unknown;
    const later = new Promise<void>((resolve) => {
      timer = env.clock.setTimeout(resolve, DRAIN_POLL_MS);
    });
    return Promise.race([later, this.closed]).then(() => env.clock.clearTimeout(timer));
  }

  /** Starts no further effect, and suspends it as soon as those under way have finished, so that none is left in doubt. */
  async drainAndSuspend(): Promise<void> {
    this.session.handingOver = true;
    for (let busy = this.drained(); busy; busy = this.drained()) await busy;
    this.suspend();
  }

  /** The system is stopping. */
  stop(): void {
    const stopped = new CancelledError('stopped', 'The system was stopped.');
    if (this.#options.durable) this.suspend();
    else if (this.#chart) this.#end({ error: stopped });
    else this.#close(stopped, () => ({ kind: 'suspended', dueAt: undefined }));
  }

  /** Puts it away as it is. Its turns are not cancelled: the journal never hears of their end. */
  suspend(): void {
    if (this.session.closed) return;
    const charts = [this.#chart, ...this.#instances().map(({ chart }) => chart)];
    const first = Math.min(this.#deadline?.at ?? NEVER, ...charts.map((chart) => chart?.dueAt ?? NEVER));
    const hasWork = !this.parked || this.session.handingOver;
    const dueAt = hasWork ? this.#options.env.clock.now() : first === NEVER ? undefined : first;
    this.#leave(() => ({ kind: 'suspended', dueAt }));
  }

  abandon(error: RolechartError): void {
    this.#leave(() => ({ kind: 'abandoned', error }));
  }

  #instances(): RoleInstance[] {
    return [...(this.session.staging?.everyone ?? [])];
  }

  #startWorkflow(workflow: AnyWorkflow): void {
    const { session } = this;
    const { env, record, replay } = this.#options;
    let input: unknown;
    try {
      input = parse(workflow.input, record.input, `The input of ${workflow.name}`, 'invalid_input');
    } catch (error) {
      this.abandon(typedError(error, `The workflow ${workflow.name}`));
      return;
    }
    const instances = createHubs(session, workflow);
    const { ms } = session.budget;
    if (ms !== undefined && ms < Number.MAX_SAFE_INTEGER) {
      const at = Math.max(record.createdAt, replay.timedFrom ?? 0) + ms;
      const expire = (): void => this.#end({ error: spent('ms', ms) }, true);
      if (at <= env.clock.now()) {
        expire();
        return;
      }
      this.#deadline = { at, timer: env.clock.setTimeout(expire, at - env.clock.now()) };
    }
    this.#chart = new WorkflowDriver(session, workflow, input, (result) => this.#end(result));
    for (const child of [...instances, this.#chart.child]) session.supervisor.spawn(child);
  }

  /** Ends it once the cascade is whole, as a kill would, so that a larger budget can go on from there. */
  #halt(error: RolechartError): void {
    queueMicrotask(() => this.#end({ error }, true));
  }

  #end(result: Result, betweenCascades = false): void {
    if (this.session.closed) return;
    const { env, definition, replay, durable } = this.#options;
    let outcome: RunOutcome;
    try {
      outcome = outcomeOf(result, durable);
    } catch (error) {
      this.#end({ error: error as RolechartError });
      return;
    }
    const usage = this.session.ledger.usage();
    const { committed } = this.journal;
    const event = {
      type: 'run.ended',
      name: definition.name,
      usage,
      ...outcome,
      ...this.#origin,
      at: env.clock.now(),
    } as const;
    // Stored in this very cascade, or a resume could find a failed team idle and call it done. Listeners get it last.
    const cursor = this.journal.record(event, betweenCascades && durable ? { committed } : undefined);
    this.journal.seal();
    this.#close(new CancelledError('cancelled', 'The run has ended.'), () => {
      env.events.next({ ...event, cursor });
      const ended =
        'error' in result ? { error: new RunError(result.error, usage, replay.transcript.messages()) } : result;
      return { kind: 'ended', result: ended };
    });
  }

  #leave(closing: () => Closing): void {
    if (this.session.closed) return;
    this.journal.seal();
    this.session.suspended = true;
    this.#announce({ type: 'run.suspended', name: this.#options.definition.name });
    this.#close(new CancelledError('suspended', 'The run was suspended.'), closing);
  }

  #close(reason: CancelledError, closing: () => Closing): void {
    if (this.session.closed) return;
    const { env, supervisor } = this.#options;
    if (this.#deadline) env.clock.clearTimeout(this.#deadline.timer);
    const stopped = Promise.resolve(this.session.close(reason));
    supervisor.cancel(this);
    const failed = (error: unknown): Closing => ({ kind: 'abandoned', error: storeError(error) });
    this.#onClosed(stopped.then(() => this.journal.flush()).then(closing, failed));
  }

  /** For what concerns this process alone, and so is not journaled. */
  #announce(body: EventBody): void {
    const { events, clock } = this.#options.env;
    events.next({ ...body, ...this.#origin, at: clock.now() });
  }
}
