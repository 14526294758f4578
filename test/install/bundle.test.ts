import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { beforeAll, expect, test } from 'vitest';
import { writeFiles } from '../recipes/recipe.ts';
import { appWith } from './app.ts';
import { expectBundleToWork, SQLITE_DRIVER } from './bundle.ts';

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

test('with the driver outside them, bundles and the package go on with one stored conversation', async () => {
  const program = `import { createSystem, role } from 'rolechart';
    import { sqlite } from 'rolechart/sqlite';
    const system = createSystem({ store: sqlite('runs.db') });
    const counter = role({ name: 'Counter', actions: { Count: { run: ({ memory }) => String(memory.length) } } });
    system.open(counter, 'c').ask('One more').then(({ content }) => console.log(content)).then(() => system.stop());`;
  writeFiles(app.cwd, { 'count.js': program });
  const flags = { absWorkingDir: app.cwd, bundle: true, minify: true, platform: 'node', external: [SQLITE_DRIVER] };
  await build({ ...flags, entryPoints: ['count.js'], format: 'esm', outfile: 'count.mjs' });
  await build({ ...flags, entryPoints: ['count.js'], format: 'cjs', outfile: 'count.cjs' });
  const counts = [];
  for (const file of ['count.mjs', 'count.js', 'count.cjs'])
    counts.push((await app.run`${process.execPath} ${file}`).stdout);
  expect(counts).toEqual(['1', '3', '5']);
});
