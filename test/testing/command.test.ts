import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { progressLine } from '../../src/cli/check-progress.ts';
import { rolechart } from '../cli/command.ts';

const here = fileURLToPath(new URL('.', import.meta.url));
const check = (...flags) => rolechart(['check', join(here, 'module.ts'), ...flags]);

test('a problem is shown with its trace, as text, and the exit code is 1', async () => {
  const { code, stdout } = await check();
  expect(code).toBe(1);
  expect(stdout).toMatch(/^review: no problems in \d+ schedules, exhaustive\.\n {2}Endings: .*crash/m);
  expect(stdout).toMatch(/^fragile: 1 problem .*\n {2}crash: Reader crashed: Red\n {4}the run starts\n/ms);
  expect(stdout).toContain('No schedule got the work done.');
  expect(stdout).toMatch(/Endings: .*crash.*\n {2}An ending other than done is the error code/);
});

test('a sound workflow passes, and one that was not exhausted passes only if that is allowed', async () => {
  const short = ['--workflow', 'review', '--faults', 'none', '--json', '--max-schedules'];
  const [whole, cut, allowed] = await Promise.all([
    check(...short, '100'),
    check(...short, '2'),
    check(...short, '2', '--allow-partial'),
  ]);
  expect([whole.code, cut.code, allowed.code]).toEqual([0, 1, 0]);
  expect(JSON.parse(whole.stdout).checks).toMatchObject([
    {
      workflow: 'review',
      passed: true,
      endings: { done: 3 },
      notes: [],
    },
  ]);
});

test('a name that the module does not have is a usage error', async () => {
  expect(await check('--workflow', 'reveiw')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('fragile, hopeless, review'),
  });
});

test('it suggests a restart until one is tried', async () => {
  const [without, tried] = await Promise.all(
    [[], ['--faults', 'restart']].map((more) => check('--workflow', 'review', ...more)),
  );
  expect([without.code, tried.code]).toEqual([0, 0]);
  expect([without, tried].map(({ stdout }) => stdout.includes('--faults restart'))).toEqual([true, false]);
});

test('--from names what a deploy strands, and the workflows that are gone', async () => {
  const { code, stdout } = await check('--faults', 'none', '--from', join(here, 'deployed.ts'));
  expect(code).toBe(1);
  expect(stdout).toMatch(/resume: A deploy strands the run.*the new code is deployed\n {6}the run is stranded/s);
  expect(stdout).toMatch(/^retired: .* does not have it/m);
});

test('progress is one line that is redrawn at a terminal, and a line now and then in a log', ({ onTestFinished }) => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const shown = (isTTY) => {
    const written = [];
    const { show, clear } = progressLine('review', { isTTY, columns: 200, write: (text) => written.push(text) });
    for (const schedules of [1000, 2000]) {
      vi.advanceTimersByTime(6000);
      show({ schedules, sampled: 0, queued: 5, problems: 1 });
    }
    clear();
    return written.join('').split('\r\u001b[K');
  };
  const line = (time, count) => `${time} review: ${count} schedules, at least 5 to go, 1 problem`;
  expect(shown(true)).toEqual(['', line('0:06', '1,000'), line('0:12', '2,000'), '']);
  expect(shown(false)).toEqual([`${line('0:12', '2,000')}\n`]);
});
