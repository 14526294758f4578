import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';

const LONG = 60_000;
const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });
const newRun = (id, rest) => ({ id, kind: 'workflow', name: 'flow', createdAt: 5, ...rest });
const entry = (cursor, text = `entry ${cursor}`) => ({ type: 'progress', key: 'k', text, at: 100 + cursor, cursor });
const commit = (entries, rest) => ({ entries, handled: [], ...rest });
const letter = (id) => ({ id, command: { type: 'answer', waitId: 'w', value: id } });
const long = (letter) => letter.repeat(3000);
const opens = (id, replyId, at = 7) => ({ type: 'wait.opened', wait: { id, name: 'ok', replyId }, replyId, at });
const closes = (waitId) => ({ type: 'wait.closed', waitId, answered: true });
const numbered = (bodies, after = 0) => bodies.map((body, index) => ({ at: 7, ...body, cursor: after + index + 1 }));
const openIn = async (store, filter) => (await store.waits(filter)).waits.map(({ wait }) => wait.id).join();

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
    const queued = { type: 'turn.queued', replyId: 'one', message: { id: 'm', content: long('a') } };
    await store.append(lease, commit(numbered([queued, opens('a', 'one')]), { checkpoint: '1' }));
    await store.post('run', letter('a'));
    expect([await store.delete('run'), await store.delete('run')]).toEqual([true, false]);
    for (const call of [() => store.read('run', 0), () => store.claim('run', 1), () => store.post('run', letter('b'))])
      await expect(call()).rejects.toMatchObject({ code: 'store' });
    await store.create(newRun('run'));
    await store.claim('run', LONG);
    expect([await store.read('run', 0), await store.inbox('run')]).toEqual([[], []]);
    expect([await store.checkpoint('run'), await store.locate('run', 'm'), await openIn(store)]).toEqual([
      undefined,
      undefined,
      '',
    ]);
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

  test('a range is read forwards or backwards, also from a long journal that was made at once', async () => {
    const [store, other] = await connected();
    const entries = Array.from({ length: 3000 }, (_, index) => entry(index + 1, 'x'.repeat(100)));
    await store.create(newRun('run'), entries);
    const cursors = async (range) => (await other.range('run', range)).map(({ cursor }) => cursor);
    expect(await other.range('run', {})).toEqual(entries);
    expect(await cursors({ after: 3, before: 7 })).toEqual([4, 5, 6]);
    expect(await cursors({ after: 3, before: 7, backwards: true })).toEqual([6, 5, 4]);
    expect(await cursors({ after: 1500, limit: 2 })).toEqual([1501, 1502]);
    expect(await cursors({ before: 1500, limit: 2, backwards: true })).toEqual([1499, 1498]);
    expect(await cursors({ limit: 2, backwards: true })).toEqual([3000, 2999]);
    expect(await cursors({ before: 9000, limit: 1, backwards: true })).toEqual([3000]);
    expect(await cursors({ before: 3, limit: 9, backwards: true })).toEqual([2, 1]);
    for (const backwards of [false, true]) {
      for (const range of [{ after: 3000 }, { before: 1 }, { after: 9, before: 5 }, { limit: 0 }])
        expect(await cursors({ ...range, backwards })).toEqual([]);
      await expect(other.range('nothing', { backwards })).rejects.toMatchObject({ code: 'store' });
    }
  });

  test('a checkpoint is stored with its commit, replaces the last, and is not copied', async () => {
    const { store, other, lease } = await claimed();
    const texts = [[long('a'), long('b')], { kept: long('b'), fresh: long('c') }, 3].map((value) =>
      JSON.stringify(value),
    );
    expect(await other.checkpoint('run')).toBeUndefined();
    await store.append(lease, commit([entry(1), entry(2)], { checkpoint: texts[0] }));
    await store.append(lease, commit([entry(3, long('a'))]));
    expect(await other.checkpoint('run')).toEqual({ cursor: 2, text: texts[0] });
    await store.append(lease, commit([], { checkpoint: texts[1] }));
    expect(await other.checkpoint('run')).toEqual({ cursor: 3, text: texts[1] });
    await store.append(lease, commit([entry(4, long('c'))], { checkpoint: texts[2] }));
    await store.append(lease, commit([entry(5)], { checkpoint: texts[0] }));
    await store.create(newRun('fork'), await store.read('run', 0));
    expect(await other.checkpoint('fork')).toBeUndefined();

    await store.release(lease, undefined);
    await expect(store.append(lease, commit([entry(6)], { checkpoint: '6' }))).rejects.toThrow(/taken over/);
    expect(await other.checkpoint('run')).toEqual({ cursor: 5, text: texts[0] });
    await other.append(await other.claim('run', LONG), commit([], { checkpoint: null }));
    expect(await store.checkpoint('run')).toBeUndefined();
    expect(await store.read('run', 2, 2)).toEqual([entry(3, long('a')), entry(4, long('c'))]);
  });

  test('any JSON comes back the same from an input, an entry, a checkpoint, and a fork whose original is gone', async () => {
    const [store, other] = await connected();
    const pieces = fc.constantFrom(
      '"',
      '\\',
      '\\"',
      '":',
      '\x01',
      `\x01${'a'.repeat(22)}`,
      '\0',
      '\ud83d',
      '😀',
      '$&',
      long('x'),
    );
    const text = fc.array(pieces, { maxLength: 4 }).map((parts) => parts.join(''));
    const { json } = fc.letrec((tie) => ({
      json: fc.oneof(
        { maxDepth: 3 },
        text,
        fc.integer(),
        fc.array(tie('json'), { maxLength: 3 }),
        fc.dictionary(text, tie('json'), { maxKeys: 3, noNullPrototype: true }),
      ),
    }));
    for (const [n, data] of [
      ...fc.sample(json, { seed: 1, numRuns: 40 }),
      JSON.parse(`{"__proto__":"${long('p')}"}`),
    ].entries()) {
      const entries = [1, 2].map((cursor) => ({ ...entry(cursor), data }));
      const checkpoint = JSON.stringify({ data }, null, n % 2);
      await store.create(newRun(`${n}`, { input: data }));
      await store.append(await store.claim(`${n}`, LONG), commit(entries, { checkpoint }));
      const back = [(await other.get(`${n}`)).input, (await other.list({ limit: 1 })).runs[0].input];
      expect((await other.checkpoint(`${n}`)).text).toBe(checkpoint);
      await store.create(newRun(`fork ${n}`), await other.read(`${n}`, 0));
      await store.delete(`${n}`);
      back.push((await other.read(`fork ${n}`, 1))[0].data);
      expect(JSON.stringify(back)).toBe(JSON.stringify([data, data, data]));
    }
  });

  test('a turn or a message is found by its id, where it first stands', async () => {
    const { store, other, lease } = await claimed();
    const odd = `\0${long('é')}`;
    const entries = numbered([
      { type: 'turn.queued', replyId: 'reply', message: { id: 'asked' } },
      { type: 'note.remembered', message: 'asked' },
      { type: 'note.remembered', message: { id: odd } },
      { type: 'note.remembered', message: 'heard' },
    ]);
    for (const each of entries) await store.append(lease, commit([each]));
    await store.create(newRun('fork'), entries.slice(0, 3));
    const found = (runId) => Promise.all(['reply', 'asked', odd, 'heard', 'none'].map((id) => other.locate(runId, id)));
    expect(await found('run')).toEqual([1, 1, 3, 4, undefined]);
    expect(await found('fork')).toEqual([1, 1, 3, undefined, undefined]);
    await store.append(lease, commit(numbered([{ type: 'run.resumed', private: { voids: [3] } }], 4)));
    expect(await found('run')).toEqual([1, 1, 3, 4, undefined]);
  });

  test('a wait is open until it is closed or its turn or run ends, and again if that is taken back', async () => {
    const { store, other, lease } = await claimed();
    let cursor = 0;
    const after = async (bodies, status) => {
      await store.append(lease, commit(numbered(bodies, cursor), { status }));
      cursor += bodies.length;
      return openIn(other);
    };
    expect(await after([opens('a', 'one'), opens('b', 'one'), opens('c', 'two'), opens('d')])).toBe('a,b,c,d');
    expect(await after([closes('a'), opens('e', 'two'), closes('e')])).toBe('b,c,d');
    expect(await after([{ type: 'turn.ended', replyId: 'one' }])).toBe('c,d');
    expect(await after([closes('c'), opens('c', 'two')])).toBe('d,c');
    expect(await after([{ type: 'run.ended', status: 'failed' }], 'failed')).toBe('');
    expect(await after([{ type: 'run.resumed', private: { voids: [4, 8, 11] } }], 'active')).toBe('b,c');
    expect(await after([closes('b')])).toBe('c');
    await store.create(newRun('fork'), await store.read('run', 0, 12));
    expect(await openIn(other)).toBe('c,b,c');
    await store.delete('run');
    expect((await other.waits()).waits).toEqual([
      { runId: 'fork', kind: 'workflow', name: 'flow', openedAt: 7, wait: opens('b', 'one').wait },
      { runId: 'fork', kind: 'workflow', name: 'flow', openedAt: 7, wait: opens('c', 'two').wait },
    ]);
  });

  test('the waits of all owners are listed oldest first, by any filter, in pages that skip nothing', async () => {
    const [store] = await connected();
    await store.create(newRun('1', { owner: 'ann' }), numbered([opens('b', 'x', 2), opens('e', 'x', 9.5)]));
    await store.create(newRun('2', { owner: 'bob', kind: 'role', name: 'Clerk' }), numbered([opens('c', 'x', 2)]));
    await store.create(
      newRun('3', { owner: 'ann', name: 'other' }),
      numbered([opens('a', 'x', 1), opens('d', 'x', 3)]),
    );
    expect(await openIn(store)).toBe('a,b,c,d,e');
    expect(await openIn(store, { owner: 'ann', name: undefined })).toBe('a,b,d,e');
    expect(await openIn(store, { owner: 'ann', name: 'flow' })).toBe('b,e');
    expect(await openIn(store, { kind: 'role' })).toBe('c');
    expect(await openIn(store, { offset: 3, limit: 1 })).toBe('d');
    const first = await store.waits({ limit: 2 });
    await store.delete('1');
    const second = await store.waits({ limit: 2, after: first.next });
    expect(second).toEqual({
      waits: [expect.objectContaining({ owner: 'bob' }), expect.objectContaining({ runId: '3' })],
    });
    await expect(store.waits({ after: "1'; --" })).rejects.toMatchObject({ code: 'invalid_argument' });
  });

  test('ids are found by their beginning, in which no character is special', async () => {
    const [store] = await connected();
    for (const id of ['a_1', 'ab1', 'ab2', 'AB3', 'a%', 'a😀x', 'b']) await store.create(newRun(id));
    const found = async (prefix) => (await store.idsStartingWith(prefix, 3)).toSorted().join();
    expect(await Promise.all(['ab', 'a_', 'a%', 'a😀', 'c'].map(found))).toEqual(['ab1,ab2', 'a_1', 'a%', 'a😀x', '']);
    expect(await store.idsStartingWith('a', 2)).toHaveLength(2);
  });

  test('a store that was closed opens again when it is used', async () => {
    const { store, lease } = await claimed();
    await store.close();
    await store.append(lease, commit([entry(1)]));
    expect(await store.read('run', 0)).toEqual([entry(1)]);
  });
}
