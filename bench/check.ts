// How fast check() searches, and how soon its samples find a rare bug. Run: npm run build && npx tsx bench/check.ts
import { role, team } from '../dist/src/index.js';
import { check } from '../dist/src/testing/index.js';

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

const crewOf = (size: number, effect: Effect) =>
  team({ name: 'crew', roles: Array.from({ length: size }, (_, place) => worker(`R${place}`, effect)) });

async function timed(size: number, effect: Effect, options: object) {
  const crew = crewOf(size, effect);
  const [start, cpuAtStart] = [performance.now(), process.cpuUsage()];
  const report = await check(crew, { ...options, input: 'Go.' });
  const ms = Math.round(performance.now() - start);
  const { user, system } = process.cpuUsage(cpuAtStart);
  return { ...report, ms, cpuMs: Math.round((user + system) / 1000) };
}

const CASES: [roles: number, effect: Effect, how: string, options?: object][] = [
  [4, 'model calls', 'prune: false', { prune: false }],
  [4, 'model calls', 'defaults'],
  [6, 'model calls', 'defaults'],
  [4, 'model calls', 'error, interrupt, crash', { faults: ['error', 'interrupt', 'crash'] }],
  [4, 'model calls', 'restart', { faults: ['restart'] }],
  [3, 'steps', 'defaults'],
  [4, 'steps', 'world', { world: () => null }],
];
const TARGET_RATE = 1000;
const TARGET_FIND_MS = 10_000;
const SEEDS = 10;

const searches = [];
for (const [roles, effect, how, options = {}] of CASES) {
  const { exhaustive, schedules, problems, ms, cpuMs } = await timed(roles, effect, options);
  if (!exhaustive || problems.length > 0) process.exitCode = 1;
  const rate = Math.round((schedules * 1000) / ms);
  searches.push({ roles, 'two effects each': effect, how, exhaustive, schedules, ms, cpuMs, 'a second': rate });
}
console.table(searches);
const rate = searches[0]?.['a second'] ?? 0;
console.log(`${TARGET_RATE} whole schedules a second for 4 roles: ${rate >= TARGET_RATE ? 'met' : 'MISSED'}.\n`);

// The last role to be woken replies first, and the first replies last: one order in 132, and far from the search's start.
const invariants = {
  planted: ({ output }: { output?: { messages: { from: string }[] } }) =>
    !(output?.messages[1]?.from === 'R11' && output.messages.at(-1)?.from === 'R0'),
};
const finds = [];
for (let seed = 1; seed <= SEEDS; seed++) {
  const { problems, schedules, sampled, ms, cpuMs } = await timed(12, 'model calls', { invariants, seed });
  finds.push({ seed, found: problems.length > 0, schedules, sampled, ms, cpuMs });
}
console.table(finds);
const isMet = finds.every(({ found, ms }) => found && ms <= TARGET_FIND_MS);
console.log(`A bug of two orderings in a team of 12, within ${TARGET_FIND_MS} ms: ${isMet ? 'met' : 'MISSED'}.`);
if (!isMet || rate < TARGET_RATE) process.exitCode = 1;
