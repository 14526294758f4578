import { StoreError } from './errors.ts';
import type { Entry } from './journal.ts';
import { Queue } from './queue.ts';
import type { Lease, Letter, RunRecord, Store } from './store.ts';

interface Slot {
  record: RunRecord;
  epoch: number;
  leasedUntil: number;
  letters: Letter[];
  readonly entries: Entry[];
}

export interface MemoryStoreOptions {
  /** How many ended runs to keep; the oldest are forgotten. By default, all. */
  readonly keep?: number;
}

/** Outlives a system but not the process. Systems that share one behave like processes that share a database. */
export function memoryStore({ keep = Number.POSITIVE_INFINITY }: MemoryStoreOptions = {}): Store {
  const slots = new Map<string, Slot>();
  const watchers = new Map<string, Set<() => void>>();
  const ended = new Queue<string>();

  const slotOf = (runId: string): Slot => {
    const slot = slots.get(runId);
    if (!slot) throw new StoreError('store', `The store has no run "${runId}".`);
    return slot;
  };
  const leased = ({ runId, epoch }: Lease): Slot => {
    const slot = slotOf(runId);
    if (slot.epoch !== epoch) throw new StoreError('lease_lost', `Another worker has taken over the run "${runId}".`);
    return slot;
  };
  const update = (slot: Slot, change: Partial<RunRecord>): void => {
    slot.record = { ...slot.record, ...change };
  };
  const notify = (topic: string): void => {
    for (const listener of watchers.get(topic) ?? []) listener();
  };

  return {
    async create(run) {
      const dueAt = run.kind === 'workflow' ? run.createdAt : undefined;
      const record: RunRecord = { ...run, status: 'active', cursor: 0, dueAt };
      if (!slots.has(run.id)) slots.set(run.id, { record, epoch: 0, leasedUntil: 0, letters: [], entries: [] });
      return slotOf(run.id).record;
    },
    get: async (runId) => slots.get(runId)?.record,
    async claim(runId, leaseMs) {
      const slot = slotOf(runId);
      if (slot.leasedUntil > Date.now()) return undefined;
      slot.leasedUntil = Date.now() + leaseMs;
      update(slot, { dueAt: Date.now() });
      return { runId, epoch: ++slot.epoch };
    },
    async renew(lease, leaseMs) {
      leased(lease).leasedUntil = Date.now() + leaseMs;
    },
    async append(lease, { entries, handled, status }) {
      const slot = leased(lease);
      for (const entry of entries) slot.entries.push(entry);
      if (handled.length > 0) slot.letters = slot.letters.filter(({ id }) => !handled.includes(id));
      update(slot, { cursor: slot.entries.length, status: status ?? slot.record.status });
      notify(`entries ${lease.runId}`);
    },
    async release(lease, dueAt) {
      const slot = leased(lease);
      const active = slot.record.status === 'active';
      slot.leasedUntil = 0;
      slot.epoch++;
      update(slot, { dueAt: !active ? undefined : slot.letters.length > 0 ? Date.now() : dueAt });
      if (!active) ended.push(lease.runId);
      if (ended.size > keep) slots.delete(ended.shift() as string);
      return slot.record.dueAt;
    },
    read: async (runId, after) => slotOf(runId).entries.slice(after),
    async post(runId, letter) {
      const slot = slotOf(runId);
      slot.letters.push(letter);
      if (slot.record.status === 'active') update(slot, { dueAt: Date.now() });
      notify(`letters ${runId}`);
    },
    inbox: async (runId) => [...slotOf(runId).letters],
    watch(runId, what, listener) {
      const topic = `${what} ${runId}`;
      const listeners = watchers.get(topic) ?? new Set();
      watchers.set(topic, listeners.add(listener));
      return () => {
        if (listeners.delete(listener) && listeners.size === 0) watchers.delete(topic);
      };
    },
  };
}
