import type { RunRecord } from '../api/runs.ts';
import { Queue } from '../base/queue.ts';
import type { Entry } from '../journal/entries.ts';
import { DEFAULT_PAGE, firstRecord, type InboxItem, type Lease, leaseLost, noSuchRun, type Store } from './store.ts';
import { Watchers } from './watchers.ts';

interface Slot {
  record: RunRecord;
  epoch: number;
  leasedUntil: number;
  letters: InboxItem[];
  readonly entries: Entry[];
}

export interface MemoryStoreOptions {
  /** How many ended runs to keep; the oldest are forgotten. By default, all. */
  readonly keep?: number;
}

/** Outlives a system but not the process. Systems that share one behave like processes that share a database. */
export function memoryStore({ keep = Number.POSITIVE_INFINITY }: MemoryStoreOptions = {}): Store {
  const slots = new Map<string, Slot>();
  const watchers = new Watchers();
  const ended = new Queue<string>();
  /** Shared by all runs, so that no lease of a deleted run fits a new one of the same id. */
  let epochs = 0;

  const slotOf = (runId: string): Slot => {
    const slot = slots.get(runId);
    if (!slot) throw noSuchRun(runId);
    return slot;
  };
  const leased = ({ runId, epoch }: Lease): Slot => {
    const slot = slots.get(runId);
    if (slot?.epoch !== epoch) throw leaseLost(runId);
    return slot;
  };
  const update = (slot: Slot, change: Partial<RunRecord>): void => {
    slot.record = { ...slot.record, ...change };
  };
  const forgetOldest = (): void => {
    const runId = ended.shift() as string;
    if (slots.get(runId)?.record.status !== 'active') slots.delete(runId);
  };

  return {
    async create(run, entries = []) {
      const slot = { record: firstRecord(run, entries), epoch: 0, leasedUntil: 0, letters: [], entries: [...entries] };
      if (!slots.has(run.id)) slots.set(run.id, slot);
      return slotOf(run.id).record;
    },
    get: async (runId) => slots.get(runId)?.record,
    async list({ limit = DEFAULT_PAGE, offset = 0, updatedBefore = Number.POSITIVE_INFINITY, ...wanted } = {}) {
      const fields = (['owner', 'kind', 'name', 'status'] as const).filter((field) => wanted[field] !== undefined);
      const runs = Array.from(slots.values(), ({ record }) => record)
        .filter((run) => run.updatedAt < updatedBefore && fields.every((field) => run[field] === wanted[field]))
        .reverse();
      return { runs: runs.slice(offset, offset + limit), total: runs.length };
    },
    due: async ({ kind, name }, by, limit) =>
      [...slots.values()]
        .filter(({ record, leasedUntil }) => record.kind === kind && record.name === name && leasedUntil <= Date.now())
        .flatMap(({ record: { id, dueAt, status } }) =>
          status === 'active' && dueAt !== undefined && dueAt <= by ? [id] : [],
        )
        .slice(0, limit),
    async delete(runId) {
      const found = slots.delete(runId);
      watchers.notify(runId, 'entries');
      return found;
    },
    async claim(runId, leaseMs) {
      const slot = slotOf(runId);
      if (slot.leasedUntil > Date.now()) return undefined;
      slot.leasedUntil = Date.now() + leaseMs;
      slot.epoch = ++epochs;
      update(slot, { dueAt: 0 });
      return { runId, epoch: slot.epoch };
    },
    async renew(lease, leaseMs) {
      leased(lease).leasedUntil = Date.now() + leaseMs;
    },
    async append(lease, { entries, handled, status }) {
      const slot = leased(lease);
      for (const entry of entries) slot.entries.push(entry);
      if (handled.length > 0) slot.letters = slot.letters.filter(({ id }) => !handled.includes(id));
      const updatedAt = entries.at(-1)?.at ?? slot.record.updatedAt;
      update(slot, { cursor: slot.entries.length, updatedAt, status: status ?? slot.record.status });
      watchers.notify(lease.runId, 'entries');
    },
    async release(lease, dueAt) {
      const slot = leased(lease);
      const active = slot.record.status === 'active';
      slot.leasedUntil = slot.epoch = 0;
      update(slot, { dueAt: !active ? undefined : slot.letters.length > 0 ? 0 : dueAt });
      if (!active && Number.isFinite(keep)) ended.push(lease.runId);
      if (ended.size > keep) forgetOldest();
      return slot.record.dueAt;
    },
    read: async (runId, after, limit = Number.POSITIVE_INFINITY) => slotOf(runId).entries.slice(after, after + limit),
    async post(runId, letter) {
      const slot = slotOf(runId);
      slot.letters.push(letter);
      if (slot.record.status === 'active') update(slot, { dueAt: 0 });
      watchers.notify(runId, 'letters');
    },
    inbox: async (runId) => [...(slots.get(runId)?.letters ?? [])],
    watch: watchers.add,
    close: async () => {},
  };
}
