import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createWebSocketReceiver } from '@statelyai/inspect';
import { execa } from 'execa';
import { fanOut, ModelError, role, team } from 'rolechart';
import { startInspector } from 'rolechart/inspect';
import { softwareTeam } from 'rolechart/software';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { createMachine } from 'xstate';
import { Backlog } from '../../src/inspect/stately/backlog.ts';
import { chartConfig } from '../../src/runtime/xstate/describe.ts';
import { actor, echo, testSystem } from '../support.ts';
import { asking, connect, critic, eventually, forecast, forecaster, opened, socketUrl, writer } from './support.ts';

const newsroom = team({ name: 'newsroom', roles: [writer, critic] });

/** All the frames that a viewer gets of this work. */
async function framesOf(work, options = {}) {
  const inspector = await opened(startInspector());
  const { frames, closed } = await connect(inspector);
  const system = testSystem({ inspect: inspector.inspect, ...options });
  await work(system);
  await system.stop();
  await inspector.close();
  await closed;
  return frames;
}

const runNewsroom = (system) => system.start(newsroom, 'a private topic', { id: 'r1' }).result;

const actorsIn = (frames) => new Map(frames.filter(({ name }) => name).map((frame) => [frame.sessionId, frame]));

function messagesIn(frames) {
  const actors = actorsIn(frames);
  return frames
    .filter(({ type, event }) => type === '@xstate.event' && event.message)
    .map(
      ({ sourceId, sessionId, event }) => `${actors.get(sourceId)?.name} ${event.type} ${actors.get(sessionId).name}`,
    );
}

test('the whole tree shows: the supervisor, the run, its chart, its roles and their actions', async () => {
  const actors = actorsIn(await framesOf(runNewsroom));
  const pathOf = ({ name, parentId }) => (parentId ? [...pathOf(actors.get(parentId)), name] : [name]);
  const paths = [...actors.values()].map((frame) =>
    pathOf(frame)
      .filter((name) => name !== 'children')
      .join(' '),
  );
  expect(paths).toEqual(
    expect.arrayContaining([
      'system',
      'system /newsroom/r1',
      'system /newsroom/r1 /newsroom',
      'system /newsroom/r1 Writer Act',
      'system /newsroom/r1 Critic Act',
    ]),
  );
});

test('a message is an event from one actor to another, each announced before it', async () => {
  const frames = await framesOf(runNewsroom);
  expect(messagesIn(frames).sort()).toEqual([
    '/newsroom HEARD Critic',
    '/newsroom TURN Writer',
    'Critic HEARD Writer',
    'Writer TURN Critic',
  ]);
  const known = new Set([undefined]);
  for (const { type, sessionId, sourceId, parentId } of frames) {
    if (type === '@xstate.actor') known.add(sessionId);
    expect([sessionId, sourceId, parentId].filter((id) => !known.has(id))).toEqual([]);
  }
});

test('an ask goes from the asker, and its reply back', async () => {
  const boss = actor('Boss', (scope) => scope.ask(echo('Clerk'), 'x'));
  const frames = await framesOf((system) => system.start(asking(boss), 'go').result);
  expect(messagesIn(frames)).toEqual(['/desk TURN Boss', 'Boss TURN Clerk', 'Clerk REPLY Boss', 'Boss REPLY /desk']);
});

test('a role that a workflow spawns is asked by that workflow', async () => {
  const frames = await framesOf((system) => system.start(fanOut({ roles: [echo('Ann')] }), 'go').result);
  expect(messagesIn(frames).join()).toMatch(/^\/fanOut TURN (\S+Ann#0),\1 REPLY \/fanOut$/);
});

test("every frame is a value of the package's own StatelyInspectionEvent", async () => {
  const frames = await framesOf(runNewsroom);
  const folder = await mkdtemp(join(tmpdir(), 'rolechart-frames-'));
  onTestFinished(() => rm(folder, { recursive: true }));
  const types = fileURLToPath(import.meta.resolve('@statelyai/inspect'));
  const check = (name, values) => `const ${name} = ${JSON.stringify(values)} as const;
    export const ${name}Fit: readonly Sent<StatelyInspectionEvent>[] = ${name};`;
  await writeFile(
    join(folder, 'frames.mts'),
    `import type { StatelyInspectionEvent } from ${JSON.stringify(types)};
    // JSON leaves out what is undefined.
    type Sent<T> = T extends object
      ? { [K in keyof T as undefined extends T[K] ? never : K]: Sent<T[K]> } &
        { [K in keyof T as undefined extends T[K] ? K : never]?: T[K] }
      : T;
    ${check('frames', frames)}
    ${check('broken', [{ ...frames[0], id: null }]).replace('export', '// @ts-expect-error\nexport')}`,
  );
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext'];
  const { stdout, exitCode } = await execa('tsc', [...flags, join(folder, 'frames.mts')], {
    preferLocal: true,
    reject: false,
  });
  expect([stdout, exitCode]).toEqual(['', 0]);
  expect(new Set(frames.map(({ type }) => type)).size).toBe(3);
});

test("a late viewer gets what an early one did, here through the package's own receiver", async () => {
  const inspector = await opened(startInspector());
  const early = await connect(inspector);
  const system = testSystem({ inspect: inspector.inspect });
  const alice = system.spawn(echo('Alice'));
  for (let turn = 0; turn < 60; turn++) await alice.ask('x');
  await system.stop();
  await eventually(() => expect(early.frames.at(-1).snapshot?.value).toBe('stopped'));
  const late = [];
  createWebSocketReceiver({ server: socketUrl(inspector) }).subscribe((frame) => late.push(frame));
  await eventually(() => expect(late).toEqual(early.frames));
  expect(late.length).toBeGreaterThan(400);
});

test('past its limit the backlog drops old events and ended actors, and keeps each living one with its state', () => {
  const backlog = new Backlog(10);
  const announce = (sessionId, parentId) =>
    backlog.add({ type: '@xstate.actor', sessionId, parentId, snapshot: { status: 'active' } });
  const show = (sessionId, status, value) =>
    backlog.add({ type: '@xstate.snapshot', sessionId, snapshot: { status, value } });
  announce('root');
  announce('quiet', 'root');
  show('quiet', 'active', 'idle');
  show('quiet', 'active', 'waiting');
  for (let turn = 0; turn < 500; turn++) {
    announce(`task${turn}`, 'root');
    show(`task${turn}`, 'done');
    backlog.add({ type: '@xstate.event', sessionId: 'root', sourceId: `task${turn}` });
    const announced = backlog.frames.filter(({ type }) => type === '@xstate.actor').map(({ sessionId }) => sessionId);
    const named = backlog.frames.map(({ sessionId, sourceId }) => sourceId ?? sessionId);
    expect(announced).toEqual(expect.arrayContaining(['root', 'quiet', ...named]));
    expect(backlog.frames.length).toBeLessThan(40);
  }
  expect(backlog.frames.slice(1, 3)).toMatchObject([{ parentId: 'root' }, { snapshot: { value: 'waiting' } }]);
});

test('a deeply nested chart arrives whole, and makes a machine', async () => {
  const engineer = softwareTeam().roles.find(({ name }) => name === 'Engineer');
  const frames = await framesOf((system) => system.spawn(engineer));
  const config = JSON.parse(frames.find(({ name }) => name === 'Engineer').definition);
  expect(config).toEqual(chartConfig(engineer.machine));
  expect([...createMachine(config).idMap.keys()].sort()).toEqual([...engineer.machine.idMap.keys()].sort());
});

test.each([false, true])('with inspectText %s, no key, secret or error text is sent', async (text) => {
  const model = Object.assign(scripted([...forecast, new ModelError('auth', 'The key sk-secret is wrong.')]), {
    apiKey: 'sk-secret',
  });
  const keeper = role({
    name: 'Keeper',
    actions: {},
    machine: createMachine({
      context: { token: 'secret in a context' },
      meta: { note: 'secret in meta' },
      initial: 'idle',
      on: { ABORT: '.idle' },
      states: { idle: { tags: 'idle', entry: { type: 'note', params: 'secret in params' } } },
    }),
  });
  const frames = await framesOf(
    async (system) => {
      const context = { user: 'secret user' };
      const desk = asking(forecaster(({ city }, scope) => `${city} for ${scope.context.user}`));
      system.spawn(keeper);
      await system.start(desk, { content: 'private question', data: 'private data' }, { context }).result;
      await expect(system.start(desk, 'private question', { context }).result).rejects.toThrow('sk-secret');
    },
    { model, inspectText: text },
  );
  const sent = JSON.stringify(frames);
  expect(sent).not.toContain('secret');
  expect(sent).toContain('"code":"auth"');
  expect(sent.includes('private')).toBe(text);
  expect(sent.includes('private answer')).toBe(text);
});

test.each([false, true])(
  "with inspectText %s, a chart's context is sent as bounded JSON, or not at all",
  async (text) => {
    const loop = { name: 'loop' };
    loop.self = loop;
    const context = {
      many: Array.from({ length: 10_000 }, (_, index) => index),
      count: 3n,
      loop,
      long: 'x'.repeat(2005),
      model: Object.assign(scripted([]), { name: 'small', key: 'sk-secret' }),
      client: new (class Client {
        key = 'sk-secret';
      })(),
      apiKey: 'sk-secret',
      error: new Error('sk-secret'),
    };
    const machineOf = (context) =>
      createMachine({ context, initial: 'idle', on: { ABORT: '.idle' }, states: { idle: { tags: 'idle' } } });
    const { many, ...rest } = context;
    const frames = await framesOf(
      (system) => {
        const small = { ...rest, seen: new Set(['a']), byId: new Map([[1, { ok: true }]]) };
        system.spawn(role({ name: 'Small', actions: {}, machine: machineOf(small) }));
        system.spawn(role({ name: 'Large', actions: {}, machine: machineOf({ many, after: 1 }) }));
      },
      { inspectText: text },
    );
    const contextOf = (name) => {
      const { sessionId } = frames.find((frame) => frame.name === name);
      return frames.find((frame) => frame.sessionId === sessionId && frame.type === '@xstate.snapshot').snapshot
        .context;
    };
    if (!text) return expect([contextOf('Small'), contextOf('Large')]).toEqual([{}, {}]);
    expect(contextOf('Small')).toEqual({
      count: '3',
      loop: { name: 'loop', self: '[cycle]' },
      long: `${'x'.repeat(2000)}… [5 more characters]`,
      model: '[model small]',
      client: '[Client]',
      apiKey: '[hidden]',
      error: '[Error]',
      seen: ['a'],
      byId: { 1: { ok: true } },
    });
    expect(contextOf('Large')).toEqual({ many: [...many.slice(0, 498), '[9502 more]'], after: 1 });
  },
);

test('an inspector that throws harms no run', async () => {
  const system = testSystem({
    inspect() {
      throw new Error('Broken.');
    },
  });
  expect((await runNewsroom(system)).last.from).toBe('Critic');
  expect(system.eventsOf('warning')[0].text).toBe('The inspector failed.');
});

test('an inspector page that is no web address is refused', async () => {
  await expect(startInspector({ url: 'stately' })).rejects.toThrow('must be a web address, not "stately"');
});
