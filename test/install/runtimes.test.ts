import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { mockServer } from '../model/server.ts';
import { appWith } from './app.ts';

const { exports } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const entries = Object.keys(exports).map((path) => `rolechart${path.slice(1)}`);

/** Takes one turn by useChat's route, and prints the conversation. */
const program = `
async function main() {
  const system = createSystem({ model: openai('gpt-5'), store: sqlite('runs.db') });
  const handler = createHandler({ system, serve: [agent({ name: 'A' })] });
  const url = 'http://localhost/roles/A/chat';
  const message = { id: crypto.randomUUID(), role: 'user', parts: [{ type: 'text', text: 'Hi' }] };
  const post = { method: 'POST', headers: { 'content-type': 'application/json' } };
  await (await handler(new Request(url, { ...post, body: JSON.stringify({ id: 'c', message }) }))).text();
  const { messages } = await (await handler(new Request(url + '/c'))).json();
  console.log(messages.map(({ parts }) => parts.at(-1).text).join());
  await system.stop();
}
main();`;

let app: Awaited<ReturnType<typeof appWith>>;

beforeAll(async () => {
  const files = {
    'main.js': `import { agent, createSystem, openai } from 'rolechart';
      import { createHandler } from 'rolechart/http';
      import { sqlite } from 'rolechart/sqlite';${program}`,
    'main.cjs': `for (const entry of ${JSON.stringify(entries)}) require(entry);
      const { agent, createSystem, openai } = require('rolechart');
      const { createHandler } = require('rolechart/http');
      const { sqlite } = require('rolechart/sqlite');${program}`,
  };
  app = await appWith('runtimes', files, ['bun@1', 'deno@2']);
});

test('Bun, Deno and require() go on with one stored conversation', async () => {
  const model = await mockServer(['Bun', 'Deno', 'Node']);
  const quiet = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', DENO_DIR: app.cwd, NO_COLOR: '1' };
  const run = app.run({ timeout: 60_000, env: { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test', ...quiet } });
  expect((await run`bun --no-install main.js`).stdout).toBe('Hi,Bun');
  expect((await run`deno run --allow-all --node-modules-dir=manual --cached-only main.js`).stdout).toBe(
    'Hi,Bun,Hi,Deno',
  );
  expect((await run`${process.execPath} main.cjs`).stdout).toBe('Hi,Bun,Hi,Deno,Hi,Node');
});
