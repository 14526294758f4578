import { agent, createSystem, fanOut, RolechartError, sequence } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { expectSameAfterAnyKill, strictModel } from '../roles/agent/support.ts';
import { actor, contents, deferred, echo, failureOf, never, settle, testSystem } from '../support.ts';

const failing = (name) => actor(name, () => Promise.reject(new RolechartError('no_luck', 'No luck.')));

describe('sequence', () => {
  test('each role gets the reply of the one before it', async () => {
    const a = echo('A');
    const defined = sequence({ roles: [a, echo('B'), a] });
    const { last, messages } = await testSystem().start(defined, 'go').result;
    expect(contents(messages)).toEqual(['A: go', 'B: A: go', 'A: B: A: go']);
    expect(last).toEqual(messages[2]);
    expect(defined.roles.map(({ name }) => name)).toEqual(['A', 'B']);
  });

  test('an agent sees whose reply it gets, also when it follows itself', async () => {
    const model = scripted(['one', 'two', 'three']);
    const b = agent({ name: 'B' });
    await testSystem({ model }).start(sequence({ roles: [agent({ name: 'A' }), b, b] }), 'go').result;
    expect(model.requests.slice(1).map(({ messages }) => messages.at(-1))).toEqual([
      { role: 'user', content: '<speaker name="A">\none\n</speaker>' },
      { role: 'user', content: '<speaker name="B">\ntwo\n</speaker>' },
    ]);
  });

  test('a failure ends it, and later roles are not asked', async () => {
    const system = testSystem();
    const error = await failureOf(system.start(sequence({ roles: [echo('A'), failing('B'), echo('C')] }), 'go').result);
    expect([error.code, contents(error.messages)]).toEqual(['no_luck', ['A: go']]);
    expect(system.eventsOf('turn.started').map(({ role }) => role)).toEqual(['A', 'B']);
  });
});

describe('fanOut', () => {
  test('results are in the order of the roles, and no more than the limit run at a time', async () => {
    const gates = [deferred(), deferred(), deferred()];
    const started = [];
    const roles = gates.map((gate, at) => actor(`R${at}`, () => started.push(at) && gate));
    const run = testSystem().start(fanOut({ roles, concurrency: 2 }), 'go');
    await settle();
    expect(started).toEqual([0, 1]);
    for (const at of [1, 2, 0]) {
      gates[at].resolve(`reply ${at}`);
      await settle();
    }
    expect(await run.result).toMatchObject(
      [0, 1, 2].map((at) => ({ role: `R${at}`, reply: { content: `reply ${at}` } })),
    );
  });

  test('by default the first failure cancels the others, starts no more and rejects', async () => {
    let signal = null;
    const slow = actor('Slow', (scope) => {
      signal = scope.signal;
      return never();
    });
    const system = testSystem();
    const run = system.start(fanOut({ roles: [slow, failing('Bad'), echo('Late')], concurrency: 2 }), 'go');
    expect(await failureOf(run.result)).toMatchObject({ code: 'no_luck', message: 'Bad failed: No luck.' });
    expect(signal.aborted).toBe(true);
    expect(system.eventsOf('turn.started').map(({ role }) => role)).toEqual(['Slow', 'Bad']);
  });

  test("with 'continue' a failure or a crash takes that role's place, unless all fail", async () => {
    const crashing = actor('Crash', () => null.x);
    const start = (...roles) => testSystem().start(fanOut({ roles, onFailure: 'continue' }), 'go').result;
    expect(await start(failing('Bad'), crashing, echo('A'))).toMatchObject([
      { role: 'Bad', error: { code: 'no_luck', message: 'No luck.' } },
      { role: 'Crash', error: { code: 'crash' } },
      { role: 'A', reply: { content: 'A: go' } },
    ]);
    expect(await failureOf(start(failing('Bad'), failing('Worse')))).toMatchObject({ code: 'no_luck' });
  });

  test('a role that is listed again answers afresh, past the default budget of turns too', async () => {
    const model = scripted(({ messages }) => ({ heard: messages.length }));
    const roles = Array(250).fill(agent({ name: 'Voter' }));
    const results = await testSystem({ model }).start(fanOut({ roles, output: z.object({ heard: z.int() }) }), 'go')
      .result;
    expect(results.map(({ reply }) => reply.data.heard)).toEqual(Array(250).fill(1));
  });

  test('bad options are refused', () => {
    expect(() => fanOut({ roles: [] })).toThrow(/`roles`/);
    expect(() => sequence({ roles: ['A'] })).toThrow(/Expected a role/);
    expect(() => sequence({ roles: [echo('A'), echo('A')] })).toThrow(/two roles named A/);
    expect(() => fanOut({ roles: [echo('A')], concurrency: 0 })).toThrow(/`concurrency`/);
    expect(() => fanOut({ roles: [echo('A')], onFailure: 'skip' })).toThrow(/`onFailure`/);
  });
});

test.each([
  ['sequence', (roles) => sequence({ roles }), ({ messages }) => contents(messages)],
  [
    'fanOut',
    (roles) => fanOut({ roles: [failing('Bad'), ...roles], concurrency: 2, onFailure: 'continue' }),
    (results) => results.map(({ reply, error }) => reply?.content ?? error.code),
  ],
])('a %s that is killed after any commit ends as an unbroken one', async (_, define, summary) => {
  const play = async (store) => {
    const model = strictModel(({ label, messages }) => `${label.role} ${messages.at(-1).content.length}`);
    await using system = createSystem({ store, model });
    const roles = ['A', 'B', 'C'].map((name) => agent({ name }));
    return { output: summary(await system.start(define(roles), 'go', { id: 'run' }).result), prompts: model.prompts };
  };
  await expectSameAfterAnyKill(play);
});
