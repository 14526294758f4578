import { storeError } from '../api/errors.ts';
import type { Lease, Store } from '../store/store.ts';
import type { ActiveRun } from './active-run.ts';
import { applyInbox } from './inbox.ts';

/** A worker that dies is replaced after at most this long. */
export const LEASE_MS = 6000;

/** A run is suspended after one to two of these with nothing to do. Any sooner, and quick talk would replay each turn. */
const BEAT_MS = 1000;

/**
 * Keeps a stored run in this process while it has work: renews its lease, reads its inbox, and says when it has been
 * parked for a while. Resolves when what was waiting in the inbox has been dealt with.
 */
export function keepLease(run: ActiveRun, store: Store, lease: Lease): Promise<void> {
  const taken = new Set<string>();
  let lastCursor = -1;
  let reading = Promise.resolve();
  const giveUp = (error: unknown): void => run.abandon(storeError(error));
  const readInbox = (): Promise<void> => {
    reading = reading.then(async () => applyInbox(await store.inbox(run.id), run, taken)).catch(giveUp);
    return reading;
  };
  // Real time, whatever the system's clock: the lease is a matter between processes.
  const beat = setInterval(() => {
    if (run.journal.cursor === lastCursor && run.parked) run.send({ type: 'PARKED' });
    else store.renew(lease, LEASE_MS).catch(giveUp);
    lastCursor = run.journal.cursor;
  }, BEAT_MS);
  const unwatch = store.watch(run.id, 'letters', () => void readInbox());
  void run.closed.then(() => {
    clearInterval(beat);
    unwatch();
  });
  return readInbox();
}
