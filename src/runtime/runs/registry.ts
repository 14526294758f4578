import { CancelledError, type RolechartError, storeError } from '../api/errors.ts';
import type { AnyWorkflow, Definition, RunRecord, SettleOptions } from '../api/runs.ts';
import { findVersion, missingVersion } from '../base/versions.ts';
import type { Controls } from '../core/effects.ts';
import type { Env, SystemOptions } from '../env/env.ts';
import type { Commit } from '../journal/writer.ts';
import { diverged, isStranded } from '../replay/claims.ts';
import { deleteRun } from '../store/companion.ts';
import { type Dispatcher, inProcessDispatcher } from '../store/dispatcher.ts';
import { memoryStore } from '../store/memory.ts';
import type { Lease, Store } from '../store/store.ts';
import type { Supervisor } from '../supervisor/supervisor.ts';
import { ActiveRun, type Closing, throwFault } from './active-run.ts';
import type { CommandOptions, Given } from './commands.ts';
import { giveCommand } from './commands.ts';
import { JournalFollower } from './follow.ts';
import { attend, LEASE_MS, renewLease } from './lease.ts';
import { load, needsWholeMemory } from './load.ts';
import { claimSoon, endByInbox } from './offline.ts';
import { Recovery } from './recovery.ts';
import { matching, type RunRef } from './ref.ts';
import { rewind } from './rewind.ts';
import { RunLocks } from './run-lock.ts';
import type { RunService } from './service.ts';
import { settle } from './settle.ts';

const ENDED_RUNS_KEPT = 100;
const RETRY_CLAIM_MS = 500;

/** Knows which runs this process drives, takes up those that fall to it, and lets them go. */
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

  /** The run, if this process drives it now. */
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
    return { record: run.record, open: mailbox.size + Number(!!turn) };
  }

  /** Resolves when this process has stopped driving it and released its lease. */
  released(runId: string): Promise<Closing> | undefined {
    return this.#active.get(runId)?.released;
  }

  withRunLock<Value>(runId: string, work: () => Promise<Value>): Promise<Value> {
    return this.#locks.enter(runId, work);
  }

  /** Continues it, here or elsewhere, once it is due. Call it under the run's lock. */
  async wake(ref: RunRef, dueAt: number | undefined): Promise<void> {
    if (dueAt === undefined) return;
    if (!this.dispatcher.inProcess || dueAt > this.env.clock.now()) return this.dispatch(ref, dueAt);
    const active = await this.obtain(ref);
    if (!active?.claims) return;
    const released = this.released(ref.id);
    await active.awake;
    if (active.session.closed) throwFault(await released);
  }

  async wakeIfDue(ref: RunRef): Promise<void> {
    if (!this.local(ref)) await this.withRunLock(ref.id, async () => this.wake(ref, (await this.record(ref)).dueAt));
  }

  /** Drives it in this process, if nobody else does. Resolves, when it stops, with why. */
  async activate(ref: RunRef): Promise<Closing | undefined> {
    const [released] = await this.withRunLock(ref.id, async () => {
      if (!this.env.stopping) await this.obtain(ref);
      return [this.released(ref.id)];
    });
    return released;
  }

  /** Call it when the system begins to stop. Each stored run leaves as soon as it safely can. */
  async beginToStop(): Promise<void> {
    this.dispatcher.pause?.();
    await this.#locks.emptied();
    for (const { active } of this.#active.values()) active.send({ type: 'DRAIN' });
  }

  command(ref: RunRef, given: Given, options?: CommandOptions): Promise<void> {
    return giveCommand(this, ref, given, options);
  }

  /** Takes the lease of a run that only waits, or whose driver is about to release it. Call it under the run's lock. */
  claimAtRest(runId: string): Promise<Lease> {
    return claimSoon(this.store, runId, () => {
      const { active, released } = this.#active.get(runId) ?? {};
      if (active?.session.replaying) active.send({ type: 'STOP' });
      else if (active?.parked) active.send({ type: 'PARKED' });
      return active?.session.closed && released;
    });
  }

  async settle(runId: string, options: SettleOptions): Promise<void> {
    await this.withRunLock(runId, async () => {
      const { dueAt } = (await this.store.get(runId)) ?? {};
      const lease = await this.claimAtRest(runId);
      let isSettled = false;
      try {
        await settle(this.store, lease, options, this.env.clock.now());
        isSettled = true;
      } finally {
        await this.store.release(lease, isSettled ? 0 : dueAt);
      }
      this.recovery.retry(runId);
    });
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

  /** From now on no run is activated. */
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
      'The system was stopped. The work is stored, and continues when it is opened again.',
    );
  }

  dispatch(ref: RunRef, at: number): Promise<void> {
    const activate = (): Promise<void> =>
      this.activate(ref).then(
        () => {},
        (error) => this.report(ref.id, error),
      );
    return this.dispatcher.wake({ runId: ref.id, of: ref.definition, at, activate });
  }

  /** The run, taken up here if need be. Nothing if it has ended or another process has it. */
  async obtain(ref: RunRef): Promise<ActiveRun | undefined> {
    const known = this.local(ref);
    if (known) return known;
    await this.released(ref.id);
    if (this.#closed) throw this.stoppedError();
    const record = await this.record(ref);
    if (record.status !== 'active') return undefined;
    const lease = await this.store.claim(ref.id, LEASE_MS);
    if (lease) return this.#drive(ref, record, lease);
    // Whoever has it may die, and in this process nothing else would notice.
    if (this.dispatcher.inProcess) await this.dispatch(ref, this.env.clock.now() + RETRY_CLAIM_MS);
    return undefined;
  }

  async #drive(ref: RunRef, record: RunRecord, lease: Lease): Promise<ActiveRun | undefined> {
    const { env, store, durable } = this;
    const supervisor = this.#supervisor;
    let active: ActiveRun | undefined;
    const stopRenewing = durable ? renewLease(store, lease, (error) => active?.abandon(error)) : undefined;
    try {
      const loaded = await load(store, record, { whole: needsWholeMemory(ref.definition) });
      if (this.#closed) throw this.stoppedError();
      if (loaded.replay.ended) return void (await store.release(lease, undefined).finally(stopRenewing));
      const definition = versionFor(ref.definition, loaded.replay.forced?.version ?? record.version);
      const onCommitted = this.feed.publish.bind(this.feed, ref.id);
      const append = (commit: Commit): Promise<void> => store.append(lease, commit);
      const stored = { durable, record, append, onCommitted, ...loaded };
      active = new ActiveRun({ env, controls: this.#controls, supervisor, definition, ...stored });
    } catch (error) {
      stopRenewing?.();
      if (isStranded(error)) await endByInbox(store, lease, this.env.clock.now());
      await store.release(lease, record.dueAt);
      throw error;
    }
    this.dispatcher.forget?.(ref.id);
    const released = active.closed.finally(stopRenewing).then((closing) => this.#release(ref, lease, closing));
    this.#active.set(ref.id, { active, released });
    supervisor.spawn(active.child);
    if (!durable) return active;
    if (!active.session.closed) await attend(active, store);
    if (active.session.closed) throwFault(await released);
    return active;
  }

  async #release(ref: RunRef, lease: Lease, closing: Closing): Promise<Closing> {
    const { store } = this;
    const { clock } = this.env;
    let { fault, dueAt, checkpoint } = closing;
    if (fault?.code === 'lease_lost') dueAt = clock.now() + RETRY_CLAIM_MS;
    else {
      try {
        if (checkpoint) await store.append(lease, { entries: [], handled: [], checkpoint: JSON.stringify(checkpoint) });
        if (isStranded(fault) && (await endByInbox(store, lease, this.env.clock.now())))
          [fault, dueAt] = [undefined, 0];
        dueAt = await store.release(lease, dueAt);
      } catch {
        // If the store cannot be reached, the lease runs out by itself.
      }
    }
    this.#active.delete(ref.id);
    if (fault && fault.code !== 'lease_lost') this.report(ref.id, fault);
    else if (dueAt !== undefined)
      await this.dispatch(ref, dueAt).catch((error) => this.report(ref.id, storeError(error)));
    return { ...closing, fault };
  }

  /** This process has failed at the run, which is kept as it is. */
  report(runId: string, error: RolechartError): void {
    if (error instanceof CancelledError) return;
    // A wake may outlive its run.
    if (error.code !== 'not_found') this.env.warn('This process cannot continue the run.', error, { runId });
    this.recovery.backOff(runId);
    this.feed.fail(runId, error);
  }
}

/** A workflow's run stays on its version. The turns of a conversation each have their own. */
function versionFor(definition: Definition, version: number | undefined): Definition {
  const found = definition.kind === 'role' ? definition : findVersion(definition, version);
  if (!found) throw diverged(missingVersion(definition as AnyWorkflow, version));
  return found;
}
