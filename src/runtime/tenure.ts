import type { Activation } from './activation.ts';
import { recordError } from './errors.ts';
import { storeError } from './journal.ts';
import type { Lease, Store } from './store.ts';

/** A worker that dies is replaced after at most this long. */
export const LEASE_MS = 6000;

/** A run is put away after one to two of these with nothing to do. Any sooner, and quick talk would replay each turn. */
const BEAT_MS = 1000;

/**
 * Keeps a stored run in this process while it has work: renews its lease, takes its letters, and suspends it once it
 * has come to rest. Resolves when the letters that were waiting have been dealt with.
 */
export function hold(activation: Activation, store: Store, lease: Lease): Promise<void> {
  const { cast, journal } = activation;
  const taken = new Set<string>();
  let lastCursor = -1;
  let reading = Promise.resolve();

  const readLetters = async (): Promise<void> => {
    for (const { id, command } of await store.inbox(lease.runId)) {
      if (cast.closed || taken.has(id)) continue;
      taken.add(id);
      // A post whose answer was lost is made again, perhaps after the first has been obeyed.
      if (cast.staging?.past.letters.has(id)) {
        cast.note({ type: 'note.handled', letterId: id }, {});
        continue;
      }
      // These are never refused, and may end the run, after which nothing is recorded.
      const mayEnd = command.type === 'send' || command.type === 'cancel';
      try {
        if (mayEnd) cast.note({ type: 'note.handled', letterId: id }, {});
        activation.obey(command);
        if (!mayEnd) cast.note({ type: 'note.handled', letterId: id }, {});
      } catch (error) {
        cast.note({ type: 'note.handled', letterId: id, error: recordError(error) }, {});
      }
    }
  };
  const giveUp = (error: unknown): void => activation.abandon(storeError(error));
  const takeLetters = (): Promise<void> => {
    reading = reading.then(readLetters).catch(giveUp);
    return reading;
  };

  // Real time, whatever the system's clock: the lease is a matter between processes.
  const beat = setInterval(() => {
    if (journal.cursor === lastCursor && activation.resting) activation.suspend();
    else store.renew(lease, LEASE_MS).catch(giveUp);
    lastCursor = journal.cursor;
  }, BEAT_MS);
  const unwatch = store.watch(lease.runId, 'letters', () => void takeLetters());
  void activation.closed.then(() => {
    clearInterval(beat);
    unwatch();
  });
  return takeLetters();
}
