import { z } from 'zod';
import type { Role } from '../../runtime/api/roles.ts';
import { withinLimits } from '../body.ts';
import { ServedConversation } from '../conversation.ts';
import type { Exchange, History } from '../history.ts';
import { notFound } from '../problems.ts';
import { type Call, type Route, route } from '../route.ts';
import { stateOf, threadRoutes } from './common.ts';
import {
  Before,
  Conversation,
  ConversationSummary,
  File,
  Message,
  Paging,
  Turn,
  TurnPaging,
  Waiting,
} from './schemas.ts';

const PATH = '/roles/{role}/conversations/{id}';

export function roleOf({ service, param }: Call): Role {
  const role = service.roles.get(param('role'));
  if (!role) throw notFound('role', param('role'));
  return role;
}

const find = (call: Call): ServedConversation => new ServedConversation(call, roleOf(call), call.param('id'));

function turnOf({ shown }: ServedConversation, history: History, exchange: Exchange): z.output<typeof Turn> {
  const { replyId, started, ended } = exchange;
  const waits = history.waitsOf(replyId);
  if (waits.length > 0) return { replyId, status: 'waiting', waits };
  if (!ended) return { replyId, status: started ? 'running' : 'queued' };
  const outcome = 'reply' in ended ? { reply: ended.reply } : { error: shown.error(ended.error) };
  return { replyId, status: ended.status, ...outcome };
}

export const conversationRoutes: Route[] = [
  route({
    id: 'listConversations',
    method: 'GET',
    path: '/roles/{role}/conversations',
    summary: "List the caller's conversations with a role, the newest first.",
    query: Paging,
    result: z.object({ conversations: z.array(ConversationSummary), total: z.int() }),
    async handle(call) {
      const { name: role } = roleOf(call);
      const filter = { ...call.query, owner: call.caller.owner, kind: 'role', name: role } as const;
      const { runs, total } = await call.service.runs.store.list(filter);
      const conversations = runs.flatMap((record) => {
        const id = ServedConversation.of(call, record)?.name;
        return id ? { id, role, createdAt: record.createdAt, updatedAt: record.updatedAt } : [];
      });
      return { conversations, total };
    },
  }),
  route({
    id: 'getConversation',
    method: 'GET',
    path: PATH,
    summary: 'Read a conversation. One that has not begun is empty.',
    result: Conversation,
    async handle(call) {
      const conversation = find(call);
      const history = await conversation.history();
      const turns = history.open.map((exchange) => turnOf(conversation, history, exchange));
      const latest = [...history.exchanges.values()].at(-1);
      const error = latest && turnOf(conversation, history, latest).error;
      const { name: id, definition } = conversation;
      return { id, role: definition.name, ...stateOf(conversation, history), turns, error };
    },
  }),
  route({
    id: 'listMessages',
    method: 'GET',
    path: `${PATH}/messages`,
    summary: 'Read the latest turns of a conversation, at a cost that does not grow with its length.',
    query: TurnPaging,
    result: z.object({
      messages: z.array(Message),
      turns: z.array(Turn).describe('Those of this page that have no reply.'),
      cursor: z.int().describe('Of the latest page: where to follow its events from.'),
      before: Before,
    }),
    async handle(call) {
      const conversation = find(call);
      const { exchanges, history, before } = await conversation.page(call.query);
      const messages = exchanges.flatMap(({ message, ended }) =>
        ended && 'reply' in ended && !ended.silent ? [message, ended.reply] : [message],
      );
      const turns = exchanges.map((exchange) => turnOf(conversation, history, exchange)).filter(({ reply }) => !reply);
      return { messages, turns, cursor: history.cursor, before };
    },
  }),
  route({
    id: 'sendMessage',
    method: 'POST',
    path: `${PATH}/messages`,
    summary: 'Queue a turn. It continues even if the client disconnects.',
    query: Waiting,
    body: z.strictObject({ content: z.string(), data: z.unknown().optional(), files: z.array(File).optional() }),
    holds: 'files',
    result: Turn,
    status: 201,
    keyed: true,
    async handle(call) {
      const conversation = find(call);
      if (call.query.wait) call.holdOpen();
      const replyId = await conversation.tell(
        withinLimits({ ...call.body, key: call.key }, call.service.settings.limits),
      );
      if (!call.query.wait) return { replyId, status: 'queued' as const };
      const history = await conversation.rested(replyId);
      return turnOf(conversation, history, history.exchanges.get(replyId) as Exchange);
    },
  }),
  route({
    id: 'interruptConversation',
    method: 'POST',
    path: `${PATH}/interrupt`,
    summary: 'End the turn under way, or the one with that reply id, and keep what it has said.',
    body: z.strictObject({ replyId: z.string().max(256).optional(), reason: z.string().max(1000).optional() }),
    keyed: true,
    handle: (call) => find(call).interrupt(call.body, call.key),
  }),
  ...threadRoutes({
    name: 'Conversation',
    path: PATH,
    find,
    async record(call) {
      const conversation = find(call);
      return [conversation, await conversation.ensure()];
    },
  }),
];
