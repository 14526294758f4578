import { setTimeout } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { openai } from '../../src/model/openai/openai.ts';
import { ReasoningFilter } from '../../src/model/reasoning.ts';
import cases from '../cases/streams.json' with { type: 'json' };
import { call } from './calling.ts';
import { DONE, delta, event, mockServer, says } from './server.ts';

async function receive(answer, request = {}, options = {}) {
  const server = await mockServer([answer]);
  const result = call(openai('mock', { baseURL: server.url, retries: 0, ...options }), request);
  await result.error;
  await vi.waitFor(() => expect(server.open.size).toBe(0), { timeout: 3000 });
  expect(result.timers.size).toBe(0);
  return result;
}

const plain = (calls) => calls.map(({ name, arguments: input }) => ({ name, arguments: input }));

test.each(cases)('$id: $why', async ({ expect: expected, ...answer }) => {
  const { reply, error, texts } = await receive(answer, {}, answer.end === 'hang' ? { idleTimeoutMs: 300 } : {});
  if (expected.error) return expect(await error).toMatchObject({ code: expected.error, retryable: expected.retryable });
  const { text, toolCalls, usage } = await reply;
  expect([text, texts.join(''), plain(toolCalls)]).toEqual([expected.text, expected.text, expected.toolCalls]);
  expect([usage?.inputTokens, usage?.outputTokens]).toEqual([
    expected.usage?.prompt_tokens,
    expected.usage?.completion_tokens,
  ]);
});

const piece = (index, id, name, input) => delta({ tool_calls: [{ index, id, function: { name, arguments: input } }] });
const _ = undefined;
const [A, B] = ['{"p":"}{"}', '{"p":"b"}'];

test.each([
  ['no index and no id', [piece(_, _, 'read', A), piece(_, _, 'read', B)]],
  ['one id for both', [piece(0, 'x', 'read', A), piece(1, 'x', 'read', B)]],
  ['one id and one index for both', [piece(0, 'x', 'read', A), piece(0, 'x', 'read', B)]],
  [
    'the name in every piece',
    [piece(0, 'a', 'read', '{"p":"}'), piece(0, 'a', 'read', '{"}'), piece(1, 'b', 'read', B)],
  ],
  ['a new id in every piece', [piece(0, 'a', 'read', '{"p":'), piece(0, 'z', '', '"}{"}'), piece(1, 'b', 'read', B)]],
  ['a new index in every piece', [piece(0, 'a', 'read', ''), piece(1, _, _, A), piece(2, 'b', 'read', B)]],
  ['a name in pieces', [piece(0, 'a', 're', ''), piece(0, _, 'ad', A), piece(1, 'b', 'read', B)]],
  ['a late name', [piece(0, 'a', _, A), piece(0, _, 'read', _), piece(1, 'b', 'read', B)]],
  ['a call sent twice', [piece(0, 'a', 'read', A), piece(0, 'a', 'read', A), piece(1, 'b', 'read', B)]],
  ['empty arguments first', [piece(0, 'a', 'read', '{}'), piece(0, _, _, A), piece(1, 'b', 'read', B)]],
  ['arguments as objects', [piece(0, 'a', 'read', JSON.parse(A)), piece(1, 'b', 'read', JSON.parse(B))]],
])('two tool calls with %s stay two, with ids of their own', async (_title, pieces) => {
  const tools = [{ name: 'read', description: '', parameters: {} }];
  const { toolCalls } = await (await receive({ chunks: [...pieces, DONE] }, { tools })).reply;
  expect(plain(toolCalls)).toEqual([A, B].map((text) => ({ name: 'read', arguments: JSON.parse(text) })));
  expect(new Set(['', ...toolCalls.map(({ id }) => id)]).size).toBe(3);
});

test.each([
  ['a reset', { chunks: [delta({ content: 'a' })], end: 'reset' }, 'incomplete'],
  ['a cut inside an event', { chunks: [delta({ content: 'a' }), 'data: {"choi'] }, 'incomplete'],
  ['an unreadable event', { chunks: [delta({ content: 'a' }), event('{oops'), DONE] }, 'incomplete'],
  ['no body', { chunks: [] }, 'incomplete'],
  ['endless reasoning', says('<think>Hm'), 'incomplete'],
  ['an error event', { chunks: ['event: error\ndata: {"message":"down"}\n\n', DONE] }, 'server'],
  ['an error field', { chunks: ['error: {"code":400,"message":"exceeds the context size"}\n\n'] }, 'context_length'],
  ['the finish reason error', says('a', { finish: 'error' }), 'server'],
  ['a filter', says('a', { finish: 'content_filter' }), 'content_filter'],
  ['a refusal', { chunks: [delta({ refusal: 'No.' }, 'stop'), DONE] }, 'content_filter'],
  [
    'a call cut before its arguments',
    { chunks: [piece(0, 'a', 'wipe', ''), delta({}, 'length')] },
    'bad_tool_arguments',
  ],
])('a stream with %s is a failure', async (_title, answer, code) => {
  expect(await (await receive(answer)).error).toMatchObject({ code });
});

const whole = JSON.stringify({ choices: [{ message: { content: 'é' }, finish_reason: 'stop' }] });

test.each([
  ['no [DONE] after its finish reason', { chunks: [delta({ content: 'é' }, 'stop')], end: 'reset' }],
  ['an open socket after [DONE]', { ...says('é'), end: 'hang' }],
  ['no last blank line', { chunks: [delta({ content: 'é' }), 'data: [DONE]'] }],
  ['one byte at a time', { chunks: [...Buffer.from(delta({ content: 'é' }) + DONE)].map((byte) => Buffer.of(byte)) }],
  ['no stream at all', { headers: { 'content-type': 'application/json' }, chunks: ['\n', whole] }],
])('a reply with %s is whole', async (_title, answer) => {
  expect(await (await receive(answer)).reply).toMatchObject({ text: 'é', finish: 'stop' });
});

test('a limit that was spent on reasoning is a cut reply, not a fault to retry', async () => {
  const { reply } = await receive(says('<think>Hm', { finish: 'length' }));
  expect(await reply).toMatchObject({ text: '', reasoning: 'Hm', finish: 'length' });
});

test.each([': ping\n\n', delta({ content: '' })])('the keep-alive %j does not reset the idle timeout', async (ping) => {
  async function* chunks() {
    for (;;) yield await setTimeout(10, ping);
  }
  expect(await (await receive({ chunks: chunks() }, {}, { idleTimeoutMs: 200 })).error).toMatchObject({
    code: 'timeout',
  });
});

test.each([
  ['text', 200, delta({ content: 'a'.repeat(1e5) }), /longer than/],
  ['line', 200, `data: ${'a'.repeat(1e6)}`, /longer than/],
  ['error', 500, 'a'.repeat(1e5), /^.{1,500}$/],
])('an endless %s is refused', async (_title, status, chunk, message) => {
  function* chunks() {
    for (;;) yield chunk;
  }
  expect((await (await receive({ status, chunks: chunks() })).error).message).toMatch(message);
});

test('think tags reach neither the reply nor its listeners', async () => {
  const chunks = ['\n<th', 'ink>Hm.</', 'think>\n\n', 'A <think> tag'].map((content) => delta({ content }));
  const { reply, texts } = await receive({ chunks: [...chunks, DONE] });
  expect(await reply).toMatchObject({ text: 'A <think> tag', reasoning: 'Hm.' });
  expect(texts).toEqual(['A <think> tag']);
});

test('where a stream is split makes no difference to its reasoning', () => {
  const filtered = (pieces) => {
    let streamed = '';
    const filter = new ReasoningFilter((text) => {
      streamed += text;
    });
    for (const each of pieces) filter.push(each);
    return [filter.end(), streamed];
  };
  const part = fc.constantFrom('<think>', '</think>', '<thought>', '</thought>', '<', 'th', ' ', '\n', 'a');
  fc.assert(
    fc.property(fc.array(part), (parts) => {
      expect(filtered([...parts.join('')])).toEqual(filtered([parts.join('')]));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
