import { createSystem, memoryStore, team, workflow } from 'rolechart';
import { sqlite } from 'rolechart/sqlite';
import { lastValueFrom, toArray } from 'rxjs';
import { expect, test, vi } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';
import { tempPath } from '../sqlite/files.ts';
import { actor, contents, echo, manualClock, settle, testSystem } from '../support.ts';

const solo = team({ name: 'solo', roles: [actor('Solo', () => 'done', { on: ['Request'] })] });
const patient = workflow({
  name: 'patient',
  input: z.unknown(),
  machine: setup({}).createMachine({
    initial: 'waiting',
    states: { waiting: { on: { GO: 'done' }, after: { 9000: 'done' } }, done: { type: 'final' } },
  }),
});

test('a letter that is posted again after it was obeyed leaves the inbox, and is not obeyed twice', async () => {
  const store = memoryStore();
  const message = { id: 'm', from: 'user', cause: 'Request', content: 'hi' };
  const letter = { id: 'letter', command: { type: 'tell', replyId: 'r', message, once: false } };
  await store.create({ id: 'talk', kind: 'role', name: 'Eve', createdAt: 0 });
  for (let posts = 0; posts < 2; posts++) {
    await store.post('talk', letter);
    await using system = createSystem({ store });
    const talk = system.open(echo('Eve'), 'talk');
    await talk.ready;
    await settle();
    expect([contents(await talk.memory()), await store.inbox('talk')]).toEqual([['hi', 'Eve: hi'], []]);
  }
});

test('a command of a later release is refused, not reported as done', async () => {
  const store = memoryStore();
  await testSystem({ store }).start(patient, 0, { id: 'run' }).ready;
  await store.post('run', { id: 'letter', command: { type: 'teleport' } });
  await settle();
  expect((await store.read('run', 0)).at(-1)).toMatchObject({ letterId: 'letter', error: { code: 'store' } });
});

test('a run that a later release has gone on with is refused, and left as it is', async () => {
  const store = memoryStore();
  const first = testSystem({ store });
  await first.start(patient, 0, { id: 'run' }).ready;
  await first.stop();
  const [lease, cursor] = [await store.claim('run', 1000), (await store.get('run')).cursor + 1];
  await store.append(lease, { entries: [{ type: 'note.new', at: 0, cursor, private: { version: 99 } }], handled: [] });
  await store.release(lease, 0);
  await expect(testSystem({ store }).open(patient, 'run').ready).rejects.toThrow('A newer Rolechart');
  expect(await store.get('run')).toMatchObject({ status: 'active', cursor });
});

test('an input with -0 is the same input when it comes back from a file', async () => {
  const run = testSystem({ store: sqlite(tempPath()) }).start(patient, { change: Math.round(-0.2) });
  await expect(run.ready).resolves.toBeUndefined();
});

test.each([
  ['ends early', (_, run) => run.send({ type: 'GO' }).then(() => run.result)],
  ['is deleted', (system, run) => system.delete(run.id)],
])('a sleeping run that %s leaves no timer to keep the process alive', async (_, end) => {
  const [store, clock] = [memoryStore(), manualClock()];
  const first = testSystem({ store, clock });
  await first.start(patient, 0, { id: 'run' }).ready;
  await first.stop();
  const system = testSystem({ store, clock });
  const run = system.open(patient, 'run');
  await run.ready;
  expect(clock.timers.size).toBe(1);
  await end(system, run);
  expect(clock.timers.size).toBe(0);
});

test('no use of a handle after stop() leaves the store or the dispatcher open', async () => {
  const [inner, calls] = [memoryStore(), []];
  const spied = ([name, method]) => [name, (...given) => calls.push(name) && method(...given)];
  const dispatcher = { inProcess: false, wake: vi.fn(async () => {}), close: async () => {} };
  const system = createSystem({ store: Object.fromEntries(Object.entries(inner).map(spied)), dispatcher });
  const run = system.start(patient, 0);
  await run.ready;
  await system.stop();
  dispatcher.wake.mockClear();
  const events = () => lastValueFrom(run.events().pipe(toArray()));
  for (const use of [events, () => run.cancel(), () => run.usage(), () => run.waiting(), () => run.result]) {
    await use().catch(() => {});
    await settle();
    expect(calls.at(-1), String(use)).toBe('close');
  }
  expect([dispatcher.wake.mock.calls, await inner.inbox(run.id)]).toEqual([[], []]);
});

test("delete() takes an Agent Protocol task's record with its run, and no run that is only named like one", async () => {
  const store = memoryStore();
  const system = testSystem({ store });
  for (const id of ['task', 'mine', 'agent-protocol/mine']) await system.start(solo, 'go', { id }).result;
  const meta = { http: { taskId: 'task' } };
  await store.create({ id: 'agent-protocol/task', kind: 'role', name: 'solo/task', createdAt: 0, meta });
  await Promise.all([system.delete('task'), system.delete('mine')]);
  expect((await system.list()).runs).toMatchObject([{ id: 'agent-protocol/mine' }]);
});

test.each([
  [':memory:', /memoryStore\(\)/],
  ['postgres://ann:secret@host/name', /^(?!.*secret).*not a URL/],
])('sqlite(%j) is refused, and not taken for the name of a file', (path, text) => {
  expect(() => sqlite(path)).toThrow(text);
});
