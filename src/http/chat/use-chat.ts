import { z } from 'zod';
import type { Exchange } from '../history.ts';
import { badField, checked, notFound } from '../problems.ts';
import type { Paged, Tail } from '../tail.ts';
import type { Chat } from './chat.ts';
import { Transcript } from './transcript.ts';
import { assistantMessage, chunker, finishChunks, metadataOf, userMessage } from './ui-messages.ts';

/** Of the messages, only one is ever read. Other fields are the app's own. */
export const UseChatBody = z.object({
  id: z.string(),
  messages: z.array(z.unknown()).optional().describe('UIMessages. Only the last is read.'),
  message: z.unknown().optional().describe('The last UIMessage, in place of `messages`.'),
  trigger: z.string().optional(),
  messageId: z.string().optional(),
  answers: z.record(z.string(), z.unknown()).optional().describe('By the id of a wait.'),
});

type Body = z.output<typeof UseChatBody>;

const UiMessage = z.object({
  id: z.string().min(1).max(256),
  role: z.enum(['user', 'assistant']),
  metadata: z.unknown().optional(),
  parts: z.array(z.looseObject({ type: z.string() })),
});

const UserPart = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('file'), mediaType: z.string(), url: z.string(), filename: z.string().optional() }),
]);

const Approval = z.object({ id: z.string(), approved: z.boolean(), reason: z.string().optional() });

const FORMAT = {
  fail: ({ message }: { message: string }) => ({ type: 'error', errorText: message }),
  last: 'data: [DONE]\n\n',
  headers: { 'X-Vercel-AI-UI-Message-Stream': 'v1' },
};

/** Takes what is new in the request, and streams the turn that it belongs to. */
export async function sendToChat(chat: Chat, body: Body): Promise<Response> {
  const { messages = [], messageId, trigger, answers = {} } = body;
  // An approval may be given in a message that is no longer the last.
  const named = messages.findLast((each) => Object(each).role === 'assistant' && Object(each).id === messageId);
  const field = body.message === undefined ? `messages.${messages.indexOf(named ?? messages.at(-1))}` : 'message';
  if (body.message === undefined && messages.length === 0) throw badField('messages', 'expected a message');
  const message = checked(UiMessage, body.message ?? named ?? messages.at(-1), field);

  if (message.role === 'user') {
    const parts = checked(z.array(UserPart), message.parts, `${field}.parts`);
    const content = parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n');
    const files = parts.flatMap((part) =>
      part.type === 'file' ? [{ mediaType: part.mediaType, data: part.url, name: part.filename }] : [],
    );
    const anew = trigger === 'regenerate-message' || messageId === message.id;
    const replyId = await chat.say({ content, files, key: message.id }, anew);
    return stream(chat, await chat.tailFrom(replyId), replyId);
  }

  const { history } = await chat.tailFrom(message.id);
  if (!history.exchanges.has(message.id)) throw notFound('reply', message.id);
  for (const [index, { state, approval }] of message.parts.entries()) {
    if (state !== 'approval-responded') continue;
    const { id, ...verdict } = checked(Approval, approval, `${field}.parts.${index}.approval`);
    await chat.give(id, verdict);
  }
  for (const [waitId, value] of Object.entries(answers)) await chat.give(waitId, value);
  // The client adds to the message that it has, which says how far it goes.
  const { cursor } = Object(message.metadata);
  return stream(chat, await chat.tailFrom(message.id), message.id, Number.isInteger(cursor) ? cursor : history.cursor);
}

/** The whole of that reply, or of the one under way. 204 if there is none. */
export async function rejoinChat(chat: Chat, messageId: string | undefined): Promise<Response> {
  const tail = await (messageId === undefined ? chat.tail() : chat.tailFrom(messageId));
  const replyId = messageId ?? tail.history.open[0]?.replyId;
  if (replyId === undefined) return new Response(null, { status: 204 });
  if (!tail.history.exchanges.has(replyId)) throw notFound('reply', replyId);
  return stream(chat, tail, replyId);
}

export async function readChat(chat: Chat, paged: Paged): Promise<{ messages: object[]; before?: number }> {
  const page = await chat.page(paged);
  const transcript = new Transcript(chat, page);
  const messages = page.exchanges.flatMap((exchange) => [
    userMessage(exchange.message),
    assistantMessage(transcript, transcript.replyTo(exchange)),
  ]);
  return { messages, before: page.before };
}

function stream(chat: Chat, tail: Tail, replyId: string, seen?: number): Response {
  const transcript = new Transcript(chat, tail, seen);
  const reply = transcript.replyTo(tail.history.exchanges.get(replyId) as Exchange);

  async function* write(signal: AbortSignal): AsyncGenerator<object[], boolean> {
    let chunksOf: ReturnType<typeof chunker> | undefined;
    let told = '';
    yield [{ type: 'start', messageId: replyId }];
    for await (const _ of transcript.follow(signal)) {
      const changes = reply.takeChanges();
      chunksOf ??= chunker(reply, changes);
      const chunks = changes.flatMap((change) => [...(chunksOf?.(change) ?? [])]);
      const messageMetadata = metadataOf(transcript, reply);
      const news = JSON.stringify({ ...messageMetadata, cursor: 0 });
      const isLasting = changes.some(([part]) => part.type !== 'text' || part.state !== 'streaming');
      if (news !== told || isLasting) chunks.push({ type: 'message-metadata', messageMetadata });
      told = news;
      yield chunks;
      if (reply.error) yield [FORMAT.fail(reply.error)];
      else if (reply.ended || reply.asksCaller || transcript.isHeld(reply)) yield finishChunks(reply);
      else continue;
      return true;
    }
    return false;
  }
  return chat.respond(transcript.history, write, FORMAT);
}
