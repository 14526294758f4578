import { z } from 'zod';
import type { Role } from '../../runtime/api/roles.ts';
import { type Call, type Route, route } from '../route.ts';
import { Before, TurnPaging } from '../routes/schemas.ts';
import { AgUiBody, runAgUi } from './ag-ui.ts';
import { Chat } from './chat.ts';
import { readChat, rejoinChat, sendToChat, UseChatBody } from './use-chat.ts';

const PATH = '/roles/{role}/chat';

const Which = z.object({ messageId: z.string().max(256).optional().describe("The id of an assistant's message.") });

function streaming(call: Call, role: Role, name: string, field = 'id'): Chat {
  const chat = new Chat(call, role, name, field);
  call.holdOpen();
  return chat;
}

export const chatRoutes = (
  roleOf: (call: Call) => Role,
): Record<'send' | 'read' | 'rejoin' | 'stop' | 'agUi', Route> => ({
  send: route({
    id: 'sendToChat',
    method: 'POST',
    path: PATH,
    summary: "Take a message or an answer from the AI SDK's useChat, and give the turn as a UI message stream.",
    body: UseChatBody,
    holds: 'history',
    result: 'text/event-stream',
    handle: (call) => sendToChat(streaming(call, roleOf(call), call.body.id), call.body),
  }),
  read: route({
    id: 'readChat',
    method: 'GET',
    path: `${PATH}/{id}`,
    summary: 'Read the latest turns of a conversation as UIMessages.',
    query: TurnPaging,
    result: z.object({ messages: z.array(z.unknown()), before: Before }),
    handle: (call) => readChat(new Chat(call, roleOf(call), call.param('id')), call.query),
  }),
  rejoin: route({
    id: 'rejoinChat',
    method: 'GET',
    path: `${PATH}/{id}/stream`,
    summary: 'Stream the whole of one reply, by default the one under way. With none, 204.',
    query: Which,
    result: 'text/event-stream',
    handle: (call) => rejoinChat(streaming(call, roleOf(call), call.param('id')), call.query.messageId),
  }),
  stop: route({
    id: 'stopChat',
    method: 'POST',
    path: `${PATH}/{id}/stop`,
    summary: 'End one reply, by default the one under way, and keep what it has said.',
    body: Which,
    handle: (call) =>
      new Chat(call, roleOf(call), call.param('id')).interrupt({ replyId: call.body.messageId }, undefined),
  }),
  agUi: route({
    id: 'runAgUi',
    method: 'POST',
    path: '/roles/{role}/ag-ui',
    summary: 'Take a RunAgentInput, and give AG-UI events.',
    body: AgUiBody,
    holds: 'history',
    result: 'text/event-stream',
    handle: (call) => runAgUi(streaming(call, roleOf(call), call.body.threadId, 'threadId'), call.body),
  }),
});
