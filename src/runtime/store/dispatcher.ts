import type { Clock } from '../api/clock.ts';
import type { NewRun } from '../api/runs.ts';

export interface Wake {
  readonly runId: string;
  readonly of: Pick<NewRun, 'kind' | 'name'>;
  /** Not before this time. By default, now. */
  readonly at?: number;
  /** Drives the run in this process until it ends or has to wait. */
  activate(): Promise<void>;
}

/** An offer to drive the runs of one workflow or role. */
export interface Service extends Pick<Wake, 'of'> {
  /** Like that of a `Wake`. Resolves with false if the run is due, and this process has not got it. */
  activate(runId: string): Promise<boolean>;
  warn(error: unknown): void;
}

/** Wakes a run somewhere. */
export interface Dispatcher {
  /** Whether runs are driven by the process that asks, which then needs no inbox to reach them. */
  readonly inProcess: boolean;
  wake(wake: Wake): Promise<void>;
  /** Drops a later wake that this process keeps for the run. */
  forget?(runId: string): void;
  /** From now on this process takes its share of the wakes. */
  serve?(service: Service): Promise<void>;
  /** It takes no more. */
  pause?(): void;
  close(): Promise<void>;
}

export function inProcessDispatcher(clock: Clock): Dispatcher {
  const timers = new Map<string, unknown>();
  const forget = (runId: string): void => {
    if (timers.has(runId)) clock.clearTimeout(timers.get(runId));
    timers.delete(runId);
  };
  return {
    inProcess: true,
    forget,
    async wake({ runId, at = 0, activate }) {
      forget(runId);
      const fire = (): void => {
        timers.delete(runId);
        void activate();
      };
      if (at <= clock.now()) fire();
      else timers.set(runId, clock.setTimeout(fire, at - clock.now()));
    },
    async close() {
      for (const runId of timers.keys()) forget(runId);
    },
  };
}
