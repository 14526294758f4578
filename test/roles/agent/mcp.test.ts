import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { mcp } from 'rolechart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { failureOf } from '../../support.ts';
import { calculator } from './mcp-server.ts';
import { calling, resultsOf, alice as spawn } from './support.ts';

const stdio = {
  command: process.execPath,
  args: ['--import', 'tsx', fileURLToPath(new URL('mcp-server.ts', import.meta.url)), '--stdio'],
};

async function overHttp(handle = toNodeHandler(createMcpHandler(calculator))) {
  const server = createServer((request, response) =>
    request.headers.authorization === 'Bearer key' ? handle(request, response) : response.writeHead(403).end(),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, headers: { authorization: 'Bearer key' } };
}

async function call({ tools }, ...calls) {
  const { alice } = spawn([calling(...calls), 'Done.'], { tools });
  await alice.ask('Go.');
  return resultsOf(alice);
}

const statusOf = async (server) => JSON.parse((await call(server, 'status'))[0]);
const patiently = (check) => vi.waitUntil(check, 60_000);

test.each([
  ['stdio', () => stdio],
  ['HTTP', () => overHttp()],
])("over %s, a server's tools are called, report progress and are cancelled", async (_, address) => {
  await using server = await mcp(await address());
  expect(server.tools[0].spec).toMatchObject({
    name: 'math_add',
    description: 'Adds.',
    parameters: { required: ['a', 'b'] },
  });
  expect(await call(server, ['math_add', { a: 1, b: 2 }], ['math_add', { a: 'x' }], 'fail', 'plot')).toEqual([
    '3',
    expect.stringMatching(/^Error: .*expected number/),
    'Error: Out of paper.',
    'A line.',
  ]);

  const { alice, system } = spawn([calling('hang')], { tools: server.tools });
  await alice.tell('Go.');
  const progress = await patiently(() => system.eventsOf('progress')[0]);
  expect(progress).toMatchObject({
    key: system.eventsOf('tool.started')[0].key,
    text: 'Half.',
    data: { done: 1, total: 2 },
  });
  await alice.interrupt();
  await patiently(async () => (await statusOf(server)).cancelled === 1);
});

test('a process gets only the variables that it is given, and ends with the connection', async () => {
  vi.stubEnv('WITHHELD', 'key');
  onTestFinished(() => vi.unstubAllEnvs());
  const server = await mcp({ ...stdio, env: { GIVEN: 'yes' } });
  const { pid, ...rest } = await statusOf(server);
  expect(rest).toEqual({ cancelled: 0, given: 'yes' });
  await server.close();
  expect(() => process.kill(pid, 0)).toThrow(/ESRCH/);
});

test('a server that dies fails its calls, not the agent', async () => {
  await using server = await mcp(stdio);
  expect([...(await call(server, 'exit')), ...(await call(server, 'plot'))]).toEqual([
    expect.stringMatching(/^Error: .*closed/),
    expect.stringMatching(/^Error: Not connected/),
  ]);
});

test('closing ends the session of a server that keeps one', async () => {
  const onsessionclosed = vi.fn();
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessionclosed });
  await calculator().connect(transport);
  const server = await mcp(await overHttp((request, response) => transport.handleRequest(request, response)));
  expect(await call(server, ['math_add', { a: 1, b: 2 }])).toEqual(['3']);
  await server.close();
  expect(onsessionclosed).toHaveBeenCalledOnce();
});

test('tools are picked, prefixed and held for approval by name, and a misspelt name is refused', async () => {
  const address = await overHttp();
  await using server = await mcp({ ...address, only: ['math.add', 'plot'], prefix: 'calc_', needsApproval: ['plot'] });
  expect(server.tools).toMatchObject([
    { name: 'calc_math_add', needsApproval: false },
    { name: 'calc_plot', needsApproval: true },
  ]);
  await expect(mcp({ ...address, needsApproval: ['plott'] })).rejects.toThrow(
    /no tool named "plott". It has: math.add/,
  );
});

test('a server that cannot be used is named, without its secrets', async () => {
  const { url } = await overHttp();
  const { code, message } = await failureOf(mcp({ url: `${url}?token=SECRET` }));
  expect([code, message]).toEqual(['mcp', expect.stringMatching(/^The MCP server 127\.0\.0\.1:\d+ cannot be used/)]);
  expect(message).not.toContain('SECRET');
  await expect(mcp({ command: 'no-such-mcp-server' })).rejects.toThrow(/no-such-mcp-server cannot be used.*ENOENT/);
  await expect(mcp({ url: 'not a url' })).rejects.toThrow(/url: /);
  await expect(mcp({})).rejects.toThrow(/command: /);
});

test('images and structured results reach the model, slips are mended, and a task is not offered', async () => {
  await using server = await mcp(stdio);
  const { alice, model } = spawn([calling('plot', ['rows', { ids: '[1]', limit: null }], 'repeated'), 'Done.'], {
    tools: server.tools,
  });
  await alice.ask('Go.');
  expect(model.requests[1].messages.slice(-3)).toMatchObject([
    { content: 'A line.', files: [{ mediaType: 'image/png', data: 'AAAA' }] },
    { content: 'Found.\n{"ids":[1]}' },
    { content: '{ "a": 1 }' },
  ]);
  expect(server.tools.map(({ name }) => name)).not.toContain('task');
  await expect(mcp({ ...stdio, only: ['task'] })).rejects.toThrow(/only as a task/);
});

test("what a structured result repeats is shown once and never as base64, and an app's tool must be named", async () => {
  await using server = await mcp(stdio);
  const { alice, model } = spawn([calling('wrapped', 'chart', 'result'), 'Done.'], { tools: server.tools });
  await alice.ask('Go.');
  expect(model.requests[1].messages.slice(-3)).toMatchObject([
    { content: '(A file of type image/png is attached.)', files: [{ data: 'BBBB' }] },
    { content: '{"width":3,"png":"(attached)"}', files: [{ data: 'BBBB' }] },
    { content: 'Long.' },
  ]);
  await using named = await mcp({ ...stdio, only: ['button'] });
  expect([server, named].map(({ tools }) => tools.some(({ name }) => name === 'button'))).toEqual([false, true]);
});
