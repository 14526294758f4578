import type { Json } from '../../../machines/message.ts';
import { UsageError } from '../api/errors.ts';
import type { RunRecord, SettleOptions } from '../api/runs.ts';
import { toJson } from '../base/json.ts';
import {
  type CheckpointBody,
  type Entry,
  type Intent,
  isEffectEnd,
  isIntent,
  withoutVoided,
} from '../journal/entries.ts';
import { ReplayState } from '../journal/replay-state.ts';
import { isWithin, RecordedWork } from '../replay/recorded.ts';
import { type Lease, type Store, seedOf } from '../store/store.ts';
import { readAfter } from './load.ts';
import { type Addition, append } from './offline.ts';
import { undoneFrom } from './resume.ts';

export interface Doubts {
  /** The intents of the steps and tools that are in doubt. */
  readonly intents: readonly Intent[];
  /** What their doubt has led to, which settling one undoes. */
  readonly undone: readonly Entry[];
}

export const nameOfEffect = (intent: Intent): string =>
  'call' in intent ? intent.call.name : 'name' in intent ? intent.name : '';

/** Of a run that nobody drives. */
export function doubtsIn(record: RunRecord, all: readonly Entry[], { overruns = [] }: CheckpointBody = {}): Doubts {
  const entries = withoutVoided(all);
  const undone = consequences(record, entries);
  const gone = new Set(undone);
  const standing = entries.filter((entry) => !gone.has(entry));
  if (standing.some(({ type }) => type === 'run.ended')) return { intents: [], undone: [] };
  const work = new RecordedWork(standing, seedOf(record), 1);
  const open = standing.filter(isIntent).filter(({ key, private: hidden }) => {
    const { state, endedAt } = work.get(key) ?? {};
    return (
      hidden?.once &&
      !endedAt &&
      (state === 'started' || (state === 'paused' && overruns.some((past) => past.key === key)))
    );
  });
  const intents = [...new Map(open.map((intent) => [intent.key, intent])).values()];
  return { intents, undone };
}

/** All since the doubt that has failed the run, or since the one in a conversation's last turn. */
function consequences({ kind, status, name }: RunRecord, entries: readonly Entry[]): Entry[] {
  if (kind === 'workflow' && status !== 'failed') return [];
  const since =
    kind === 'role' ? entries.findLastIndex(({ type, roleId }) => type === 'turn.queued' && roleId === name) : 0;
  const doubts = entries
    .slice(since)
    .filter(isEffectEnd)
    .filter(({ error }) => error?.code === 'in_doubt');
  for (const [index, doubt] of doubts.entries()) {
    const undone = undoneFrom(entries, doubt);
    if (undone) return [...new Set([...undone, ...doubts.slice(index)])].filter(({ type }) => type !== 'note.handled');
  }
  return [];
}

/** Records what a person knows of an effect that is in doubt. */
export async function settle(store: Store, lease: Lease, options: SettleOptions, at: number): Promise<void> {
  const record = (await store.get(lease.runId)) as RunRecord;
  const { id, name, kind } = record;
  const all = await readAfter(store, id, 0);
  const checkpoint: CheckpointBody = JSON.parse((await store.checkpoint(id))?.text ?? '{}');
  const { intents, undone } = doubtsIn(record, all, checkpoint);
  const meant = intents.filter((intent) => [undefined, intent.key, nameOfEffect(intent)].includes(options.step));
  const [intent] = meant;
  if (!intent || meant.length > 1) {
    const known = intents.map((one) => `${nameOfEffect(one)} (${one.key})`).join(', ');
    if (known) throw new UsageError('invalid_argument', `Give one of these as \`step\`, by name or key: ${known}.`);
    throw new UsageError('conflict', `The run "${id}" has no step or tool in doubt that can still be settled.`);
  }
  const { key, role, roleId, replyId } = intent;
  const origin = { role, roleId, replyId };
  const voids = undone.map(({ cursor }) => cursor);
  const additions: Addition[] = [{ type: 'run.resumed', name, kind, private: { voids } }];
  if ('again' in options) additions.push({ type: 'note.retry', key, ...origin });
  else {
    const standing = withoutVoided(all).filter(({ cursor }) => !voids.includes(cursor));
    const work = new RecordedWork(standing, seedOf(record), 1);
    const inside = [...new ReplayState(standing).waits.keys()].filter((waitId) =>
      isWithin(work.get(waitId)?.parent, key),
    );
    for (const waitId of inside) additions.push({ type: 'wait.closed', waitId, answered: false, ...origin });
    additions.push({ ...endOf(intent, toJson(options.result, 'The result')), ...origin });
  }
  const overruns = checkpoint.overruns?.filter((past) => past.key !== key);
  const rest = { status: 'active', checkpoint: JSON.stringify({ ...checkpoint, overruns }) } as const;
  await append(store, lease, { cursor: all.length, at }, additions, rest);
}

function endOf(intent: Intent, value: Json | undefined): Addition {
  const { key } = intent;
  const name = nameOfEffect(intent);
  if (!('call' in intent)) return { type: 'step.ended', key, name, private: { result: { value } } };
  const result = typeof value === 'string' ? value : JSON.stringify(value ?? null);
  return { type: 'tool.ended', key, callId: intent.call.id, name, result, private: { result: { value: { result } } } };
}
