import { describe, expect, test } from 'vitest';
import { builtinCharts } from '../../src/inspect/charts/builtin.ts';
import { machinesOf, walk } from './model.ts';
import { models } from './models.ts';

const charts = await builtinCharts();

test('every chart in machines/ has a model', () => {
  expect(models.map(([name]) => name).sort()).toEqual([...charts.keys()].sort());
});

describe.each(models)('%s', (name, model) => {
  const { paths, unreached } = walk(model);

  test('what is walked is the real chart', () => {
    for (const machine of machinesOf(model)) expect(machine.config).toBe(charts.get(name).config);
  });

  test('its paths take every transition', () => expect(unreached).toEqual([]));

  for (const path of paths) {
    test(path.name, async () => {
      await path.run();
      await model.drive?.(path);
    });
  }

  test('each of its laws is about a step of some path', () => {
    const steps = paths.flatMap((path) => path.steps);
    expect(Object.keys(model.laws).filter((law) => !steps.some((step) => new RegExp(law).test(step.name)))).toEqual([]);
  });
});
