import fc from 'fast-check';
import { agent, createSystem, ModelError, RolechartError, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { actor, deferred, manualClock, settle } from '../support.ts';

const NAMES = ['Ann', 'Bob', 'Cat'];
const some = fc.nat(20);
const move = (type, weight, fields = {}) => ({
  weight,
  arbitrary: fc.record({
    type: fc.constant(type),
    who: fc.constantFrom(...NAMES),
    // How far the runtime gets before the next move: nowhere, some promises on, or as far as it can.
    pause: fc.constantFrom(0, 1, 3, 8, 'settle', 'settle'),
    ...fields,
  }),
});
const moves = fc.array(
  fc.oneof(
    move('ask', 8),
    move('tell', 2),
    move('finish', 10, { some, how: fc.constantFrom('text', 'text', 'tools', 'tools', 'error', 'crash') }),
    move('interrupt', 4),
    move('cancel', 3, { some }),
    move('broadcast', 2, { hub: fc.nat(1) }),
    move('leave', 1, { hub: fc.nat(1) }),
    move('join', 1, { hub: fc.nat(1) }),
    move('wait', 3),
    move('stop', 1),
  ),
  { maxLength: 60, size: 'max' },
);

/** Two agents and a role that the others wake, whose every model call and tool call hangs until a move ends it. */
function stage() {
  const clock = manualClock();
  const held = [];
  const prompts = [];
  const hold = (kind, signal) => held[held.push(Object.assign(deferred(), { kind, signal })) - 1];
  const model = scripted(({ messages }, { signal, stream }) => {
    prompts.push(messages);
    stream('Well');
    return hold('model', signal);
  });
  const system = createSystem({ model, clock, supervision: { maxRestarts: 2 } });
  const events = [];
  system.events$.subscribe(() => {
    throw new Error('A bad listener.');
  });
  system.events$.subscribe((event) => events.push(event));

  const work = tool({
    name: 'work',
    description: 'Works.',
    input: z.object({}),
    run: (_, { signal }) => hold('tool', signal),
  });
  const listen = ({ model }) => model.text('Go on.');
  const roles = {
    Ann: system.spawn(agent({ name: 'Ann', instructions: 'Talk.', tools: [work] })),
    Bob: system.spawn(agent({ name: 'Bob', instructions: 'Talk.', tools: [work], mailbox: { limit: 2 } })),
    Cat: system.spawn(actor('Cat', listen, { on: ['Reply', 'Request'] })),
  };
  const hubs = [
    system.hub({ participants: Object.values(roles) }),
    system.hub({ participants: [roles.Ann, roles.Cat] }),
  ];
  return { system, clock, held, prompts, events, roles, hubs };
}

async function play(given) {
  const scene = stage();
  const { system, clock, held, events, roles, hubs } = scene;
  const asks = [];
  const inHub = [new Set(NAMES), new Set(['Ann', 'Cat'])];
  const actors = new Set();
  const isStopped = (who) => events.some(({ type, role }) => type === 'role.stopped' && role === who);

  const makes = {
    ask({ who }) {
      const asked = { id: `ask ${asks.length}`, controller: new AbortController(), outcomes: [] };
      const record = (outcome) => asked.outcomes.push(outcome);
      roles[who].ask({ id: asked.id, content: 'Hello' }, { signal: asked.controller.signal }).then(record, record);
      asks.push(asked);
    },
    tell: ({ who }) => void roles[who].tell('Hello').catch((error) => expect(error).toBeInstanceOf(RolechartError)),
    finish({ some, how }) {
      const [effect] = held.splice(some % held.length, 1);
      if (how === 'error') effect?.reject(new ModelError('server', 'It is down.'));
      else if (how === 'crash') effect?.reject(new Error('A bug.'));
      else if (how === 'tools' && effect?.kind === 'model')
        effect.resolve({ toolCalls: [{ name: 'work' }, { name: 'work' }] });
      else effect?.resolve('Well, yes.');
    },
    async interrupt({ who, pause }) {
      if (pause !== 'settle') return void roles[who].interrupt();
      await settle();
      const last = events.findLast(({ type, role }) => role === who && type === 'turn.started');
      const ended = () => events.find(({ type, replyId }) => type === 'turn.ended' && replyId === last?.replyId);
      const wasUnderWay = last && !ended();
      await roles[who].interrupt();
      await settle();
      if (wasUnderWay) expect(ended(), 'law 3').toMatchObject({ status: 'interrupted', reply: { interrupted: true } });
    },
    cancel: ({ some }) => asks[some % asks.length]?.controller.abort(),
    async broadcast({ hub }) {
      await settle();
      const { id } = hubs[hub].broadcast('News');
      for (const who of NAMES) {
        const heard = (await roles[who].memory()).some((message) => message.id === id);
        expect(heard, 'law 5').toBe(inHub[hub].has(who) && !isStopped(who));
      }
    },
    leave({ who, hub }) {
      hubs[hub].delete(roles[who]);
      inHub[hub].delete(who);
    },
    async join({ who, hub }) {
      await settle();
      if (isStopped(who)) return;
      hubs[hub].add(roles[who]);
      inHub[hub].add(who);
    },
    wait: () => clock.advance(500),
    stop: ({ who }) => void roles[who].stop(),
  };

  for (const made of given) {
    const making = makes[made.type](made);
    if (making) await making;
    if (made.pause === 'settle') await settle();
    else for (let left = made.pause; left > 0; left--) await undefined;
    for (const { actor } of Object.values(roles)) actors.add(actor);
  }
  await system.stop();
  await settle();
  return { ...scene, asks, actors };
}

async function expectLaws({ clock, held, prompts, events, roles, asks, actors }) {
  const eventsOf = (type, who) => events.filter((event) => event.type === type && (!who || event.role === who));
  const idsOf = (list) => list.map(({ replyId }) => replyId);
  const published = eventsOf('message.published').map(({ message }) => message);

  for (const who of NAMES) {
    const started = idsOf(eventsOf('turn.started', who));
    const inOrderOfArrival = idsOf(eventsOf('turn.queued', who)).filter((id) => started.includes(id));
    expect(started, 'law 1').toEqual(inOrderOfArrival);
    const edges = events.filter(
      ({ type, replyId }) => /^turn\.(started|ended)/.test(type) && started.includes(replyId),
    );
    expect(idsOf(edges), 'law 1').toEqual(started.flatMap((id) => [id, id]));

    const heard = (await roles[who].memory()).filter(
      ({ id, from }) => from !== who && published.some((said) => said.id === id),
    );
    const sent = eventsOf('message.published').filter(({ recipients }) => recipients.includes(who));
    expect(heard, 'law 5').toEqual(sent.map(({ message }) => message));

    const tried = eventsOf('turn.started', who).map(({ messageId }) => messageId);
    expect(new Set(tried).size, 'law 7').toBe(tried.length);
  }

  expect(idsOf(eventsOf('turn.ended')).sort(), 'law 2').toEqual([...new Set(idsOf(eventsOf('turn.queued')))].sort());
  for (const { id, outcomes } of asks) {
    expect(outcomes, 'law 2').toHaveLength(1);
    const queued = eventsOf('turn.queued').find(({ message }) => message.id === id);
    const ended = eventsOf('turn.ended').find(({ replyId }) => replyId === queued?.replyId);
    if (ended?.reply) expect(outcomes[0], 'law 2').toEqual(ended.reply);
    else expect(outcomes[0], 'law 7').toBeInstanceOf(RolechartError);
  }

  const unanswered = idsOf(eventsOf('turn.ended').filter(({ error }) => error));
  expect(
    published.filter(({ replyId }) => unanswered.includes(replyId)),
    'law 3',
  ).toEqual([]);
  for (const { replyId, type } of events.filter((event) => /^(model|tool)\.started/.test(event.type))) {
    const ofTurn = events.filter((event) => event.replyId === replyId).map((event) => event.type);
    expect(ofTurn.lastIndexOf(type), 'law 3').toBeLessThan(ofTurn.indexOf('turn.ended'));
  }

  for (const prompt of prompts) {
    const calls = prompt.flatMap(({ toolCalls = [] }, at) => toolCalls.map(({ id }, nth) => [id, at + 1 + nth]));
    const results = prompt.flatMap(({ toolCallId }, at) => (toolCallId ? [[toolCallId, at]] : []));
    expect(results, 'law 4').toEqual(calls);
  }

  expect(
    published.filter(({ cause }) => !['Reply', 'Request', 'Act'].includes(cause)),
    'law 5',
  ).toEqual([]);
  expect(clock.timers.size, 'law 8').toBe(0);
  expect(
    held.filter(({ signal }) => !signal.aborted),
    'law 8',
  ).toEqual([]);
  expect(
    [...actors].filter((actor) => actor.getSnapshot().status === 'active'),
    'law 8',
  ).toEqual([]);
}

test('laws 1 to 8 hold in random mixes of ask, interrupt, cancel, crash, hub changes and stop', async () => {
  const seen = new Set();
  const holds = fc.asyncProperty(moves, async (given) => {
    const outcome = await play(given);
    await expectLaws(outcome);
    for (const { type, status, error } of outcome.events) seen.add(type).add(status).add(error?.code);
  });
  await fc.assert(holds, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) });
  const mustOccur = ['interrupted', 'cancelled', 'server', 'role.restarted', 'gave_up', 'tool.ended', 'warning'];
  expect(mustOccur.filter((kind) => !seen.has(kind))).toEqual([]);
});
