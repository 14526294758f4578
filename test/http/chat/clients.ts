import { HttpAgent } from '@ag-ui/client';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import { agent, tool } from 'rolechart';
import { scripted } from 'rolechart/testing';
import { onTestFinished, vi } from 'vitest';
import { z } from 'zod';

export const VERSIONS = [
  ['ai 6', ai6],
  ['ai 7', ai7],
];

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 5 });

/** The SDK's own chat, which `useChat` wraps, with its state in a plain object. */
export function sdkChat(sdk, api, { headers = undefined, messages = [], ...options } = {}) {
  const state = {
    status: 'ready',
    messages,
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    popMessage: () => Object.assign(state, { messages: state.messages.slice(0, -1) }),
    replaceMessage: (at, message) =>
      Object.assign(state, { messages: state.messages.toSpliced(at, 1, structuredClone(message)) }),
    snapshot: structuredClone,
  };
  const chat = new (class extends sdk.AbstractChat {})({
    id: 'c',
    state,
    transport: new sdk.DefaultChatTransport({ api, headers }),
    sendAutomaticallyWhen: sdk.lastAssistantMessageIsCompleteWithApprovalResponses,
    ...options,
  });
  onTestFinished(() => chat.stop());
  return chat;
}

/** Each part in a word or two. */
export const outline = ({ parts }) =>
  parts.flatMap((part) => {
    if (part.type === 'step-start' || part.providerMetadata?.rolechart?.retracted) return [];
    if (part.type === 'text') return part.text;
    return `${part.type} ${part.state ?? part.data?.state ?? part.mediaType}`;
  });

export function agUiClient(url, options = {}) {
  const client = new HttpAgent({ url, threadId: 'c', ...options });
  const events = [];
  client.subscribe({ onEvent: ({ event }) => void events.push(event) });
  const say = (content, parameters?) => {
    client.addMessage({ id: `m${client.messages.length}`, role: 'user', content });
    return client.runAgent(parameters);
  };
  const lines = () =>
    client.messages.map(({ role, content, toolCalls = [] }) =>
      role === 'activity'
        ? `${content.name} ${content.state}`
        : [`${role}:`, content, ...toolCalls.map((call) => `${call.function.name}()`)].filter(Boolean).join(' '),
    );
  return Object.assign(client, { events, say, lines });
}

export const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/** "pay a b" calls `pay` for each account, and "ask" a tool that waits. Anything else gets the count of the prompt's messages. */
export function clerk(payOptions = {}, options = {}) {
  const [paid, prompts] = [[], []];
  const pay = tool({
    name: 'pay',
    input: z.object({ account: z.string() }),
    needsApproval: true,
    run: ({ account }) => `receipt ${paid.push(account)}`,
    ...payOptions,
  });
  const ask = tool({
    name: 'ask',
    input: z.object({}),
    run: (_, { wait }) => wait('colour', { schema: z.enum(['red', 'blue']), data: { of: 'the car' } }),
  });
  const model = scripted(({ messages }, { stream }) => {
    const said = messages.filter(({ role }) => role !== 'system');
    prompts.push(said.map(({ content }) => content));
    const { role, content } = said.at(-1);
    const [verb, ...accounts] = content.split(' ');
    if (role === 'tool') return `Result: ${content.slice(0, 9)}`;
    if (verb === 'ask') return { toolCalls: [{ name: 'ask', arguments: {} }] };
    if (verb !== 'pay') return `Reply ${prompts.length} to ${content}`;
    stream('One moment.');
    return { text: 'One moment.', toolCalls: accounts.map((account) => ({ name: 'pay', arguments: { account } })) };
  });
  return { paid, prompts, role: agent({ name: 'Clerk', tools: [pay, ask], model, ...options }) };
}
