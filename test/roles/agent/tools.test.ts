import { agent, ModelError, RolechartError, tool } from 'rolechart';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { deferred, manualClock, never, settle } from '../../support.ts';
import { calling, callsIn, resultsOf, alice as spawn, strictModel, weather } from './support.ts';

const doing = (run, options) => tool({ name: 'work', run, ...options });

test('tools run side by side up to the limit, and results keep the order of the calls', async () => {
  const gates = [deferred(), deferred(), deferred()];
  const started = [];
  const work = doing(({ n }) => started.push(n) && gates[n], { input: z.object({ n: z.int() }) });
  const { alice } = spawn([calling(...[0, 1, 2].map((n) => ['work', { n }])), 'Done.'], {
    tools: [work],
    concurrency: 2,
  });
  const asked = alice.ask('Go.');
  await settle();
  expect(started).toEqual([0, 1]);
  for (const n of [1, 2, 0]) {
    gates[n].resolve(`result ${n}`);
    await settle();
  }
  await asked;
  expect(await resultsOf(alice)).toEqual(['result 0', 'result 1', 'result 2']);
});

test('bad arguments, an unknown tool and a throw go back to the model', async () => {
  const work = doing(() => null.x);
  const script = [calling(['weather', { city: 5 }], ['weather', 'Oslo'], 'constructor', 'work'), 'Sorry.'];
  const { alice, system } = spawn(script, { tools: [weather, work] });
  expect((await alice.ask('Go.')).content).toBe('Sorry.');
  expect(callsIn(await alice.memory())).toMatchObject([
    { failed: true, result: expect.stringMatching(/^Error: The arguments are not valid. city: /) },
    { failed: true, result: expect.stringMatching(/expected object/) },
    { failed: true, result: 'Error: There is no tool named "constructor". The tools are: weather, work.' },
    { failed: true, result: expect.stringMatching(/^Error: Cannot read/) },
  ]);
  expect(system.eventsOf('role.crashed')).toEqual([]);
});

test('arguments that are not even JSON are asked for again', async () => {
  const { alice, model } = spawn([new ModelError('bad_tool_arguments', 'Not JSON.'), 'Fine.'], { tools: [weather] });
  expect((await alice.ask('Go.')).content).toBe('Fine.');
  expect(model.prompts[1].at(-1)).toMatch(/Not JSON/);
});

test('arguments that memory could not hold run no tool', async () => {
  const run = vi.fn();
  const { alice, model } = spawn([calling(['work', JSON.parse('{"n":1e999}')]), 'Fine.'], { tools: [doing(run)] });
  await alice.ask('Go.');
  expect(model.prompts[1].at(-1)).toMatch(/Infinity/);
  expect(run).not.toHaveBeenCalled();
});

const cyclic = { name: 'loop' };
cyclic.self = cyclic;

test.each([
  [{ at: new Date(0), big: 5n, set: new Set([1]) }, '{"at":"1970-01-01T00:00:00.000Z","big":"5","set":[1]}'],
  [undefined, 'Done.'],
  [0, '0'],
  ['', '(no text)'],
  [cyclic, expect.stringContaining("name: 'loop'")],
])('any result becomes text (%#)', async (value, text) => {
  const { alice } = spawn([calling('work'), 'Done.'], { tools: [doing(() => value)] });
  await alice.ask('Go.');
  expect(await resultsOf(alice)).toEqual([text]);
});

test("a tool gets its parsed input and the caller's context, and its progress is an event", async () => {
  const input = z.object({ n: z.int().default(3), who: z.string().refine(async (who) => who !== '') });
  const run = ({ n }, { context, progress }) => progress('Half.', { n }) ?? context.user.length;
  const { alice, system, model } = spawn([calling(['work', { who: 'x' }]), 'Done.'], {
    tools: [doing(run, { input })],
  });
  const { replyId } = await alice.ask('Go.', { context: { user: 'u-secret' } });
  const events = system.events.filter(({ type }) => /^tool|progress/.test(type));
  expect(events).toMatchObject([
    { type: 'tool.started', replyId, call: { name: 'work', arguments: { who: 'x' } } },
    { type: 'progress', key: events[0].key, text: 'Half.', data: { n: 3 } },
    { type: 'tool.ended', key: events[0].key, result: '8' },
  ]);
  expect(JSON.stringify(model.requests)).not.toContain('u-secret');
});

test('a tool that changes its input changes nothing in memory', async () => {
  const work = doing(({ any }) => any.list.push(2), { input: z.object({ any: z.any() }) });
  const { alice } = spawn([calling(['work', { any: { list: [1] } }]), 'Done.'], { tools: [work] });
  await alice.ask('Go.');
  expect(callsIn(await alice.memory())).toMatchObject([{ arguments: { any: { list: [1] } }, result: '2' }]);
});

describe('a timeout', () => {
  test('aborts the tool, does not wait for it, and says that the outcome is unknown', async () => {
    const clock = manualClock();
    const signals = [];
    const work = doing((_, { signal }) => signals.push(signal) && never(), { timeoutMs: 100 });
    const quick = tool({ name: 'quick', timeoutMs: 5000, run: () => 'ok' });
    const { alice } = spawn([calling('work', 'quick'), 'Too slow.'], { tools: [work, quick] }, { clock });
    const asked = alice.ask('Go.');
    await clock.advance(99);
    expect(signals[0].aborted).toBe(false);
    await clock.advance(1);
    await asked;
    expect(signals[0].aborted).toBe(true);
    expect(await resultsOf(alice)).toEqual([expect.stringMatching(/after 100 ms.*outcome is unknown/), 'ok']);
    expect(clock.timers.size).toBe(0);
  });

  test('stands still while a person is asked', async () => {
    const clock = manualClock();
    const work = doing((_, { wait }) => wait('colour').then(never), { timeoutMs: 100, needsApproval: true });
    const { alice } = spawn([calling('work'), 'Too slow.'], { tools: [work] }, { clock });
    const asked = alice.ask('Go.');
    for (const answer of [true, 'blue']) {
      await clock.advance(1000);
      await alice.answer((await alice.waiting())[0].id, answer);
    }
    await clock.advance(99);
    expect(await resultsOf(alice)).toEqual([]);
    await clock.advance(1);
    expect((await asked).content).toBe('Too slow.');
  });
});

describe('approval', () => {
  const refunding = (needsApproval) => {
    const run = vi.fn(({ usd }) => `Refunded ${usd}`);
    return { run, tools: [doing(run, { input: z.object({ usd: z.number() }), needsApproval })] };
  };

  test('each call waits for its own answer', async () => {
    const { run, tools } = refunding(true);
    const { alice } = spawn([calling(...[1, 2, 3].map((usd) => ['work', { usd }])), 'Done.'], { tools });
    const asked = alice.ask('Go.');
    await settle();
    const waits = await alice.waiting();
    expect(waits).toMatchObject(
      [1, 2, 3].map((usd) => ({ name: 'approval', data: { tool: 'work', arguments: { usd } } })),
    );
    await expect(alice.answer(waits[0].id, 'yes')).rejects.toThrow(/true, false or/);
    expect(run).not.toHaveBeenCalled();
    await alice.answer(waits[2].id, { approved: false, reason: 'Too much.' });
    await alice.answer(waits[1].id, true);
    await alice.answer(waits[0].id, false);
    await asked;
    expect(await resultsOf(alice)).toEqual([
      expect.stringMatching(/refused/),
      'Refunded 2',
      expect.stringMatching(/Too much/),
    ]);
    expect(run).toHaveBeenCalledOnce();
  });

  test('a function picks the calls that need it, and bad arguments bother nobody', async () => {
    const { tools } = refunding(async ({ usd }) => usd > 100);
    const { alice } = spawn([calling(...[5, 'x', 500].map((usd) => ['work', { usd }]))], { tools });
    await alice.tell('Go.');
    await settle();
    expect(await alice.waiting()).toMatchObject([{ data: { arguments: { usd: 500 } } }]);
  });
});

describe('hooks', () => {
  test("wrap each of the parallel calls: the system's first, then the role's", async () => {
    const order = [];
    const hook = (name) => ({
      async tool(call, next, { role }) {
        order.push(`${role} ${name} ${call.id}`);
        return `${name}(${await next({ ...call, arguments: { city: `${call.arguments.city} ${name}` } })})`;
      },
    });
    const script = [calling(['weather', { city: 'A' }], ['weather', { city: 'B' }]), 'Done.'];
    const { alice } = spawn(script, { tools: [weather], hooks: hook('r') }, { hooks: hook('s') });
    await alice.ask('Go.');
    expect(await resultsOf(alice)).toEqual(['s(r(Rain in A s r))', 's(r(Rain in B s r))']);
    expect(order).toEqual(['Alice s call_1', 'Alice r call_1', 'Alice s call_2', 'Alice r call_2']);
  });

  test('can answer for a tool, refuse it, or mend its failure', async () => {
    const run = vi.fn();
    const hooks = {
      tool({ arguments: { how }, ...call }, next) {
        if (how === 'refuse') throw new RolechartError('forbidden', 'Not allowed.');
        return how === 'answer' ? 'Cached.' : next({ ...call, name: 'nothing' }).catch(({ code }) => code);
      },
    };
    const script = [calling(...['answer', 'refuse', 'mend'].map((how) => ['work', { how }])), 'Done.'];
    const { alice } = spawn(script, { tools: [doing(run)], hooks });
    await alice.ask('Go.');
    expect(await resultsOf(alice)).toEqual(['Cached.', 'Error: Not allowed.', 'unknown_tool']);
    expect(run).not.toHaveBeenCalled();
  });
});

describe('an agent as a tool', () => {
  test('answers each call afresh, on the budget of its caller, and is then stopped', async () => {
    const model = strictModel(({ messages }) => `${messages.at(-1).content} of ${messages.length}`);
    const researcher = agent({ name: 'Field Researcher', description: 'Finds facts.', model });
    const script = [calling(...['a', 'b'].map((request) => ['Field_Researcher', { request }])), 'Done.'];
    const { alice, system, model: own } = spawn(script, { tools: [researcher] });
    await alice.ask('Go.');
    expect(own.requests[0].tools).toMatchObject([{ name: 'Field_Researcher', description: 'Finds facts.' }]);
    expect(await resultsOf(alice)).toEqual(['a of 1', 'b of 1']);
    expect(await alice.usage()).toMatchObject({ calls: 4, turns: 3 });
    expect(system.eventsOf('role.stopped')).toHaveLength(2);
  });

  test.each(['spawn', 'open'])("asks for approval in its caller's stream (%s)", async (meet) => {
    const clerk = agent({ name: 'Clerk', tools: [tool({ name: 'refund', needsApproval: true, run: () => 'Paid.' })] });
    const { system } = spawn([calling(['Clerk', { request: 'Refund.' }]), calling('refund'), 'Refunded.', 'Done.']);
    const front = system[meet](agent({ name: 'Front', tools: [clerk] }), 'talk');
    const others = [];
    for await (const event of front.stream('Go.')) {
      if (event.role !== 'Front') others.push(event.type);
      if (event.type === 'wait.opened') await front.answer(event.wait.id, true);
    }
    expect(others).toEqual(['wait.opened', 'wait.closed']);
    expect((await front.memory()).at(-1).content).toBe('Done.');
  });

  test('names in any script give tools that differ', () => {
    const [a, b] = ['研究', '审查'].map((name) => agent({ name }));
    expect(() => agent({ name: 'Alice', tools: [a, b], handoffs: [a, b] })).not.toThrow();
  });
});
