import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore, team } from 'rolechart';
import { startViewer, viewRun } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { EventBuffer } from '../../src/inspect/viewer/event-buffer.ts';
import { demoModel, demoRequest } from '../../src/software/demo.ts';
import { actor, echo, never, testSystem } from '../support.ts';
import { asking, connect, critic, eventually, opened, writer } from './support.ts';

async function watch(starting) {
  const page = await opened(starting);
  const { frames, socket } = await connect(page);
  const events = (type) => frames.flatMap(({ events = [] }) => events).filter((event) => !type || event.type === type);
  const until = (type, count = 1) => eventually(() => expect(events(type)).toHaveLength(count));
  return { ...page, frames, socket, events, until };
}

/** The names in the boxes that a state event lights. */
async function litBy({ url }, { picture, lit }) {
  const svg = await (await fetch(url + picture)).text();
  return lit.map((id) => new RegExp(`<g id="${id}".*?<text.*?>(.*?)<`).exec(svg)[1]);
}

test("an early page and a late one get all of a run's events, and nothing of the caller's context", async () => {
  const system = testSystem();
  const early = await watch(startViewer(system));
  await system.start(team({ name: 'newsroom', roles: [writer, critic] }), 'go', { context: 'secret user' }).result;
  await early.until('run.ended');
  const late = await watch(early);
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
  const live = await watch(startViewer(system));
  await system.start(definition, { job: 'build', dir, request: demoRequest }, { id: 'r1' }).result;
  const stored = await watch(viewRun(store, 'r1', { definition }));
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
  const page = await watch(startViewer(system));
  const alice = system.spawn(actor('Alice', ({ model }) => model.text('x')));
  const [first, second] = [alice.ask('a'), alice.ask('b')];
  await page.until('model.text');
  const [{ replyId }] = page.events('turn.started');
  for (const text of ['nonsense', replyId, replyId]) page.socket.send(text);
  expect(await first).toMatchObject({ content: 'So far', interrupted: true });
  await page.until('model.text', 2);
  expect(page.events('turn.ended')).toHaveLength(1);
  page.socket.send(page.events('turn.started')[1].replyId);
  expect((await second).interrupted).toBe(true);
});

test('a run that resumes shows where each chart stands, and its turn can be interrupted', async () => {
  const store = memoryStore();
  const desk = asking(actor('Alice', ({ model }) => model.text('x')));
  const before = testSystem({ store, model: scripted(never) });
  before.start(desk, 'go', { id: 'r1' });
  await eventually(() => expect(before.eventsOf('model.started')).toHaveLength(1));
  await before.stop();
  const system = testSystem({ store, model: scripted(never) });
  const page = await watch(startViewer(system));
  const run = system.open(desk, 'r1');
  await page.until('model.started');
  const lit = await Promise.all(page.events('state').map((event) => litBy(page, event)));
  expect(lit.sort()).toEqual([['acting', 'Act'], ['asking']]);
  page.socket.send(page.events('model.started')[0].replyId);
  await run.result;
  expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'interrupted' }]);
});

test('a stored conversation is followed as it goes on, and cannot be interrupted', async () => {
  const store = memoryStore();
  const chat = testSystem({ store }).open(echo('Alice'), 'c1');
  await chat.ask('one');
  const page = await watch(viewRun(store, 'c1'));
  await page.until('turn.ended');
  await chat.ask('two');
  await page.until('turn.ended', 2);
  expect(page.frames[0]).toEqual({ live: false });
  expect(page.events('state').filter(({ picture }) => picture)).toEqual([]);
});

test('a run that is not there, or is of another workflow, is refused by name', async () => {
  const store = memoryStore();
  await testSystem({ store }).start(asking(writer), 'go', { id: 'r1' }).result;
  await expect(viewRun(store, 'r2')).rejects.toMatchObject({ code: 'not_found' });
  await expect(viewRun(store, 'r1', { definition: asking(writer, 'other') })).rejects.toThrow('workflow desk');
  await expect(startViewer({})).rejects.toThrow('takes a system');
});

test('pieces of text are joined for each call, but never across a retry', () => {
  const buffer = new EventBuffer({ events: 100, characters: 10_000 });
  const say = (key, text) => buffer.add({ type: 'model.text', key, text });
  for (const [key, text] of ['a1', 'b2', 'a3']) say(key, text);
  buffer.add({ type: 'model.retry', key: 'a' });
  for (const [key, text] of ['a4', 'b5']) say(key, text);
  expect(JSON.parse(buffer.news()).events.map(({ text }) => text)).toEqual(['13', '25', undefined, '4']);
});

test.each([
  { events: 10, characters: 10_000 },
  { events: 1000, characters: 330 },
])('past the limit %j, pages start anew from the newest half', (limits) => {
  const buffer = new EventBuffer(limits);
  const news = Array.from({ length: 11 }, (_, index) => {
    buffer.add({ type: 'role.started', at: 100 + index });
    return JSON.parse(buffer.news());
  });
  expect(news[9]).toEqual({ events: [{ type: 'role.started', at: 109 }] });
  expect(news[10]).toMatchObject({ dropped: 6, events: [106, 107, 108, 109, 110].map((at) => ({ at })) });
});
