import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { beforeAll, describe, expect, inject, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const tarball = inject('tarball');
const folder = dirname(tarball);
const inRoot = execa({ cwd: root, preferLocal: true });

test('publint and arethetypeswrong find no fault', async () => {
  await expect(inRoot`publint run ${tarball} --strict`).resolves.toMatchObject({ exitCode: 0 });
  await expect(inRoot`attw ${tarball} --profile esm-only`).resolves.toMatchObject({ exitCode: 0 });
});

describe.each([
  ['a tarball', tarball],
  ['a git URL', `git+${pathToFileURL(root)}`],
])('installed from %s', (name, source) => {
  const cwd = join(folder, name);
  const run = execa({ cwd, env: { TMPDIR: folder, XDG_STATE_HOME: cwd } });
  const rolechart = join(cwd, 'node_modules/.bin/rolechart');

  beforeAll(async () => {
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
    await run`npm install --no-audit --no-fund ${source} @types/node@${devDependencies['@types/node']}`;
  });

  test('the command runs the demo', async () => {
    const { stdout } = await run`${rolechart} demo --json`;
    expect(JSON.parse(stdout)).toMatchObject({ tests: 'passed', commit: expect.stringMatching(/^[0-9a-f]{40}$/) });
  });

  test('a strict program that uses every entry compiles and runs', async () => {
    writeFileSync(join(cwd, 'program.ts'), readFileSync(new URL('program.ts', import.meta.url)));
    const flags = '--strict --module nodenext --target esnext --types node --skipLibCheck'.split(' ');
    await run`${process.execPath} ${join(root, 'node_modules/typescript/bin/tsc')} ${flags} program.ts`;
    expect(JSON.parse((await run`${process.execPath} program.js`).stdout)).toEqual({
      rain: true,
      health: 200,
      viewer: 200,
      chart: true,
      team: 'softwareTeam',
      missing: [
        expect.stringContaining('npm install pg'),
        expect.stringContaining('npm install @modelcontextprotocol/client'),
      ],
    });
  });
});
