// What can be done to a stored run without its code.

import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { recordError, UsageError } from '../api/errors.ts';
import type { EventBody, Origin, TurnOutcome, Wait } from '../api/events.ts';
import type { RunRecord } from '../api/runs.ts';
import { calledOff } from '../base/async.ts';
import {
  type Command,
  type Entry,
  endsWork,
  JOURNAL_VERSION,
  type NoteBody,
  type Private,
} from '../journal/entries.ts';
import type { ReplayState } from '../journal/replay-state.ts';
import type { Commit } from '../journal/writer.ts';
import type { Lease, Store } from '../store/store.ts';
import { LEASE_MS } from './lease.ts';
import { load } from './load.ts';
import { openTurns, withDescendants } from './orphans.ts';

const POLL_MS = 50;

export type Addition = (EventBody | NoteBody) & Origin & { readonly private?: Private };

export const post = (store: Store, runId: string, command: Command): Promise<void> =>
  store.post(runId, { id: randomUUID(), command: { ...command, at: Date.now() } });

/** Waits for a process that is about to release the lease. `meanwhile` may hasten that. */
export async function claimSoon(store: Store, runId: string, meanwhile?: () => unknown): Promise<Lease> {
  for (let waited = 0; waited <= LEASE_MS; waited += POLL_MS) {
    await meanwhile?.();
    const lease = await store.claim(runId, LEASE_MS);
    if (lease) return lease;
    await setTimeout(POLL_MS);
  }
  throw new UsageError('conflict', `The run "${runId}" is busy. Try again when it has ended or is waiting.`);
}

/** Adds entries after that cursor, as one cascade. */
export function append(
  store: Store,
  lease: Lease,
  { cursor, at }: Pick<Entry, 'cursor' | 'at'>,
  additions: readonly Addition[],
  rest: Omit<Commit, 'entries' | 'handled'> = {},
): Promise<void> {
  const entries = additions.map((addition, index): Entry => {
    const first = index === 0 && { first: 1 as const, private: { ...addition.private, version: JOURNAL_VERSION } };
    return { ...addition, runId: lease.runId, at, cursor: cursor + index + 1, ...first };
  });
  const handled = entries.flatMap((entry) => (entry.type === 'note.handled' ? entry.letterId : []));
  return store.append(lease, { entries, handled, ...rest });
}

/** Those that no command in the inbox answers or cancels. */
export async function openWaits(store: Store, runId: string, past: ReplayState): Promise<Wait[]> {
  const commands = (await store.inbox(runId)).map(({ command }) => command);
  const closes = (command: Command, { id, replyId }: Wait): boolean =>
    command.type === 'answer' ? command.waitId === id : command.type === 'cancel' && command.replyId === replyId;
  return [...past.waits.values()].filter((wait) => !commands.some((command) => closes(command, wait)));
}

/** Cancels the run, or a turn of a conversation. Returns false if the command means neither. */
export async function endWork(
  store: Store,
  lease: Lease,
  command: Command,
  { at, inboxId }: { at: number; inboxId?: string },
): Promise<boolean> {
  if (!endsWork(command)) return false;
  const record = (await store.get(lease.runId)) as RunRecord;
  const { name, kind } = record;
  if (kind === 'workflow' && command.type === 'interrupt') return false;
  const { replay } = await load(store, record);
  const receipt: Addition[] = inboxId ? [{ type: 'note.handled', letterId: inboxId }] : [];
  const outcome = { status: 'cancelled', error: recordError(calledOff()) } as const;
  const place = { cursor: replay.cursor, at };
  if (kind === 'role') {
    const [current] = replay.roles.get(name)?.open.keys() ?? [];
    const ends = turnEnds(replay, command.replyId ?? current, outcome);
    // Its turn may lie ahead of it in the inbox.
    if (ends.length === 0 && inboxId && command.replyId && !replay.roles.get(name)?.ended.has(command.replyId))
      return false;
    if (ends.length + receipt.length > 0) await append(store, lease, place, [...receipt, ...ends]);
  } else if (!replay.ended) {
    const end = { type: 'run.ended', name, usage: replay.usage, ...outcome } as const;
    await append(store, lease, place, [...receipt, end], { status: 'cancelled' });
  }
  return true;
}

/** Obeys what other processes have posted to end work that cannot go on. Resolves with whether there was any. */
export async function endByInbox(store: Store, lease: Lease, at: number): Promise<boolean> {
  let hasEnded = false;
  for (const { id: inboxId, command } of await store.inbox(lease.runId)) {
    if (await endWork(store, lease, command, { at, inboxId })) hasEnded = true;
  }
  return hasEnded;
}

/** Ends that turn and all that it has begun. Each chart starts again from its last idle. */
function turnEnds(replay: ReplayState, replyId: string | undefined, outcome: TurnOutcome): Addition[] {
  const ending = withDescendants(openTurns(replay), (turn) => turn.replyId === replyId);
  return ending.flatMap(({ origin, replyId, started }): Addition[] => {
    const waits = [...replay.waits.values()].filter((wait) => wait.replyId === replyId);
    return [
      ...waits.map(({ id }) => ({ type: 'wait.closed', waitId: id, answered: false, ...origin }) as const),
      ...(started ? [{ type: 'note.reset', chart: origin.roleId, ...origin } as const] : []),
      { type: 'turn.ended', ...outcome, ...origin },
    ];
  });
}

/** Resolves, once it has ended one way or another, with how. */
export async function cancelRun(store: Store, { id }: RunRecord): Promise<RunRecord['status']> {
  for (let posted = false; ; posted = true) {
    const status = (await store.get(id))?.status ?? 'cancelled';
    if (status !== 'active') return status;
    const lease = await store.claim(id, LEASE_MS);
    if (lease)
      await endWork(store, lease, { type: 'cancel' }, { at: Date.now() }).finally(() => store.release(lease, 0));
    else {
      if (!posted) await post(store, id, { type: 'cancel' });
      await setTimeout(POLL_MS);
    }
  }
}

/** A conversation has no end, so its open turns are cancelled. Resolves with their number. */
export async function cancelTurns(store: Store, record: RunRecord): Promise<number> {
  const open = [...((await load(store, record)).replay.roles.get(record.name)?.open.keys() ?? [])];
  // The queue first, or cancelling the turn under way would start the next.
  for (const replyId of open.reverse()) await post(store, record.id, { type: 'cancel', replyId });
  return open.length;
}
