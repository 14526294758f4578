import { agent, createSystem, debate, fanOut, role, sequence, team, tool, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { NEVER } from 'rxjs';
import { expect, test } from 'vitest';
import { createMachine } from 'xstate';
import { actor, echo, failureOf, never, settle, testSystem } from '../support.ts';

const run = () => 'Done.';
const roles = [echo('A', { on: ['Request'] })];
const spawned = () => testSystem().spawn(roles[0]);
const refusalOf = (misuse) => failureOf((async () => misuse())());

test.each([
  ['budgets', () => createSystem({ budgets: {} })],
  ['outputType', () => agent({ name: 'A', outputType: {} })],
  ['onTool', () => agent({ name: 'A', hooks: [{}, { onTool: run }] })],
  ['preReply', () => createSystem({ hooks: { preReply: run } })],
  ['requiresApproval', () => tool({ name: 't', run, requiresApproval: true })],
  ['goal', () => role({ name: 'R', goal: '', actions: { Act: { run } } })],
  ['watch', () => role({ name: 'R', actions: { Act: { run, watch: [] } } })],
  ['watch', () => role({ name: 'R', machine: createMachine({}), watch: [] })],
  ['rounds', () => debate({ debaters: roles, moderator: echo('M'), rounds: 1 })],
  ['agents', () => sequence({ roles, agents: [] })],
  ['limit', () => fanOut({ roles, limit: 1 })],
  ['investment', () => team({ name: 't', roles, investment: 3 })],
  ['output', () => workflow({ name: 'w', machine: createMachine({}), output: {} })],
  ['members', () => testSystem().hub({ members: [] })],
  ['maxTurns', () => testSystem().start(team({ name: 't', roles }), 'Go', { maxTurns: 1 })],
  ['schema', () => spawned().ask('Hi', { schema: {} })],
  ['schema', () => testSystem().open(roles[0], 'c').tell('Hi', { schema: {} })],
  ['limit', (system = testSystem()) => system.subscribe(system.spawn(roles[0]), NEVER, run, { limit: 1 })],
])('the unknown option %s is refused by name (%#)', async (key, misuse) => {
  const message = expect.stringContaining(`does not take \`${key}\`. It takes: `);
  expect(await refusalOf(misuse)).toMatchObject({ code: 'invalid_argument', message });
});

test.each([
  [/`model` that is not one/, () => createSystem({ model: 'gpt-5' })],
  [/`store` that is not one/, () => createSystem({ store: 'runs.db' })],
  [/hooks needs an object/, () => createSystem({ hooks: run })],
  [/`turn` hook is not a function/, () => agent({ name: 'A', hooks: { turn: 'log' } })],
  [/`on` goes on each/, () => role({ name: 'R', on: ['Request'], actions: { Act: { run } } })],
  [/cannot be a generator/, () => tool({ name: 't', async *run() {} })],
  [/hub needs an object/, () => testSystem().hub([spawned()])],
  [/`hubs` must be a list/, () => spawned().ask('Hi', { hubs: 'den' })],
])('a value of the wrong kind is refused: %s', async (problem, misuse) => {
  expect(await refusalOf(misuse)).toMatchObject({ code: 'invalid_argument', message: expect.stringMatching(problem) });
});

test('a controller in place of its signal is refused before the turn is queued', async () => {
  const handle = spawned();
  await expect(handle.ask('Hi', { signal: new AbortController() })).rejects.toThrow('must be an AbortSignal');
  expect(await handle.memory()).toEqual([]);
});

test('a tool can be spread into another', () => {
  expect(tool({ ...tool({ name: 'old', run }), name: 'new' }).spec.name).toBe('new');
});

test('a model hook that returns no reply is named as the fault', async () => {
  const system = testSystem({
    model: scripted(['Hi.']),
    hooks: { model: async (request, next) => void (await next(request)) },
  });
  await expect(system.spawn(agent({ name: 'A' })).ask('Hi')).rejects.toThrow('a model hook must return a reply');
});

test('an async observe hook or onInterrupt that rejects is a warning, and does not end the process', async () => {
  const rejecting = () => Promise.reject(new Error('Late.'));
  const system = testSystem();
  const handle = system.spawn(actor('A', never, { hooks: { observe: rejecting }, onInterrupt: rejecting }));
  await handle.observe('Psst');
  await handle.tell('Go');
  await handle.interrupt();
  await settle();
  expect(system.eventsOf('warning').map(({ error }) => error.message)).toEqual([
    'An observe hook cannot be async.',
    'onInterrupt cannot be async.',
  ]);
});
