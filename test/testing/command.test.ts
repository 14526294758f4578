import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { rolechart } from '../cli/command.ts';

const here = fileURLToPath(new URL('.', import.meta.url));
const check = (...flags) => rolechart(['check', join(here, 'module.ts'), ...flags]);

test('a problem is shown with its trace, as text, and the exit code is 1', async () => {
  const { code, stdout } = await check();
  expect(code).toBe(1);
  expect(stdout).toMatch(/^review: no problems in \d+ schedules, exhaustive\.\n {2}Endings: .*crash/m);
  expect(stdout).toMatch(/^fragile: 1 problem .*\n {2}crash: Reader crashed: Red\n {4}the run starts\n/ms);
  expect(stdout).toContain('No schedule got the work done.');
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
    { workflow: 'review', passed: true, endings: { done: 3 }, notes: [] },
  ]);
});

test('a name that the module does not have is a usage error', async () => {
  expect(await check('--workflow', 'reveiw')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('fragile, hopeless, review'),
  });
});
