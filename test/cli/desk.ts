import { agent, team, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { z } from 'zod';

// As a pool would, so that a command that loads this module has to leave by itself.
if (!process.env.VITEST) setInterval(() => {}, 1000);

const refund = tool({
  name: 'refund',
  input: z.object({ usd: z.number() }),
  needsApproval: true,
  run: ({ usd }, { context }) => `${usd} back to ${context.user}`,
});

export const clerk = agent({ name: 'Clerk', instructions: 'Refund.', on: ['Request'], tools: [refund] });

export const model = scripted(({ messages }) => {
  const { role, content } = messages.at(-1);
  return role === 'tool' ? `Done: ${content}` : { toolCalls: [{ id: 'call', name: 'refund', arguments: { usd: 5 } }] };
});

export const desk = team({ name: 'desk', roles: [clerk] });
