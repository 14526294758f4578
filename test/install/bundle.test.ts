import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { appWith } from './app.ts';
import { expectBundleToWork } from './bundle.ts';

let app: Awaited<ReturnType<typeof appWith>>;

beforeAll(async () => {
  app = await appWith('bundle', { 'server.ts': readFileSync(new URL('server.ts', import.meta.url)) });
});

test('no optional peer is installed', () => {
  const installed = readdirSync(join(app.cwd, 'node_modules'));
  expect(['rolechart', 'pg', '@modelcontextprotocol'].filter((name) => installed.includes(name))).toEqual([
    'rolechart',
  ]);
});

test.each(['esm', 'cjs'])('a server works as a minified %s bundle', (format) =>
  expectBundleToWork(join(app.cwd, 'server.ts'), format),
);
