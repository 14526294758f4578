import { UsageError } from '../api/errors.ts';
import type { RunRecord } from '../api/runs.ts';
import type { System } from '../api/system.ts';
import { attachment } from '../base/attach.ts';
import type { Env } from '../env/env.ts';
import type { Command } from '../journal/entries.ts';
import type { Store } from '../store/store.ts';
import type { JournalFollower } from './follow.ts';
import type { RunRef } from './ref.ts';

/** What the HTTP handler may do with a system's runs, beside the system's own calls. It writes no journal. */
export interface RunService {
  readonly store: Omit<Store, 'claim' | 'renew' | 'append' | 'release' | 'delete' | 'close'>;
  readonly durable: boolean;
  readonly env: Pick<Env, 'clock' | 'warn' | 'refuseIfStopping'>;
  readonly feed: Pick<JournalFollower, 'follow'>;
  /** Undoes the conversation's turn that was queued at that cursor, and all later ones. */
  rewind(ref: RunRef, queuedAt: number): Promise<void>;
  /** Continues it, if it is due and nobody drives it. Rejects if it is stranded. */
  wakeIfDue(ref: RunRef): Promise<void>;
  command(ref: RunRef, command: Command): Promise<void>;
  /** Nothing unless this process drives the conversation now. */
  turnsOf(ref: RunRef): { record: RunRecord; open: number } | undefined;
}

export const runServices = attachment<System, RunService>();

export function runServiceOf(system: System): RunService {
  const service = Object(system) === system && runServices.get(system);
  if (service) return service;
  throw new UsageError('invalid_argument', 'Expected a system, as createSystem() makes.');
}
