import { recordError, storeError } from '../api/errors.ts';
import type { Lease, Store } from '../store/store.ts';
import type { ActiveRun } from './active-run.ts';

/** A worker that dies is replaced after at most this long. */
export const LEASE_MS = 6000;

/** A run is put away after one to two of these with nothing to do. Any sooner, and quick talk would replay each turn. */
const BEAT_MS = 1000;

/**
 * Keeps a stored run in this process while it has work: renews its lease, takes its letters, and suspends it once it
 * has come to rest. Resolves when the letters that were waiting have been dealt with.
 */
export function keepLease(active: ActiveRun, store: Store, lease: Lease): Promise<void> {
  const { session, journal } = active;
  const taken = new Set<string>();
  let lastCursor = -1;
  let reading = Promise.resolve();

  const readLetters = async (): Promise<void> => {
    for (const { id, command } of await store.inbox(lease.runId)) {
      if (session.closed || taken.has(id)) continue;
      taken.add(id);
      // A post whose answer was lost is made again, perhaps after the first has been obeyed.
      if (session.staging?.replay.letters.has(id)) {
        session.note({ type: 'note.handled', letterId: id }, {});
        continue;
      }
      // These are never refused, and may end the run, after which nothing is recorded.
      const mayEnd = command.type === 'send' || command.type === 'cancel';
      try {
        if (mayEnd) session.note({ type: 'note.handled', letterId: id }, {});
        active.applyCommand(command);
        if (!mayEnd) session.note({ type: 'note.handled', letterId: id }, {});
      } catch (error) {
        session.note({ type: 'note.handled', letterId: id, error: recordError(error) }, {});
      }
    }
  };
  const giveUp = (error: unknown): void => active.abandon(storeError(error));
  const takeLetters = (): Promise<void> => {
    reading = reading.then(readLetters).catch(giveUp);
    return reading;
  };

  // Real time, whatever the system's clock: the lease is a matter between processes.
  const beat = setInterval(() => {
    if (journal.cursor === lastCursor && active.parked) active.suspend();
    else store.renew(lease, LEASE_MS).catch(giveUp);
    lastCursor = journal.cursor;
  }, BEAT_MS);
  const unwatch = store.watch(lease.runId, 'letters', () => void takeLetters());
  void active.closed.then(() => {
    clearInterval(beat);
    unwatch();
  });
  return takeLetters();
}
