import { describe, expect, onTestFinished, test } from 'vitest';
import { machinesOf, replace, walk } from './model.ts';
import { models } from './models.ts';

const GUARD_MUTATIONS = {
  'always holds': () => () => true,
  'never holds': () => () => false,
  'is turned round':
    (guard) =>
    (...given) =>
      !guard(...given),
};

const wayOf = ({ steps }) => JSON.stringify(steps.map(({ name, transitions }) => [name, transitions]));

/** The first failure of these paths, with the likeliest tried first. */
async function firstFailure(paths, isLikely, play) {
  for (const path of paths.toSorted((a, b) => isLikely(b) - isLikely(a))) {
    const failure = await play(path).then(
      () => undefined,
      (error) => error,
    );
    if (failure) return failure;
  }
}

describe.each(models)('the tests of %s fail', (_, model) => {
  // A broken guard can make a chart spin, and spawn as it does. No sound one comes near this.
  for (const { config } of machinesOf(model)) config.options = { maxIterations: 50 };
  // Walked before anything is broken, since what a real actor does shows only in the play.
  const sound = walk(model);
  const known = new Set(sound.paths.map(wayOf));
  const guards = Object.keys(machinesOf(model)[0].implementations.guards);

  test('only when something is broken', () => expect(sound.unreached).toEqual([]));

  for (const guard of guards) {
    test.each(Object.entries(GUARD_MUTATIONS))(`when ${guard} %s`, async (_how, mutate) => {
      onTestFinished(replace(model, 'guards', guard, mutate));
      const { unreached, paths } = walk(model);
      const isNew = (path) => !known.has(wayOf(path));
      const failure = unreached.length > 0 ? undefined : await firstFailure(paths, isNew, (path) => path.run());
      // Either a transition can no longer be taken, or a law is broken. Any other error shows nothing of the guard.
      const breaksALaw = [failure, failure?.cause].some((error) => error?.name === 'AssertionError');
      expect(unreached.length > 0 || breaksALaw, failure?.stack).toBe(true);
    });
  }

  test.each(Object.entries(model.breakages))('when %s', async (how, breakIt) => {
    onTestFinished(breakIt(model));
    const involves = ({ name }) => name.includes(how.split(' ')[0]);
    const failure = await firstFailure(sound.paths, involves, model.drive ?? ((path) => path.run()));
    // Any other error would be a fault of the breakage itself.
    expect(failure?.code ?? failure?.name, failure?.stack).toMatch(/^(path_failed|AssertionError)$/);
  });

  test('no more when all is mended', async () => {
    for (const path of sound.paths.slice(-5)) await (model.drive?.(path) ?? path.run());
  });
});
