import fc from 'fast-check';
import { createSystem } from 'rolechart';
import { check, scripted, virtualClock } from 'rolechart/testing';
import { expect, test } from 'vitest';
import { Timing } from '../../src/testing/timing.ts';
import { build, programs, REPLIES, toolUse } from './random-programs.ts';

// PROGRAMS=300 SEED=7 tries more.
const runs = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.PROGRAMS ?? 6) };
const REAL_RUNS = 20;

/** So that even the quick set has effects that are given up on. */
const ABANDONING = {
  chart: ['step', 'promise'].map((does) => ({
    regions: [
      [
        { does, touch: 'write', after: 10 },
        { does: 'step', touch: 'write', hearsPoke: true },
      ],
    ],
  })),
  team: [{ roles: [['tool'], ['read']] }],
};

const endingOf = (output, world) =>
  `${output.messages?.map(({ from, content }) => `${from}:${content}`) ?? output} | ${world.cell}`;

const repliesOf = (moves) => (moves?.[0] === 'tool' ? [toolUse] : REPLIES);

const optionsFor = (spec, world) => ({
  input: 'Go.',
  replies: { A: repliesOf(spec.roles?.[0]), B: repliesOf(spec.roles?.[1]) },
  answers: { which: REPLIES },
  events: [{ type: 'POKE' }],
  beforeEach: () => Object.assign(world, { cell: '' }),
});

/** Every ending that check() comes to. An abandoned effect may still change the world after the run has ended. */
async function checked(spec, options) {
  const [world, endings] = [{ cell: '' }, new Set()];
  const { exhaustive, problems } = await check(
    build(spec, world, () => {}),
    {
      ...optionsFor(spec, world),
      faults: spec.interrupts ? ['interrupt'] : [],
      invariants: [({ status, output }) => void (status === 'done' && endings.add(endingOf(output, world)))],
      world: options.knowsWorld ? () => world.cell : undefined,
      prune: options.prune,
      maxSchedules: options.maxSchedules,
      samples: 0,
    },
  );
  expect(problems.filter(({ kind }) => kind !== 'unwoken')).toEqual([]);
  return exhaustive ? [...endings].sort() : undefined;
}

/** The real runtime with nothing held, in which every effect and every caller takes a random time. */
async function realEnding(spec, seed) {
  const numbers = fc.sample(fc.noBias(fc.nat(999)), { seed, numRuns: 50 });
  const delay = () => [0.3, 3, 30][numbers.pop() % 3] * (0.1 + numbers.pop() / 500);
  const [clock, world] = [virtualClock(), { cell: '' }];
  const pause = () => new Promise((resolve) => clock.setTimeout(resolve, delay()));
  const model = scripted((request) =>
    pause().then(() => (request.tools ? toolUse(request) : REPLIES[numbers.pop() % 2])),
  );
  await using system = createSystem({ clock, model });
  const turns = [];
  system.events$.subscribe(({ type, replyId }) => type === 'turn.started' && turns.push(replyId));
  const run = system.start(build(spec, world, pause), 'Go.');
  const answer = (id) => pause().then(() => run.answer(id, REPLIES[numbers.pop() % 2]).catch(() => {}));
  system.events$.subscribe(({ type, wait }) => type === 'wait.opened' && answer(wait.id));
  if (spec.interrupts) void pause().then(() => run.interrupt({ replyId: turns[numbers.pop() % 2] }));
  for (const _ of spec.regions ?? []) void pause().then(() => run.send({ type: 'POKE' }).catch(() => {}));
  await clock.advance(10_000);
  return endingOf(await run.result, world);
}

test.each(Object.keys(programs))('check() reports every ending that real runs of a random %s reach', async (kind) => {
  const seen = [];
  const property = fc.asyncProperty(programs[kind], fc.boolean(), async (spec, knowsWorld) => {
    const endings = await checked(spec, { knowsWorld, maxSchedules: 600 });
    fc.pre(endings !== undefined);
    const real = new Set();
    for (let seed = 0; seed < REAL_RUNS; seed++) real.add(await realEnding(spec, seed));
    expect([...real].filter((ending) => !endings.includes(ending))).toEqual([]);
    seen.push(real.size);
  });
  const examples = ABANDONING[kind].map((spec) => [spec, true]);
  await fc.assert(property, { ...runs, numRuns: runs.numRuns + examples.length, examples });
  // Or the delays would prove little.
  expect(Math.max(...seen)).toBeGreaterThan(4);
});

test.each(Object.keys(programs))('pruning loses no ending of a random %s', async (kind) => {
  const property = fc.asyncProperty(programs[kind], fc.boolean(), async (spec, knowsWorld) => {
    const all = await checked(spec, { prune: false, maxSchedules: 400 });
    fc.pre(all !== undefined);
    expect(await checked(spec, { knowsWorld })).toEqual(all);
  });
  await fc.assert(property, runs);
});

test.each(Object.keys(programs))('a restart breaks no law in a random %s', async (kind) => {
  const property = fc.asyncProperty(programs[kind], async (spec) => {
    const world = { cell: '' };
    const options = { ...optionsFor(spec, world), faults: ['restart'], maxSchedules: 5, samples: 40 };
    const { problems } = await check(
      build(spec, world, () => {}),
      options,
    );
    expect(problems.filter(({ message }) => !/Nothing ever wakes|is not journaled/.test(message))).toEqual([]);
  });
  await fc.assert(property, runs);
});

test('timers may fire in every order that real times give, and effects apart, in no other', () => {
  const happening = fc.record({ sets: fc.array(fc.integer({ min: 0, max: 9 }), { maxLength: 2 }), pause: fc.nat(9) });
  const property = fc.property(fc.array(happening, { maxLength: 12 }), fc.boolean(), (happenings, hasEffects) => {
    let [timing, now] = [new Timing(), 0];
    for (const { sets, pause } of happenings) {
      const [first] = timing.timers.toSorted((a, b) => a.at - b.at);
      if (first && (!hasEffects || first.at <= now + pause)) {
        expect(timing.next).toEqual(hasEffects ? expect.arrayContaining([first]) : [first]);
        [timing, now] = [timing.fire(first), first.at];
      } else [timing, now] = [timing.pass(), now + pause];
      for (const ms of sets) timing = timing.set({ at: now + ms }, ms);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
