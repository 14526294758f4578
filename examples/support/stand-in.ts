import { setTimeout } from 'node:timers/promises';
import type { Model } from 'rolechart';
import { scripted } from 'rolechart/testing';

const GREETING = 'Thanks for writing. Orders leave us within two days. For a refund, give the order and amount.';

/** A scripted model that goes by keywords, so that the example runs with no key. */
export const standIn = (pause: () => Promise<unknown> = () => setTimeout(40)): Model =>
  scripted(async ({ messages, tools: [{ name } = { name: '' }] = [] }, { stream }) => {
    const asked = messages.findLast(({ role }) => role === 'user')?.content ?? '';
    const [, dollars, order = ''] = /refund \$(\d+) for order (\w+)/i.exec(asked) ?? [];
    const [call, result] = messages.slice(-2);
    let reply = GREETING;
    if (call?.role === 'assistant' && call.toolCalls?.[0]?.name === 'refund') {
      reply = result?.content.startsWith('Refunded') ? result.content : 'Sorry, no refund was made.';
    } else if (dollars) return { toolCalls: [{ name, arguments: { order, dollars: Number(dollars) } }] };
    for (const word of reply.split(/(?<= )/)) await pause().then(() => stream(word));
    return reply;
  });
