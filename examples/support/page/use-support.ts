import { Chat, useChat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessage } from 'ai';
import { useEffect, useState } from 'react';
import { customer, post, request } from './request.ts';

export type Message = UIMessage<{ status: string; from?: string; error?: { message: string } }>;

const api = '/api/roles/Support/chat';
const chat = new Chat<Message>({ id: 'chat', transport: new DefaultChatTransport({ api, fetch: request }) });
const withStatus = (pattern: RegExp) => chat.messages.find(({ metadata }) => pattern.test(metadata?.status ?? ''));
const isUnsent = ({ id }: Message) => !chat.messages.some((message) => message.id === id);
const saved = (): Message[] => JSON.parse(sessionStorage.getItem(customer) ?? '[]');
let wake = () => {};

/** `useChat`, with an outbox: a message stays there until the server has it, and its id makes it safe to send again. */
export function useSupport(onRefused: (message: Message, why: string) => void) {
  const { messages, status } = useChat({ chat });
  const [outbox, setOutbox] = useState(saved);
  const [trouble, setTrouble] = useState('');
  const save = (next: Message[]) => {
    sessionStorage.setItem(customer, JSON.stringify(next));
    setOutbox(next);
  };

  async function catchUp() {
    chat.messages = (await (await request(`${api}/${chat.id}`)).json()).messages;
    save(saved().filter(isUnsent));
    setTrouble('');
    const [next] = saved();
    if (next) await chat.sendMessage(next);
    else if (withStatus(/queued|held|running|waiting/)) await chat.resumeStream();
    else await new Promise<void>((resolve) => (wake = resolve));
    const { error } = chat;
    chat.clearError();
    if (next && [409, 413, 422].includes(Object(error).status)) {
      save(saved().slice(1));
      onRefused(next, Object(error).message);
    } else if (error && !chat.lastMessage?.metadata?.error) {
      chat.messages = chat.messages.filter(({ id }) => id !== next?.id || chat.lastMessage?.id !== id);
      throw error;
    }
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: one loop, for as long as the page is open.
  useEffect(() => {
    const loop = (): unknown =>
      catchUp().then(loop, ({ message }) => setTimeout(loop, 1000, setTrouble(`${message} Trying again…`)));
    loop();
  }, []);

  // A reply that waits for staff keeps its stream open. Leaving it cancels nothing, and lets the next message out.
  const unsent = outbox.filter(isUnsent);
  useEffect(() => void (unsent.length > 0 && status === 'streaming' && withStatus(/waiting/) && chat.stop()));

  const running = withStatus(/running/);
  const stop =
    running &&
    (() => post(`${api}/${chat.id}/stop`, { messageId: running.id }).catch(({ message }) => setTrouble(message)));
  const send = (text: string) => {
    save([...saved(), { id: chat.generateId(), role: 'user', parts: [{ type: 'text', text }] }]);
    wake();
  };
  return { messages, unsent, trouble, send, stop };
}
