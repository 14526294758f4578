import { agent, OutputError, role, team, tool } from 'rolechart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { contents, failureOf, testSystem } from '../../support.ts';
import { calling, resultsOf, alice as spawn, strictModel, weather } from './support.ts';

test('an agent answers from its instructions and its memory', async () => {
  const { alice, model } = spawn(['Hello.', 'Ann.'], { instructions: 'Be brief.', maxTokens: 50, temperature: 0 });
  expect(await alice.ask('I am Ann.')).toMatchObject({ from: 'Alice', cause: 'Reply', content: 'Hello.' });
  await alice.ask('Who am I?');
  expect(model.prompts[1]).toEqual(['system: Be brief.', 'user: I am Ann.', 'assistant: Hello.', 'user: Who am I?']);
  expect(model.requests[1]).toMatchObject({ label: { role: 'Alice', action: 'Reply' }, maxTokens: 50, temperature: 0 });
  expect(model.requests[1].tools).toBeUndefined();
});

test('its chart goes idle, thinking, acting, thinking, idle', async () => {
  const { alice, system, model } = spawn([calling(['weather', { city: 'Oslo' }]), 'Yes.'], { tools: [weather] });
  await alice.ask('Rain?');
  const states = system.eventsOf('state').map(({ state }) => state);
  expect(states).toEqual(['idle', 'thinking', 'acting', 'thinking', 'idle']);
  expect(model.prompts[1]).toEqual(['user: Rain?', 'assistant: ', 'tool: Rain in Oslo']);
  expect(model.requests[0].tools).toEqual([
    {
      name: 'weather',
      description: 'The weather in a city.',
      parameters: expect.objectContaining({ required: ['city'] }),
    },
  ]);
});

test("what a server wants to see again comes back with the round's calls", async () => {
  const requests = [];
  const toolCalls = [{ id: 'a', name: 'weather', arguments: { city: 'Oslo' }, echo: { signature: 's' } }];
  const replies = [
    { text: '', toolCalls, finish: 'stop', reasoning: 'hm', echo: { reasoning_content: 'hm' } },
    { text: 'Yes.', toolCalls: [], finish: 'stop' },
  ];
  const model = { name: 'own', call: async (request) => replies[requests.push(request) - 1] };
  await testSystem({ model })
    .spawn(agent({ name: 'Alice', tools: [weather] }))
    .ask('Rain?');
  expect(requests[1].messages[1]).toEqual({ role: 'assistant', content: '', toolCalls, echo: replies[0].echo });
});

test('at the cap on rounds it answers without tools, and the reply is marked', async () => {
  const again = calling(['weather', { city: 'Oslo' }]);
  const { alice, model } = spawn([again, again, 'Probably.', again, 'Yes.'], { tools: [weather], maxRounds: 2 });
  expect(await alice.ask('Rain?')).toMatchObject({ content: 'Probably.', cause: 'Reply', capped: 'rounds' });
  expect(await alice.ask('Sure?')).not.toHaveProperty('capped');
  expect(model.requests.map(({ toolChoice }) => toolChoice)).toEqual([
    undefined,
    undefined,
    'none',
    undefined,
    undefined,
  ]);
});

test('a model that calls tools past the cap runs none, and in the end fails the turn', async () => {
  const { alice } = spawn(() => calling(['weather', { city: 'Oslo' }]), { tools: [weather], maxRounds: 1 });
  expect(await failureOf(alice.ask('Rain?'))).toMatchObject({ code: 'invalid_output' });
  expect(await resultsOf(alice)).toHaveLength(1);
});

test('a call that comes as text past the cap is no answer, and the next prompt has the results in plain words', async () => {
  const script = [calling(['weather', { city: 'Oslo' }]), '<tool_call>\n{"name": "weather"}\n</tool_call>', 'Rain.'];
  const { alice, model } = spawn(script, { tools: [weather], maxRounds: 1 });
  expect(await alice.ask('Rain?')).toMatchObject({ content: 'Rain.', capped: 'rounds' });
  expect(model.requests[2].tools).toBeUndefined();
  expect(model.prompts[2][1]).toBe('user: (The result of weather with {"city":"Oslo"})\nRain in Oslo');
  expect(JSON.stringify(model.requests[2].messages)).not.toMatch(/tool_?call/i);
});

test('a reply that the token limit cut is marked', async () => {
  const { alice } = spawn([{ text: 'Once upon', finish: 'length' }]);
  expect(await alice.ask('A story.')).toMatchObject({ content: 'Once upon', capped: 'tokens' });
});

const Forecast = z.object({ rain: z.boolean(), day: z.iso.date().transform((day) => new Date(day)) });

test('structured output is typed by the schema, also after tools', async () => {
  const script = [calling(['weather', { city: 'Oslo' }]), { rain: true, day: '2030-01-02' }];
  const { alice, model } = spawn(script, { tools: [weather] });
  const { data } = await alice.ask('Rain?', { output: Forecast });
  expect(data).toEqual({ rain: true, day: new Date('2030-01-02') });
  expect(model.requests[0]).toMatchObject({ schema: { required: ['rain', 'day'] }, tools: [{ name: 'weather' }] });
});

test('unusable output is asked for again with what was wrong, and leaves nothing in memory', async () => {
  const { alice, model } = spawn([{ rain: 'yes' }, { rain: true, day: '2030-01-02' }]);
  await alice.ask('Rain?', { output: Forecast });
  expect(model.prompts[1].slice(1)).toEqual(['assistant: {"rain":"yes"}', expect.stringMatching(/rain: .*boolean/)]);
  expect(await alice.memory()).toHaveLength(2);
});

test('the third unusable output fails the turn, and the agent goes on', async () => {
  const { alice, system } = spawn(['a', 'b', 'c', 'Hello.']);
  expect(await failureOf(alice.ask('Rain?', { output: Forecast }))).toBeInstanceOf(OutputError);
  expect((await alice.ask('Hi')).content).toBe('Hello.');
  expect(system.eventsOf('role.crashed')).toEqual([]);
});

test('agents form a team by `on` and `cause`', async () => {
  const writer = agent({ name: 'Writer', on: ['Request'], cause: 'Draft' });
  const critic = agent({ name: 'Critic', on: ['Draft'] });
  const system = testSystem({ model: strictModel(['A draft.', 'Too short.']) });
  const { messages } = await system.start(team({ name: 'desk', roles: [writer, critic] }), 'Write.').result;
  expect(contents(messages)).toEqual(['Write.', 'A draft.', 'Too short.']);
});

test.each([
  [() => agent({}), /An agent needs a name/],
  [() => agent({ name: 'A', maxRounds: 0 }), /agent A is not valid. maxRounds/],
  [() => agent({ name: 'A', window: { size: 5 } }), /window.*size/],
  [() => agent({ name: 'A', instructions: () => 'x' }), /instructions/],
  [() => agent({ name: 'A', tools: [weather, weather] }), /two tools named weather/],
  [() => agent({ name: 'A', tools: { weather } }), /lists/],
  [() => agent({ name: 'A', tools: [[weather]] }), /neither a tool/],
  [() => agent({ name: 'A', handoffs: [role({ name: 'R', actions: { Act: { run() {} } } })] }), /not an agent/],
  [() => tool({ name: 'get weather', run() {} }), /letters, digits/],
  [() => tool({ name: 't' }), /`run`/],
  [() => tool({ name: 't', input: z.string(), run() {} }), /z\.object/],
  [() => tool({ name: 't', input: { city: z.string() }, run() {} }), /z\.object/],
  [() => tool({ name: 't', timeoutMs: 0, run() {} }), /timeoutMs/],
])('a bad definition is refused at once (%#)', (define, message) => {
  expect(define).toThrow(message);
});
