import { mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, inject, test } from 'vitest';
import { blocksOf, followTutorial } from '../recipes/tutorial.ts';

test('the tutorial works word for word, from an empty folder and with no key', { timeout: 900_000 }, async () => {
  const empty = mkdtempSync(join(dirname(inject('tarball')), 'tutorial '));
  const env = { OPENAI_API_KEY: undefined, XDG_STATE_HOME: empty, NO_COLOR: '1', FORCE_COLOR: '0' };
  const [install] = blocksOf('docs/tutorial.md');
  const clone = fileURLToPath(new URL('../..', import.meta.url)).replace(/\/$/, '');
  await execa('sh', ['-ec', install.text.replace('/path/to/rolechart', `'${clone}'`)], { cwd: empty, env });
  const cwd = join(empty, 'shop');
  await followTutorial(cwd, (command) =>
    execa(command, { shell: true, cwd, env, all: true, reject: false, detached: true }),
  );

  // A Node that runs TypeScript by itself does not take `.js` for `.ts`.
  writeFileSync(join(cwd, 'index.ts'), "export { refund } from './refund.js';");
  expect((await execa({ cwd, env })`npx rolechart chart index.ts`).stdout).toContain('approving');
});
