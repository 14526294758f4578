import type { Session } from '../core/session.ts';
import { type Command, endsWork } from '../journal/entries.ts';

/** A chart, a run's waits, or whatever else has timers. */
export interface Timed {
  readonly dueAt: number;
  fireDue(by: number): void;
}

interface Queued {
  readonly command: Command;
  /** When its caller gave it. */
  readonly at: number;
  readonly apply: () => void;
}

/** Holds the commands for a woken run until its replay is over, and the timers that were due before them have fired. */
export class CommandQueue {
  readonly #session: Session;
  readonly #timed: () => readonly Timed[];
  readonly #queued = new Set<Queued>();
  /** Timers before this came due while nobody drove the run. It is unset once they have all fired. */
  #wokenAt: number | undefined;
  #isSettling = false;

  constructor(session: Session, timed: () => readonly Timed[]) {
    this.#session = session;
    this.#timed = timed;
    this.#wokenAt = session.claims && session.env.clock.now();
  }

  /** Whether a command that is given now would be applied at once. */
  get isClear(): boolean {
    return !this.#session.replaying && this.#queued.size === 0 && !this.#overdue();
  }

  add(queued: Queued): void {
    const { closed, replaying, claims } = this.#session;
    if (closed) return;
    this.#queued.add(queued);
    if (!replaying || claims?.stalled) this.flush();
  }

  flush(): void {
    const session = this.#session;
    for (const queued of this.#queued) {
      const { command, at, apply } = queued;
      if (session.closed || this.#isSettling) return;
      if (session.replaying && !this.#mayPass(command)) continue;
      // What is being cancelled must not act on a timer first.
      const overdue = endsWork(command) ? undefined : this.#overdue();
      if (overdue && overdue.dueAt <= at) {
        void this.#fire(overdue);
        return;
      }
      this.#queued.delete(queued);
      apply();
    }
  }

  /** A command that ends work need not wait for code that has stalled. */
  #mayPass(command: Command): boolean {
    const roles = [...(this.#session.run?.roles ?? [])];
    return endsWork(command) && (command.replyId === undefined || roles.some((role) => role.findTurn(command.replyId)));
  }

  /** Whose timer is the first. */
  #overdue(): Timed | undefined {
    if (this.#wokenAt === undefined) return undefined;
    const first = this.#timed().reduce((first, next) => (next.dueAt < first.dueAt ? next : first));
    if (first.dueAt < this.#wokenAt) return first;
    this.#wokenAt = undefined;
    return undefined;
  }

  /** An expired wait reaches its chart only once the store has that, and the code that waited has gone on. */
  async #fire(overdue: Timed): Promise<void> {
    const { env, recorder } = this.#session;
    const soon = (): Promise<void> => new Promise((resolve) => env.soon(resolve));
    this.#isSettling = true;
    overdue.fireDue(overdue.dueAt);
    await soon();
    // A store that fails closes the run.
    await recorder.stored()?.catch(() => {});
    await soon();
    this.#isSettling = false;
    this.flush();
  }
}
