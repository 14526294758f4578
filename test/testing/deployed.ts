import { role, team } from 'rolechart';

// The code before `module.ts`, for `rolechart check --from`.

const judging = (name) =>
  team({
    name,
    roles: [role({ name: 'Critic', actions: { Act: { on: ['Request'], run: ({ model }) => model.text('Judge.') } } })],
  });

export const review = judging('review');
export const retired = judging('retired');
