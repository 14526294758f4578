import { RolechartError, role } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { lastValueFrom, takeWhile, toArray } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { actor, contents, echo, never, settle, testSystem } from '../support.ts';

describe('a role that lists its actions', () => {
  const actions = {
    Draft: { on: ['Request', 'Critique'], run: () => 'draft' },
    Polish: { on: ['Critique', 'Praise'], run: () => ({ content: 'polished', data: { stars: 5 } }) },
  };

  test('runs the first action that is on the cause, in a state of its name', async () => {
    const system = testSystem();
    const writer = system.spawn(role({ name: 'Dr. Writer', actions }));
    expect(await writer.ask({ content: 'x', cause: 'Critique' })).toMatchObject({ from: 'Dr. Writer', cause: 'Draft' });
    expect(await writer.ask({ content: 'x', cause: 'Praise' })).toMatchObject({ cause: 'Polish', data: { stars: 5 } });
    expect(system.eventsOf('state').map(({ state }) => state.acting ?? state)).toEqual([
      'idle',
      'Draft',
      'idle',
      'Polish',
      'idle',
    ]);
  });

  test('runs its default for any other cause, and without one fails', async () => {
    const system = testSystem();
    const odd = { content: 'x', cause: 'Odd' };
    await expect(system.spawn(role({ name: 'Writer', actions })).ask(odd)).rejects.toMatchObject({
      code: 'unhandled',
      message: expect.stringContaining('Writer has no action for the cause "Odd"'),
    });
    const withDefault = role({ name: 'Writer', actions: { ...actions, Shrug: { default: true, run: () => 'eh' } } });
    expect((await system.spawn(withDefault).ask(odd)).content).toBe('eh');
    expect(system.eventsOf('role.crashed')).toEqual([]);
  });

  test('publishes nothing for an action that returns nothing', async () => {
    const system = testSystem();
    const [quiet, bob] = [system.spawn(actor('Quiet', () => {})), system.spawn(echo('Bob'))];
    system.hub({ participants: [quiet, bob] });
    expect((await quiet.ask('x')).content).toBe('');
    expect([contents(await quiet.memory()), await bob.memory()]).toEqual([['x'], []]);
  });

  test('crashes on a result that is no reply', async () => {
    await expect(
      testSystem()
        .spawn(actor('Alice', () => 42))
        .ask('x'),
    ).rejects.toThrow('Alice crashed: a reply is a string');
  });

  test('uses its own model before the system’s, and labels the call', async () => {
    const model = scripted(['own']);
    const run = (scope) => scope.model.text('x', { label: { file: 'a.ts' } });
    expect(
      (
        await testSystem({ model: scripted([]) })
          .spawn(actor('Alice', run, { model }))
          .ask('x')
      ).content,
    ).toBe('own');
    expect(model.requests[0].label).toEqual({ role: 'Alice', action: 'Act', file: 'a.ts' });
    await expect(testSystem().spawn(actor('Alice', run)).ask('x')).rejects.toMatchObject({ code: 'no_model' });
  });

  test('a promise of its scope that it has not awaited when it is interrupted harms nobody', async () => {
    const alice = testSystem({ model: scripted(never) }).spawn(
      actor('Alice', async ({ model, step, wait, ask }) => {
        const pending = [
          model.text('a'),
          model.object(z.string(), 'b'),
          step('c', never),
          wait('d'),
          ask(actor('Bob', never), 'e'),
        ];
        for (const promise of pending) await promise;
      }),
    );
    const asked = alice.ask('x');
    await settle();
    await alice.interrupt();
    await settle();
    expect([(await asked).interrupted, await alice.waiting()]).toEqual([true, []]);
  });

  test.each([
    [{ name: '', actions }, 'needs a name'],
    [{ name: 'a/b', actions }, 'needs a name'],
    [{ name: 'A', actions: {} }, 'needs `actions`'],
    [{ name: 'A', actions: { 'a.b': { run: never } } }, 'named "a.b"'],
    [{ name: 'A', actions: { B: never } }, '`run` function in its action B'],
    [{ name: 'A', actions: { B: { on: 'Request', run: never } } }, 'not a list of causes'],
    [{ name: 'A', actions: { B: { default: true, run: never }, C: { default: true, run: never } } }, 'B, C'],
    [{ name: 'A', actions, model: 'gpt-5' }, '`model`'],
    [{ name: 'A', actions, mailbox: { limit: -1 } }, 'mailbox.limit'],
  ])('is refused with the cause when it is wrongly defined (%#)', (options, cause) => {
    expect(() => role(options)).toThrow(cause);
  });
});

describe('a message', () => {
  test('is frozen JSON, apart from what the caller goes on to change', async () => {
    const alice = testSystem().spawn(echo('Alice'));
    const data = { list: [1], gone: undefined };
    await alice.observe({ content: 'x', data });
    data.list.push(2);
    const [message] = await alice.memory();
    expect(message).toStrictEqual({
      id: expect.any(String),
      from: 'user',
      cause: 'Request',
      content: 'x',
      data: { list: [1] },
    });
    expect([message, message.data, message.data.list].every(Object.isFrozen)).toBe(true);
  });

  const cycle = {};
  cycle.self = cycle;
  test.each([
    [undefined, '`content` is a string'],
    [{ content: 5 }, '`content` is a string'],
    [{ content: 'x', to: [3] }, '`to`'],
    [{ content: 'x', data: { a: [new Map()] } }, 'an instance of Map at "a.0"'],
    [{ content: 'x', data: Number.NaN }, 'NaN'],
    [{ content: 'x', data: cycle }, 'a cycle'],
  ])('that is not one is refused (%#)', async (message, cause) => {
    await expect(testSystem().spawn(echo('Alice')).ask(message)).rejects.toThrow(cause);
  });
});

describe('an asked-for output', () => {
  const output = z.object({ when: z.iso.date().transform((text) => new Date(text)) });

  test.each([
    ['data', { content: 'Soon.', data: { when: '2027-01-01' } }],
    ['JSON in the text', 'Here:\n```json\n{"when": "2027-01-01",}\n```'],
  ])('is parsed from %s', async (_, result) => {
    const { data } = await testSystem()
      .spawn(actor('Alice', () => result))
      .ask('x', { output });
    expect(data).toEqual({ when: new Date('2027-01-01') });
  });

  test.each([['Soon.'], [{ content: '', data: { when: 'soon' } }], [undefined]])(
    'that %j lacks fails the turn, and is not remembered',
    async (result) => {
      const alice = testSystem().spawn(actor('Alice', () => result));
      await expect(alice.ask('x', { output })).rejects.toMatchObject({ code: 'invalid_output' });
      expect(await alice.memory()).toHaveLength(1);
    },
  );

  test.each(['spawn', 'open'])(
    'that an interrupt leaves out rejects the ask, unless onInterrupt gives it (%s)',
    async (meet) => {
      const onInterrupt = ({ reason }) => ({ content: 'Cut.', data: reason && { when: reason } });
      const alice = testSystem()[meet](actor('Alice', never, { onInterrupt }), 'talk');
      const interrupted = async (reason) => {
        const asked = alice.ask('x', { output }).catch((error) => error);
        await settle();
        await alice.interrupt(reason);
        return asked;
      };
      expect(await interrupted()).toMatchObject({ name: 'CancelledError', code: 'interrupted' });
      expect((await alice.memory()).at(-1)).toMatchObject({ content: 'Cut.', interrupted: true });
      expect(await interrupted('2027-01-01')).toMatchObject({
        interrupted: true,
        data: { when: new Date('2027-01-01') },
      });
    },
  );
});

test("a caller's context reaches actions and whom they ask, and no event, prompt or hub", async () => {
  const model = scripted(['ok']);
  const system = testSystem({ model });
  const seen = [];
  const aide = actor('Aide', ({ context }) => void seen.push(context));
  const alice = system.spawn(
    actor('Alice', ({ ask, model, message }) => ask(aide, 'x').then(() => model.text(message.content))),
  );
  const bob = system.spawn(actor('Bob', ({ context }) => void seen.push(context), { on: ['Act'] }));
  system.hub({ participants: [alice, bob] });
  await alice.ask('x', { context: { user: 'u-secret' } });
  await settle();
  expect(seen).toEqual([{ user: 'u-secret' }, undefined]);
  expect(JSON.stringify([system.events, model.requests, await bob.memory()])).not.toContain('u-secret');
});

test('two spawned roles never share the roles that they ask by definition', async () => {
  const system = testSystem();
  const diary = actor('Diary', ({ memory }) => String(memory.length));
  const front = actor('Front', ({ ask }) => ask(diary, 'x').then(({ content }) => content));
  const [first, second] = [system.spawn(front), system.spawn(front)];
  expect(contents([await first.ask('x'), await first.ask('x'), await second.ask('x')])).toEqual(['1', '3', '1']);
  await first.stop();
  expect(system.eventsOf('role.stopped').map(({ roleId }) => roleId)).toEqual(['Front/Diary', 'Front']);
});

describe.each([
  ['a spawned role', (system, definition) => system.spawn(definition)],
  ['a conversation', (system, definition) => system.open(definition, 'talk')],
])('the stream of %s', (_, meet) => {
  const talker = actor('Alice', ({ model }) => model.text('x'));

  test("has that turn's events alone, and ends with it", async () => {
    const alice = meet(testSystem({ model: scripted(['other', 'mine']) }), talker);
    await alice.tell('other');
    const events = await lastValueFrom(alice.stream('x').pipe(toArray()));
    expect(events.filter(({ type }) => type === 'model.text')).toMatchObject([{ text: 'mine' }]);
    expect(events.at(-1)).toMatchObject({ type: 'turn.ended', reply: { content: 'mine' } });
  });

  test("ends with the turn's error", async () => {
    const alice = meet(testSystem({ model: scripted([new RolechartError('failed', 'No.')]) }), talker);
    await expect(lastValueFrom(alice.stream('x'))).rejects.toThrow('No.');
  });

  test('can be read by `for await`, which gives the events before an error, and cancels when it is left', async () => {
    const replies = ['Hi.', new RolechartError('failed', 'No.')];
    const system = testSystem({ model: scripted(() => replies.shift() ?? never()) });
    const alice = meet(system, talker);
    const statuses = [];
    const read = async (until) => {
      for await (const { type, status } of alice.stream('x')) {
        if (type === 'turn.ended') statuses.push(status);
        if (type === until) break;
        await settle();
      }
    };
    await read();
    await expect(read()).rejects.toThrow('No.');
    await read('model.started');
    await settle();
    expect(statuses).toEqual(['replied', 'failed']);
    expect(system.eventsOf('turn.ended').at(-1).status).toBe('cancelled');
  });

  test('cancels the turn when it is left', async () => {
    const system = testSystem({ model: scripted(never) });
    await lastValueFrom(
      meet(system, talker)
        .stream('x')
        .pipe(takeWhile(({ type }) => type !== 'model.started')),
    );
    await settle();
    expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'cancelled' }]);
  });
});
