import { once } from 'node:events';
import { agent, ask, tool, workflow } from 'rolechart';
import { onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { setup } from 'xstate';
import { z } from 'zod';
import { actor } from '../support.ts';

/** Closes the page when the test ends. */
export async function opened(starting) {
  const page = await starting;
  onTestFinished(() => page.close());
  return page;
}

export const socketUrl = ({ url, run = '' }) => `${url.replace('http', 'ws')}events?run=${encodeURIComponent(run)}`;

export const jsonAt = async ({ url }, path) => (await fetch(url + path)).json();

/** A real WebSocket to a page. `frames` fills with what it is sent. */
export async function connect(page, options = {}) {
  const socket = new WebSocket(socketUrl(page), options);
  const frames = [];
  socket.on('message', (data) => frames.push(JSON.parse(data)));
  await once(socket, 'open');
  return { socket, frames, closed: once(socket, 'close') };
}

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 20 });

export const writer = actor('Writer', () => 'a private draft', { on: ['Request'] });
export const critic = actor('Critic', () => ({ content: 'a private verdict', finish: true }), { on: ['Act'] });

/** A workflow that asks this role once. */
export const asking = (role, name = 'desk') =>
  workflow({
    name,
    machine: setup({ actors: { ask: ask(role) } }).createMachine({
      context: ({ input }) => ({ input }),
      initial: 'asking',
      states: {
        asking: { invoke: { id: 'ask', src: 'ask', input: ({ context }) => context.input, onDone: 'done' } },
        done: { type: 'final' },
      },
    }),
  });

export const forecaster = (run = () => 'private rain') =>
  agent({
    name: 'Alice',
    tools: [tool({ name: 'weather', description: 'Forecasts.', input: z.object({ city: z.string() }), run })],
  });

/** What the forecaster's model says. */
export const forecast = [
  {
    toolCalls: [{ id: 'call_1', name: 'weather', arguments: { city: 'private Oslo' } }],
    usage: { inputTokens: 1200, outputTokens: 7 },
  },
  { text: 'private answer', usage: { inputTokens: 30, outputTokens: 4 } },
];

/** Markup, and the syntax of each diagram language. */
export const AWKWARD = '<img src=x onerror="alert(1)"> & "q" --> [*]; %%{init}%% \\N {a|b} `x`';
