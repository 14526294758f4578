import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';

const ADDRESS = 'http://127.0.0.1:8000';
const IDS = /RUN_ID|WAIT_ID/g;

export const blocksOf = (page) =>
  [...readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8').matchAll(/^```(\w+)\n([\s\S]*?)^```$/gm)].map(
    ([, language, text]) => ({ language, text }),
  );

/** A page shows some of a command's lines, in order, with … for what it leaves out. */
export function patternOf(shown) {
  const pieces = shown.split(/…|\n/).filter((piece) => piece.trim());
  return new RegExp(pieces.map((piece) => piece.replace(/[^\w\s]/g, '\\$&')).join('[^]*'));
}

/**
 * Does what the tutorial says after its install, and gives each command's output. `start(command)` gives a detached
 * subprocess of execa with `all`, or for curl any promise of `{ all, exitCode }`.
 */
export async function followTutorial(folder, start) {
  const outputs = [];
  let address = ADDRESS;
  let ids = {};

  async function serve(command, shown) {
    const server = start(`${command} --port 0`);
    onTestFinished(async () => {
      process.kill(-server.pid, 'SIGINT');
      await server;
    });
    let output = '';
    server.all.on('data', (chunk) => {
      output += chunk;
    });
    await vi.waitFor(() => expect(output).toContain('Routes:'), { timeout: 100_000 });
    address = /Serving .* at (\S+)/.exec(output)[1];
    expect(output).toMatch(patternOf(shown.replace(ADDRESS, address)));
  }

  async function run(command, shown) {
    const typed = command.replace(ADDRESS, address).replace(IDS, (name) => ids[name]);
    const { all, exitCode } = await start(typed);
    expect(all).toMatch(patternOf(shown.replace(IDS, '…')));
    if (shown.includes('RUN_ID')) {
      const { id, waits } = JSON.parse(/\{.*\}/.exec(all)[0]);
      ids = { RUN_ID: id, WAIT_ID: waits[0].id };
    }
    expect(exitCode, all).toBe(shown.includes('1 problem') ? 1 : 0);
    outputs.push(all);
  }

  for (const { language, text } of blocksOf('docs/tutorial.md')) {
    if (language === 'ts') writeFileSync(join(folder, /^\/\/ (\S+)/.exec(text)[1]), text);
    if (language === 'diff') {
      const [, before, after] = /^-(.*)\n\+(.*)\n$/.exec(text);
      const path = join(folder, 'refund.ts');
      writeFileSync(path, readFileSync(path, 'utf8').replace(before, after));
    }
    if (language !== 'console') continue;
    for (const [, command, shown] of text.matchAll(/^\$ (.*)\n((?:[^$].*\n)*)/gm)) {
      await (command.includes(' serve ') ? serve : run)(command, shown);
    }
  }
  expect(readFileSync(join(folder, 'refund.svg'), 'utf8')).toContain('approving');
  return outputs;
}
