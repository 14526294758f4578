import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import { expectBundleToWork } from '../install/bundle.ts';
import { root } from './compile.ts';

const { peerDependenciesMeta } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

// `test:package` does the same with a real install.
test.each(['esm', 'cjs'])('the source works as a minified %s bundle, with no optional peer', (format) => {
  const alias = Object.fromEntries(Object.keys(peerDependenciesMeta).map((name) => [name, 'not-installed']));
  const options = { alias, absWorkingDir: root, tsconfig: join(root, 'tsconfig.json') };
  return expectBundleToWork(join(root, 'test/install/server.ts'), format, options);
});
