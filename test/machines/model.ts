import { expect } from 'vitest';
import { createMachine, StateMachine } from 'xstate';
import { paths } from '../../src/testing/index.ts';
import { stateName } from '../../src/testing/text.ts';

/**
 * A model says how to walk one chart of machines/:
 * - `walks`: pairs of a subject and its options for `paths`. Between them they take every transition.
 * - `laws`: by a pattern for the names of steps, what must hold after such a step. A law that returns a string names the
 *   state that the chart must be in. Laws come from what the chart is for, so that a wrong guard breaks one.
 * - `ends`: what must hold of a path that has been played.
 * - `drive`: plays a path on the class that runs the chart, where its actors cannot run apart from that.
 * - `breakages`: ways to break its actors, each of which some path must catch.
 */
export function walk({ walks, laws, ends }) {
  const invariants = Object.entries(laws).map(([pattern, law]) => [
    pattern,
    (step) => {
      if (!new RegExp(pattern).test(step.name)) return;
      const wanted = law({ ...step, was: step.before.context, now: step.context, from: stateName(step.before.state) });
      if (typeof wanted === 'string') expect(stateName(step.state).split('.').at(-1)).toBe(wanted);
    },
  ]);
  const all = walks.map(([subject, options]) =>
    paths(subject, { ...options, invariants: Object.fromEntries(invariants) }),
  );
  return {
    total: all[0].coverage.total,
    unreached: all[0].coverage.unreached.filter((name) =>
      all.every(({ coverage }) => coverage.unreached.includes(name)),
    ),
    paths: all.flat().map((path) => ({ ...path, run: () => path.run().then((played) => ends?.(played)) })),
  };
}

export const machinesOf = ({ walks }) => [...new Set(walks.map(([subject]) => subject.machine ?? subject))];

/** Puts something else in the place of one of the chart's guards or actors. Returns how to undo that. */
export function replace(model, kind, name, change) {
  const originals = machinesOf(model).map((machine) => [machine, machine.implementations]);
  // A new object, since the runtime keeps a copy of each that it has run.
  for (const [machine, old] of originals) {
    machine.implementations = { ...old, [kind]: { ...old[kind], [name]: change(old[kind][name]) } };
  }
  return () => {
    for (const [machine, old] of originals) machine.implementations = old;
  };
}

const changingItsEnd = (name, change) => (model) =>
  replace(model, 'actors', name, (logic) =>
    Object.assign(Object.create(logic), { transition: (...given) => change(logic.transition(...given)) }),
  );

/** The real actor runs, and what it gives is changed. */
export const giving = (name, change) => (model) =>
  machinesOf(model)[0].implementations.actors[name] instanceof StateMachine
    ? replace(model, 'actors', name, ({ config, implementations }) =>
        createMachine({ ...config, output: (given) => change(config.output(given)) }, implementations),
      )
    : changingItsEnd(name, (end) => (end.status === 'done' ? { ...end, output: change(end.output) } : end))(model);

/** The real actor runs, and gives this when it should fail. */
export const swallowing = (name, output) =>
  changingItsEnd(name, (end) => (end.status === 'error' ? { ...end, status: 'done', error: undefined, output } : end));

/** The real actor gets another input than the chart gave it. */
export const getting = (name, change) => (model) =>
  replace(model, 'actors', name, (logic) =>
    Object.assign(Object.create(logic), {
      getInitialSnapshot: (scope, input) => logic.getInitialSnapshot(scope, change(input)),
    }),
  );

export const overriding = (target, method, change) => () => {
  const original = target[method];
  target[method] = change(original);
  return () => {
    target[method] = original;
  };
};

export const turnsIn = (events, status) =>
  events.filter((event) => event.type === 'turn.ended' && event.status === status);
