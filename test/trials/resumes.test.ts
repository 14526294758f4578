// SEEDS=1-10000 npm test -- test/trials/resumes.test.ts runs more of them, and SEEDS=7 one.
// QUICK=1 names each failure as it comes, and shrinks none.
import { expect, onTestFinished, test, vi } from 'vitest';
import { caseFrom, explain, judge } from './resumes/trial.ts';

const [first, last = first] = (process.env.SEEDS ?? '1-200').split('-').map(Number);

test('random programs that are suspended, stopped, killed and edited do nothing twice and lose no answer', {
  timeout: 120_000 + 1000 * (last - first),
}, async () => {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
  onTestFinished(() => vi.useRealTimers());
  const seen = {};
  const failures = {};
  for (let seed = first; seed <= last; seed++) {
    const given = caseFrom(seed);
    const { world, breaks, deployed, stopped } = await judge(given);
    const deploy = deployed && given.edits.length > 0 ? [stopped ? 'deploy that stopped' : 'deploy that went on'] : [];
    for (const what of [...breaks, ...deploy]) seen[what] = (seen[what] ?? 0) + 1;
    if (process.env.QUICK && world.problems[0]) console.log(seed, world.problems[0].text.slice(0, 200));
    for (const { kind } of world.problems.slice(0, 1)) failures[kind] = [...(failures[kind] ?? []), seed];
  }
  if (process.env.SEEDS) console.log(seen);

  const report = Object.entries(failures).map(([kind, seeds]) => `${kind}: ${seeds.length}, as ${seeds.slice(0, 12)}`);
  // Shrinking takes far longer than finding, so a range gets it only for its first failure.
  const [[kind, [seed]] = [undefined, []]] = Object.entries(failures);
  if (kind && !process.env.QUICK) report.push(await explain(seed, kind));
  if (report.length > 0) expect.fail(report.join('\n\n'));
  if (last - first < 100) return;
  for (const what of ['suspension', 'stop', 'drain', 'kill', 'deploy that stopped', 'deploy that went on']) {
    expect(seen[what], what).toBeGreaterThan(5);
  }
});
