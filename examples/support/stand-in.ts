import { setTimeout } from 'node:timers/promises';
import { type Model, RolechartError } from 'rolechart';
import { scripted } from 'rolechart/testing';
import type { Pay } from './agents.ts';

export const pay: Pay = (refund) => {
  // Staff see the message of a RolechartError, and of no other.
  if (refund.dollars > 1000) throw new RolechartError('payment', 'The limit is $1000.');
  console.log(JSON.stringify(refund));
};

/** A model that goes by keywords, and needs no key. */
export const standIn = (pause = () => setTimeout(40)): Model =>
  scripted(async ({ messages, tools }, { stream }) => {
    const asked = messages.findLast(({ role }) => role === 'user')?.content ?? '';
    const [, dollars, order = ''] = /refund \$(\d+) for order (\w+)/i.exec(asked) ?? [];
    const [call, result] = messages.slice(-2);
    let reply = 'Thanks for writing. For a refund, give the order and amount.';
    if (call?.role === 'assistant' && call.toolCalls?.[0]?.name === 'refund') {
      reply = result?.content.startsWith('Refunded') ? result.content : 'Sorry, no refund was made.';
    } else if (dollars)
      return { toolCalls: [{ name: tools?.[0]?.name ?? '', arguments: { order, dollars: +dollars } }] };
    for (const word of reply.split(/(?<= )/)) await pause().then(() => stream(word));
    return reply;
  });
