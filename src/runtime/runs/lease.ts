import type { StoreError } from '../api/errors.ts';
import { storeError } from '../api/errors.ts';
import type { Lease, Store } from '../store/store.ts';
import type { ActiveRun } from './active-run.ts';
import { applyInbox } from './inbox.ts';

/** A worker that dies is replaced after at most this long. */
export const LEASE_MS = 6000;

/** A run is suspended after one to two of these with nothing to do. Any sooner, and quick talk would replay each turn. */
const BEAT_MS = 1000;

/** From the claim on, since reading a long journal takes time too. Returns how to stop. */
export function renewLease(store: Store, lease: Lease, onLost: (error: StoreError) => void): () => void {
  // Real time, whatever the system's clock: the lease is a matter between processes.
  const beat = setInterval(() => store.renew(lease, LEASE_MS).catch((error) => onLost(storeError(error))), BEAT_MS);
  return () => clearInterval(beat);
}

/**
 * Reads a stored run's inbox while this process drives it, and says when it has been parked for a while. Resolves when
 * what was waiting in the inbox has been passed on.
 */
export function attend(run: ActiveRun, store: Store): Promise<void> {
  let lastCursor = -1;
  let reading = Promise.resolve();
  const readInbox = (): Promise<void> => {
    reading = reading
      .then(async () => applyInbox(await store.inbox(run.id), run, store))
      .catch((error) => run.abandon(storeError(error)));
    return reading;
  };
  const beat = setInterval(() => {
    if (run.session.controls.keepsRuns) return;
    if (run.journal.cursor === lastCursor && run.parked && !run.session.waits.pinned) run.send({ type: 'PARKED' });
    lastCursor = run.journal.cursor;
  }, BEAT_MS);
  const unwatch = store.watch(run.id, 'letters', () => void readInbox());
  void run.closed.then(() => {
    clearInterval(beat);
    unwatch();
  });
  return readInbox();
}
