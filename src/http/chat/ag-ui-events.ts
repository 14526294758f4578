// A reply in the words of AG-UI: as messages, and as the events that build them. Each round is one message.
import type { Attachment, Message } from '../../../machines/message.ts';
import { describeWaits } from '../inputs.ts';
import type { CallPart, Change, Part, Reply, TextPart, WaitPart } from './reply.ts';

const messageIdOf = (reply: Reply, { round }: Part): string => (round === 0 ? reply.id : `${reply.id}-${round}`);

function mediaPart({ mediaType, data, name }: Attachment): object {
  const type = /^(image|audio|video)\//.exec(mediaType)?.[1] ?? 'document';
  return {
    type,
    source: { type: 'data', value: data, mimeType: mediaType },
    ...(name && { metadata: { filename: name } }),
  };
}

export function userMessage({ id, content, files }: Message): object {
  const text = content ? [{ type: 'text', text: content }] : [];
  return { id, role: 'user', content: files ? [...text, ...files.map(mediaPart)] : content };
}

const resultOf = ({ id, outcome }: CallPart) =>
  outcome && {
    id: `${id}-result`,
    toolCallId: id,
    content: 'error' in outcome ? outcome.error.message : (outcome.output ?? ''),
  };

/** An assistant's message has only text, so a wait or a file is an activity. */
const activityOf = (reply: Reply, part: Part & { type: 'wait' | 'file' }) => ({
  id: `${reply.id}-${part.id}`,
  activityType: part.type,
  content: part.type === 'file' ? part.file : { ...part.wait, state: part.state, mayAnswer: part.mayAnswer },
});

export function replyMessages(reply: Reply): object[] {
  const { parts } = reply;
  return [...new Set(parts.map(({ round }) => round))].flatMap((round) => {
    const own = parts.filter((part) => part.round === round);
    const texts = own.filter((part) => part.type === 'text');
    const calls = own.filter((part) => part.type === 'call');
    const toolCalls = calls.map(({ id, name, input }) => ({
      id,
      type: 'function',
      function: { name, arguments: JSON.stringify(input) },
    }));
    const said = {
      id: messageIdOf(reply, own[0] as Part),
      role: 'assistant',
      ...(texts.length > 0 && { content: texts.map(({ text }) => text).join(''), name: texts[0]?.from }),
      ...(calls.length > 0 && { toolCalls }),
    };
    return [
      ...(texts.length + calls.length > 0 ? [said] : []),
      ...calls.flatMap((call) => (call.outcome ? [{ role: 'tool', ...resultOf(call) }] : [])),
      ...own.flatMap((part) =>
        part.type === 'wait' || part.type === 'file' ? [{ role: 'activity', ...activityOf(reply, part) }] : [],
      ),
    ];
  });
}

export const interruptOf = ({ wait, approves }: WaitPart): object => ({
  id: wait.id,
  reason: approves ? 'tool_call' : 'input_required',
  message: describeWaits([wait]),
  toolCallId: approves,
  responseSchema: wait.schema,
  ...(wait.expiresAt !== undefined && { expiresAt: new Date(wait.expiresAt).toJSON() }),
  metadata: { name: wait.name, data: wait.data },
});

/** Only a snapshot of the messages can retract text, or show arguments that were hidden when the call began. */
export const needsSnapshot = ([part, before]: Change): boolean =>
  part.type === 'text'
    ? part.state === 'retracted'
    : part.type === 'call' && before?.type === 'call' && JSON.stringify(part.input) !== JSON.stringify(before.input);

/** A run may not finish inside a message, and text may be streaming beside the wait at which it does. */
export const textEnds = (reply: Reply): object[] =>
  reply.parts.flatMap((part) =>
    part.type === 'text' && part.state === 'streaming'
      ? { type: 'TEXT_MESSAGE_END', messageId: messageIdOf(reply, part) }
      : [],
  );

export function* eventsOf(reply: Reply, [part, before]: Change): Generator<object> {
  const messageId = messageIdOf(reply, part);
  if (part.type === 'text') {
    const delta = part.state === 'retracted' ? '' : part.text.slice((before as TextPart | undefined)?.text.length);
    if (!before) yield { type: 'TEXT_MESSAGE_START', messageId, role: 'assistant', name: part.from };
    if (delta) yield { type: 'TEXT_MESSAGE_CONTENT', messageId, delta };
    if (part.state !== 'streaming') yield { type: 'TEXT_MESSAGE_END', messageId };
  } else if (part.type === 'call') {
    const { id: toolCallId } = part;
    if (!before) {
      yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: part.name, parentMessageId: messageId };
      yield { type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(part.input) };
      yield { type: 'TOOL_CALL_END', toolCallId };
    }
    const result = resultOf(part);
    if (result) yield { type: 'TOOL_CALL_RESULT', messageId: result.id, toolCallId, content: result.content };
  } else {
    const { id, ...activity } = activityOf(reply, part);
    yield { type: 'ACTIVITY_SNAPSHOT', messageId: id, ...activity };
  }
}
