import fc from 'fast-check';
import { agent, debate, memoryStore, openai, tool } from 'rolechart';
import { expect, test } from 'vitest';
import { alternating, countWarning } from '../../src/model/client/prompt.ts';
import { failureOf, testSystem } from '../support.ts';
import { call } from './calling.ts';
import { DONE, delta, event, mockServer, refuses, says } from './server.ts';

const hasCalls = (message) => (message.toolCalls ?? message.tool_calls)?.length > 0;

/** The rule of Mistral's and Gemma's chat templates. */
const alternates = (messages) =>
  messages
    .filter((message, at) => message.role !== 'tool' && !hasCalls(message) && (at > 0 || message.role !== 'system'))
    .every(({ role }, at) => role === (at % 2 === 0 ? 'user' : 'assistant'));

async function served(answer, options) {
  const server = await mockServer(answer);
  return { ...server, system: testSystem({ model: openai('mock', { baseURL: server.url, retries: 0 }), ...options }) };
}

test('any conversation is made to alternate, with every word and file in its order', () => {
  const turn = fc.constantFrom('system', 'user', 'assistant', 'round', 'file');
  const property = fc.property(fc.array(turn), (turns) => {
    const messages = turns.flatMap((role, at) => {
      const content = `<${at}>`;
      if (role === 'file') return { role: 'user', content, files: [{ data: `<${at}f>` }] };
      if (role !== 'round') return { role, content };
      return [
        { role: 'assistant', content, toolCalls: [{ id: 'a' }] },
        { role: 'tool', content: `<${at}r>`, toolCallId: 'a' },
      ];
    });
    const sent = alternating(messages);
    const marks = (list, pattern) => JSON.stringify(list).match(pattern);
    expect(alternates(sent)).toBe(true);
    for (const pattern of [/<\d+r?>/g, /<\d+f>/g]) expect(marks(sent, pattern)).toEqual(marks(messages, pattern));
    expect(sent.every((message, at) => (message.role === 'tool') === hasCalls(sent[at - 1] ?? {}))).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test('prompts alternate in a debate, after maxRounds and after a failed turn', async () => {
  const { system, requests } = await served(({ body }) => {
    if (body.messages.at(-1).content === 'Fail.') return refuses(503, 'Loading');
    if (body.tools && body.tool_choice !== 'none')
      return says('', { toolCalls: [{ id: 'a', name: 'now', arguments: {} }] });
    return body.response_format ? '{"finished":true,"answer":"Tabs"}' : 'Fine.';
  });
  const [ada, ben, moderator] = ['Ada', 'Ben', 'Mod'].map((name) => agent({ name }));
  await system.start(debate({ debaters: [ada, ben], moderator }), { topic: 'Tabs?' }).result;
  await system.spawn(agent({ name: 'T', tools: [tool({ name: 'now', run: () => '12' })], maxRounds: 1 })).ask('When?');
  const chat = system.spawn(ada);
  await failureOf(chat.ask('Fail.'));
  await chat.ask('Again.');
  expect(requests.map(({ body }) => body.messages).filter((messages) => !alternates(messages))).toEqual([]);
  expect(requests.at(-1).body.messages).toEqual([{ role: 'user', content: 'Fail.\n\nAgain.' }]);
});

test('half an emoji, a made-up name and an empty result are sent in a form that servers take', async () => {
  const { url, requests } = await mockServer(['ok']);
  const half = '😀'.slice(0, 1);
  const messages = [
    { role: 'user', content: `😀${half}` },
    { role: 'assistant', content: '', toolCalls: [{ id: 'a', name: 'no such.tool', arguments: { [half]: [half] } }] },
    { role: 'tool', content: ' ', toolCallId: 'a' },
  ];
  await call(openai('mock', { baseURL: url }), { messages }).reply;
  expect(requests[0].body.messages).toMatchObject([
    { content: '😀\uFFFD' },
    { tool_calls: [{ function: { name: 'no_such_tool', arguments: '{"\uFFFD":["\uFFFD"]}' } }] },
    { content: '(no text)' },
  ]);
});

test.each([
  [
    'Groq',
    {
      chunks: [
        `event: error\n${event({ error: { message: 'Failed to call a function.', code: 'tool_use_failed', failed_generation: 'rate limit' } })}`,
      ],
    },
  ],
  ['Ollama', refuses(500, "error parsing tool call: raw='{', err=unexpected end of JSON input")],
  ['Gemini', { chunks: [delta({}, 'function_call_filter: MALFORMED_FUNCTION_CALL'), DONE] }],
  [
    'a rounded number',
    {
      chunks: [delta({ tool_calls: [{ function: { name: 'now', arguments: '{"id":12345678901234567890}' } }] }), DONE],
    },
  ],
])('a bad call is asked for again: %s', async (_, answer) => {
  const { system, requests } = await served([answer, 'Noon.']);
  const alice = system.spawn(agent({ name: 'A', tools: [tool({ name: 'now', run: () => '12' })] }));
  expect((await alice.ask('When?')).content).toBe('Noon.');
  expect(requests[1].body.messages.at(-1).content).toContain('could not be used');
});

test('a count that is too low for the prompt gives a warning', async () => {
  const counted = (prompt_tokens) => ({
    chunks: [delta({ content: 'ok' }, 'stop'), event({ usage: { prompt_tokens, completion_tokens: 1 } }), DONE],
  });
  const { system } = await served([counted(6000), counted(4096)]);
  const warnings = [];
  for (const name of ['Whole', 'Cut']) {
    await system.spawn(agent({ name })).ask('extraordinarily '.repeat(6000));
    warnings.push(system.eventsOf('warning').map(({ role, text }) => `${role}: ${text}`));
  }
  expect(warnings).toEqual([[], [expect.stringMatching(/^Cut: .*4096 tokens in a prompt of 6000 words/)]]);
});

test('a file that the server refuses fails its own turn only, and an earlier one is still shown', async () => {
  const { system, requests } = await served(({ body }) =>
    JSON.stringify(body).includes('BAAD') ? refuses(500, 'failed to process image') : 'ok',
  );
  const alice = system.spawn(agent({ name: 'A' }));
  const image = (data) => ({ content: 'Look.', files: [{ mediaType: 'image/png', data, name: `${data[0]}.png` }] });
  await alice.ask(image('GOOD'));
  expect(await failureOf(alice.ask(image('BAAD')))).toMatchObject({
    code: 'unsupported_file',
    message: expect.stringContaining('B.png'),
  });
  const before = requests.length;
  await alice.ask('And now?');
  expect(requests).toHaveLength(before + 1);
  expect(JSON.stringify(requests.at(-1).body)).toMatch(/base64,GOOD.*B\.png.*is not shown/);
  expect(
    system
      .eventsOf('warning')
      .map(({ text }) => text)
      .join(),
  ).toContain('B.png');
});

test('a refused file that another process took is found out, and left out', async () => {
  const { url, requests } = await mockServer(({ body }) =>
    Array.isArray(body.messages[0].content) ? refuses(400, 'No.') : 'ok',
  );
  const model = openai('mock', { baseURL: url });
  const messages = [
    { role: 'user', content: 'Look.', files: [{ mediaType: 'image/png', data: 'AAAA' }] },
    { role: 'user', content: 'Well?' },
  ];
  for (const count of [2, 3]) {
    const { reply, warnings } = call(model, { messages });
    expect([(await reply).text, requests.length, warnings.length]).toEqual(['ok', count, 1]);
  }
});

test('a count that leaves no room for an image gives a warning', async () => {
  const { url } = await mockServer(['A cat.']);
  const messages = [{ role: 'user', content: 'Look.', files: [{ mediaType: 'image/png', data: 'AAAA' }] }];
  const { reply, warnings } = call(openai('mock', { baseURL: url }), { messages });
  await reply;
  expect(warnings).toEqual([expect.stringContaining('may have ignored the image')]);
});

test.each([
  [{ status: 413, chunks: ['<html>Too large</html>'] }, 'unsupported_file'],
  [refuses(413, 'Request too large on tokens per minute'), 'context_length'],
  [refuses(400, 'Wrong top_p. See the documentation immediately.'), 'bad_request'],
])('refusal %# is blamed on a file only if it is about one', async (answer, code) => {
  const messages = [{ role: 'user', content: 'Look.', files: [{ mediaType: 'image/png', data: 'AAAA' }] }];
  const model = openai('mock', { baseURL: (await mockServer([answer])).url });
  expect((await call(model, { messages }).error).code).toBe(code);
});

test.each([
  ['a whole context', 'extraordinarily '.repeat(1200), 4096, 1],
  ['a little more', 'extraordinarily '.repeat(1200), 4100, 0],
  ['a tenth of a Chinese text', '模型'.repeat(3000), 600, 1],
  ['all of it', '模型'.repeat(3000), 3000, 0],
])('a count of %s', (_, content, counted, warnings) => {
  expect([countWarning('m', { messages: [{ role: 'user', content }] }, counted) ?? []].flat()).toHaveLength(warnings);
});

test.each([
  ['a message', 'Say hunter2.', ['Safe.', 'ok', 'left out', 'Again.']],
  ["a tool's result", 'Look it up.', ['Safe.', 'ok', 'Look it up.', 'lookUp', 'left out', 'Again.']],
])('%s that a filter refuses fails its own turn only, also after a restart', async (_, text, kept) => {
  const { url, requests } = await mockServer(({ body: { messages } }) => {
    if (JSON.stringify(messages).includes('hunter2')) return refuses(400, { code: 'content_filter', message: 'No.' });
    const toolCalls = [{ id: 'c', name: 'lookUp', arguments: {} }];
    return messages.at(-1).content === 'Look it up.' ? says('', { toolCalls }) : 'ok';
  });
  const options = { model: openai('mock', { baseURL: url }), store: memoryStore() };
  const role = agent({ name: 'A', tools: [tool({ name: 'lookUp', run: () => 'hunter2' })] });
  const first = testSystem(options);
  await first.open(role, 'c').ask('Safe.');
  expect((await failureOf(first.open(role, 'c').ask(text))).code).toBe('content_filter');
  expect((await first.open(role, 'c').ask('Again.')).content).toBe('ok');
  await first.stop();
  expect((await testSystem(options).open(role, 'c').ask('More.')).content).toBe('ok');
  expect(JSON.stringify(requests.at(-1).body.messages)).toMatch(new RegExp(kept.join('.*')));
});
