import { expect, test } from 'vitest';
import { z } from 'zod';
import { openai } from '../../src/model/openai/openai.ts';
import { jsonSchemaOf } from '../../src/runtime/base/validate.ts';
import { call } from './calling.ts';
import { DONE, delta, mockServer, refuses } from './server.ts';

const schema = jsonSchemaOf(z.object({ items: z.array(z.object({ ok: z.boolean() })) }));
const messages = [
  { role: 'user', content: 'Hi' },
  { role: 'assistant', content: 'A', echo: { reasoning_content: 'Hm' } },
  { role: 'user', content: 'And?' },
  { role: 'assistant', content: 'B' },
  { role: 'user', content: 'Go on' },
];

async function served(answers) {
  const server = await mockServer(answers);
  return { requests: server.requests, model: openai('mock', { baseURL: server.url, retries: 0 }) };
}

test.each([
  ["Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.", (body) => body.max_completion_tokens !== 9, 1],
  ['Unknown field: stream_options', (body) => body.stream_options, 1],
  ["'temperature' does not support 0 with this model", (body) => 'temperature' in body, 1],
  ['strict is not supported', (body) => body.response_format.json_schema.strict, 1],
  ['This response_format type is unavailable now', (body) => body.response_format.type !== 'json_object', 2],
  ['response_format is not supported', (body) => body.response_format, 3],
  ["property 'reasoning_content' is unsupported", (body) => body.messages[1].reasoning_content, 1],
  ['The reasoning_content must be passed back', (body) => !('reasoning_content' in body.messages[3]), 1],
])('a server that says %j is adapted to, once', async (message, objects, refusals) => {
  const { model, requests } = await served(({ body }) => (objects(body) ? refuses(400, message) : 'ok'));
  for (const count of [refusals + 1, refusals + 2]) {
    const { reply, retries } = call(model, { messages, schema, maxTokens: 9, temperature: 0 });
    expect([(await reply).text, retries, requests.length]).toEqual(['ok', [], count]);
  }
});

test('adapting ends, and a change that did not help is forgotten', async () => {
  const everything = 'unsupported: max_tokens max_completion_tokens stream_options response_format reasoning_content';
  const { model, requests } = await served([refuses(400, everything)]);
  expect(await call(model, { schema, maxTokens: 9 }).error).toMatchObject({ code: 'bad_request' });
  const sent = requests.length;
  await call(model, { schema, maxTokens: 9 }).error;
  expect(requests[sent].body).toEqual(requests[0].body);
});

test('a schema that the server cannot enforce does not weaken other requests', async () => {
  const { model, requests } = await served([refuses(400, "Invalid schema for response_format 'reply'"), 'ok']);
  await call(model, { schema: jsonSchemaOf(z.array(z.number())) }).reply;
  await call(model, { schema }).reply;
  expect(requests.map(({ body }) => body.response_format?.type)).toEqual(['json_schema', undefined, 'json_schema']);
});

test('a schema is shown to the model, and is strict only where that keeps its meaning', async () => {
  const { model, requests } = await served(['ok']);
  const loose = [z.object({ a: z.string().optional() }), z.object({ a: z.record(z.string(), z.number()) }), z.number()];
  for (const each of [schema, ...loose.map(jsonSchemaOf)]) await call(model, { schema: each }).reply;
  const formats = requests.map(({ body }) => body.response_format.json_schema);
  expect(formats.map(({ strict }) => strict)).toEqual([true, undefined, undefined, undefined]);
  expect(formats[0].schema.properties.items.items.additionalProperties).toBe(false);
  expect(requests[0].body.messages[0].content).toContain(JSON.stringify(schema));
});

test('a schema does not stop the model from calling a tool', async () => {
  const { model, requests } = await served(['ok']);
  const tools = [{ name: 'now', description: '', parameters: {} }];
  for (const toolChoice of ['auto', 'none']) await call(model, { schema, tools, toolChoice }).reply;
  expect(requests.map(({ body }) => body.response_format?.type)).toEqual([undefined, 'json_schema']);
});

test('reasoning and signatures go back as they came, with their fragments joined', async () => {
  const extra = { google: { thought_signature: 'sig' } };
  const fragment = (fields) => [{ type: 'reasoning.text', index: 0, ...fields }];
  const chunks = [
    delta({ reasoning_content: 'Let', reasoning_details: fragment({ text: 'Let' }) }),
    delta({ reasoning_content: ' me', reasoning_details: fragment({ text: ' me', signature: null }) }),
    delta({ reasoning_details: fragment({ signature: 'signed' }) }),
    delta({ tool_calls: [{ id: 'a', function: { name: 'now', arguments: '{}' }, extra_content: extra }] }),
  ];
  const { model, requests } = await served([{ chunks: [...chunks, DONE] }, 'Noon']);
  const { text, toolCalls, echo, reasoning } = await call(model).reply;
  expect(reasoning).toBe('Let me');
  const turn = [
    { role: 'user', content: 'When?' },
    { role: 'assistant', content: text, toolCalls, echo },
    { role: 'tool', content: '12:00', toolCallId: 'a' },
  ];
  await call(model, { messages: turn }).reply;
  expect(requests[1].body.messages.slice(1)).toEqual([
    {
      role: 'assistant',
      content: null,
      reasoning_content: 'Let me',
      reasoning_details: fragment({ text: 'Let me', signature: 'signed' }),
      tool_calls: [{ id: 'a', type: 'function', function: { name: 'now', arguments: '{}' }, extra_content: extra }],
    },
    { role: 'tool', content: '12:00', tool_call_id: 'a' },
  ]);
});

test('once a model has closed a think tag that it never opened, its reasoning is not streamed', async () => {
  const { model } = await served([{ chunks: [delta({ content: 'Hm.\n' }), delta({ content: '</think>\n12' }), DONE] }]);
  expect(await call(model).reply).toMatchObject({ text: '12', reasoning: 'Hm.' });
  const { reply, texts } = call(model);
  await reply;
  expect(texts).toEqual(['12']);
});
