// A reply in the words of the AI SDK: as a UIMessage, and as the chunks that build one. Versions 6 and 7 know them all.
import type { Attachment, Message } from '../../../machines/message.ts';
import type { CallPart, Change, Part, Reply, TextPart, WaitPart } from './reply.ts';
import type { Transcript } from './transcript.ts';

/** The SDK has no chunk that retracts text in both versions. */
const RETRACTED = { rolechart: { retracted: true } };

const filePart = ({ mediaType, data, name }: Attachment) => ({
  type: 'file',
  mediaType,
  url: `data:${mediaType};base64,${data}`,
  filename: name,
});

/** An approval that the caller can give is the SDK's own, on the call. Any other wait is data. */
const waitParts = ({ id, wait, state, mayAnswer, approves }: WaitPart): object[] =>
  approves && mayAnswer ? [] : [{ type: 'data-wait', id, data: { ...wait, state, mayAnswer } }];

const isDenied = ({ approvalId, outcome }: CallPart): boolean =>
  approvalId !== undefined && outcome !== undefined && 'error' in outcome && outcome.error.code === 'refused';

export function metadataOf(transcript: Transcript, reply: Reply): object {
  const { from, data, capped, error } = reply;
  const status = transcript.isHeld(reply) ? 'held' : reply.waits.length > 0 ? 'waiting' : reply.status;
  const deadlines = reply.waits.flatMap(({ wait }) => wait.expiresAt ?? []);
  // Null, since the client merges metadata and would keep an earlier one.
  const expiresAt = deadlines.length > 0 ? Math.min(...deadlines) : null;
  return { status, from, data, capped, error, expiresAt, cursor: transcript.history.cursor };
}

export const userMessage = ({ id, content, files = [] }: Message): object => ({
  id,
  role: 'user',
  parts: [...files.map(filePart), ...(content ? [{ type: 'text', text: content }] : [])],
});

function callState(part: CallPart, reply: Reply): object {
  const { approvalId: id, outcome } = part;
  if (isDenied(part)) return { state: 'output-denied', approval: { id, approved: false } };
  if (outcome && 'error' in outcome) return { state: 'output-error', errorText: outcome.error.message };
  if (outcome) return { state: 'output-available', ...outcome, approval: id && { id, approved: true } };
  const isAsked = reply.waits.some((wait) => wait.id === id);
  return isAsked ? { state: 'approval-requested', approval: { id } } : { state: 'input-available' };
}

export function assistantMessage(transcript: Transcript, reply: Reply): object {
  const partsOf = (part: Part): object[] => {
    if (part.type === 'text') return [{ type: 'text', text: part.text, state: part.state }];
    if (part.type === 'wait') return waitParts(part);
    if (part.type === 'file') return [filePart(part.file)];
    const { id: toolCallId, name, input } = part;
    return [{ type: `tool-${name}`, toolCallId, input, providerExecuted: true, ...callState(part, reply) }];
  };
  const parts = reply.parts.flatMap((part, index, all) => [
    ...(part.round === all[index - 1]?.round ? [] : [{ type: 'step-start' }]),
    ...partsOf(part),
  ]);
  return { id: reply.id, role: 'assistant', metadata: metadataOf(transcript, reply), parts };
}

function* textChunks({ id, text, state }: TextPart, before: TextPart | undefined): Generator<object> {
  const delta = state === 'retracted' ? '' : text.slice(before?.text.length);
  if (!before) yield { type: 'text-start', id };
  if (delta) yield { type: 'text-delta', id, delta };
  if (state !== 'streaming')
    yield { type: 'text-end', id, ...(state === 'retracted' && { providerMetadata: RETRACTED }) };
}

// Without `providerExecuted`, the client would be asked to run the tool.
const inputChunk = ({ id: toolCallId, name: toolName, input }: CallPart): object => ({
  type: 'tool-input-available',
  toolCallId,
  toolName,
  input,
  providerExecuted: true,
});

function* callChunks(part: CallPart, before: CallPart | undefined, reply: Reply): Generator<object> {
  const { id: toolCallId, input, approvalId, outcome } = part;
  if (!before || input !== before.input) yield inputChunk(part);
  if (approvalId !== before?.approvalId && (isDenied(part) || reply.waits.some(({ id }) => id === approvalId))) {
    yield { type: 'tool-approval-request', toolCallId, approvalId };
  }
  if (!outcome) return;
  if (isDenied(part)) yield { type: 'tool-output-denied', toolCallId };
  else if ('error' in outcome) yield { type: 'tool-output-error', toolCallId, errorText: outcome.error.message };
  else yield { type: 'tool-output-available', toolCallId, output: outcome.output };
}

/** The last chunks of a response, which may end before its reply does. */
export function finishChunks(reply: Reply): object[] {
  const { parts, waits, asksCaller, capped, status } = reply;
  // The client would send these approvals again without end, as long as it holds them to be the calls' latest news.
  const approved = parts.filter(
    (part): part is CallPart =>
      part.type === 'call' && !!part.approvalId && !part.outcome && !waits.some(({ id }) => id === part.approvalId),
  );
  const finishReason = capped === 'tokens' ? 'length' : status === 'replied' ? 'stop' : 'other';
  return [
    ...approved.map(inputChunk),
    { type: 'finish-step' },
    { type: 'finish', finishReason: asksCaller ? 'tool-calls' : finishReason },
  ];
}

/** Gives the chunks for each change of one reply, in one response. */
export function chunker(reply: Reply, changes: readonly Change[]): (change: Change) => Generator<object> {
  const fresh = new Set(changes.flatMap(([part, before]) => (before ? [] : [part.id])));
  /** Of the last part that the client has. */
  let round = reply.parts.findLast(({ id }) => !fresh.has(id))?.round;
  return function* ([part, before]) {
    if (!before && part.round !== round) {
      if (round !== undefined) yield { type: 'finish-step' };
      yield { type: 'start-step' };
      round = part.round;
    }
    if (part.type === 'text') yield* textChunks(part, before as TextPart | undefined);
    else if (part.type === 'call') yield* callChunks(part, before as CallPart | undefined, reply);
    else if (part.type === 'wait') yield* waitParts(part);
    else yield { ...filePart(part.file), filename: undefined };
  };
}
