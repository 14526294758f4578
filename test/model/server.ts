import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

/** One event of a stream. */
export const event = (data) => `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
export const delta = (fields, finish = null) =>
  event({ choices: [{ index: 0, delta: fields, finish_reason: finish }] });
export const DONE = event('[DONE]');

/** A whole streamed reply. */
export function says(text, { toolCalls = [], finish = toolCalls.length > 0 ? 'tool_calls' : 'stop' } = {}) {
  const calls = toolCalls.map(({ id, name, arguments: input }, index) =>
    delta({ tool_calls: [{ index, id, function: { name, arguments: JSON.stringify(input) } }] }),
  );
  const usage = event({ choices: [], usage: { prompt_tokens: 10, completion_tokens: 5 } });
  return { chunks: [delta({ content: text }), ...calls, delta({}, finish), usage, DONE] };
}

/** An error in OpenAI's form. `error` is its message, or the whole object. */
export function refuses(status, error, headers = {}) {
  const body = JSON.stringify({ error: typeof error === 'string' ? { message: error } : error });
  return { status, headers: { 'content-type': 'application/json', ...headers }, chunks: [body] };
}

/**
 * A chat server on loopback, closed when the test ends. `answers` is a list, whose last entry repeats, or a function of
 * the request `{ url, headers, body }`. An answer is a reply's text, or `{ status?, headers?, chunks, end? }`, where
 * `chunks` may be an async iterable and `end` is 'close', 'hang' or 'reset'.
 */
export async function mockServer(answers) {
  const requests = [];
  const sockets = new Set();
  const open = new Set();
  const server = createServer(async (incoming, response) => {
    open.add(response.on('close', () => open.delete(response)));
    const body = JSON.parse(Buffer.concat(await incoming.toArray()).toString() || 'null');
    const request = { url: incoming.url, headers: incoming.headers, body, port: incoming.socket.remotePort };
    const count = requests.push(request);
    const answer = Array.isArray(answers) ? answers[Math.min(count, answers.length) - 1] : await answers(request);
    const { status = 200, headers, chunks, end = 'close' } = typeof answer === 'string' ? says(answer) : answer;
    response.writeHead(status, headers ?? { 'content-type': 'text/event-stream' });
    for await (const chunk of chunks) {
      if (response.destroyed) return;
      await new Promise((resolve) => response.write(chunk, resolve));
      await setImmediate();
    }
    if (end === 'close') response.end();
    if (end === 'reset') response.destroy();
  });
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const close = async () => {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests, sockets, open, server, close };
}
