import { agent } from 'rolechart';
import { expect, test } from 'vitest';
import { never, settle, testSystem } from '../../support.ts';
import { calling, resultsOf, alice as spawn, strictModel, weather } from './support.ts';

const billing = agent({ name: 'Billing', description: 'For invoices.', instructions: 'Bill.', tools: [weather] });
const toolsOf = ({ tools }) => tools?.map(({ name }) => name);

test('a hand-off changes the instructions, the tools and the speaker, for later turns too', async () => {
  const { alice, model } = spawn([calling('transfer_to_Billing'), 'Paid.', 'Yes.'], { handoffs: [billing] });
  expect(await alice.ask('My invoice?')).toMatchObject({ from: 'Billing', content: 'Paid.' });
  expect(await alice.ask('Sure?')).toMatchObject({ from: 'Billing' });
  expect(model.requests[0].tools[0].description).toContain('For invoices.');
  expect(model.requests.map(toolsOf)).toEqual([['transfer_to_Billing'], ['weather'], ['weather']]);
  expect([model.prompts[2][0], ...model.prompts[2].slice(-2)]).toEqual([
    'system: Bill.',
    'assistant: Paid.',
    'user: Sure?',
  ]);
  expect((await alice.usage()).byLabel.map(({ role }) => role)).toEqual(['Alice', 'Billing']);
});

test('agents can hand back, and the cap on rounds ends a ping-pong', async () => {
  const front = agent({ name: 'Front', handoffs: () => [back], maxRounds: 4 });
  const back = agent({ name: 'Back', handoffs: [front], maxRounds: 4 });
  const model = strictModel((request) => (request.toolChoice ? 'Stuck.' : calling(toolsOf(request)[0])));
  expect(await testSystem({ model }).spawn(front).ask('Hi')).toMatchObject({ from: 'Front', capped: 'rounds' });
  expect(model.prompts).toHaveLength(5);
});

test('of two hand-offs in a round the first holds, and other tools still run', async () => {
  const script = [calling('transfer_to_Billing', 'transfer_to_Sales', ['weather', { city: 'Oslo' }]), 'Hi.'];
  const { alice } = spawn(script, { tools: [weather], handoffs: [billing, agent({ name: 'Sales' })] });
  expect((await alice.ask('Hi')).from).toBe('Billing');
  expect((await resultsOf(alice)).slice(1)).toEqual([expect.stringMatching(/Not done.*Billing/), 'Rain in Oslo']);
});

test('a hook can refuse a hand-off', async () => {
  const { alice } = spawn([calling('transfer_to_Billing'), 'Me.'], {
    handoffs: [billing],
    hooks: { tool: () => 'Closed.' },
  });
  expect((await alice.ask('Hi')).from).toBe('Alice');
});

test("the new speaker brings its model and its hooks, inside the first agent's", async () => {
  const seen = [];
  const hooks = (name) => ({
    tool: (call, next, { role }) => seen.push(`${name} ${call.name} for ${role}`) && next(call),
    model: (request, next) => seen.push(`${name} model`) && next(request),
  });
  const model = strictModel([calling(['weather', { city: 'Oslo' }]), 'Rain.']);
  const expert = agent({ name: 'Expert', model, tools: [weather], hooks: hooks('inner') });
  const { alice } = spawn([calling('transfer_to_Expert')], { handoffs: [expert], hooks: hooks('outer') });
  await alice.ask('Hi');
  expect(seen.slice(2, 6)).toEqual([
    'outer model',
    'inner model',
    'outer weather for Expert',
    'inner weather for Expert',
  ]);
});

test('an interrupted reply is from the new speaker', async () => {
  const replies = [calling('transfer_to_Billing')];
  const { alice } = spawn(() => replies.shift() ?? never(), { handoffs: [billing] });
  const asked = alice.ask('Hi');
  await settle();
  await alice.interrupt();
  expect(await asked).toMatchObject({ from: 'Billing', interrupted: true });
});

test("a reply that comes before any thinking has the speaker's name and cause too", async () => {
  const replies = [calling('transfer_to_Sales')];
  const hooks = { turn: (message, next) => (message.content === 'Rude' ? 'No.' : next(message)) };
  const handoffs = [agent({ name: 'Sales', cause: 'Offer' })];
  const { alice } = spawn(() => replies.shift() ?? never(), { handoffs, hooks, cause: 'Greet' });
  expect(await alice.ask('Rude')).toMatchObject({ from: 'Alice', cause: 'Greet' });
  await alice.tell('Hi');
  await settle();
  await alice.interrupt(await alice.tell('Queued'));
  expect((await alice.memory()).at(-1)).toMatchObject({ from: 'Sales', cause: 'Offer', interrupted: true });
  await alice.interrupt();
  expect(await alice.ask('Rude')).toMatchObject({ from: 'Sales', cause: 'Offer', content: 'No.' });
});
