import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { mockServer, refuses } from '../model/server.ts';

export const SQLITE_DRIVER = '@photostructure/sqlite';

/** Bundles and minifies a copy of server.ts, and runs it where there is no package at all. */
export async function expectBundleToWork(entry, format, options = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'rolechart-bundle-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const outfile = join(cwd, format === 'esm' ? 'server.mjs' : 'server.cjs');
  const flags = { bundle: true, minify: true, platform: 'node', logLevel: 'silent' };
  expect((await build({ entryPoints: [entry], outfile, format, ...flags, ...options })).warnings).toEqual([]);

  const model = await mockServer(['Hello', refuses(429, { message: 'Pay.', code: 'insufficient_quota' }), 'Paid']);
  const env = { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test' };
  const { stdout, stderr } = await execa(process.execPath, [outfile], { cwd, env, extendEnv: false });
  expect([JSON.parse(stdout), stderr]).toEqual([
    {
      statuses: [401, 404, 422],
      reply: 'Hello',
      names: ['RunError', 'ModelError', true],
      stored: ['ModelError', 'UsageError'],
      resumed: 'Paid',
      tick: 'tick',
      missing: ['missing_package', 'missing_package'],
    },
    '',
  ]);
}
