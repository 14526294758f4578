import { fileURLToPath } from 'node:url';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { mockServer, says } from '../model/server.ts';

/** Runs the program as a user would, against a server whose `answer` gets the prompt as text and the request's body. */
async function run(name, answer, input = '') {
  const prompts = [];
  const server = await mockServer(({ body }) => {
    prompts.push(body.messages.map(({ content }) => content).join('\n'));
    const given = answer(prompts.at(-1), body);
    return typeof given === 'string' || given.chunks ? given : JSON.stringify(given);
  });
  const { stdout, stderr } = await execa(process.execPath, ['--import', 'tsx', `examples/${name}.ts`], {
    cwd: fileURLToPath(new URL('../..', import.meta.url)),
    env: { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'test' },
    input,
  });
  expect(stderr).toBe('');
  return { lines: stdout.split('\n'), prompts };
}

test('hello prints the reply, and ends though it never stops its system', async () => {
  expect((await run('hello', () => 'Boxes and arrows.')).lines).toEqual(['Boxes and arrows.']);
});

test.each([
  ['y', /^Refunded \$45 for A-17/],
  ['n', /refused/],
])('approval asks before it refunds (%s)', async (answer, result) => {
  const calls = [
    { id: '1', name: 'find_order', arguments: { id: 'A-17' } },
    { id: '2', name: 'refund', arguments: { id: 'A-17', usd: 45 } },
  ];
  const clerk = (_, { messages }) => (calls[0] ? says('', { toolCalls: [calls.shift()] }) : messages.at(-1).content);
  const { lines, prompts } = await run('approval', clerk, `${answer}\n`);
  expect(prompts[1]).toContain('{"item":"kettle","usd":45}');
  expect(lines).toEqual([expect.stringMatching(/^Approve .*"usd":45/), expect.stringMatching(result)]);
});

test('debate prints the speeches and the answer', async () => {
  const { lines } = await run('debate', (prompt, { response_format }) =>
    response_format ? { answer: 'One.', finished: prompt.includes('Round 2') } : /Argue for (\w+)/.exec(prompt)[1],
  );
  expect(lines.slice(1)).toEqual(['Ada: one', 'Ben: a', 'Ada: one', 'Ben: a', 'Settled after round 2: One.']);
});

test('game keeps the den from the villagers, and the day from the victim', async () => {
  const { lines, prompts } = await run('game', (prompt, { response_format }) => {
    const isDay = prompt.includes('It is day');
    if (response_format) return { name: isDay ? 'Ben' : 'Dev' };
    return isDay ? 'Not me.' : 'HOWL';
  });
  expect(lines.slice(0, 3)).toEqual(['[den] Ada: HOWL', '[den] Ben: HOWL', '[village] Narrator: Dev did not wake up.']);
  expect(lines.at(-1)).toBe('[village] Narrator: Ben is banished, and was a wolf.');
  const ofVillagers = prompts.filter((prompt) => prompt.includes('You are a villager'));
  expect(ofVillagers).toHaveLength(6);
  expect(ofVillagers.join()).not.toMatch(/HOWL|are the wolves|"name":"/);
});

test('triage takes one turn for each burst', async () => {
  const { lines, prompts } = await run('triage', (prompt) =>
    prompt.includes('certificate')
      ? { cause: 'An old certificate.', action: 'ticket' }
      : { cause: 'A full disk.', action: 'page' },
  );
  expect(lines).toEqual(['page: A full disk.', 'ticket: An old certificate.']);
  expect(prompts[0]).toContain('97% full\napi: 502 from db-1\ncheckout');
});

test('research spawns a researcher for each question, and answers from what they found', async () => {
  const { lines, prompts } = await run('research', (prompt, { response_format, messages }) => {
    if (response_format) return { questions: ['Cost?', 'Noise?'] };
    return prompt.includes('findings alone') ? 'Yes.' : `On ${messages.at(-1).content}`;
  });
  const started = ['Coordinator', 'Researcher 1', 'Researcher 2'].map((name) => `${name} started.`);
  expect(lines).toEqual([...started, 'Yes.', '4 calls of the model.']);
  expect(prompts[3]).toContain('Cost?\nOn Cost?\n\nNoise?\nOn Noise?');
});
