import { setImmediate } from 'node:timers/promises';
import { StoreError } from '../api/errors.ts';
import type { Definition, RunRecord } from '../api/runs.ts';
import type { CheckpointBody, Entry } from '../journal/entries.ts';
import { ReplayState } from '../journal/replay-state.ts';
import type { Store } from '../store/store.ts';

const PAGE = 5000;

export interface Loaded {
  readonly replay: ReplayState;
  /** Those after the summary that `replay` began with. */
  readonly entries: readonly Entry[];
  readonly checkpoint: CheckpointBody;
}

/** In pages, so that a long journal does not keep the process from its other work. */
export async function readAfter(store: Pick<Store, 'read'>, runId: string, after: number): Promise<Entry[]> {
  const entries: Entry[] = [];
  for (;;) {
    const page = await store.read(runId, entries.at(-1)?.cursor ?? after, PAGE);
    for (const entry of page) entries.push(entry);
    if (page.length < PAGE) return entries;
    await setImmediate();
  }
}

/** Where a run stands, from its last checkpoint on. With `whole`, a role's memory has all its messages. */
export async function load(store: Store, { id, cursor }: RunRecord, { whole = false } = {}): Promise<Loaded> {
  const checkpoint: CheckpointBody = JSON.parse((cursor > 0 && (await store.checkpoint(id))?.text) || '{}');
  let { summary } = checkpoint;
  if (whole && Object.values(summary?.roles ?? {}).some(({ earlier }) => earlier)) summary = undefined;
  let from = summary?.cursor ?? 0;
  let entries = await readAfter(store, id, from);
  if (entries.some((entry) => entry.private?.voids?.some((voided) => voided <= from))) {
    [summary, from] = [undefined, 0];
    entries = await readAfter(store, id, from);
  }
  const last = from + entries.length;
  if (last !== (entries.at(-1)?.cursor ?? from) || last < cursor) {
    throw new StoreError('store', `The journal of "${id}" is damaged: entries are missing. Restore a backup.`);
  }
  return { replay: new ReplayState(entries, summary), entries, checkpoint };
}

/** Whether its code may read all of its memory. */
export const needsWholeMemory = (definition: Definition): boolean => definition.kind === 'role' && !definition.shorten;
