import { createAnthropic } from '@ai-sdk/anthropic';
import { agent, openai, tool } from 'rolechart';
import { aiSdk, modelFetch } from 'rolechart/ai-sdk';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { scopedModel } from '../../src/model/calls.ts';
import { realClock } from '../../src/runtime/api/clock.ts';
import { testSystem } from '../support.ts';

const { OPENAI_MODEL, ANTHROPIC_MODEL, LIVE_APIS = 'chat' } = process.env;
const settings = {
  temperature: 0,
  maxTokens: Number(process.env.LIVE_MAX_TOKENS ?? 2000),
  retries: 0,
  idleTimeoutMs: 1_800_000,
};

function modelFor(api) {
  if (api === 'anthropic' ? !ANTHROPIC_MODEL : !OPENAI_MODEL)
    throw new Error(`Name a model for ${api}: see docs/models.md.`);
  return api === 'anthropic'
    ? aiSdk(createAnthropic({ fetch: modelFetch })(ANTHROPIC_MODEL), settings)
    : openai(OPENAI_MODEL, { ...settings, api });
}

describe.each(LIVE_APIS.split(','))('%s', (api) => {
  function live(signal, onText = (_text) => {}) {
    const [model, options] = [modelFor(api), { signal, clock: realClock, onText, onRetry() {} }];
    return scopedModel((request) => model.call({ ...request, label: { role: 'Live', action: 'Test' } }, options));
  }

  test('a reply streams in pieces, and its tokens are counted', async ({ signal }) => {
    const pieces = [];
    const reply = await live(signal, (text) => pieces.push(text)).call('Name the seven days of the week, in one line.');
    expect(reply.text).toMatch(/Wednesday/i);
    expect(pieces.join('')).toBe(reply.text);
    expect(pieces.length).toBeGreaterThan(1);
    expect(reply.usage.inputTokens).toBeGreaterThan(0);
    expect(reply.usage.outputTokens).toBeGreaterThan(0);
  });

  test('the token limit cuts a reply, and the reply says so', async ({ signal }) => {
    expect(await live(signal).call('Tell a long story.', { maxTokens: 16 })).toMatchObject({ finish: 'length' });
  });

  test('structured output passes its schema', async ({ signal }) => {
    const Person = z.object({ name: z.string(), age: z.int() });
    const person = await live(signal).object(Person, 'Ada is 36 years old. Give her name and age.');
    expect(person).toEqual({ name: 'Ada', age: 36 });
  });

  test('structured output need not be an object', async ({ signal }) => {
    const numbers = await live(signal).object(z.array(z.number()), 'List the numbers in: 3 cats, 5 dogs.');
    expect(numbers).toEqual([3, 5]);
  });

  test('an agent calls a tool, and uses its result', async () => {
    const cities = [];
    const weather = tool({
      name: 'weather',
      description: 'The weather in a city',
      input: z.object({ city: z.string() }),
      run: ({ city }) => cities.push(city) && 'It is 17 degrees in Oslo.',
    });
    const alice = testSystem({ model: modelFor(api) }).spawn(agent({ name: 'Alice', tools: [weather], maxRounds: 1 }));
    const { content } = await alice.ask('What is the weather in Oslo?');
    expect([cities[0], content]).toEqual([expect.stringContaining('Oslo'), expect.stringMatching(/17|seventeen/i)]);
  });

  test('an image is seen, refused or warned of, and the conversation goes on', async () => {
    const data =
      'iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAQMAAABJtOi3AAAAA1BMVEX/AAAZ4gk3AAAADElEQVR42mNgGNwAAACgAAGO+7G0AAAAAElFTkSuQmCC';
    const system = testSystem({ model: modelFor(api) });
    const alice = system.spawn(agent({ name: 'Alice', instructions: 'Be brief.' }));
    const { content, code } = await alice
      .ask({ content: 'What colour is this?', files: [{ mediaType: 'image/png', data }] })
      .catch((error) => error);
    const told = [content, code, ...system.eventsOf('warning').map(({ text }) => text)].join(' ');
    expect(told).toMatch(/\bred\b|unsupported_file|ignored the image/i);
    expect((await alice.ask('Never mind. What is the capital of France?')).content).toMatch(/Paris/);
  });
});
