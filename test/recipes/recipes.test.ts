import { once } from 'node:events';
import { request } from 'node:http';
import { join } from 'node:path';
import { execa } from 'execa';
import { agent, mcp } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { expect, onTestFinished, test } from 'vitest';
import { mockServer, refuses, says } from '../model/server.ts';
import { root, scratchFolder, typeErrors } from '../package/compile.ts';
import { testSystem } from '../support.ts';
import { filesOf, writeFiles } from './recipe.ts';

/** How to run a file of a recipe, as it stands on its page, against that model server. */
function commandFor(recipe, file, { url }, more = {}) {
  const folder = writeFiles(scratchFolder(), { ...filesOf(recipe), ...more });
  const tsconfig = { extends: join(root, 'tsconfig.json'), include: ['.', join(root, 'src')] };
  writeFiles(folder, { 'tsconfig.json': JSON.stringify(tsconfig) });
  const env = { OPENAI_BASE_URL: url, OPENAI_API_KEY: 'test', PORT: '0' };
  return { command: process.execPath, args: ['--import', 'tsx', file], cwd: folder, env };
}

test('the recipes compile', () => {
  const files = { ...filesOf('mcp-server'), ...filesOf('memory') };
  expect(Object.keys(files)).toHaveLength(6);
  expect(typeErrors(files)).toEqual([]);
});

async function askExpert({ tools }, question) {
  const model = scripted(({ messages }) =>
    messages.at(-1).role === 'tool'
      ? messages.at(-1).content
      : { toolCalls: [{ name: 'ask_expert', arguments: { question } }] },
  );
  return (
    await testSystem({ model })
      .spawn(agent({ name: 'Client', tools }))
      .ask('Go.')
  ).content;
}

test('an agent is an MCP server over stdio, which keeps calls apart and outlives a failure', async () => {
  const model = await mockServer(['In 30 days.', refuses(400, 'Too odd.'), 'No.']);
  await using server = await mcp(commandFor('mcp-server', 'stdio.ts', model));
  expect(await askExpert(server, 'When is it due?')).toBe('In 30 days.');
  expect(await askExpert(server, '?')).toContain('Too odd.');
  expect(await askExpert(server, 'Is there a fee?')).toBe('No.');
  expect(model.requests[2].body.messages.slice(1)).toEqual([{ role: 'user', content: 'Is there a fee?' }]);
});

test('over HTTP it refuses a foreign Host or Origin', async () => {
  const { command, args, ...options } = commandFor('mcp-server', 'http.ts', await mockServer(['In 30 days.']));
  const child = execa(command, args, { ...options, env: { ...options.env, FORCE_COLOR: '0' }, reject: false });
  onTestFinished(() => void child.kill());
  const url = `http://127.0.0.1:${/port: (\d+)/.exec(await once(child.stdout, 'data'))[1]}/mcp`;
  await using server = await mcp({ url });
  expect(await askExpert(server, 'When is it due?')).toBe('In 30 days.');
  for (const headers of [{ host: 'other.example' }, { origin: 'https://other.example' }]) {
    const [response] = await once(request(url, { method: 'POST', headers }).end(), 'response');
    expect(response.resume().statusCode).toBe(403);
  }
});

test("a note comes back in its user's later conversation, where it bears on the question", async () => {
  const server = await mockServer(({ url, body }) => {
    if (url.endsWith('/embeddings')) {
      const vector = Float32Array.from(/peanuts|snack/.test(body.input) ? [1, 0] : [0, 1]);
      const data = [{ index: 0, embedding: Buffer.from(vector.buffer).toString('base64') }];
      return { headers: { 'content-type': 'application/json' }, chunks: [JSON.stringify({ data })] };
    }
    const { content } = body.messages.at(-1);
    const toolCalls = [{ id: '1', name: 'remember', arguments: { fact: 'Allergic to peanuts.' } }];
    return content.startsWith('I am') ? says('', { toolCalls }) : JSON.stringify(content);
  });
  const others = `${filesOf('memory')['main.ts']}
    for (const [user, question] of [['bob', 'Suggest a snack.'], ['ada', 'Suggest a book.']]) {
      console.log((await system.open(assistant, user).ask(question, { context: { user } })).content);
    }`;
  const { command, args, ...options } = commandFor('memory', 'main.ts', server, { 'main.ts': others });
  expect((await execa(command, args, options)).stdout.split('\n').map((line) => JSON.parse(line))).toEqual([
    'Notes from earlier conversations: ["Allergic to peanuts."]\n\nSuggest a snack.',
    'Suggest a snack.',
    'Suggest a book.',
  ]);
});
