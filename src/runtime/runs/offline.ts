// What can be done to a stored run without its code.

import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { recordError } from '../api/errors.ts';
import type { Wait } from '../api/events.ts';
import type { RunRecord } from '../api/runs.ts';
import { calledOff } from '../base/async.ts';
import type { Command, Entry } from '../journal/entries.ts';
import { ReplayState } from '../journal/replay-state.ts';
import type { Store } from '../store/store.ts';
import { LEASE_MS } from './lease.ts';

const POLL_MS = 100;

export const post = (store: Store, runId: string, command: Command): Promise<void> =>
  store.post(runId, { id: randomUUID(), command });

/** Those that no command in the inbox answers or cancels. */
export async function openWaits(store: Store, runId: string, past: ReplayState): Promise<Wait[]> {
  const commands = (await store.inbox(runId)).map(({ command }) => command);
  const closes = (command: Command, { id, replyId }: Wait): boolean =>
    command.type === 'answer' ? command.waitId === id : command.type === 'cancel' && command.replyId === replyId;
  return [...past.waits.values()].filter((wait) => !commands.some((command) => closes(command, wait)));
}

/** Resolves, once it has ended one way or another, with how. */
export async function cancelRun(store: Store, { id, name }: RunRecord): Promise<RunRecord['status']> {
  for (let posted = false; ; posted = true) {
    const status = (await store.get(id))?.status ?? 'cancelled';
    if (status !== 'active') return status;
    const lease = await store.claim(id, LEASE_MS);
    if (!lease) {
      if (!posted) await post(store, id, { type: 'cancel' });
      await setTimeout(POLL_MS);
      continue;
    }
    const { ended, usage, cursor } = new ReplayState(await store.read(id, 0));
    const outcome = { status: 'cancelled', error: recordError(calledOff()), usage } as const;
    const end: Entry = { type: 'run.ended', name, ...outcome, runId: id, at: Date.now(), cursor: cursor + 1, first: 1 };
    if (!ended) await store.append(lease, { entries: [end], handled: [], status: 'cancelled' });
    await store.release(lease, undefined);
  }
}

/** A conversation has no end, so its open turns are cancelled. Resolves with their number. */
export async function cancelTurns(store: Store, { id, name }: RunRecord): Promise<number> {
  const open = [...(new ReplayState(await store.read(id, 0)).roles.get(name)?.open.keys() ?? [])];
  // The queue first, or cancelling the turn under way would start the next.
  for (const replyId of open.reverse()) await post(store, id, { type: 'cancel', replyId });
  return open.length;
}
