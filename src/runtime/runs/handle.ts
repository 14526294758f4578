import type { RolechartError } from '../api/errors.ts';
import { UsageError } from '../api/errors.ts';
import type { SystemEvent, Wait } from '../api/events.ts';
import type { Usage } from '../api/model.ts';
import type { Attended, InterruptOptions } from '../api/roles.ts';
import type { Stored } from '../api/runs.ts';
import { markHandled } from '../base/async.ts';
import { toJson } from '../base/json.ts';
import { GuardedObservable } from '../base/observable.ts';
import { filter, map, type Observable } from '../base/rxjs.ts';
import { eventOf } from '../journal/entries.ts';
import { ReplayState } from '../journal/replay-state.ts';
import { isStranded } from '../replay/claims.ts';
import { interruptOptions } from '../scope/role-handle.ts';
import type { CommandOptions, Given } from './commands.ts';
import { load } from './load.ts';
import { matching, type RunRef } from './ref.ts';
import type { RunRegistry } from './registry.ts';

export function unlessStranded(error: unknown): void {
  if (!isStranded(error)) throw error;
}

/** What runs and conversations share. It holds none of their state, which may be in another process or only stored. */
export abstract class StoredHandle implements Attended, Stored {
  readonly id: string;
  protected readonly runs: RunRegistry;
  protected readonly ref: RunRef;

  constructor(runs: RunRegistry, ref: RunRef) {
    this.id = ref.id;
    this.runs = runs;
    this.ref = ref;
  }

  abstract get ready(): Promise<void>;

  /** Resolves once it is known whether the store has it. Unlike `ready`, it never makes a conversation. */
  protected abstract opened(): Promise<void>;

  /** Like `ready`, but a run that its code no longer fits can still be read and cancelled. */
  protected stored(): Promise<void> {
    return this.ready.catch(unlessStranded);
  }

  events({ after = 0 }: { after?: number } = {}): Observable<SystemEvent> {
    const { runs, ref } = this;
    const isOver = async (): Promise<boolean> => {
      if (!Number.isSafeInteger(after) || after < 0) {
        throw new UsageError('invalid_argument', '`after` must be the cursor of an event, or 0.');
      }
      await this.stored();
      if (runs.stopped) throw runs.stoppedError();
      const { status, cursor } = await runs.record(ref);
      return status !== 'active' && cursor <= after;
    };
    const events = runs.feed.follow(ref.id, after).pipe(
      map(eventOf),
      filter((event) => event !== undefined),
    );
    return new GuardedObservable(runs.env.listenerFailed, (subscriber) => {
      const complete = (): void => subscriber.complete();
      const error = (cause: RolechartError): void =>
        cause?.code === runs.stoppedError().code ? complete() : subscriber.error(cause);
      const follow = (): void =>
        subscriber.add(events.subscribe({ next: (event) => subscriber.next(event), error, complete }));
      isOver().then((over) => (over ? complete() : follow()), error);
    });
  }

  async interrupt(given?: string | InterruptOptions): Promise<void> {
    await this.command({ type: 'interrupt', ...interruptOptions(given) });
  }

  async answer(waitId: string, value: unknown): Promise<void> {
    await this.command({ type: 'answer', waitId, value: toJson(value, 'An answer') });
  }

  async waiting(): Promise<readonly Wait[]> {
    await this.opened();
    return this.runs.local(this.ref)?.session.waits.list() ?? [...(await this.past()).waits.values()];
  }

  async usage(): Promise<Usage> {
    await this.opened();
    return this.runs.local(this.ref)?.session.ledger.usage() ?? (await this.past()).usage;
  }

  protected command(command: Given, options?: CommandOptions): Promise<void> {
    // Not awaited here: the command takes its place in the run's queue now, behind the opening.
    return this.runs.command(this.ref, command, { ...options, ready: markHandled(this.stored()) });
  }

  /** A signal that aborts once the system is stopping is taken for part of that, and the work stays stored. */
  protected cancelBySignal(command: Given): void {
    void markHandled(this.command(command, { outlastsStop: !this.runs.env.stopping }));
  }

  protected past(options?: { whole: boolean }): Promise<ReplayState> {
    const { runs, ref, id } = this;
    return runs.withRunLock(id, async () => {
      if (!runs.local(ref)) await runs.released(id);
      const found = await runs.store.get(id);
      return found ? (await load(runs.store, matching(ref, found), options)).replay : new ReplayState([]);
    });
  }
}
