// How long check() takes to exhaust a team whose roles all work at once. Run: npx tsx bench/check.ts
import { role, team } from '../src/index.ts';
import { type CheckOptions, check } from '../src/testing/index.ts';

type Effect = 'model calls' | 'steps';

const worker = (name: string, effect: Effect) =>
  role({
    name,
    actions: {
      Work: {
        on: ['Request'],
        async run({ model, step }) {
          for (const part of ['first', 'second'])
            await (effect === 'steps' ? step(part, () => part) : model.text(part));
          return `${name} is done.`;
        },
      },
    },
  });

const CASES: { roles: number; effect: Effect; how: string; options?: CheckOptions; limitMs?: number }[] = [
  { roles: 4, effect: 'model calls', how: 'defaults', limitMs: 2000 },
  { roles: 6, effect: 'model calls', how: 'defaults', limitMs: 15_000 },
  { roles: 4, effect: 'model calls', how: 'prune: false', options: { prune: false } },
  { roles: 4, effect: 'model calls', how: 'all faults', options: { faults: ['error', 'interrupt', 'crash'] } },
  { roles: 4, effect: 'steps', how: 'defaults' },
  { roles: 4, effect: 'steps', how: 'world', options: { world: () => null } },
];

const rows = [];
for (const { roles, effect, how, options, limitMs = Number.POSITIVE_INFINITY } of CASES) {
  const crew = team({ name: 'crew', roles: Array.from({ length: roles }, (_, place) => worker(`R${place}`, effect)) });
  const [start, cpuAtStart] = [performance.now(), process.cpuUsage()];
  const { exhaustive, schedules, problems } = await check(crew, { ...(options as object), input: 'Go.' });
  const ms = Math.round(performance.now() - start);
  const { user, system } = process.cpuUsage(cpuAtStart);
  if (!exhaustive || problems.length > 0 || ms > limitMs) process.exitCode = 1;
  const target = Number.isFinite(limitMs) ? `${ms > limitMs ? 'MISSED' : 'met'}: ${limitMs} ms` : '';
  rows.push({
    roles,
    'two effects each': effect,
    how,
    exhaustive,
    schedules,
    ms,
    'CPU ms': Math.round((user + system) / 1000),
    target,
  });
}
console.table(rows);
