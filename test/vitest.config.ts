import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('..', import.meta.url));

const project = (name, test) => ({ extends: true, test: { name, ...test } });

export default defineConfig({
  root,
  resolve: {
    alias: [
      { find: /^rolechart$/, replacement: `${root}src/index.ts` },
      { find: /^rolechart\/([\w-]+)$/, replacement: `${root}src/$1/index.ts` },
    ],
  },
  test: {
    // Only a guard against hangs: tests start real processes, and no test measures speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: '100%',
    projects: [
      project('offline', {
        include: ['test/**/*.test.ts'],
        exclude: ['test/{live,cluster,browser,sandbox,install}/**'],
      }),
      project('browser', { include: ['test/browser/**/*.test.ts'], fileParallelism: false }),
      project('cluster', { include: ['test/cluster/**/*.test.ts'], fileParallelism: false }),
      project('sandbox', { include: ['test/sandbox/**/*.test.ts'] }),
      project('package', {
        include: ['test/install/*.test.ts'],
        globalSetup: 'test/install/pack.ts',
        hookTimeout: 900_000,
        fileParallelism: false,
      }),
      project('live', { include: ['test/live/**/*.test.ts'], testTimeout: 3_600_000, fileParallelism: false }),
    ],
  },
});
