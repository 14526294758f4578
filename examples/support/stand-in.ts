import { setTimeout } from 'node:timers/promises';
import type { Model, ModelRequest } from 'rolechart';
import { scripted } from 'rolechart/testing';

const GREETING =
  'Thanks for writing. Orders leave our warehouse within two working days, and a tracking link follows by email. ' +
  'If you were charged by mistake, ask for a refund, with the order number and the amount.';

function decide({
  messages,
  tools = [],
}: ModelRequest): string | { name: string; arguments?: Record<string, string | number> } {
  const asked = messages.findLast(({ role }) => role === 'user')?.content ?? '';
  const last = messages.at(-1);
  const [only] = tools;
  if (!only || !/refund/i.test(asked)) return GREETING;
  if (only.name !== 'refund') return { name: only.name };
  if (last?.role === 'tool' && last.content.startsWith('Refunded')) return `${last.content} It takes up to five days.`;
  const before = messages.at(-2);
  if (before?.role === 'assistant' && before.toolCalls?.[0]?.name === 'refund')
    return 'Sorry, that refund was declined.';
  const [order, dollars] = [/order #?(\w+)/i.exec(asked)?.[1], /\$(\d+)/.exec(asked)?.[1]];
  if (!order || !dollars) return 'Ask like this: "Refund $25 for order 1042".';
  return { name: 'refund', arguments: { order, dollars: Number(dollars) } };
}

/** A scripted model that goes by keywords, so that the example runs with no key. */
export const standIn = (pause: () => Promise<unknown> = () => setTimeout(40)): Model =>
  scripted(async (request, { stream }) => {
    const reply = decide(request);
    if (typeof reply !== 'string') return { toolCalls: [reply] };
    for (const word of reply.split(/(?<= )/)) {
      stream(word);
      await pause();
    }
    return reply;
  });
