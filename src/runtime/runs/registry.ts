import type { z } from 'zod';
import { CancelledError, type RolechartError, StoreError, storeError } from '../api/errors.ts';
import type { AnyWorkflow, Definition, RunRecord } from '../api/runs.ts';
import { markHandled } from '../base/async.ts';
import { findVersion, missingVersion } from '../base/versions.ts';
import type { Controls } from '../core/effects.ts';
import type { Env, SystemOptions } from '../env/env.ts';
import type { Command } from '../journal/entries.ts';
import { ReplayState } from '../journal/replay-state.ts';
import type { Commit } from '../journal/writer.ts';
import { deleteRun } from '../store/companion.ts';
import { type Dispatcher, inProcessDispatcher } from '../store/dispatcher.ts';
import { memoryStore } from '../store/memory.ts';
import type { Lease, Store } from '../store/store.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { ActiveRun, type Closing } from './active-run.ts';
import { JournalFollower } from './follow.ts';
import { applyCommand, applyToEnded, receiptFor } from './inbox.ts';
import { keepLease, LEASE_MS } from './lease.ts';
import { Recovery } from './recovery.ts';
import { matching, type RunRef } from './ref.ts';
import { rewind } from './rewind.ts';
import { RunLocks } from './run-lock.ts';
import type { RunService } from './service.ts';

/** A function is called once `ready` has resolved. */
export type Given = Command | (() => Command);

export interface CommandOptions {
  /** The command is given only if this resolves. */
  readonly ready?: Promise<void>;
  readonly output?: z.ZodType;
  /** Called just before the command is given, with the cursor after which its consequences come. */
  readonly before?: (cursor: number) => void;
}

const ENDED_RUNS_KEPT = 100;
const RETRY_CLAIM_MS = 500;

/** Gets commands to runs, wherever they are driven, and drives those that fall to this process. */
export class RunRegistry implements RunService {
  readonly env: Env;
  readonly store: Store;
  readonly durable: boolean;
  readonly feed: JournalFollower;
  readonly dispatcher: Dispatcher;
  readonly recovery = new Recovery(this);
  readonly #supervisor: Supervisor;
  readonly #controls: Controls;
  readonly #active = new Map<string, { active: ActiveRun; released: Promise<Closing> }>();
  // A handle may be read after its system has stopped, which opens the store again.
  readonly #locks = new RunLocks(() => (this.stopped ? this.store.close().catch(() => {}) : undefined));
  #closed = false;
  stopped = false;

  constructor(env: Env, controls: Controls, supervisor: Supervisor, { store, dispatcher }: SystemOptions) {
    this.env = env;
    this.store = store ?? memoryStore({ keep: ENDED_RUNS_KEPT });
    this.durable = store !== undefined;
    this.feed = new JournalFollower(this.store, (runId) => this.#active.get(runId)?.active.journal.committed);
    this.#supervisor = supervisor;
    this.#controls = controls;
    this.dispatcher = dispatcher ?? inProcessDispatcher(env.clock);
  }

  /** Its activation, if this process drives it now. */
  local(ref: RunRef): ActiveRun | undefined {
    const active = this.#active.get(ref.id)?.active;
    if (!active || active.session.closed) return undefined;
    matching(ref, active.record);
    return active;
  }

  rewind(ref: RunRef, queuedAt: number): Promise<void> {
    return rewind(this, ref, queuedAt);
  }

  turnsOf(ref: RunRef): ReturnType<RunService['turnsOf']> {
    const run = this.local(ref);
    if (!run?.session.mainRole) return undefined;
    const { mailbox, turn } = run.session.mainRole;
    return { record: run.record, open: mailbox.size + Number(!!turn), has: (replyId) => mailbox.knows(replyId) };
  }

  /** Resolves when this process has stopped driving it and let go of its lease. */
  released(runId: string): Promise<Closing> | undefined {
    return this.#active.get(runId)?.released;
  }

  withRunLock<Value>(runId: string, work: () => Promise<Value>): Promise<Value> {
    return this.#locks.enter(runId, work);
  }

  /** Has it go on, here or elsewhere, once it is due. Call it in the run's lane. */
  async wake(ref: RunRef, dueAt: number | undefined): Promise<void> {
    if (dueAt === undefined) return;
    if (this.dispatcher.inProcess && dueAt <= this.env.clock.now()) await this.#obtain(ref);
    else await this.#dispatch(ref, dueAt);
  }

  /** Drives it in this process, if nobody else does. Resolves, when it stops, with why. */
  async activate(ref: RunRef): Promise<Closing | undefined> {
    const [released] = await this.withRunLock(ref.id, async () => {
      if (!this.env.stopping) await this.#obtain(ref);
      return [this.released(ref.id)];
    });
    return released;
  }

  /** Call it when the system begins to stop. In a cluster, each run leaves as soon as it safely can. */
  async beginToStop(): Promise<void> {
    this.dispatcher.pause?.();
    await this.#locks.emptied();
    if (!this.dispatcher.inProcess) for (const { active } of this.#active.values()) active.send({ type: 'DRAIN' });
  }

  /** Resolves once the run has taken the command and the store has that. */
  async command(ref: RunRef, given: Given, { ready, output, before }: CommandOptions = {}): Promise<void> {
    const [taken] = await this.withRunLock(ref.id, async (): Promise<[Promise<void>?]> => {
      await ready;
      const command = typeof given === 'function' ? given() : given;
      const active = this.dispatcher.inProcess ? await this.#obtain(ref) : this.local(ref);
      if (active && !active.session.closed) {
        before?.(active.journal.cursor);
        applyCommand(command, active, output);
        const { journal } = active;
        if (!this.durable) return [markHandled(journal.flush())];
        // A moment later, the commit also holds the intent of the first effect, which saves a wait for the disk.
        return [markHandled(new Promise<void>((resolve) => this.env.soon(resolve)).then(() => journal.flush()))];
      }
      const record = await this.record(ref);
      if (record.status === 'active') return this.#post(ref, record, command, before);
      applyToEnded(command, ref.id);
      return [];
    });
    await taken;
  }

  delete(runId: string): Promise<boolean> {
    return this.withRunLock(runId, async () => {
      const error = new CancelledError('cancelled', `The run "${runId}" was deleted.`);
      this.#active.get(runId)?.active.abandon(error);
      await this.released(runId);
      this.feed.fail(runId, error);
      this.dispatcher.forget?.(runId);
      return deleteRun(this.store, runId);
    });
  }

  async record(ref: RunRef): Promise<RunRecord> {
    return matching(ref, await this.store.get(ref.id));
  }

  /** From now on no run is taken up. */
  refuseRuns(): void {
    this.#closed = true;
    this.dispatcher.pause?.();
  }

  /** Call it after the supervisor has stopped. */
  async close(): Promise<void> {
    await this.recovery.close();
    await this.#locks.emptied();
    await Promise.all([...this.#active.values()].map(({ released }) => released));
    this.stopped = true;
    await this.#locks.emptied();
    this.feed.close(this.stoppedError());
    await this.dispatcher.close();
    await this.store.close();
  }

  stoppedError(): CancelledError {
    if (!this.durable) return new CancelledError('stopped', 'The system was stopped.');
    return new CancelledError(
      'suspended',
      'The system was stopped. The work is stored, and goes on when it is opened again.',
    );
  }

  async #post(
    ref: RunRef,
    { cursor }: RunRecord,
    command: Command,
    before: CommandOptions['before'],
  ): Promise<[Promise<void>]> {
    // Nobody would hear whether it was taken, and the dispatcher would connect again.
    if (this.stopped) throw this.stoppedError();
    const item = { id: this.env.newId(), command };
    before?.(cursor);
    await this.store.post(ref.id, item);
    await this.#dispatch(ref, this.env.clock.now());
    return [markHandled(receiptFor(item, ref.id, this.feed.follow(ref.id, cursor)))];
  }

  #dispatch(ref: RunRef, at: number): Promise<void> {
    const activate = (): Promise<void> =>
      this.activate(ref).then(
        () => {},
        (error) => this.report(ref.id, error),
      );
    return this.dispatcher.wake({ runId: ref.id, of: ref.definition, at, activate });
  }

  /** Its activation here, made if need be. Nothing if it has ended or another process has it. */
  async #obtain(ref: RunRef): Promise<ActiveRun | undefined> {
    const known = this.local(ref);
    if (known) return known;
    await this.released(ref.id);
    if (this.#closed) throw this.stoppedError();
    const record = await this.record(ref);
    if (record.status !== 'active') return undefined;
    const lease = await this.store.claim(ref.id, LEASE_MS);
    if (lease) return this.#drive(ref, record, lease);
    // Whoever has it may die, and in this process nothing else would notice.
    if (this.dispatcher.inProcess) await this.#dispatch(ref, this.env.clock.now() + RETRY_CLAIM_MS);
    return undefined;
  }

  async #drive(ref: RunRef, record: RunRecord, lease: Lease): Promise<ActiveRun | undefined> {
    const { env, store, durable } = this;
    const supervisor = this.#supervisor;
    let replay: ReplayState;
    let definition: Definition | undefined;
    try {
      definition = ref.definition.kind === 'role' ? ref.definition : findVersion(ref.definition, record.version);
      if (!definition)
        throw new StoreError(
          'chart_changed',
          `The run "${ref.id}" cannot go on: ${missingVersion(ref.definition as AnyWorkflow, record.version)}.`,
        );
      replay = await readReplayState(store, record);
      if (this.#closed) throw this.stoppedError();
    } catch (error) {
      await store.release(lease, record.dueAt);
      throw error;
    }
    if (replay.ended) return store.release(lease, undefined).then(() => undefined);
    const onCommitted = this.feed.publish.bind(this.feed, ref.id);
    const append = (commit: Commit): Promise<void> => store.append(lease, commit);
    const stored = { durable, record, replay, append, onCommitted };
    const active = new ActiveRun({ env, controls: this.#controls, supervisor, definition, ...stored });
    this.dispatcher.forget?.(ref.id);
    const released = active.closed.then((closing) => this.#release(ref, lease, closing));
    this.#active.set(ref.id, { active, released });
    supervisor.spawn(active.child);
    if (!durable) return active;
    // Lets the code of resumed turns find its waits and asks again before any command can touch them.
    if (replay.cursor > 0) await new Promise<void>((resolve) => env.soon(resolve));
    if (!active.session.closed) await keepLease(active, store, lease);
    const closing = active.session.closed ? await released : undefined;
    if (closing?.fault && closing.fault.code !== 'lease_lost') throw closing.fault;
    return active;
  }

  async #release(ref: RunRef, lease: Lease, closing: Closing): Promise<Closing> {
    const { clock } = this.env;
    const { fault, dueAt: wanted } = closing;
    const takenOver = fault?.code === 'lease_lost';
    // If the store cannot be reached, the lease runs out by itself.
    const dueAt = takenOver
      ? clock.now() + RETRY_CLAIM_MS
      : await this.store.release(lease, wanted).catch(() => wanted);
    this.#active.delete(ref.id);
    if (fault && !takenOver) this.report(ref.id, fault);
    else if (dueAt !== undefined)
      await this.#dispatch(ref, dueAt).catch((error) => this.report(ref.id, storeError(error)));
    return closing;
  }

  /** This process has failed at the run, which is kept as it is. */
  report(runId: string, error: RolechartError): void {
    if (error instanceof CancelledError) return;
    // A wake may outlive its run.
    if (error.code !== 'not_found') this.env.warn('This process cannot go on with the run.', error, { runId });
    this.recovery.backOff(runId);
    this.feed.fail(runId, error);
  }
}

/** For whoever has claimed the run, and is about to go on from its journal. */
export async function readReplayState(store: Store, { id, cursor }: RunRecord): Promise<ReplayState> {
  const entries = await store.read(id, 0);
  if (entries.length === (entries.at(-1)?.cursor ?? 0) && entries.length >= cursor) return new ReplayState(entries);
  throw new StoreError('store', `The journal of "${id}" is damaged: entries are missing. Restore a backup.`);
}
