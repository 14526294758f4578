import type { AnyActorRef, AnyMachineSnapshot } from 'xstate';
import type { Json } from '../../../machines/message.ts';
import { type RunPhase, runMachine } from '../../../machines/runtime/run.ts';
import {
  type BudgetError,
  CancelledError,
  type Result,
  type RolechartError,
  RunError,
  storeError,
  typedError,
} from '../api/errors.ts';
import type { EventBody, RunOutcome } from '../api/events.ts';
import type { AnyWorkflow, Definition, RunRecord } from '../api/runs.ts';
import { spent } from '../base/budget.ts';
import { parse } from '../base/validate.ts';
import type { RoleHub } from '../core/hub.ts';
import type { Invocation } from '../core/invocation.ts';
import type { RoleInstance } from '../core/role-instance.ts';
import { type RunState, Session, type SessionOptions } from '../core/session.ts';
import type { Turn } from '../core/turn.ts';
import type { CheckpointBody, Entry, Overrun } from '../journal/entries.ts';
import { type Item, JOURNAL_VERSION, withoutVoided } from '../journal/entries.ts';
import { durableRecorder, memoryRecorder } from '../journal/recorder.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import { Transcript } from '../journal/transcript.ts';
import { type Commit, JournalWriter } from '../journal/writer.ts';
import { Claims } from '../replay/claims.ts';
import { RecordedWork } from '../replay/recorded.ts';
import { seedOf } from '../store/store.ts';
import { overriding } from '../supervisor/policy.ts';
import type { Child, Supervisor } from '../supervisor/supervisor.ts';
import { stepperOf } from '../xstate/internals.ts';
import { definitionId, mayBeLeftBy, summaryOf } from './checkpoint.ts';
import { CommandQueue, type Timed } from './command-queue.ts';
import type { Loaded } from './load.ts';
import type { OpenTurn } from './orphans.ts';
import { dropOrphans, openTurns } from './orphans.ts';
import { budgetOf, checkMembers, createHubs, outcomeOf, WorkflowDriver } from './workflow.ts';

const NEVER = Number.POSITIVE_INFINITY;
const DRAIN_POLL_MS = 20;

/** An event of the run's chart, with what the runtime needs to act on it. */
export type RunChange =
  | { readonly type: 'START' | 'REPLAYED' | 'PARKED' | 'DRAIN' | 'STOP' }
  | { readonly type: 'FAULT'; readonly error: RolechartError; readonly overruns?: readonly Overrun[] }
  | { readonly type: 'END'; readonly result: Result; readonly betweenCascades?: boolean };

/** How this process stopped driving a run. One that has not ended continues at `dueAt`, or on its next inbox item. */
export interface Closing {
  readonly result?: Result;
  readonly fault?: RolechartError;
  readonly dueAt?: number;
  /** What to keep beside the journal, if that has changed. */
  readonly checkpoint?: CheckpointBody;
}

export interface ActiveRunOptions extends Pick<SessionOptions, 'env' | 'controls'>, Loaded {
  readonly supervisor: Supervisor;
  readonly durable: boolean;
  readonly definition: Definition;
  readonly record: RunRecord;
  readonly append: (commit: Commit) => Promise<void>;
  readonly onCommitted: (items: readonly Item[]) => void;
}

const stepRun = stepperOf(runMachine);

/** A run or a conversation while this process drives it. Its chart decides what each change leads to. */
export class ActiveRun implements RunState {
  readonly id: string;
  readonly kind: Definition['kind'];
  readonly seed: string;
  readonly context: Json | undefined;
  readonly record: RunRecord;
  readonly replay: ReplayState;
  readonly claims: Claims | undefined;
  readonly transcript: Transcript;
  /** The ids of the inbox's items that this process has taken. */
  readonly handled = new Set<string>();
  readonly dormant: Set<string>;
  readonly hubs = new Map<string, RoleHub>();
  readonly roles = new Set<RoleInstance>();
  readonly turnListeners = new Set<(turn: Turn) => void>();
  readonly session: Session;
  readonly journal: JournalWriter;
  readonly commands: CommandQueue;
  /** As the system's supervisor sees it. */
  readonly child: Child;
  /** Resolves once nothing of it is left running and the store has all that it did. */
  readonly closed: Promise<Closing>;
  /** Resolves when its replay is over, or has gone as far as it can for now. */
  readonly awake: Promise<void>;
  /** Resolves when its replay is over, with whether what it wrote meanwhile is kept. */
  readonly replayed: Promise<boolean>;
  readonly #options: Omit<ActiveRunOptions, 'entries'>;
  readonly #storedTurns: Set<OpenTurn>;
  #snapshot: AnyMachineSnapshot;
  #chart: WorkflowDriver | undefined;
  #deadline: { readonly at: number; readonly timer: unknown } | undefined;
  #onAwake!: () => void;
  #onReplayed!: (isKept: boolean) => void;
  #onClosed!: (closing: Promise<Closing>) => void;

  constructor({ entries, ...options }: ActiveRunOptions) {
    const { env, controls, supervisor, durable, definition, record, replay, append, onCommitted } = options;
    const isRun = definition.kind === 'workflow';
    // A stored conversation cannot be given up on, since there is nobody above it to take over.
    const always = { strategy: 'one-for-one', maxRestarts: Number.POSITIVE_INFINITY } as const;
    const policy = overriding(env.policy, isRun ? definition.supervision : always);
    const id = `/${definition.name}/${record.id}`;
    this.#options = options;
    this.#snapshot = stepRun.initial({ durable });
    this.id = record.id;
    this.kind = record.kind;
    this.seed = seedOf(record);
    this.context = record.context;
    this.record = record;
    this.replay = replay;
    this.#storedTurns = new Set(openTurns(replay));
    this.dormant = new Set([...this.#storedTurns].map(({ replyId }) => replyId));
    this.transcript = new Transcript(replay.lines);
    this.closed = new Promise((resolve) => {
      this.#onClosed = resolve;
    });
    this.replayed = new Promise((resolve) => {
      this.#onReplayed = resolve;
    });
    this.awake = new Promise((resolve) => {
      this.#onAwake = resolve;
      void this.replayed.then(() => resolve());
    });
    this.claims = durable && replay.cursor > 0 ? this.#makeClaims(entries) : undefined;
    this.child = {
      id,
      start: () => this.#start(),
      drained: () => this.#drained(),
      stop: () => this.send({ type: 'STOP' }),
    };
    const onFailed = (error: RolechartError): void => this.abandon(error);
    this.journal = new JournalWriter({ cursor: replay.cursor, append, soon: env.soon, onCommitted, onFailed });
    if (this.claims) this.journal.hold();
    this.session = new Session({
      env,
      controls,
      name: definition.name,
      budget: isRun ? budgetOf(env, definition, record, replay) : env.budget,
      policy,
      recorder: durable ? durableRecorder(this.journal, env.clock, replay.version) : memoryRecorder(this.journal),
      run: this,
      supervise: () => supervisor.nested({ id, strategy: policy.strategy, escalate: (error) => this.fail(error) }),
    });
    this.commands = new CommandQueue(this.session, () => this.#timed());
  }

  get phase(): RunPhase {
    return this.#snapshot.value as RunPhase;
  }

  /** Whether it only waits for a person, a timer or a caller. */
  get parked(): boolean {
    return (this.#chart?.parked ?? true) && [...this.roles].every((role) => role.parked);
  }

  get definition(): Definition {
    return this.#options.definition;
  }

  get actor(): AnyActorRef | undefined {
    return this.#chart?.actor;
  }

  /** Every change in its life goes through here, and so does every way to close it. */
  send(change: RunChange): void {
    const before = this.phase;
    if (this.#snapshot.status !== 'active') return;
    // Before the phase changes, since the question is whether it was in the middle of anything.
    const hasWork = change.type === 'FAULT' || before !== 'active' || (change.type !== 'END' && !this.parked);
    this.#snapshot = stepRun.next(this.#snapshot, change);
    if (this.#snapshot.status !== 'active') this.#close(change, hasWork, before === 'replaying');
    else if (this.phase === 'draining' && before !== 'draining') void this.#drain();
  }

  dropUnclaimed(invocation: Invocation): void {
    if (!this.claims || this.session.closed) return;
    this.session.waits.dropUnclaimed(invocation);
    dropOrphans(this, invocation, this.#storedTurns);
  }

  replayAgain(): void {
    this.session.whenLive(() => this.send({ type: 'DRAIN' }));
  }

  fail(error: RolechartError): void {
    if (this.record.kind === 'workflow') this.send({ type: 'END', result: { error } });
  }

  /** A stored run ends once the cascade is whole, as after a kill, so that a larger budget can resume from there. */
  overspend(error: BudgetError): boolean {
    const later = this.#options.durable && this.record.kind === 'workflow';
    if (later) queueMicrotask(() => this.send({ type: 'END', result: { error }, betweenCascades: true }));
    else this.fail(error);
    return later;
  }

  abandon(error: RolechartError): void {
    this.send({ type: 'FAULT', error });
  }

  #makeClaims(entries: readonly Entry[]): Claims {
    const { env, controls, definition, replay, checkpoint } = this.#options;
    return new Claims({
      work: new RecordedWork(withoutVoided(entries), this.seed, replay.summary ? JOURNAL_VERSION : 1),
      clock: env.clock,
      soon: env.soon,
      overruns: checkpoint.overruns?.filter((overrun) => mayBeLeftBy(definition, overrun)) ?? [],
      onClaimed: () => (controls.replayOnly ? this.send({ type: 'STOP' }) : this.#endReplay()),
      onStalled: () => {
        this.#onAwake();
        this.commands.flush();
      },
      onDiverged: (error, found) => {
        const overruns = found.map((overrun) => ({ ...overrun, definition: definitionId(definition) }));
        this.send({ type: 'FAULT', error, overruns });
      },
    });
  }

  #endReplay(): void {
    this.journal.release();
    this.#onReplayed(true);
    this.send({ type: 'REPLAYED' });
    // Last, so that timers are armed and queued turns have begun.
    this.claims?.whenLive(() => this.commands.flush());
  }

  #start(): void {
    const { definition } = this.#options;
    const { name, kind } = definition;
    const { session } = this;
    this.send({ type: 'START' });
    if (this.replay.cursor > 0) this.#announce({ type: 'run.resumed', name, kind });
    else session.emit({ type: 'run.started', name, kind }, session);
    // They are listed, and expire, before their code has come to them again.
    if (this.replay.waits.size > 0) void session.waits;
    try {
      if (definition.kind === 'role') session.mainRole = session.instance(definition);
      else this.#startWorkflow(definition);
    } catch (error) {
      this.abandon(typedError(error, `The ${kind} ${name}`));
    }
    if (this.claims) this.claims.loaded();
    else this.#endReplay();
  }

  #startWorkflow(workflow: AnyWorkflow): void {
    const { session, record, replay } = this;
    const { clock } = session.env;
    const input = parse(workflow.input, record.input, `The input of ${workflow.name}`, 'invalid_input');
    checkMembers(workflow, replay);
    const roles = createHubs(session, workflow);
    const { ms } = session.budget;
    if (ms !== undefined && ms < Number.MAX_SAFE_INTEGER) {
      const at = Math.max(record.createdAt, replay.timedFrom ?? 0) + ms;
      const expire = (): void => this.send({ type: 'END', result: { error: spent('ms', ms) }, betweenCascades: true });
      if (at <= clock.now()) return void expire();
      this.#deadline = { at, timer: clock.setTimeout(expire, at - clock.now()) };
    }
    this.#chart = new WorkflowDriver(session, workflow, input, (result) => this.send({ type: 'END', result }));
    for (const child of [...roles, this.#chart.child]) session.supervisor.spawn(child);
  }

  #drained(): Promise<void> | undefined {
    const { env, durable } = this.#options;
    if (this.session.closed || (durable && this.parked)) return undefined;
    if (this.session.mainRole && !durable) return this.session.mainRole.drained();
    // Nothing announces that a run has come to rest, so this looks again.
    let timer: unknown;
    const later = new Promise<void>((resolve) => {
      timer = env.clock.setTimeout(resolve, DRAIN_POLL_MS);
    });
    return Promise.race([later, this.closed]).then(() => env.clock.clearTimeout(timer));
  }

  async #drain(): Promise<void> {
    for (let busy = this.#drained(); busy; busy = this.#drained()) await busy;
    this.send({ type: 'PARKED' });
  }

  #close(change: RunChange, hasWork: boolean, inReplay: boolean): void {
    const { env, supervisor, definition } = this.#options;
    const discard = inReplay && this.phase === 'suspended';
    this.journal.release({ discard });
    this.#onReplayed(!discard);
    let reason = new CancelledError('stopped', 'The system was stopped.');
    let closing = (): Closing => ({});
    if (this.phase === 'suspended') {
      // Its turns are not cancelled: the journal never hears of their end.
      const fault = change.type === 'FAULT' ? change.error : undefined;
      const isUntouched = discard && fault?.code === 'chart_changed';
      const dueAt = isUntouched ? this.record.dueAt : hasWork ? env.clock.now() : this.#nextTimer();
      const checkpoint = this.#checkpoint(change, hasWork);
      this.journal.seal();
      this.#announce({ type: 'run.suspended', name: definition.name });
      reason = new CancelledError('suspended', 'The run was suspended.');
      closing = () => ({ dueAt, fault, checkpoint });
    } else if (definition.kind === 'workflow') {
      closing = change.type === 'END' ? this.#end(change.result, change.betweenCascades) : this.#end({ error: reason });
      reason = new CancelledError('cancelled', 'The run has ended.');
    }
    if (this.#deadline) env.clock.clearTimeout(this.#deadline.timer);
    const stopped = Promise.resolve(this.session.close(reason));
    supervisor.cancel(this.child);
    const failed = (error: unknown): Closing => ({ fault: storeError(error), dueAt: env.clock.now() });
    this.#onClosed(stopped.then(() => this.journal.flush()).then(closing, failed));
  }

  #checkpoint(change: RunChange, hasWork: boolean): CheckpointBody | undefined {
    const { checkpoint } = this.#options;
    if (change.type === 'FAULT') {
      return change.overruns?.length
        ? { ...checkpoint, overruns: [...(checkpoint.overruns ?? []), ...change.overruns] }
        : undefined;
    }
    const summary = hasWork && change.type !== 'PARKED' ? undefined : summaryOf(this);
    return summary && { summary };
  }

  #timed(): Timed[] {
    return [this.session.waits, ...(this.#chart ? [this.#chart] : []), ...[...this.roles].map(({ chart }) => chart)];
  }

  #nextTimer(): number | undefined {
    const next = Math.min(this.#deadline?.at ?? NEVER, ...this.#timed().map(({ dueAt }) => dueAt));
    return next === NEVER ? undefined : next;
  }

  /** Records the end in this very cascade, or a resume could find a failed team idle and call it done. */
  #end(result: Result, betweenCascades = false): () => Closing {
    const { env, recorder, ledger, name, origin } = this.session;
    let outcome: RunOutcome;
    try {
      outcome = outcomeOf(result, recorder);
    } catch (error) {
      return this.#end({ error: error as RolechartError });
    }
    const usage = ledger.close();
    const { committed } = this.journal;
    const event = { type: 'run.ended', name, usage, ...outcome, ...origin, at: env.clock.now() } as const;
    const cursor = recorder.record(event, betweenCascades ? () => ({ committed }) : undefined);
    this.journal.seal();
    return () => {
      // Listeners get it last.
      env.events.next({ ...event, cursor });
      if ('value' in result) return { result };
      return { result: { error: new RunError(result.error, usage, this.transcript.messages()) } };
    };
  }

  /** For what concerns this process alone, and so is not journaled. */
  #announce(body: EventBody): void {
    const { events, clock } = this.#options.env;
    events.next({ ...body, runId: this.id, at: clock.now() });
  }
}

/** A lost lease is not a fault: the run continues elsewhere. */
export function throwFault({ fault }: Closing = {}): void {
  if (fault && fault.code !== 'lease_lost') throw fault;
}
