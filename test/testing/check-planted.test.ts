import { check } from 'rolechart/testing';
import { describe, expect, test } from 'vitest';
import { PLANTED } from './planted.ts';

const run = (name, sound, more = {}) => {
  const [workflow, options] = PLANTED[name].make(sound);
  return check(workflow, { input: 'Go.', ...options, ...more });
};

describe.each(Object.entries(PLANTED))('%s', (name, { kind, message }) => {
  test(`is found as ${kind}, with a short trace that replays`, async () => {
    const { problems } = await run(name, false);
    expect(problems).toMatchObject([{ kind, message: expect.stringMatching(message) }]);
    const [{ trace, replay }] = problems;
    expect(trace.length).toBeLessThan(30);
    expect(await replay()).toMatchObject({ reproduced: true, trace });
  });

  test('is not reported in the sound version, whatever fault is put in', async () => {
    const report = await run(name, true, { faults: ['error', 'interrupt', 'crash'], invariants: undefined });
    expect(report).toMatchObject({ exhaustive: true, problems: [] });
    expect(await run(name, true)).toMatchObject({
      exhaustive: true,
      problems: [],
      endings: { done: expect.any(Number) },
    });
  });
});

test('the race is in exactly one of the orders, and the trace has that one', async () => {
  const outputs = [];
  const { problems, schedules } = await run('a race that shows in one order of 24', false, {
    prune: false,
    invariants: [({ output }) => !output || outputs[outputs.push(output.last.content) - 1] === '4'],
  });
  expect([schedules, outputs.filter((count) => count !== '4')]).toEqual([24, ['3']]);
  expect(problems[0].trace.flatMap((line) => /^(\w)\.Act/.exec(line)?.[1] ?? [])).toEqual([...'CADB']);
});

test('the trace of a loop shows its cycle once', async () => {
  const { problems, exhaustive, gaps } = await run('a review with no limit on its rounds', false);
  expect(problems[0].trace).toMatchInlineSnapshot(`
    [
      "the run starts",
      "  the workflow is in writing",
      "  Writer takes a turn on Request",
      "Writer.Act: the model says "a draft"",
      "  the workflow is in judging",
      "  Critic takes a turn on Request",
      "Critic.Act: the model says {"ok":false}",
      "… the last 6 lines again, 99 more times",
      "  the workflow is in writing",
      "  the run fails: "The budget of 200 turns does not cover the work that is le…",
    ]
  `);
  expect([exhaustive, gaps]).toEqual([false, [expect.stringContaining('no end')]]);
});
