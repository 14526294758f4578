import fc from 'fast-check';
import { memoryStore } from 'rolechart';
import { createHandler } from 'rolechart/http';
import { expect, test } from 'vitest';
import { BACKLOG } from '../../src/http/follow.ts';
import { actor, contents, echo, settle, testSystem } from '../support.ts';
import { served, shout, slowTalker } from './served.ts';

const CHAT = '/roles/Slow/conversations/c';

const piecesIn = (events) =>
  events.filter(({ type }) => type === 'model.text').map(({ offset, text }) => [offset, text]);
const cursorsIn = (events) => events.flatMap(({ cursor }) => cursor ?? []);

test('a page that reloads in mid-reply gets the text so far, and the turn goes on meanwhile', async () => {
  const { role, begun, gate } = slowTalker();
  const api = await served({ serve: [role] });
  const first = await api.events(`${CHAT}/events`);
  expect(first.response.headers.get('content-type')).toBe('text/event-stream');
  await api.post(`${CHAT}/messages`, { content: 'count' });
  await Promise.all([begun, first.until('model.text')]);
  await first.leave();

  const { messages, cursor } = (await api.get(CHAT)).body;
  const second = await api.events(`${CHAT}/events?after=${cursor}`);
  expect(piecesIn(await second.until('model.text'))).toEqual([[0, 'one two ']]);
  gate.resolve();
  const rest = await second.until('turn.ended');
  expect(piecesIn(rest)).toEqual([[8, 'three']]);
  expect(contents([...messages, rest.at(-1).reply])).toEqual(['count', 'one two three']);
});

test('wherever a stream breaks, Last-Event-ID gives each event once', async () => {
  const api = await served({ serve: [echo('Slow')] });
  const types = ['turn.queued', 'turn.started', 'action.started', 'state', 'turn.ended'];
  let chats = 0;
  const property = fc.asyncProperty(
    fc.array(fc.constantFrom(...types), { minLength: 1, maxLength: 4 }),
    async (breaks) => {
      const chat = `${CHAT}${++chats}`;
      const seen = [];
      let lastId = '0';
      for (const type of breaks) {
        const stream = await api.events(`${chat}/events?after=0`, { 'last-event-id': lastId });
        await api.post(`${chat}/messages`, { content: type });
        seen.push(...(await stream.until(type)));
        lastId = stream.lastId;
        await stream.leave();
      }
      const whole = await api.events(`${chat}/events`);
      const all = [];
      while (whole.lastId === undefined || Number(whole.lastId) < Number(lastId))
        all.push(...(await whole.until(breaks.at(-1))));
      expect(seen).toEqual(all);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 15 });
});

test("a run's stream ends with the run, and then a browser is told not to come back", async () => {
  const api = await served({ serve: [shout] });
  const path = `/runs/${(await api.post('/workflows/shout/runs', { input: 'a\n\nid: 999\ndata: x' })).body.id}/events`;
  const stream = await api.events(path);
  expect((await stream.until()).at(-1)).toMatchObject({ type: 'run.ended', output: 'A\n\nID: 999\nDATA: X' });
  expect((await api.get(path, { 'last-event-id': stream.lastId })).status).toBe(204);
  for (const id of ['999', '-1', 'x']) {
    expect((await api.get(path, { 'last-event-id': id })).body.fields).toMatchObject([{ path: 'Last-Event-ID' }]);
  }
});

test('a reader that has stalled holds up nobody, is let go of, and later misses nothing', async () => {
  const store = memoryStore();
  let watchers = 0;
  const watch = (id, what, listener) => {
    const unwatch = store.watch(id, what, listener);
    if (what !== 'entries') return unwatch;
    watchers++;
    return () => void [watchers--, unwatch()];
  };
  const system = testSystem({ store: { ...store, watch } });
  const noisy = actor('Slow', async ({ progress }) => {
    for (let round = 0; round < 10; round++) {
      for (let count = 0; count < BACKLOG / 2; count++) progress('working');
      await settle();
    }
    return 'done';
  });
  const handler = createHandler({ system, serve: [noisy] });
  const reader = (await handler(new Request(`http://localhost${CHAT}/events`))).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  await reader.read();
  await expect.poll(() => watchers).toBe(1);

  const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"content":"go"}' };
  expect(await (await handler(new Request(`http://localhost${CHAT}/messages?wait=1`, request))).json()).toMatchObject({
    status: 'replied',
  });
  expect(watchers).toBe(0);

  let text = '';
  while (!text.includes('turn.ended')) text += (await reader.read()).value;
  const events = [...text.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json));
  expect(cursorsIn(events)).toEqual(cursorsIn(system.events));
  expect(events.length).toBeGreaterThan(5 * BACKLOG);
  await reader.cancel();
  await expect.poll(() => watchers).toBe(0);
});

test('a stream follows a conversation that another process drives', async () => {
  const role = echo('Slow');
  const here = await served({ serve: [role] });
  const there = await served({ serve: [role], store: here.store });
  const stream = await here.events(`${CHAT}/events`);
  await there.post(`${CHAT}/messages`, { content: 'x' });
  expect((await stream.until('turn.ended')).at(-1).reply.content).toBe('Slow: x');
});

test('closing lets a turn finish, and then ends its stream', async () => {
  const { role, begun, gate } = slowTalker();
  const api = await served({ serve: [role] });
  const stream = await api.events(`${CHAT}/events`);
  const asked = api.post(`${CHAT}/messages?wait=true`, { content: 'count' });
  await begun;
  const closed = api.server.close();
  await settle();
  gate.resolve();
  expect((await asked).body.status).toBe('replied');
  expect((await stream.until()).at(-1).type).toBe('turn.ended');
  await closed;
});
