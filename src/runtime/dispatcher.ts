import type { Clock } from './clock.ts';
import type { NewRun } from './store.ts';

export interface Wake {
  readonly runId: string;
  readonly of: Pick<NewRun, 'kind' | 'name'>;
  /** Not before this time. By default, now. */
  readonly at?: number;
  /** Drives the run in this process until it ends or has to wait. */
  activate(): Promise<void>;
}

/** Wakes a run somewhere. */
export interface Dispatcher {
  /** Whether runs are driven by the process that asks, which then needs no inbox to reach them. */
  readonly inProcess: boolean;
  wake(wake: Wake): Promise<void>;
  close(): Promise<void>;
}

export function inProcessDispatcher(clock: Clock): Dispatcher {
  const timers = new Map<string, unknown>();
  return {
    inProcess: true,
    async wake({ runId, at = 0, activate }) {
      if (timers.has(runId)) clock.clearTimeout(timers.get(runId));
      const fire = (): void => {
        timers.delete(runId);
        void activate();
      };
      if (at <= clock.now()) fire();
      else timers.set(runId, clock.setTimeout(fire, at - clock.now()));
    },
    async close() {
      for (const timer of timers.values()) clock.clearTimeout(timer);
      timers.clear();
    },
  };
}
