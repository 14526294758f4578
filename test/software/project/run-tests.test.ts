import { spawn, spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { runTests } from '../../../src/software/project/run-tests.ts';
import { folder } from '../folders.ts';

const run = (dir, command, options = {}) =>
  runTests(
    { dir, sourceDir: '.' },
    { command, cwd: '.' },
    { timeoutMs: 60_000, signal: new AbortController().signal, ...options },
  );

/** Starts a grandchild that ignores SIGTERM and writes to a file for as long as it lives. */
const HEARTBEAT = `(trap '' TERM; while echo x >> beat; do sleep 0.05; done) & until [ -s beat ]; do sleep 0.05; done`;

const started = (dir) => vi.waitUntil(() => existsSync(join(dir, 'beat')), { timeout: 60_000 });

async function hasStopped(dir) {
  const { size } = statSync(join(dir, 'beat'));
  await sleep(400);
  return statSync(join(dir, 'beat')).size === size;
}

test('the exit code decides, whatever is printed', async () => {
  expect(await run(folder(), 'echo FAILED')).toMatchObject({ passed: true });
  expect(await run(folder(), 'echo all passed; echo oops >&2; exit 3')).toMatchObject({
    reason: 'all passed\noops',
    passed: false,
    report: expect.stringMatching(/exited with 3\.\n\nall passed\noops$/),
  });
});

test('the command gets no secrets', async () => {
  vi.stubEnv('OPENAI_API_KEY', 'hush');
  vi.stubEnv('ANY_NAME', 'hush');
  const { report } = await run(folder(), 'env');
  vi.unstubAllEnvs();
  expect(report).toContain('CI=1');
  expect(report).not.toContain('hush');
});

test('long output keeps its start and its end', async () => {
  const { report } = await run(folder(), 'seq 1 500000');
  expect(report).toMatch(/\n1\n2\n[\s\S]*characters left out[\s\S]*\n500000$/);
  expect(report.length).toBeLessThan(6200);
});

test('a command that is not there fails the run instead of going to the Engineer', async () => {
  await expect(run(folder(), 'no-such-runner')).rejects.toMatchObject({ code: 'test_command' });
});

test('the process tree ends with the command', async () => {
  const dir = folder();
  expect(await run(dir, HEARTBEAT)).toMatchObject({ passed: true });
  expect(await hasStopped(dir)).toBe(true);
});

test('a command past its time limit has failed', async () => {
  expect(await run(folder(), 'sleep 600', { timeoutMs: 200 })).toMatchObject({
    passed: false,
    report: expect.stringContaining('was stopped after 0.2 s'),
  });
});

test('the process tree ends with a cancelled run', async () => {
  const dir = folder();
  const cancel = new AbortController();
  const running = run(dir, `${HEARTBEAT}; sleep 600`, { signal: cancel.signal });
  await started(dir);
  cancel.abort();
  await expect(running).rejects.toThrow('aborted');
  expect(await hasStopped(dir)).toBe(true);
});

test('the process tree ends with a host that is killed', async () => {
  const dir = folder();
  const module = new URL('../../../src/software/project/run-tests.ts', import.meta.url).href;
  const args = JSON.stringify([
    { dir, sourceDir: '.' },
    { command: `${HEARTBEAT}; sleep 600`, cwd: '.' },
  ]);
  const script = `import { runTests } from '${module}';
    await runTests(...${args}, { timeoutMs: 60000, signal: new AbortController().signal });`;
  const host = spawn(process.execPath, ['--import=tsx', '--input-type=module', '--eval', script]);
  await started(dir);
  host.kill('SIGKILL');
  await vi.waitUntil(() => hasStopped(dir), { timeout: 20_000 });
  expect(await hasStopped(dir)).toBe(true);
});

test.runIf(spawnSync('ps').pid)('a descendant in a session of its own ends with the command too', async () => {
  const beat = JSON.stringify('while echo x >> beat; do sleep 0.05; done');
  const dir = folder({
    'server.cjs': `require('node:child_process').spawn('sh', ['-c', ${beat}], { detached: true });`,
  });
  const cancel = new AbortController();
  const running = run(dir, `"${process.execPath}" server.cjs`, { signal: cancel.signal });
  await started(dir);
  cancel.abort();
  await expect(running).rejects.toThrow('aborted');
  expect(await hasStopped(dir)).toBe(true);
});
