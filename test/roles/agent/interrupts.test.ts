import { agent, openai, tool } from 'rolechart';
import { describe, expect, test, vi } from 'vitest';
import { mockServer, refuses } from '../../model/server.ts';
import { contents, deferred, failureOf, manualClock, never, settle, testSystem } from '../../support.ts';
import { calling, callsIn, resultsOf, alice as spawn } from './support.ts';

const quick = tool({ name: 'quick', run: () => 'ok' });
const stuck = tool({ name: 'stuck', run: never });
const guarded = tool({ name: 'guarded', needsApproval: true, run: () => 'ran' });
const broken = tool({ name: 'broken', run: () => Promise.reject(new Error('No.')) });

const ENDINGS = {
  interrupt: ({ alice }) => alice.interrupt(),
  cancel: ({ controller }) => controller.abort(),
  // A sibling's crash restarts her too.
  crash: ({ system }) => system.spawn(agent({ name: 'Bob', hooks: { turn: () => null.x } })).tell('Crash.'),
  stop: ({ alice }) => alice.stop(),
};

test.each(Object.keys(ENDINGS))(
  '4. Every tool call in memory has exactly one result, whatever was interrupted, crashed or trimmed: %s',
  async (ending) => {
    const script = [calling('quick', 'broken', 'stuck', 'guarded', 'quick'), 'Next.'];
    const options = { tools: [quick, stuck, guarded, broken], concurrency: 2 };
    const { alice, system } = spawn(script, options, {
      supervision: { strategy: 'one-for-all', backoff: { initialMs: 0 } },
    });
    const controller = new AbortController();
    const asked = Promise.allSettled([alice.ask('Go.', { signal: controller.signal })]);
    await settle();
    await ENDINGS[ending]({ alice, system, controller });
    expect((await asked)[0].status).toBe(ending === 'interrupt' ? 'fulfilled' : 'rejected');
    expect(await resultsOf(alice)).toEqual([
      'ok',
      'Error: No.',
      expect.stringMatching(/outcome is unknown/),
      expect.stringMatching(/^Not finished.*waited for a person/),
      expect.stringMatching(/^Not run/),
    ]);
    expect(await alice.waiting()).toEqual([]);
    if (ending !== 'stop') expect((await alice.ask('Again.')).content).toBe('Next.');
  },
);

test('an interrupt from a listener, at any event of a turn, starts nothing more and leaves a sound prompt', async () => {
  const play = async (at) => {
    const ran = [];
    const tools = [tool({ name: 'work', run: () => `run ${ran.push('tool')}` }), guarded];
    const replies = [calling('work', 'guarded', 'work', 'work'), 'Done.'];
    const { alice, system } = spawn(() => ran.push('model') && (replies.shift() ?? 'Next.'), { tools, concurrency: 2 });
    let count = 0;
    let atInterrupt = null;
    const listening = system.events$.subscribe(() => {
      if (++count !== at) return;
      atInterrupt = { ran: [...ran], results: system.eventsOf('tool.ended').map(({ result }) => result) };
      void alice.interrupt();
    });
    system.events$.subscribe(({ type, wait }) => {
      if (type === 'wait.opened' && !atInterrupt) queueMicrotask(() => alice.answer(wait.id, true).catch(() => {}));
    });
    await alice.ask('Go.');
    await settle();
    listening.unsubscribe();
    return { alice, system, ran, replies, atInterrupt, count };
  };
  const { count } = await play(0);
  expect(count).toBeGreaterThan(15);
  for (let at = 1; at <= count; at++) {
    const { alice, system, ran, replies, atInterrupt } = await play(at);
    expect(ran, `at event ${at}`).toEqual(atInterrupt.ran);
    expect(await resultsOf(alice), `at event ${at}`).toEqual(expect.arrayContaining(atInterrupt.results));
    expect(await alice.waiting(), `at event ${at}`).toEqual([]);
    for (const kind of ['tool', 'model']) {
      expect(system.eventsOf(`${kind}.ended`), `at event ${at}`).toHaveLength(
        system.eventsOf(`${kind}.started`).length,
      );
    }
    replies.length = 0;
    expect((await alice.ask('Again.')).content).toBe('Next.');
  }
});

describe('3. interrupt() aborts the model call and the tools at once, and keeps the partial text', () => {
  test('before the turn starts', async () => {
    const { alice, model } = spawn([]);
    const asked = alice.ask('Go.');
    await alice.interrupt();
    expect(await asked).toMatchObject({ content: '', interrupted: true });
    await settle();
    expect(model.requests).toEqual([]);
  });

  test('mid-stream, and the hub and the next prompt have what was said', async () => {
    const signals = [];
    const { alice, system, model } = spawn((_, { stream, signal }) =>
      signals.push(signal) > 1 ? 'Next.' : (stream('Once upon') ?? never()),
    );
    const bob = system.spawn(agent({ name: 'Bob' }));
    system.hub({ participants: [alice, bob] });
    const asked = alice.ask('Go.');
    await settle();
    await alice.interrupt();
    expect(signals[0].aborted).toBe(true);
    expect(await bob.memory()).toEqual([await asked]);
    await alice.ask('Again.');
    expect(model.prompts[1]).toEqual(['user: Go.', 'assistant: Once upon (interrupted)', 'user: Again.']);
  });

  test('during tools: one that ignores its signal is not waited for, and can start no effect', async () => {
    const [gate, tried, effect] = [deferred(), deferred(), vi.fn()];
    const deaf = tool({
      name: 'deaf',
      run: (_, { step }) => gate.then(() => tried.resolve(failureOf(step('late', effect)))),
    });
    const { alice, system } = spawn([{ text: 'Let me see.', ...calling('deaf') }], { tools: [deaf] });
    const bob = system.spawn(agent({ name: 'Bob' }));
    system.hub({ participants: [alice, bob] });
    const asked = alice.ask('Go.');
    await settle();
    await alice.interrupt();
    expect(await asked).toMatchObject({ content: 'Let me see.', interrupted: true });
    gate.resolve();
    expect(await tried).toMatchObject({ code: 'interrupted' });
    expect(effect).not.toHaveBeenCalled();
    expect(callsIn(await alice.memory())).toMatchObject([{ failed: true }]);
    expect(contents(await bob.memory())).toEqual(['Let me see.']);
  });

  test('in an agent that is its tool', async () => {
    const signals = [];
    const { alice, system } = spawn(
      ({ label }, { signal }) =>
        label.role === 'Alice' ? calling(['Helper', { request: 'x' }]) : signals.push(signal) && never(),
      { tools: [agent({ name: 'Helper' })] },
    );
    await alice.tell('Go.');
    await settle();
    await alice.interrupt();
    expect(signals[0].aborted).toBe(true);
    expect(system.eventsOf('role.stopped')).toMatchObject([{ role: 'Helper' }]);
  });

  test('in a backoff', async () => {
    const server = await mockServer([refuses(429, 'Slow down.', { 'retry-after': '30' })]);
    const clock = manualClock();
    const system = testSystem({ clock, model: openai('m', { baseURL: server.url }) });
    const alice = system.spawn(agent({ name: 'Alice' }));
    const asked = alice.ask('Go.');
    await vi.waitUntil(() => system.eventsOf('model.retry').length, 60_000);
    await alice.interrupt();
    expect(await asked).toMatchObject({ interrupted: true });
    await settle();
    expect([clock.timers.size, server.requests.length]).toEqual([0, 1]);
  });

  test('when idle, or late by reply id, nothing happens', async () => {
    const gate = deferred();
    const replies = ['One.', gate];
    const { alice } = spawn(() => replies.shift());
    await alice.interrupt();
    const { replyId } = await alice.ask('Go.');
    const asked = alice.ask('Again.');
    await settle();
    await alice.interrupt({ replyId });
    gate.resolve('Two.');
    expect(await asked).not.toHaveProperty('interrupted');
  });

  test('onInterrupt shapes the reply, with the reason', async () => {
    const onInterrupt = ({ partial, reason }) => `${partial}… (${reason})`;
    const { alice } = spawn((_, { stream }) => stream('Once') ?? never(), { onInterrupt, cause: 'Story' });
    const asked = alice.ask('Go.');
    await settle();
    await alice.interrupt('enough');
    expect(await asked).toMatchObject({ content: 'Once… (enough)', cause: 'Story' });
  });
});
