import type { RunFilter, RunRecord } from '../api/runs.ts';
import { Queue } from '../base/queue.ts';
import type { Entry, InboxItem } from '../journal/entries.ts';
import { JournalIndex } from './journal-index.ts';
import { placeAfter, type WaitPlace, waitPage } from './open-waits.ts';
import {
  type Checkpoint,
  DEFAULT_PAGE,
  firstRecord,
  type Lease,
  leaseLost,
  noSuchRun,
  readRange,
  type Store,
} from './store.ts';
import { Watchers } from './watchers.ts';

interface Slot {
  /** Counts up as runs are made. */
  readonly key: number;
  record: RunRecord;
  epoch: number;
  leasedUntil: number;
  inbox: InboxItem[];
  readonly entries: Entry[];
  checkpoint?: Checkpoint;
  /** Brought up to date when it is needed, since most runs never are asked. */
  index?: JournalIndex;
}

const mayOpenWait = ({ type }: Entry): boolean => type === 'wait.opened' || type === 'run.resumed';

const compare = (a: WaitPlace, b: WaitPlace): number => a[0] - b[0] || a[1] - b[1] || a[2] - b[2];

function indexOf(slot: Slot): JournalIndex {
  slot.index ??= new JournalIndex();
  return slot.index.add(slot.entries.slice(slot.index.cursor));
}

const matches = (run: RunRecord, wanted: RunFilter): boolean =>
  (['owner', 'kind', 'name', 'status'] as const).every((field) => (wanted[field] ?? run[field]) === run[field]);

export interface MemoryStoreOptions {
  /** How many ended runs to keep; the oldest are forgotten. By default, all. */
  readonly keep?: number;
}

/** Outlives a system but not the process. Systems that share one behave like processes that share a database. */
export function memoryStore({ keep = Number.POSITIVE_INFINITY }: MemoryStoreOptions = {}): Store {
  const slots = new Map<string, Slot>();
  // So that what has ended, or waits for nobody, slows no query.
  const [running, due, mayWait] = [new Set<Slot>(), new Set<Slot>(), new Set<Slot>()];
  const watchers = new Watchers();
  const ended = new Queue<string>();
  /** Shared by all runs, so that no lease of a deleted run fits a new one of the same id. */
  let epochs = 0;
  let keys = 0;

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
    const { status, kind, dueAt } = slot.record;
    running[status === 'active' && kind === 'workflow' ? 'add' : 'delete'](slot);
    due[status === 'active' && dueAt !== undefined ? 'add' : 'delete'](slot);
    if (status !== 'active') mayWait.delete(slot);
  };
  const forgetOldest = (): void => {
    const runId = ended.shift() as string;
    if (slots.get(runId)?.record.status !== 'active') slots.delete(runId);
  };

  const store: Store = {
    async create(run, entries = []) {
      if (slots.has(run.id)) return slotOf(run.id).record;
      const record = firstRecord(run, entries);
      const slot = { key: ++keys, record, epoch: 0, leasedUntil: 0, inbox: [], entries: [...entries] };
      slots.set(run.id, slot);
      if (entries.some(mayOpenWait)) mayWait.add(slot);
      update(slot, {});
      return slot.record;
    },
    get: async (runId) => slots.get(runId)?.record,
    async list({ limit = DEFAULT_PAGE, offset = 0, updatedBefore = Number.POSITIVE_INFINITY, ...wanted } = {}) {
      const found = [...(wanted.status === 'active' && wanted.kind === 'workflow' ? running : slots.values())]
        .filter(({ record }) => record.updatedAt < updatedBefore && matches(record, wanted))
        .sort((a, b) => b.key - a.key);
      return { runs: found.slice(offset, offset + limit).map(({ record }) => record), total: found.length };
    },
    idsStartingWith: async (prefix, limit) => [...slots.keys()].filter((id) => id.startsWith(prefix)).slice(0, limit),
    async waits({ after, offset = 0, limit = DEFAULT_PAGE, ...wanted } = {}) {
      const from = placeAfter(after);
      const found = [...mayWait].flatMap((slot) => {
        if (!matches(slot.record, wanted)) return [];
        const { id: runId, owner, kind, name } = slot.record;
        const { opened } = indexOf(slot).waits();
        if (opened.length === 0) mayWait.delete(slot);
        return opened.map(({ wait, at, cursor }) => ({
          ...{ runId, owner, kind, name, openedAt: at, wait },
          place: [at, slot.key, cursor] as const,
        }));
      });
      const later = found.filter(({ place }) => compare(place, from) > 0).sort((a, b) => compare(a.place, b.place));
      return waitPage(later.slice(offset), limit);
    },
    due: async ({ kind, name }, by, limit) =>
      [...due]
        .filter(({ record, leasedUntil }) => record.kind === kind && record.name === name && leasedUntil <= Date.now())
        .flatMap(({ record: { id, dueAt } }) => (dueAt !== undefined && dueAt <= by ? [id] : []))
        .slice(0, limit),
    async delete(runId) {
      for (const set of [running, due, mayWait]) set.delete(slots.get(runId) as Slot);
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
    async append(lease, { entries, handled, status, checkpoint }) {
      const slot = leased(lease);
      for (const entry of entries) slot.entries.push(entry);
      if (entries.some(mayOpenWait)) mayWait.add(slot);
      if (checkpoint !== undefined) {
        slot.checkpoint = checkpoint === null ? undefined : { cursor: slot.entries.length, text: checkpoint };
      }
      if (handled.length > 0) slot.inbox = slot.inbox.filter(({ id }) => !handled.includes(id));
      const updatedAt = entries.at(-1)?.at ?? slot.record.updatedAt;
      update(slot, { cursor: slot.entries.length, updatedAt, status: status ?? slot.record.status });
      watchers.notify(lease.runId, 'entries');
    },
    async release(lease, dueAt) {
      const slot = leased(lease);
      const isActive = slot.record.status === 'active';
      slot.leasedUntil = slot.epoch = 0;
      update(slot, { dueAt: !isActive ? undefined : slot.inbox.length > 0 ? 0 : dueAt });
      if (!isActive && Number.isFinite(keep)) ended.push(lease.runId);
      if (ended.size > keep) forgetOldest();
      return slot.record.dueAt;
    },
    read: async (runId, after, limit = Number.POSITIVE_INFINITY) => slotOf(runId).entries.slice(after, after + limit),
    range: (runId, range) => readRange(store, runId, range),
    locate: async (runId, id) => indexOf(slotOf(runId)).ids.get(id),
    checkpoint: async (runId) => slots.get(runId)?.checkpoint,
    async post(runId, item) {
      const slot = slotOf(runId);
      slot.inbox.push(item);
      if (slot.record.status === 'active') update(slot, { dueAt: 0 });
      watchers.notify(runId, 'letters');
    },
    inbox: async (runId) => [...(slots.get(runId)?.inbox ?? [])],
    watch: watchers.add,
    close: async () => {},
  };
  return store;
}
