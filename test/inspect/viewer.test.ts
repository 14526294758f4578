import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agent, ModelError, memoryStore, role, team, workflow } from 'rolechart';
import { startViewer, viewRun } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createMachine } from 'xstate';
import { EventLog } from '../../src/inspect/viewer/event-log.ts';
import { LiveSource } from '../../src/inspect/viewer/live.ts';
import { serveViewer } from '../../src/inspect/viewer/serve.ts';
import { viewStore } from '../../src/inspect/viewer/viewer.ts';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { actor, echo, never, testSystem } from '../support.ts';
import { asking, connect, critic, eventually, jsonAt, opened, writer } from './support.ts';

/** The events that a page would have after these frames. */
const eventsIn = (frames) =>
  frames.slice(frames.findLastIndex((frame) => 'dropped' in frame)).flatMap(({ events = [] }) => events);

async function watch(starting, run) {
  const page = await opened(starting);
  const { frames, socket } = await connect({ ...page, run });
  const events = (type) => eventsIn(frames).filter((event) => !type || event.type === type);
  const interrupt = ({ replyId }) => socket.send(JSON.stringify({ type: 'interrupt', replyId }));
  const until = (type, count = 1) => eventually(() => expect(events(type)).toHaveLength(count));
  return { ...page, frames, socket, events, until, interrupt };
}

/** The names in the boxes that a state event lights. */
async function litBy({ url }, { picture, lit }) {
  const svg = await (await fetch(url + picture)).text();
  return lit.map((id) => new RegExp(`<g id="${id}".*?<text.*?>(.*?)<`).exec(svg)[1]);
}

test("an early page and a late one get all of a run's events, and nothing of the caller's context", async () => {
  const system = testSystem();
  const viewer = await startViewer(system);
  const run = system.start(team({ name: 'newsroom', roles: [writer, critic] }), 'go', { context: 'secret user' });
  await run.ready;
  const early = await watch(viewer, run.id);
  await run.result;
  await early.until('run.ended');
  const late = await watch(early, run.id);
  await late.until('run.ended');
  expect(early.events().map(({ type }) => type)).toEqual(system.events.map(({ type }) => type));
  expect(late.events()).toEqual(early.events());
  expect(JSON.stringify(late.frames)).not.toContain('secret');
});

test('each state lights its own boxes, live and from the store, in nested charts too', async () => {
  const [store, definition] = [memoryStore(), softwareTeam()];
  const dir = await mkdtemp(join(tmpdir(), 'rolechart-view-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  const system = testSystem({ store, model: demoModel });
  const viewer = await startViewer(system);
  await system.start(definition, { job: 'build', dir, request: demoRequest }, { id: 'r1' }).result;
  const [live, stored] = [await watch(viewer, 'r1'), await watch(viewRun(store, 'r1', { definition }), 'r1')];
  await Promise.all([live.until('run.ended'), stored.until('run.ended')]);
  expect(stored.events('state')).toEqual(live.events('state'));
  expect(new Set(live.events('state').map(({ picture }) => picture)).size).toBe(7);
  for (const event of live.events('state')) {
    expect(await litBy(live, event)).toEqual(JSON.stringify(event.state).match(/\w+/g));
  }
  expect(JSON.stringify(stored.frames)).not.toContain('"private"');
});

test('an interrupt ends the turn that it names, and no other', async () => {
  const system = testSystem({ model: scripted((_, { stream }) => never(stream('So far'))) });
  const viewer = await startViewer(system);
  const alice = system.spawn(actor('Alice', ({ model }) => model.text('x')));
  const page = await watch(viewer);
  const [first, second] = [alice.ask('a'), alice.ask('b')];
  await page.until('model.text');
  const [turn] = page.events('turn.started');
  for (const text of ['nonsense', '{"type":"interrupt"}']) page.socket.send(text);
  for (const again of [turn, turn]) page.interrupt(again);
  expect(await first).toMatchObject({ content: 'So far', interrupted: true });
  await page.until('model.text', 2);
  expect(page.events('turn.ended')).toHaveLength(1);
  page.interrupt(page.events('turn.started')[1]);
  expect((await second).interrupted).toBe(true);
});

test('a run that resumes shows its past and where each chart stands, and its turn can be interrupted', async () => {
  const store = memoryStore();
  const desk = asking(actor('Alice', ({ model }) => model.text('x')));
  const before = testSystem({ store, model: scripted(never) });
  before.start(desk, 'go', { id: 'r1' });
  await eventually(() => expect(before.eventsOf('model.started')).toHaveLength(1));
  await before.stop();
  const system = testSystem({ store, model: scripted(never) });
  const viewer = await startViewer(system);
  const run = system.open(desk, 'r1');
  await eventually(() => expect(system.eventsOf('model.started')).toHaveLength(1));
  const page = await watch(viewer, 'r1');
  await page.until('model.started', 2);
  const past = before.events.filter(({ cursor }) => cursor).map(({ type }) => type);
  expect(
    page
      .events()
      .slice(0, past.length + 1)
      .map(({ type }) => type),
  ).toEqual([...past, 'run.resumed']);
  const lit = await Promise.all(page.events('state').map((event) => litBy(page, event)));
  expect(lit.slice(-2).sort()).toEqual([['acting', 'Act'], ['asking']]);
  page.interrupt(page.events('model.started')[0]);
  await run.result;
  expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'interrupted' }]);
});

test('a stored conversation is followed as it goes on, and takes no commands', async () => {
  const store = memoryStore();
  const chat = testSystem({ store }).open(echo('Alice'), 'c1');
  await chat.ask('one');
  const page = await watch(viewRun(store, 'c1'), 'c1');
  await page.until('turn.ended');
  await chat.ask('two');
  await page.until('turn.ended', 2);
  expect(page.frames.filter(({ commands }) => commands)).toEqual([]);
  expect(page.events('state').filter(({ picture }) => picture)).toEqual([]);
});

test('each turn of a stored conversation is shown on the version of the chart that took it', async () => {
  const store = memoryStore();
  const v1 = role({ name: 'Alice', actions: { Old: { on: [], run: () => 'old' } } });
  const v2 = role({ name: 'Alice', version: 2, previous: [v1], actions: { New: { on: [], run: () => 'new' } } });
  for (const version of [v1, v2]) {
    const system = testSystem({ store });
    await system.open(version, 'c1').ask('Go');
    await system.stop();
  }
  const page = await watch(viewRun(store, 'c1', { definition: v2 }), 'c1');
  await page.until('turn.ended', 2);
  const acting = page.events('state').filter(({ state }) => state.acting);
  expect(await Promise.all(acting.map((event) => litBy(page, event)))).toEqual([
    ['acting', 'Old'],
    ['acting', 'New'],
  ]);
});

test('a run that is not there, or is of another workflow, is refused by name', async () => {
  const store = memoryStore();
  await testSystem({ store }).start(asking(writer), 'go', { id: 'r1' }).result;
  await expect(viewRun(store, 'r2')).rejects.toMatchObject({ code: 'not_found' });
  await expect(viewRun(store, 'r1', { definition: asking(writer, 'other') })).rejects.toThrow('workflow desk');
  await expect(startViewer({})).rejects.toThrow('takes a system');
});

test('the viewer of one run shows no other', async () => {
  const store = memoryStore();
  const system = testSystem({ store, model: scripted(() => 'Yes.'), keepPrompts: true });
  for (const id of ['c1', 'c2']) await system.open(agent({ name: 'Alice' }), id).ask('Hello');
  const page = await watch(viewRun(store, 'c1'), 'c2');
  await eventually(() => expect(page.frames).toEqual([{ fault: 'There is no run with the id "c2".' }]));
  expect(await jsonAt(page, 'runs.json')).toMatchObject({ runs: [], sole: 'c1' });
  const { key } = system.eventsOf('model.started')[1];
  expect((await fetch(`${page.url}prompt.json?${new URLSearchParams({ run: 'c2', key })}`)).ok).toBe(false);
});

test('a result that is not JSON, or is huge, or cannot be read, harms neither the run nor the page', async () => {
  const system = testSystem();
  const viewer = await startViewer(system);
  const results = [
    new Set([1n]),
    'x'.repeat(100_000),
    {
      get broken() {
        throw new Error('Broken.');
      },
    },
  ];
  const run = async ({ step }) => {
    for (const result of results) await step('get', () => result);
    return 'Done.';
  };
  expect((await system.spawn(actor('Alice', run)).ask('Go')).content).toBe('Done.');
  const page = await watch(viewer);
  await page.until('turn.ended');
  const values = page.events('step.ended').map(({ value }) => value);
  expect(values).toEqual([['1'], expect.stringContaining('100002 characters'), undefined]);
});

test("a store's list tells a run that sleeps, was stopped or was resumed, and outlives a damaged journal", async () => {
  const store = memoryStore();
  const model = scripted([new ModelError('quota', 'No credit.'), 'Yes.']);
  const system = testSystem({ store, model });
  const machine = createMachine({ initial: 'asleep', states: { asleep: { after: { 3600000: 'up' } }, up: {} } });
  const desk = asking(agent({ name: 'Alice' }));
  await expect(system.start(desk, 'go', { id: 'resumed' }).result).rejects.toThrow('No credit.');
  await system.resume(desk, 'resumed').result;
  await system.start(asking(writer), 'go', { id: 'damaged' }).result;
  await system.start(workflow({ name: 'nap', machine }), undefined, { id: 'sleeps' }).ready;
  await system.start(asking(actor('Bob', never)), 'go', { id: 'stopped' }).ready;
  await eventually(() => expect(system.eventsOf('action.started').at(-1).role).toBe('Bob'));
  await system.stop();
  const read = (id, ...rest) => (id === 'damaged' ? Promise.reject(new Error('Bad page.')) : store.read(id, ...rest));
  const page = await opened(viewStore({ ...store, read }, async () => undefined));
  expect((await jsonAt(page, 'runs.json')).runs).toMatchObject([
    { id: 'stopped', status: 'suspended' },
    { id: 'sleeps', status: 'sleeping' },
    { id: 'damaged', status: 'done', error: 'Bad page.' },
    { id: 'resumed', status: 'done', errors: 1 },
  ]);
});

test('a search goes through the whole store, page by page, and reads each journal once', async () => {
  const store = memoryStore();
  const system = testSystem({ store });
  const alice = echo('Alice');
  await Promise.all(Array.from({ length: 560 }, (_, n) => system.open(alice, `c${n}`).ask(n % 10 ? 'hay' : 'needle')));
  const read = vi.fn(store.read);
  const page = await opened(viewStore({ ...store, read }, async () => undefined));
  const [first, second] = [
    await jsonAt(page, 'runs.json?search=needle'),
    await jsonAt(page, 'runs.json?search=needle&page=1'),
  ];
  expect([first.runs.length, first.hasMore, second.hasMore, second.total]).toEqual([50, true, false, 56]);
  expect(second.runs.map(({ id }) => id)).toEqual(['c50', 'c40', 'c30', 'c20', 'c10', 'c0']);
  expect(read).toHaveBeenCalledTimes(560);
});

test.each([false, true])('past its limit a viewer forgets quiet runs, and reads them again: %s', async (isStored) => {
  const system = testSystem(isStored ? { store: memoryStore() } : {});
  const viewer = await serveViewer(new LiveSource(system, { events: 30, characters: 1e6 }), {});
  const alice = echo('Alice');
  for (const id of ['c1', 'c2', 'c3', 'c4']) await system.open(alice, id).ask('Hello');
  await (await watch(viewer, 'c4')).until('turn.ended');
  await system.open(alice, 'c4').ask('Again');
  await (await watch(viewer, 'c4')).until('turn.ended', 2);
  const oldest = await watch(viewer, 'c1');
  const count = system.events.filter(({ runId, cursor }) => runId === 'c1' && cursor).length;
  await eventually(() => expect(oldest.frames.find((frame) => 'dropped' in frame).dropped).toBe(isStored ? 0 : count));
  expect(oldest.events()).toHaveLength(isStored ? count : 0);
  expect((await jsonAt(viewer, 'runs.json')).runs.map(({ turns }) => turns)).toEqual([2, 1, 1, 1]);
});

function followed(limits) {
  const [log, frames] = [new EventLog(limits), []];
  log.frames$.subscribe((text) => frames.push(JSON.parse(text)));
  return { log, frames };
}

test('pieces of text are joined for each call, but never across a retry', () => {
  const { log, frames } = followed();
  const say = (key, text) => log.add({ type: 'model.text', key, text });
  for (const [key, text] of ['a1', 'b2', 'a3']) say(key, text);
  log.add({ type: 'model.retry', key: 'a' });
  for (const [key, text] of ['a4', 'b5']) say(key, text);
  log.flush();
  expect(eventsIn(frames).map(({ text }) => text)).toEqual(['13', '25', undefined, '4']);
});

test('what another process did to a run goes between what this one did, and nothing comes twice', () => {
  const { log, frames } = followed();
  const entry = (cursor) => ({ type: 'state', cursor });
  const live = [entry(1), { type: 'run.suspended' }, { type: 'run.resumed' }, { type: 'model.text' }, entry(5)];
  for (const event of live) log.add(event);
  log.fill([1, 2, 3, 5].map(entry), 5);
  log.fill([entry(6)], 6);
  log.add(entry(6));
  log.flush();
  const order = [1, 'run.suspended', 2, 3, 'run.resumed', 'model.text', 5, 6];
  expect(eventsIn(frames).map(({ type, cursor }) => cursor ?? type)).toEqual(order);
  expect(frames.at(-1)).toEqual({ events: [entry(6)] });
});

test.each([
  { events: 10, characters: 10_000 },
  { events: 1000, characters: 330 },
])('past the limit %j, pages start anew from the newest half', (limits) => {
  const { log, frames } = followed(limits);
  for (let at = 100; at <= 110; at++) {
    log.add({ type: 'role.started', at });
    log.flush();
  }
  expect(frames.at(-2)).toEqual({ events: [{ type: 'role.started', at: 109 }] });
  expect(frames.at(-1)).toMatchObject({ dropped: 6, events: [106, 107, 108, 109, 110].map((at) => ({ at })) });
});
