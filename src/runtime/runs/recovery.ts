import { CancelledError, RolechartError, storeError, UsageError } from '../api/errors.ts';
import type { Definition } from '../api/runs.ts';
import { checkRole } from '../base/validate.ts';
import { endsWork } from '../journal/entries.ts';
import type { RunRegistry } from './registry.ts';

const SWEEP_MS = 500;
const PAGE = 100;
/** A run that could not be resumed, say for a changed chart or a full disk, is left to other processes for this long. */
const SHUN_MS = 30_000;

/** Wakes the stored runs that are due and that nobody drives. It looks again and again, since drivers die unannounced. */
export class Recovery {
  readonly #runs: RunRegistry;
  readonly #definitions = new Map<string, Definition>();
  readonly #shunnedUntil = new Map<string, number>();
  #timer: NodeJS.Timeout | undefined;
  #sweeping: Promise<unknown> = Promise.resolve();
  #failing = false;

  constructor(runs: RunRegistry) {
    this.#runs = runs;
  }

  /** Resolves with the ids of the runs that were due. */
  async add(definitions: readonly Definition[]): Promise<string[]> {
    this.#runs.env.refuseIfStopping();
    if (!Array.isArray(definitions)) {
      throw new UsageError('invalid_argument', 'recover() takes a list of workflows and roles.');
    }
    for (const definition of definitions) {
      if (definition?.kind !== 'workflow') checkRole(definition);
      const title = `${definition.kind} ${definition.name}`;
      if ((this.#definitions.get(title) ?? definition) !== definition) {
        throw new UsageError('conflict', `Two definitions are the ${title}, and a stored run has only the name.`);
      }
      if (this.#definitions.has(title)) continue;
      this.#runs.env.refuseIfStopping();
      await this.#serve(definition);
      this.#definitions.set(title, definition);
    }
    return this.#sweepInTurn();
  }

  definitionOf({ kind, name }: Pick<Definition, 'kind' | 'name'>): Definition | undefined {
    return this.#definitions.get(`${kind} ${name}`);
  }

  backOff(runId: string): void {
    if (this.#definitions.size > 0) this.#shunnedUntil.set(runId, Date.now() + SHUN_MS);
  }

  /** Whatever stopped it may have been fixed. */
  retry(runId: string): void {
    this.#shunnedUntil.delete(runId);
  }

  /** Call it once the system is stopping. */
  async close(): Promise<void> {
    await this.#sweeping;
    clearTimeout(this.#timer);
  }

  /** In a cluster, makes this process one of those that drive the definition's runs. */
  async #serve(definition: Definition): Promise<void> {
    const runs = this.#runs;
    const activate = async (id: string): Promise<boolean> => {
      try {
        // A wake that was queued behind an activation may find nothing left to do.
        const { status, dueAt = Number.POSITIVE_INFINITY } = await runs.record({ id, definition });
        if (status !== 'active' || dueAt > runs.env.clock.now()) return true;
        if (this.#shunnedUntil.has(id) && !(await runs.store.inbox(id)).some(({ command }) => endsWork(command)))
          return true;
        return (await runs.activate({ id, definition })) !== undefined;
      } catch (error) {
        runs.report(id, error instanceof RolechartError ? error : storeError(error));
        return true;
      }
    };
    const warn = (error: unknown): void => runs.env.warn('The queue of runs failed.', error);
    await runs.dispatcher.serve?.({ of: definition, activate, warn });
  }

  #sweepInTurn(): Promise<string[]> {
    const { env } = this.#runs;
    const swept = this.#sweeping.then(() => this.#sweep());
    const again = (failing: boolean): void => {
      this.#failing = failing;
      clearTimeout(this.#timer);
      if (!env.stopping) this.#timer = setTimeout(() => void this.#sweepInTurn(), SWEEP_MS);
    };
    this.#sweeping = swept.then(
      () => again(false),
      (error) => {
        if (!this.#failing) env.warn('The store cannot say which runs are due.', error);
        again(true);
      },
    );
    return swept;
  }

  async #sweep(): Promise<string[]> {
    for (const [runId, until] of this.#shunnedUntil) if (until <= Date.now()) this.#shunnedUntil.delete(runId);
    const woken: string[] = [];
    for (const definition of this.#definitions.values())
      for (const id of await this.#wakeDue(definition)) woken.push(id);
    return woken;
  }

  async #wakeDue(definition: Definition): Promise<Set<string>> {
    const runs = this.#runs;
    const shunned = this.#shunnedUntil;
    const woken = new Set<string>();
    const wake = async (id: string): Promise<void> => {
      try {
        await runs.withRunLock(id, () => runs.wake({ id, definition }, 0));
        woken.add(id);
      } catch (error) {
        if (error instanceof CancelledError) return;
        if (!shunned.has(id)) runs.env.warn('The run could not be resumed.', error, { runId: id });
        this.backOff(id);
      }
    };
    while (!runs.env.stopping) {
      const limit = PAGE + shunned.size;
      const due = await runs.store.due(definition, runs.env.clock.now(), limit);
      const fresh = due.filter((id) => !shunned.has(id) && !woken.has(id));
      await Promise.all(fresh.map(wake));
      // Runs that were sent to a queue stay due, so there the same page comes again.
      if (due.length < limit || fresh.length === 0) break;
    }
    return woken;
  }
}
