import { Chat, useChat } from '@ai-sdk/react';
import { DefaultChatTransport, type UIMessage } from 'ai';
import { useEffect, useState } from 'react';
import { customer, post, request } from './request.ts';

export type Message = UIMessage<{ status: string; from?: string; error?: { message: string } }>;

const api = '/api/roles/Support/chat';
const chat = new Chat<Message>({ id: 'chat', transport: new DefaultChatTransport({ api, fetch: request }) });
const replyThatIs = (status: RegExp) => chat.messages.find(({ metadata }) => status.test(metadata?.status ?? ''));
const isUnsent = ({ id }: Message) => !chat.messages.some((message) => message.id === id);
const saved = (): Message[] => JSON.parse(sessionStorage.getItem(customer) ?? '[]');
let wake = () => {};

/** `useChat` with an outbox. A message's id makes it safe to send again. */
export function useSupport(onRefused: (message: Message, why: string) => void) {
  const { messages, status } = useChat({ chat });
  const [outbox, setOutbox] = useState(saved);
  const [trouble, setTrouble] = useState('');
  const save = (next: Message[]) => {
    sessionStorage.setItem(customer, JSON.stringify(next));
    setOutbox(next);
  };

  async function catchUp() {
    chat.messages = (await (await request(`${api}/chat`)).json()).messages;
    save(saved().filter(isUnsent));
    setTrouble('');
    const [next] = saved();
    if (next) await chat.sendMessage(next);
    else if (replyThatIs(/queued|held|running|waiting/)) await chat.resumeStream();
    else await new Promise<void>((resolve) => (wake = resolve));
    const { error } = chat;
    chat.clearError();
    if (next && [409, 413, 422].includes(Number(error?.cause))) {
      save(saved().slice(1));
      onRefused(next, `Not sent: ${error?.message}`);
    } else if (error && !chat.lastMessage?.metadata?.error) {
      if (chat.lastMessage?.id === next?.id) chat.messages = chat.messages.slice(0, -1);
      throw error;
    }
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: one loop for the page.
  useEffect(() => {
    const loop = (): unknown =>
      catchUp().then(loop, ({ message }) => {
        setTrouble(`${message} Trying again…`);
        setTimeout(loop, 1000);
      });
    loop();
  }, []);

  // Leaving the stream of a reply that waits cancels nothing, and lets the next message out.
  const unsent = outbox.filter(isUnsent);
  useEffect(() => void (unsent[0] && status === 'streaming' && replyThatIs(/waiting/) && chat.stop()));

  const messageId = replyThatIs(/running/)?.id;
  const stop = () => post(`${api}/chat/stop`, { messageId }).catch(({ message }) => setTrouble(message));
  const send = (text: string) => {
    save([...saved(), { id: chat.generateId(), role: 'user', parts: [{ type: 'text', text }] }]);
    wake();
  };
  return { messages, unsent, trouble, send, stop: messageId ? stop : undefined };
}
