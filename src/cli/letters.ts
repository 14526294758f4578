import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { Json } from '../../machines/message.ts';
import { recordError, UsageError } from '../runtime/api/errors.ts';
import type { Wait } from '../runtime/api/events.ts';
import type { RunRecord } from '../runtime/api/runs.ts';
import { calledOff } from '../runtime/base/async.ts';
import { toJson } from '../runtime/base/json.ts';
import { parse, schemaFrom } from '../runtime/base/validate.ts';
import type { Entry } from '../runtime/journal/entries.ts';
import { ReplayState } from '../runtime/journal/replay-state.ts';
import { LEASE_MS } from '../runtime/runs/lease.ts';
import type { Command, Store } from '../runtime/store/store.ts';
import { wrongUsage } from './exit.ts';

// What a command can do to a run without its code.

const POLL_MS = 100;
const WORDS = new Map([
  ['yes', true],
  ['no', false],
]);

export const post = (store: Store, runId: string, command: Command): Promise<void> =>
  store.post(runId, { id: randomUUID(), command });

/** Those that no letter in the inbox answers or calls off. */
export async function openWaits(store: Store, runId: string, past: ReplayState): Promise<Wait[]> {
  const commands = (await store.inbox(runId)).map(({ command }) => command);
  const closes = (command: Command, { id, replyId }: Wait): boolean =>
    command.type === 'answer' ? command.waitId === id : command.type === 'cancel' && command.replyId === replyId;
  return [...past.waits.values()].filter((wait) => !commands.some((command) => closes(command, wait)));
}

function readingsOf(text: string): unknown[] {
  try {
    return [JSON.parse(text), text];
  } catch {
    return WORDS.has(text.toLowerCase()) ? [text, WORDS.get(text.toLowerCase())] : [text];
  }
}

/** The wait that is meant, and the first reading of the text that its schema takes. */
export async function answerFor(
  store: Store,
  runId: string,
  text: string,
  waitId = '',
): Promise<{ waitId: string; value: Json }> {
  const waits = await openWaits(store, runId, new ReplayState(await store.read(runId, 0)));
  const [wait, another] = waits.filter(({ id }) => id.startsWith(waitId));
  if (!wait) throw new UsageError('not_found', `${runId} waits for no answer${waitId && ` under the id "${waitId}"`}.`);
  if (another) throw wrongUsage(`${runId} waits for several answers. Give --wait an id that "rolechart show" lists.`);
  const schema = schemaFrom(wait.schema ?? {});
  const readings = readingsOf(text);
  const value = readings.find((reading) => schema.safeParse(reading).success) ?? readings[0];
  parse(schema, value, `The answer to "${wait.name}"`, 'invalid_input');
  return { waitId: wait.id, value: toJson(value, 'An answer') as Json };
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
    const { ended, ledger, cursor } = new ReplayState(await store.read(id, 0));
    const outcome = { status: 'cancelled', error: recordError(calledOff()), usage: ledger.usage() } as const;
    const end: Entry = { type: 'run.ended', name, ...outcome, runId: id, at: Date.now(), cursor: cursor + 1, first: 1 };
    if (!ended) await store.append(lease, { entries: [end], handled: [], status: 'cancelled' });
    await store.release(lease, undefined);
  }
}

/** A conversation has no end, so its open turns are called off. Resolves with their number. */
export async function cancelTurns(store: Store, { id, name }: RunRecord): Promise<number> {
  const open = [...(new ReplayState(await store.read(id, 0)).roles.get(name)?.open.keys() ?? [])];
  // The queue first, or cancelling the turn under way would start the next.
  for (const replyId of open.reverse()) await post(store, id, { type: 'cancel', replyId });
  return open.length;
}
