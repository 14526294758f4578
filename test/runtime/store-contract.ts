import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';

const LONG = 60_000;
const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });
const newRun = (id, rest) => ({ id, kind: 'workflow', name: 'flow', createdAt: 5, ...rest });
const entry = (cursor, text = `entry ${cursor}`) => ({ type: 'progress', key: 'k', text, at: 100 + cursor, cursor });
const commit = (entries, rest) => ({ entries, handled: [], ...rest });
const letter = (id) => ({ id, command: { type: 'answer', waitId: 'w', value: id } });

/** What every store does. `fresh` resolves with a function that connects to one new, empty store. */
export function storeContract(fresh) {
  const connected = async () => {
    const connect = await fresh();
    const stores = [connect(), connect()];
    onTestFinished(() => Promise.all(stores.map((store) => store.close())));
    return stores;
  };
  const claimed = async () => {
    const [store, other] = await connected();
    await store.create(newRun('run'));
    return { store, other, lease: await store.claim('run', LONG) };
  };

  test('a run comes back as it was given, and the first of an id wins', async () => {
    const [store, other] = await connected();
    const odd = "nul \0, half \ud83d, whole 😀, '; --";
    const run = newRun("it's 😀", { input: { odd }, context: null, budget: { usd: 0.5 }, owner: 'ann', meta: [1] });
    const record = { ...run, status: 'active', cursor: 0, updatedAt: 5, dueAt: 0 };
    expect(await store.create(run)).toEqual(record);
    expect(await other.create({ ...run, input: 'other' }, [entry(1)])).toEqual(record);
    expect(await other.get(run.id)).toEqual(record);
    expect(await other.read(run.id, 0)).toEqual([]);
    expect(await other.get('nothing')).toBeUndefined();
  });

  test('a conversation is due only if it is made with entries', async () => {
    const [store] = await connected();
    expect((await store.create(newRun('a', { kind: 'role' }))).dueAt).toBeUndefined();
    const entries = [entry(1), entry(2)];
    expect(await store.create(newRun('b', { kind: 'role' }), entries)).toMatchObject({ dueAt: 0, cursor: 2 });
    expect(await store.read('b', 0)).toEqual(entries);
    const ended = await store.create(newRun('c'), [{ type: 'run.ended', status: 'done', at: 1, cursor: 1 }]);
    expect([ended.status, ended.dueAt]).toEqual(['done', undefined]);
  });

  test('entries are read from any cursor, while a lease lasts and after it', async () => {
    const { store, other, lease } = await claimed();
    const large = () => Array.from({ length: 3000 }, randomUUID).join('\0\ud83d');
    const entries = Array.from({ length: 12 }, (_, index) => entry(index + 1, index % 3 ? undefined : large()));
    for (let from = 0; from < 12; from += 2) await store.append(lease, commit(entries.slice(from, from + 2)));
    const readAll = async () => {
      for (let after = 0; after <= 13; after++) expect(await other.read('run', after)).toEqual(entries.slice(after));
    };
    await readAll();
    for (const limit of [0, 1, 2, 5]) expect(await other.read('run', 3, limit)).toEqual(entries.slice(3, 3 + limit));
    await store.release(lease, undefined);
    await readAll();
    expect(await other.get('run')).toMatchObject({ cursor: 12, updatedAt: 112 });
  });

  test('of many claims at once, one is granted', async () => {
    const stores = await connected();
    await stores[0].create(newRun('run'));
    const leases = await Promise.all([...stores, ...stores, ...stores].map((store) => store.claim('run', LONG)));
    expect(leases.filter(Boolean)).toHaveLength(1);
  });

  test('a lease that has run out is taken over, and its holder can write nothing', async () => {
    const { store, other, lease } = await claimed();
    await store.post('run', letter('a'));
    await store.renew(lease, 1);
    await setTimeout(5);
    const next = await other.claim('run', LONG);
    const lost = { code: 'lease_lost' };
    await expect(store.append(lease, commit([entry(1)], { handled: ['a'], status: 'done' }))).rejects.toMatchObject(
      lost,
    );
    await expect(store.renew(lease, LONG)).rejects.toMatchObject(lost);
    await expect(store.release(lease, 7)).rejects.toMatchObject(lost);
    expect(await other.get('run')).toMatchObject({ status: 'active', cursor: 0 });
    expect([await other.read('run', 0), await other.inbox('run')]).toEqual([[], [letter('a')]]);
    await other.release(next, undefined);
    await expect(other.append(next, commit([entry(1)]))).rejects.toMatchObject(lost);
  });

  test('letters keep their order, make the run due, and leave with the commit that handles them', async () => {
    const { store, other, lease } = await claimed();
    for (const id of ['c', 'a', 'b']) await other.post('run', letter(id));
    await store.append(lease, commit([entry(1)], { handled: ['a'] }));
    expect(await store.inbox('run')).toEqual([letter('c'), letter('b')]);
    expect(await store.release(lease, 99)).toBe(0);
    const next = await store.claim('run', LONG);
    await store.append(next, commit([entry(2)], { handled: ['b', 'c'] }));
    expect(await store.release(next, undefined)).toBeUndefined();
    await other.post('run', letter('d'));
    expect((await store.get('run')).dueAt).toBe(0);
  });

  test('a run is due from its time while nobody holds it, and never once it has ended', async () => {
    const { store, lease } = await claimed();
    const due = (by, name = 'flow') => store.due({ kind: 'workflow', name }, by, 10);
    expect(await due(0)).toEqual([]);
    expect(await store.release(lease, 1000.5)).toBe(1000.5);
    expect([await due(1000), await due(1001), await due(1001, 'other')]).toEqual([[], ['run'], []]);
    const dying = await store.claim('run', 1);
    await eventually(async () => expect(await due(0)).toEqual(['run']));
    await store.append(dying, commit([entry(1)], { status: 'failed' }));
    expect(await due(0)).toEqual([]);
    expect(await store.release(dying, 5)).toBeUndefined();
    await store.post('run', letter('late'));
    expect(await due(LONG)).toEqual([]);
  });

  test('runs are listed newest first, by any filter, in pages', async () => {
    const { store, lease } = await claimed();
    await store.append(lease, commit([entry(1)], { status: 'done' }));
    await store.create(newRun('b', { owner: 'ann' }));
    await store.create(newRun('a', { owner: 'bob', kind: 'role', name: 'Support' }));
    await store.create(newRun('c', { owner: 'ann' }));
    const listed = async (filter) => {
      const { runs, total } = await store.list(filter);
      return `${runs.map(({ id }) => id)} of ${total}`;
    };
    expect(await listed()).toBe('c,a,b,run of 4');
    expect(await listed({ owner: 'ann', name: undefined })).toBe('c,b of 2');
    expect(await listed({ owner: '' })).toBe(' of 0');
    expect(await listed({ kind: 'role' })).toBe('a of 1');
    expect(await listed({ name: 'flow', status: 'done' })).toBe('run of 1');
    expect(await listed({ updatedBefore: 101 })).toBe('c,a,b of 3');
    expect(await listed({ limit: 2, offset: 1 })).toBe('a,b of 4');
    expect(await listed({ offset: 9 })).toBe(' of 4');
  });

  test('a deleted run leaves nothing, and its lease does not fit a new run of that id', async () => {
    const { store, lease } = await claimed();
    await store.append(lease, commit([entry(1)]));
    await store.post('run', letter('a'));
    expect([await store.delete('run'), await store.delete('run')]).toEqual([true, false]);
    for (const call of [() => store.read('run', 0), () => store.claim('run', 1), () => store.post('run', letter('b'))])
      await expect(call()).rejects.toMatchObject({ code: 'store' });
    await store.create(newRun('run'));
    await store.claim('run', LONG);
    expect([await store.read('run', 0), await store.inbox('run')]).toEqual([[], []]);
    await expect(store.append(lease, commit([entry(1)]))).rejects.toMatchObject({ code: 'lease_lost' });
  });

  test('a watcher hears of appends and posts from elsewhere', async () => {
    const { store, other, lease } = await claimed();
    const seen = {};
    const look = { entries: () => other.read('run', 0), letters: () => other.inbox('run') };
    for (const what of ['entries', 'letters'])
      onTestFinished(
        other.watch('run', what, async () => Object.assign(seen, { [what]: (await look[what]()).length })),
      );
    for (const count of [1, 2]) {
      await store.append(lease, commit([entry(count)]));
      await eventually(() => expect(seen.entries).toBe(count));
      await store.post('run', letter(`${count}`));
      await eventually(() => expect(seen.letters).toBe(count));
    }
  });

  test('a store that was closed opens again when it is used', async () => {
    const { store, lease } = await claimed();
    await store.close();
    await store.append(lease, commit([entry(1)]));
    expect(await store.read('run', 0)).toEqual([entry(1)]);
  });
}
