import type { z } from 'zod';
import { spent } from './budget.ts';
import { Cast } from './cast.ts';
import { obey } from './commands.ts';
import type { AnyWorkflow, Role } from './contracts.ts';
import { CancelledError, type RolechartError, RunError, typedError } from './errors.ts';
import type { EventBody, RunOutcome } from './events.ts';
import { type Item, JOURNAL_VERSION, Journal, storeError } from './journal.ts';
import type { Member } from './member.ts';
import type { Past } from './past.ts';
import type { Runtime } from './runtime.ts';
import { parse } from './schema.ts';
import { type Command, type Lease, type RunRecord, type Store, seedOf } from './store.ts';
import { overriding } from './supervision.ts';
import type { Child, Supervisor } from './supervisor.ts';
import { type Result, WorkflowChart } from './workflow-chart.ts';
import { budgetOf, enlistHubs, outcomeOf } from './workflow-run.ts';

const NEVER = Number.POSITIVE_INFINITY;
const DRAIN_POLL_MS = 20;

export type Definition = AnyWorkflow | Role;

/** Why this process stopped driving a run. */
export type Closing =
  | { readonly kind: 'ended'; readonly result: Result }
  /** It goes on at `dueAt`, or when somebody writes to it. */
  | { readonly kind: 'suspended'; readonly dueAt: number | undefined }
  | { readonly kind: 'abandoned'; readonly error: RolechartError };

export interface ActivationOptions {
  readonly runtime: Runtime;
  readonly supervisor: Supervisor;
  readonly store: Store;
  readonly durable: boolean;
  readonly definition: Definition;
  readonly record: RunRecord;
  readonly lease: Lease;
  readonly past: Past;
  readonly onCommitted: (items: readonly Item[]) => void;
}

/** A run or a conversation while this process drives it, from its journal so far until it ends or is put away. */
export class Activation implements Child {
  readonly id: string;
  readonly cast: Cast;
  readonly journal: Journal;
  /** Resolves once nothing of it is left running and the store has all that it did. */
  readonly closed: Promise<Closing>;
  readonly #options: ActivationOptions;
  readonly #origin: { readonly runId: string };
  #chart: WorkflowChart | undefined;
  #deadline: { readonly at: number; readonly timer: unknown } | undefined;
  #onClosed!: (closing: Promise<Closing>) => void;

  constructor(options: ActivationOptions) {
    const { runtime, supervisor, store, durable, definition, record, lease, past, onCommitted } = options;
    const { cursor } = past;
    const isRun = definition.kind === 'workflow';
    const fail = isRun ? (error: RolechartError): void => this.#end({ error }) : undefined;
    const halt = isRun && durable ? (error: RolechartError): void => this.#halt(error) : undefined;
    const abandon = (error: RolechartError): void => this.abandon(error);
    // A stored conversation cannot be given up on, since there is nobody above it to take over.
    const always = { strategy: 'one-for-one', maxRestarts: Number.POSITIVE_INFINITY } as const;
    const policy = overriding(runtime.policy, isRun ? definition.supervision : always);
    this.#options = options;
    this.#origin = { runId: record.id };
    this.id = `/${definition.name}/${record.id}`;
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
    this.journal = new Journal({ store, lease, cursor, durable, soon: runtime.soon, onCommitted, onFailed: abandon });
    this.cast = new Cast({
      runtime,
      name: definition.name,
      budget: isRun ? budgetOf(runtime, definition, record, past) : runtime.budget,
      policy,
      supervise: () => supervisor.nested({ id: this.id, strategy: policy.strategy, escalate: fail }),
      staging: {
        ...this.#origin,
        seed: seedOf(record),
        journal: this.journal,
        past,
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
  get resting(): boolean {
    return (this.#chart?.resting ?? true) && this.#members().every((member) => member.resting);
  }

  start(): void {
    const { definition, past } = this.#options;
    const { name, kind } = definition;
    if (past.cursor === 0)
      this.cast.emit({ type: 'run.started', name, kind }, { origin: this.#origin }, { version: JOURNAL_VERSION });
    else this.#announce({ type: 'run.resumed', name, kind });
    if (definition.kind === 'role') this.cast.lead = this.cast.member(definition);
    else this.#startWorkflow(definition);
  }

  obey(command: Command, output?: z.ZodType): void {
    obey(command, this.cast, this.#chart, output);
  }

  drained(): Promise<void> | undefined {
    const { runtime, durable } = this.#options;
    if (this.cast.closed) return undefined;
    if (this.cast.lead && !durable) return this.cast.lead.drained();
    if (durable && this.resting) return undefined;
    // Nothing announces that a run has come to rest, so this looks again.
    let timer: unknown;
    const later = new Promise<void>((resolve) => {
      timer = runtime.clock.setTimeout(resolve, DRAIN_POLL_MS);
    });
    return Promise.race([later, this.closed]).then(() => runtime.clock.clearTimeout(timer));
  }

  /** Starts no further effect, and suspends it as soon as those under way have finished, so that none is left in doubt. */
  async handOver(): Promise<void> {
    this.cast.handingOver = true;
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
    if (this.cast.closed) return;
    const charts = [this.#chart, ...this.#members().map(({ chart }) => chart)];
    const first = Math.min(this.#deadline?.at ?? NEVER, ...charts.map((chart) => chart?.dueAt ?? NEVER));
    const hasWork = !this.resting || this.cast.handingOver;
    const dueAt = hasWork ? this.#options.runtime.clock.now() : first === NEVER ? undefined : first;
    this.#leave(() => ({ kind: 'suspended', dueAt }));
  }

  abandon(error: RolechartError): void {
    this.#leave(() => ({ kind: 'abandoned', error }));
  }

  #members(): Member[] {
    return [...(this.cast.staging?.everyone ?? [])];
  }

  #startWorkflow(workflow: AnyWorkflow): void {
    const { cast } = this;
    const { runtime, record, past } = this.#options;
    let input: unknown;
    try {
      input = parse(workflow.input, record.input, `The input of ${workflow.name}`, 'invalid_input');
    } catch (error) {
      this.abandon(typedError(error, `The workflow ${workflow.name}`));
      return;
    }
    const members = enlistHubs(cast, workflow);
    const { ms } = cast.budget;
    if (ms !== undefined && ms < Number.MAX_SAFE_INTEGER) {
      const at = Math.max(record.createdAt, past.timedFrom ?? 0) + ms;
      const expire = (): void => this.#end({ error: spent('ms', ms) }, true);
      if (at <= runtime.clock.now()) {
        expire();
        return;
      }
      this.#deadline = { at, timer: runtime.clock.setTimeout(expire, at - runtime.clock.now()) };
    }
    this.#chart = new WorkflowChart(cast, workflow, input, (result) => this.#end(result));
    for (const child of [...members, this.#chart.child]) cast.supervisor.spawn(child);
  }

  /** Ends it once the cascade is whole, as a kill would, so that a larger budget can go on from there. */
  #halt(error: RolechartError): void {
    queueMicrotask(() => this.#end({ error }, true));
  }

  #end(result: Result, betweenCascades = false): void {
    if (this.cast.closed) return;
    const { runtime, definition, past, durable } = this.#options;
    let outcome: RunOutcome;
    try {
      outcome = outcomeOf(result, durable);
    } catch (error) {
      this.#end({ error: error as RolechartError });
      return;
    }
    const usage = this.cast.ledger.usage();
    const { committed } = this.journal;
    const event = {
      type: 'run.ended',
      name: definition.name,
      usage,
      ...outcome,
      ...this.#origin,
      at: runtime.clock.now(),
    } as const;
    // Stored in this very cascade, or a resume could find a failed team idle and call it done. Listeners get it last.
    const cursor = this.journal.record(event, betweenCascades && durable ? { committed } : undefined);
    this.journal.seal();
    this.#close(new CancelledError('cancelled', 'The run has ended.'), () => {
      runtime.events.next({ ...event, cursor });
      const ended =
        'error' in result ? { error: new RunError(result.error, usage, past.transcript.messages()) } : result;
      return { kind: 'ended', result: ended };
    });
  }

  #leave(closing: () => Closing): void {
    if (this.cast.closed) return;
    this.journal.seal();
    this.cast.suspended = true;
    this.#announce({ type: 'run.suspended', name: this.#options.definition.name });
    this.#close(new CancelledError('suspended', 'The run was suspended.'), closing);
  }

  #close(reason: CancelledError, closing: () => Closing): void {
    if (this.cast.closed) return;
    const { runtime, supervisor } = this.#options;
    if (this.#deadline) runtime.clock.clearTimeout(this.#deadline.timer);
    const stopped = Promise.resolve(this.cast.close(reason));
    supervisor.cancel(this);
    const failed = (error: unknown): Closing => ({ kind: 'abandoned', error: storeError(error) });
    this.#onClosed(stopped.then(() => this.journal.flush()).then(closing, failed));
  }

  /** For what concerns this process alone, and so is not journaled. */
  #announce(body: EventBody): void {
    const { events, clock } = this.#options.runtime;
    events.next({ ...body, ...this.#origin, at: clock.now() });
  }
}
