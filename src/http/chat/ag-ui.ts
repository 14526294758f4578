import { z } from 'zod';
import type { Told } from '../conversation.ts';
import type { Exchange } from '../history.ts';
import { checked } from '../problems.ts';
import { MAX_PAGE } from '../routes/schemas.ts';
import { eventsOf, interruptOf, needsSnapshot, replyMessages, textEnds, userMessage } from './ag-ui-events.ts';
import type { Chat } from './chat.ts';
import type { Failure, Reply } from './reply.ts';
import { Transcript } from './transcript.ts';

const Resume = z.object({
  interruptId: z.string(),
  status: z.enum(['resolved', 'cancelled']),
  payload: z.unknown().optional(),
});

/** The client's `tools`, `context` and `state` are not read. */
export const AgUiBody = z.object({
  threadId: z.string(),
  runId: z.string().max(256),
  messages: z.array(z.unknown()).default([]).describe("Only the last is read, if it is the user's."),
  resume: z.array(Resume).nullish(),
  forwardedProps: z.unknown().optional().describe('With { regenerate: true }, the last message is answered anew.'),
});

const Media = z.object({
  type: z.enum(['image', 'audio', 'video', 'document']),
  source: z.object({ value: z.string(), mimeType: z.string().optional() }),
  metadata: z.unknown().optional(),
});

const Content = z.array(z.discriminatedUnion('type', [z.object({ type: z.literal('text'), text: z.string() }), Media]));

const UserMessage = z.object({
  id: z.string().min(1).max(256),
  content: z.preprocess((given) => (typeof given === 'string' ? [{ type: 'text', text: given }] : given), Content),
});

function toldIn(messages: readonly unknown[]): (Told & { key: string }) | undefined {
  if (Object(messages.at(-1)).role !== 'user') return undefined;
  const { id, content: parts } = checked(UserMessage, messages.at(-1), `messages.${messages.length - 1}`);
  const files = parts.flatMap((part) => {
    if (part.type === 'text') return [];
    const { value: data, mimeType: mediaType = /^data:([^;,]*)/.exec(data)?.[1] ?? '' } = part.source;
    return [{ mediaType, data, name: Object(part.metadata).filename }];
  });
  return { key: id, content: parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n'), files };
}

/** Resolves with the turn that asked. */
async function resume(chat: Chat, { interruptId, status, payload }: z.output<typeof Resume>): Promise<string> {
  if (status === 'resolved') return chat.give(interruptId, payload);
  const { wait, replyId, isOpen } = await chat.findWait(interruptId);
  if (isOpen && wait.name === 'approval') await chat.give(interruptId, false);
  // No other wait has an answer that means "never mind".
  else if (isOpen) await chat.interrupt({ replyId }, undefined);
  return replyId;
}

const fail = ({ code, message }: Failure): object => ({ type: 'RUN_ERROR', code, message });

/** Takes what is new in the request, and streams the turns that are open. With nothing new, it gives the history first. */
export async function runAgUi(chat: Chat, body: z.output<typeof AgUiBody>): Promise<Response> {
  const { threadId, runId, messages } = body;
  const told = toldIn(messages);
  const { cursor: before = 0 } = (await chat.record()) ?? {};
  const touched: string[] = [];
  for (const entry of body.resume ?? []) touched.push(await resume(chat, entry));
  if (told) touched.push(await chat.say(told, Object(body.forwardedProps).regenerate === true));

  const tail = await (touched.length > 0 ? chat.tailFrom(...touched) : chat.page({ limit: MAX_PAGE }));
  const known = [...tail.history.exchanges.values()];
  const followed = known.filter(({ replyId, ended }) => !ended || touched.includes(replyId));
  const shown = touched.length > 0 ? known.slice(known.indexOf(followed[0] as Exchange)) : known.slice(-MAX_PAGE);
  // The client's earlier messages go back to it unread, since a snapshot drops all that it leaves out.
  const start = messages.findIndex((message) => Object(message).id === shown[0]?.message.id);
  const earlier = start < 0 ? (touched.length > 0 ? messages : []) : messages.slice(0, start);
  const isPlain = shown.length === 1 && told !== undefined && (shown[0] as Exchange).cursor > before;
  const transcript = new Transcript(chat, tail);
  const replies = shown.map((exchange) => transcript.replyTo(exchange));

  function snapshot(): object {
    const own = shown.flatMap((turn) => [userMessage(turn.message), ...replyMessages(transcript.replyTo(turn))]);
    const ids = new Set(own.map((message) => Object(message).id));
    return { type: 'MESSAGES_SNAPSHOT', messages: [...earlier.filter((each) => !ids.has(Object(each).id)), ...own] };
  }

  function endOf(open: readonly Reply[]): object | undefined {
    const asking = open.find((reply) => reply.asksCaller);
    const last = open.at(-1);
    if (!asking && open.some((reply) => !reply.ended)) return undefined;
    const finished = { type: 'RUN_FINISHED', threadId, runId };
    const interrupts = asking?.waits.filter(({ mayAnswer }) => mayAnswer).map(interruptOf);
    if (interrupts) return { ...finished, outcome: { type: 'interrupt', interrupts } };
    if (last?.error) return fail(last.error);
    return {
      ...finished,
      result: last?.data,
      outcome: { type: last?.status === 'interrupted' ? 'cancelled' : 'success' },
    };
  }

  async function* write(signal: AbortSignal): AsyncGenerator<object[], boolean> {
    yield [{ type: 'RUN_STARTED', threadId, runId }];
    if (!isPlain) {
      for (const reply of replies) reply.takeChanges();
      yield [snapshot()];
    }
    for await (const _ of transcript.follow(signal)) {
      const changes = replies.flatMap((reply) => reply.takeChanges().map((change) => ({ reply, change })));
      yield changes.flatMap(({ reply, change }) => [...eventsOf(reply, change)]);
      if (changes.some(({ change }) => needsSnapshot(change))) yield [snapshot()];
      const end = endOf(followed.map((exchange) => transcript.replyTo(exchange)));
      if (!end) continue;
      yield [...replies.flatMap(textEnds), end];
      return true;
    }
    return false;
  }
  return chat.respond(transcript.history, write, { fail });
}
