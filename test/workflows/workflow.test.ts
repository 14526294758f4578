import { ask, convene, ModelError, RunError, step, team, workflow } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { describe, expect, test, vi } from 'vitest';
import { assign, createActor, setup, toPromise } from 'xstate';
import { z } from 'zod';
import { actor, contents, echo, failureOf, manualClock, never, settle, testSystem } from '../support.ts';

const talker = (name, options) => actor(name, ({ model, message }) => model.text(message.content), options);

const review = workflow({
  name: 'review',
  input: z.object({ topic: z.string().trim() }),
  machine: setup({
    actors: { write: ask(talker('Writer')), judge: ask(talker('Critic'), { output: z.object({ ok: z.boolean() }) }) },
  }).createMachine({
    context: ({ input }) => ({ text: input.topic, rounds: 0 }),
    initial: 'writing',
    on: { DROP: '.dropped' },
    states: {
      writing: {
        invoke: {
          src: 'write',
          input: ({ context }) => context.text,
          onDone: {
            target: 'judging',
            actions: assign(({ context, event }) => ({ text: event.output.content, rounds: context.rounds + 1 })),
          },
        },
      },
      judging: {
        after: { 1000: 'dropped' },
        invoke: {
          src: 'judge',
          input: ({ context }) => context.text,
          onDone: [{ guard: ({ event }) => event.output.data.ok, target: 'done' }, { target: 'writing' }],
        },
      },
      done: { type: 'final' },
      dropped: { type: 'final', tags: 'failure' },
    },
    output: ({ context }) => context,
  }),
});

describe('a workflow', () => {
  test('asks roles, gets typed replies, and gives the output of its chart', async () => {
    const model = scripted(['one', { ok: false }, 'two', { ok: true }]);
    const system = testSystem({ model });
    const run = system.start(review, { topic: ' cats ' });
    expect(await run.result).toEqual({ text: 'two', rounds: 2 });
    expect(model.requests[0].messages).toEqual([{ role: 'user', content: 'cats' }]);
    expect((await run.usage()).byLabel).toMatchObject([
      { role: 'Writer', calls: 2 },
      { role: 'Critic', calls: 2 },
    ]);
    expect(system.events.at(-1)).toMatchObject({ type: 'run.ended', runId: run.id, status: 'done' });
    expect(system.eventsOf('role.stopped')).toHaveLength(2);
  });

  test('spawns its own roles for every run', async () => {
    const system = testSystem();
    const counting = team({
      name: 'count',
      roles: [actor('Counter', ({ memory }) => `${memory.length}`, { on: ['Request'] })],
    });
    const outputs = await Promise.all([1, 2, 3].map(() => system.start(counting, 'go').result));
    expect(outputs.map(({ last }) => last.content)).toEqual(['1', '1', '1']);
  });

  test('cancels the turn when it leaves the state that asked, and a final state tagged failure rejects', async () => {
    const clock = manualClock();
    const system = testSystem({ clock, model: scripted(({ label }) => (label.role === 'Writer' ? 'one' : never())) });
    const { result } = system.start(review, { topic: 'cats' });
    await clock.advance(1000);
    const error = await failureOf(result);
    expect(error).toBeInstanceOf(RunError);
    expect(error).toMatchObject({
      code: 'failed',
      message: 'The workflow review ended in the state "dropped".',
      messages: [{ content: 'one' }],
    });
    expect(system.eventsOf('turn.ended').at(-1)).toMatchObject({ role: 'Critic', status: 'cancelled' });
  });

  test('fails with the error of an ask that it does not handle', async () => {
    const { result } = testSystem({ model: scripted([new ModelError('quota', 'No credit.')]) }).start(review, {
      topic: 'x',
    });
    await expect(result).rejects.toMatchObject({ code: 'quota', cause: expect.any(ModelError) });
  });

  test('does not go on without typed data that an interrupt took away', async () => {
    const run = testSystem({ model: scripted(({ label }) => (label.role === 'Writer' ? 'one' : never())) }).start(
      review,
      { topic: 'x' },
    );
    await settle();
    await run.interrupt();
    await expect(run.result).rejects.toMatchObject({ code: 'interrupted' });
  });

  test('takes events until it has ended', async () => {
    const run = testSystem({ model: scripted(never) }).start(review, { topic: 'x' });
    await expect(run.send({ type: 'xstate.stop' })).rejects.toMatchObject({ code: 'invalid_argument' });
    await run.send({ type: 'DROP' });
    await expect(run.result).rejects.toThrow('"dropped"');
    await expect(run.send({ type: 'DROP' })).rejects.toMatchObject({ code: 'conflict' });
    await run.cancel();
  });

  test.each([
    ['cancel()', (run) => run.cancel()],
    ['its signal', (_, controller) => controller.abort()],
  ])('is cancelled by %s, which aborts its model calls', async (_, cancel) => {
    const [signals, controller] = [[], new AbortController()];
    const system = testSystem({ model: scripted((_, { signal }) => signals.push(signal) && never()) });
    const run = system.start(review, { topic: 'x' }, { signal: controller.signal });
    await settle();
    await cancel(run, controller);
    await expect(run.result).rejects.toMatchObject({ code: 'cancelled' });
    expect([signals[0].aborted, system.eventsOf('run.ended')[0].status]).toEqual([true, 'cancelled']);
  });

  test.each([
    [{ topic: 5 }, {}, 'invalid_input', 'topic'],
    [{ topic: 'x' }, { budget: { token: 5 } }, 'invalid_argument', 'token'],
    [{ topic: 'x' }, { budget: { turns: Number.NaN } }, 'invalid_argument', 'turns'],
    [{ topic: 'x' }, { id: '' }, 'invalid_argument', 'An id'],
    [{ topic: 'x' }, { signal: AbortSignal.abort() }, 'cancelled', 'cancelled'],
  ])('does not start with %j and %j', async (input, options, code, cause) => {
    const system = testSystem();
    await expect(system.start(review, input, options).result).rejects.toMatchObject({
      code,
      message: expect.stringContaining(cause),
    });
    expect(system.eventsOf('run.started')).toEqual([]);
  });

  test('whose own guard throws fails as a crash', async () => {
    const machine = setup({}).createMachine({ on: { GO: { guard: ({ context }) => context.missing.field } } });
    const run = testSystem().start(workflow({ name: 'broken', machine }), undefined);
    await run.send({ type: 'GO' });
    await expect(run.result).rejects.toMatchObject({
      code: 'crash',
      message: expect.stringContaining('The workflow broken crashed'),
    });
  });

  test('keeps a reply out of the hubs that its ask leaves out', async () => {
    const [judge, pro] = [actor('Judge', ({ memory }) => `heard ${contents(memory)}`), echo('Pro')];
    const asking = (src, onDone) => ({ invoke: { src, input: src, onDone } });
    const actors = { speak: ask(pro), whisper: ask(pro, { hubs: [] }), judge: ask(judge) };
    const machine = setup({ actors }).createMachine({
      initial: 'a',
      states: { a: asking('speak', 'b'), b: asking('whisper', 'c'), c: asking('judge', 'end'), end: { type: 'final' } },
    });
    const system = testSystem();
    await system.start(workflow({ name: 'court', machine, hubs: { floor: [pro, judge] } }), undefined).result;
    expect(system.eventsOf('turn.ended').at(-1).reply.content).toBe('heard Pro: speak,judge');
  });

  test("gives a step its input, the run's context and a scope", async () => {
    const run = vi.fn((input, { context, wait }) => wait(`${input} ${context}`));
    const machine = setup({ actors: { approve: step(run) } }).createMachine({
      initial: 'a',
      states: { a: { invoke: { src: 'approve', input: 'approve', onDone: 'end' } }, end: { type: 'final' } },
    });
    const started = testSystem().start(workflow({ name: 'gate', machine }), undefined, { context: 'u1' });
    await settle();
    const [wait] = await started.waiting();
    expect(wait.name).toBe('approve u1');
    await started.answer(wait.id, true);
    await started.result;
  });

  test('refuses two roles of one name, and its chart says so when it is run outside a system', async () => {
    const machine = setup({ actors: { a: ask(echo('Twin')), b: ask(echo('Twin')) } }).createMachine({
      invoke: { src: 'a' },
    });
    expect(() => workflow({ name: 'twins', machine })).toThrow('two roles named Twin');
    const bare = createActor(machine);
    const ended = toPromise(bare);
    bare.start();
    await expect(ended).rejects.toThrow('Run it with system.start()');
  });
});

describe('a team', () => {
  const writer = echo('Writer', { on: ['Request'] });

  test('ends when all are idle', async () => {
    const critic = actor('Critic', () => ({ content: 'fine', cause: 'Critique' }), { on: ['Act'] });
    const output = await testSystem().start(team({ name: 'pair', roles: [writer, critic] }), 'go').result;
    expect(output).toMatchObject({ reason: 'idle', last: { from: 'Critic', cause: 'Critique' } });
    expect(contents(output.messages)).toEqual(['go', 'Writer: go', 'fine']);
  });

  test('ends on finish, which cancels the turns that are left and wakes nobody', async () => {
    const system = testSystem();
    const woken = vi.fn(never);
    const roles = [
      actor('Slow', woken, { on: ['Request', 'Act'] }),
      actor('Closer', () => ({ content: 'enough', finish: true }), { on: ['Request'] }),
    ];
    expect(await system.start(team({ name: 'race', roles }), 'go').result).toMatchObject({
      reason: 'finished',
      last: { content: 'enough' },
    });
    expect(woken).toHaveBeenCalledTimes(1);
    expect(system.eventsOf('turn.ended')).toMatchObject([{ status: 'replied' }, { status: 'cancelled' }]);
  });

  test.each([[{ content: 'go', cause: 'Odd' }], [{ content: 'go', to: 'Nobody' }]])(
    'rejects %j, which wakes nobody',
    async (input) => {
      const { result } = testSystem().start(team({ name: 'solo', roles: [writer] }), input);
      await expect(result).rejects.toMatchObject({
        code: 'unhandled',
        message: expect.stringContaining('woke nobody'),
      });
    },
  );

  test('can be convened again and again by a chart, which gets the messages of each meeting', async () => {
    const keep = assign({ said: ({ context, event }) => [...context.said, contents(event.output.messages)] });
    const meeting = (input, target) => ({ invoke: { src: 'meet', input, onDone: { target, actions: keep } } });
    const machine = setup({ actors: { meet: convene('room') } }).createMachine({
      context: { said: [] },
      initial: 'a',
      states: { a: meeting('one', 'b'), b: meeting('two', 'end'), end: { type: 'final' } },
      output: ({ context }) => context.said,
    });
    const { result } = testSystem().start(workflow({ name: 'twice', machine, hubs: { room: [writer] } }), undefined);
    expect(await result).toEqual([
      ['one', 'Writer: one'],
      ['two', 'Writer: two'],
    ]);
  });
});
