import { pino } from 'pino';
import { RolechartError, team } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { describe, expect, test, vi } from 'vitest';
import { actor, contents, echo, never, settle, testSystem } from '../support.ts';

const talker = (options) => actor('Alice', ({ model, message }) => model.text(message.content), options);

test('pino logs each event with its run, role and reply id, and without what was said', async () => {
  const lines = [];
  const logger = pino({ level: 'trace' }, { write: (line) => lines.push(JSON.parse(line)) });
  const system = testSystem({ logger, model: scripted(['private answer']) });
  const run = system.start(team({ name: 'solo', roles: [talker({ on: ['Request'] })] }), 'private question');
  const { last } = await run.result;
  expect(lines.map(({ msg }) => msg)).toEqual(system.events.map(({ type }) => type));
  expect(lines.find(({ msg }) => msg === 'model.ended')).toMatchObject({
    level: 30,
    runId: run.id,
    role: 'Alice',
    replyId: last.replyId,
  });
  expect(JSON.stringify(lines)).not.toContain('private');
});

test('the clock and the ids come from outside', async () => {
  let count = 0;
  const system = testSystem({ ids: () => `id${++count}`, clock: { now: () => 42, setTimeout, clearTimeout } });
  expect(await system.spawn(echo('Alice')).ask('x')).toMatchObject({ id: 'id3', replyId: 'id2' });
  expect(new Set(system.events.map(({ at }) => at))).toEqual(new Set([42]));
});

describe('hooks', () => {
  test("go from the system's, in the order given, to the role's, and back", async () => {
    const log = [];
    const around = (name) => async (input, next) => {
      log.push(`${name} in`);
      const output = await next(input);
      log.push(`${name} out`);
      return output;
    };
    const hooks = (name) => ({ turn: around(`turn ${name}`), model: around(`model ${name}`) });
    const system = testSystem({ model: scripted(['ok']), hooks: [hooks('a'), hooks('b')] });
    await system.spawn(talker({ hooks: hooks('c') })).ask('x');
    const way = ['turn a', 'turn b', 'turn c', 'model a', 'model b', 'model c'];
    expect(log).toEqual([...way.map((name) => `${name} in`), ...way.toReversed().map((name) => `${name} out`)]);
  });

  test('around a turn change the message before it is remembered, and the reply before it is published', async () => {
    const turn = async ({ content }, next, { context }) =>
      `${(await next(content.replace(/\d+/, '#'))).content} for ${context}`;
    const alice = testSystem().spawn(echo('Alice', { hooks: { turn } }));
    await alice.ask('card 4111', { context: 'u1' });
    expect(contents(await alice.memory())).toEqual(['card #', 'Alice: card # for u1']);
  });

  test('around a turn refuse it by answering or by throwing', async () => {
    const run = vi.fn();
    const turn = ({ content }) =>
      content === 'soft' ? 'Not today.' : Promise.reject(new RolechartError('refused', 'No.'));
    const system = testSystem({ hooks: { turn } });
    const alice = system.spawn(actor('Alice', run));
    expect((await alice.ask('soft')).content).toBe('Not today.');
    await expect(alice.ask('hard')).rejects.toMatchObject({ code: 'refused' });
    expect([run.mock.calls, system.eventsOf('role.crashed')]).toEqual([[], []]);
  });

  test('that hang do not hold up an interrupt, or the next turn', async () => {
    const signals = [];
    const turn = (message, next, { signal }) => (signals.push(signal) === 1 ? never() : next(message));
    const alice = testSystem().spawn(echo('Alice', { hooks: { turn } }));
    const asks = Promise.all([alice.ask('a'), alice.ask('b')]);
    await settle();
    await alice.interrupt();
    expect(await asks).toMatchObject([{ interrupted: true }, { content: 'Alice: b' }]);
    expect(signals[0].aborted).toBe(true);
  });

  test('around a model call are charged only for what reaches the model', async () => {
    const cached = { text: 'cached', toolCalls: [], finish: 'stop' };
    const model = (request, next) =>
      request.messages[0].content === 'known' ? cached : next({ ...request, temperature: 0 });
    const scriptedModel = scripted([{ text: 'fresh', usage: { inputTokens: 5, outputTokens: 2 } }]);
    const alice = testSystem({ model: scriptedModel, hooks: { model } }).spawn(talker());
    expect(contents([await alice.ask('known'), await alice.ask('new')])).toEqual(['cached', 'fresh']);
    expect(scriptedModel.requests).toMatchObject([{ temperature: 0 }]);
    expect(await alice.usage()).toMatchObject({ inputTokens: 5, outputTokens: 2 });
  });

  test('on an observed message change or refuse it for that role alone', async () => {
    const system = testSystem();
    const observe = ({ content }) => (content === 'spam' ? null : content.toUpperCase());
    const [alice, bob] = [
      system.spawn(echo('Alice', { on: ['Request'], hooks: { observe } })),
      system.spawn(echo('Bob')),
    ];
    const hub = system.hub({ participants: [alice, bob], autoBroadcast: false });
    for (const text of ['spam', 'news']) hub.broadcast(text);
    await settle();
    expect([contents(await alice.memory()), contents(await bob.memory())]).toEqual([
      ['NEWS', 'Alice: NEWS'],
      ['spam', 'news'],
    ]);
  });
});
