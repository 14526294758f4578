import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { root, scratchFolder } from '../package/compile.ts';
import { writeFiles } from './recipe.ts';
import { blocksOf, followTutorial, patternOf } from './tutorial.ts';

async function curl(command) {
  const body = /-d '(.*)'/.exec(command)?.[1];
  const headers = body && [/-H '(.*?)'/.exec(command)[1].split(': ')];
  const response = await fetch(/http:[^ ']+/.exec(command)[0], body && { method: 'POST', headers, body });
  return { all: await response.text(), exitCode: response.ok ? 0 : 1 };
}

// From the source, with no registry and no curl. test/install follows it with both.
test("the tutorial works as it stands, and the README's trace is of its bug", { timeout: 400_000 }, async () => {
  const tsconfig = { extends: join(root, 'tsconfig.json'), include: ['.', join(root, 'src')] };
  const cwd = writeFiles(scratchFolder(), { 'tsconfig.json': JSON.stringify(tsconfig) });
  const outputs = await followTutorial(cwd, (command) => {
    if (command.startsWith('curl ')) return curl(command);
    const [, program, ...words] = command.split(' ');
    const main = program === 'rolechart' ? [join(root, 'src/cli/main.ts')] : [];
    const options = { cwd, all: true, reject: false, detached: true, env: { NO_COLOR: '1', FORCE_COLOR: '0' } };
    return execa(process.execPath, ['--import', 'tsx', ...main, ...words], options);
  });
  const { text } = blocksOf('README.md').find(({ language }) => language === 'console');
  expect(outputs.find((output) => output.includes('1 problem'))).toMatch(patternOf(text.replace(/^\$ .*/, '')));
});
