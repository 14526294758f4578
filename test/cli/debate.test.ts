import { expect, test } from 'vitest';
import { mockServer } from '../model/server.ts';
import { rolechart } from './command.ts';

async function debate(args, verdict, options = {}) {
  const server = await mockServer(({ body }) =>
    body.response_format ? JSON.stringify(verdict) : 'Tabs\u001b[2J win.',
  );
  const ended = await rolechart(['debate', ...args, '--base-url', server.url, '--model', 'm'], options);
  return { ...ended, systemPrompts: server.requests.map(({ body }) => body.messages[0].content) };
}

test('debate shows each speech, safe for a terminal, and then the answer', async () => {
  const sides = ['--side', 'tabs', '--side', 'spaces', '--side', 'both'];
  const { code, stdout, systemPrompts } = await debate(['Tabs or spaces?', ...sides], {
    finished: true,
    answer: 'Tabs.',
  });
  expect(code).toBe(0);
  expect(stdout).toMatch(/Debater 1: Tabs win.*Debater 3: Tabs win.*Settled after 1 round.\nAnswer: Tabs.\n$/s);
  expect(systemPrompts[1]).toContain('argue for this position: spaces');
});

test('debate --json says that the rounds ran out', async () => {
  const verdict = { finished: false, answer: 'Maybe.' };
  const { code, stdout } = await debate(['--rounds', '2', '--json'], verdict, { input: 'Tabs or spaces?\n' });
  expect([code, JSON.parse(stdout)]).toMatchObject([0, { ...verdict, rounds: 2, usage: { calls: 6 } }]);
});

test('debate refuses an empty topic before it calls the model', async () => {
  const { code, stderr, systemPrompts } = await debate([' '], {});
  expect([code, systemPrompts]).toEqual([2, []]);
  expect(stderr).toContain('is empty');
});
