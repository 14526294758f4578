import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { rolechart } from '../cli/command.ts';
import { folder, git } from '../software/folders.ts';

const REQUEST =
  'A JavaScript function isEven(n), exported from the ES module even.mjs, which returns true for an even integer and false for an odd one.';

const LIMITS = [
  ...['--review-rounds', '1', '--repair-rounds', '1', '--concurrency', '1'],
  ...['--prompt-chars', '12000', '--max-tokens', process.env.LIVE_MAX_TOKENS ?? '8000', '--idle-timeout', '1800'],
];

/** How a run ends when the model's work is poor. Any other failure is a fault of ours or of the server. */
const POOR_WORK = ['tests_failed', 'invalid_output', 'unsafe_path', 'protected_file'];

test('a build commits code whose tests pass, or fails with the true reason and commits nothing', async () => {
  const { OPENAI_BASE_URL, OPENAI_API_KEY, OPENAI_MODEL } = process.env;
  if (!OPENAI_MODEL) throw new Error('Set OPENAI_MODEL, and OPENAI_BASE_URL or OPENAI_API_KEY.');
  const dir = folder();
  const { code, stdout, stderr } = await rolechart(
    ['build', REQUEST, '--dir', dir, '--run-tests', '--json', ...LIMITS],
    {
      env: { OPENAI_BASE_URL, OPENAI_API_KEY, OPENAI_MODEL },
    },
  );
  console.log(stderr);

  const { error, commit, tests, usage } = JSON.parse(stdout);
  const testsPass = () => spawnSync(process.execPath, ['--test'], { cwd: dir, env: {}, timeout: 300_000 }).status === 0;
  expect(usage.outputTokens).toBeGreaterThan(0);
  if (error) {
    expect(code).toBe(1);
    expect(POOR_WORK).toContain(error.code);
    expect(git(dir, 'rev-list', '--all')).toBe('');
    if (error.code === 'tests_failed') expect(testsPass()).toBe(false);
  } else {
    expect({ code, tests, commit }).toEqual({ code: 0, tests: 'passed', commit: git(dir, 'rev-parse', 'HEAD') });
    expect(git(dir, 'status', '--short')).toBe('');
    expect(testsPass()).toBe(true);
  }
});
