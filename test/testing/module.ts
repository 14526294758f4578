import { ask, RolechartError, role, team, workflow } from 'rolechart';
import { setup } from 'xstate';
import { z } from 'zod';

// What `rolechart check` is given in its tests. It runs in a process of its own, and so imports no test helper.

console.log('As modules do.');
setInterval(() => {}, 60_000);

const doing = (name, run) => role({ name, actions: { Act: { on: ['Request'], run } } });
const alone = (name, member) => team({ name, roles: [member] });
const judge = ask(
  doing('Critic', ({ model }) => model.text('Judge.')),
  { output: z.object({ stars: z.int() }) },
);

export const review = workflow({
  name: 'review',
  machine: setup({ actors: { judge } }).createMachine({
    initial: 'judging',
    states: { judging: { invoke: { src: 'judge', input: 'Judge.', onDone: 'done' } }, done: { type: 'final' } },
  }),
});

export const fragile = alone(
  'fragile',
  doing('Reader', () => Promise.reject(new Error('\u001b[31mRed'))),
);

export const hopeless = alone(
  'hopeless',
  doing('Quitter', () => Promise.reject(new RolechartError('no', 'No.'))),
);

export const checks = { review: { input: '', replies: { Critic: [{ stars: 1 }, { stars: 2 }, { stars: 3 }] } } };
