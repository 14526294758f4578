import { type Message, type MessageInput, REQUEST } from '../../../machines/message.ts';
import type { Failure, Reply } from '../../../machines/protocol.ts';
import { OutputError, RolechartError, UsageError } from '../api/errors.ts';
import { toFiles } from './files.ts';
import { toJson } from './json.ts';

const CALLER = 'user';

/** Of a message's text, and of a tool's result. No model reads a tenth of it. */
export const MAX_CONTENT = 16_000_000;

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** The message as frozen JSON. What it leaves out is filled in as for a caller's request. */
export function toMessage(input: MessageInput, newId: () => string): Message {
  const parts = typeof input === 'string' ? { content: input } : input;
  if (typeof parts?.content !== 'string') {
    throw new UsageError('invalid_argument', 'A message is a string, or an object whose `content` is a string.');
  }
  if (parts.content.length > MAX_CONTENT) {
    throw new UsageError(
      'invalid_argument',
      `A message may have ${MAX_CONTENT} characters, and this has ${parts.content.length}.`,
    );
  }
  const { id = newId(), from = CALLER, cause = REQUEST, content, replyId, interrupted, capped } = parts;
  const to = parts.to === undefined ? undefined : Object.freeze([parts.to].flat());
  if (!(isText(id) && isText(from) && isText(cause)) || to?.every(isText) === false) {
    throw new UsageError(
      'invalid_argument',
      "A message's `id`, `from`, `cause` and `to` are strings that are not empty.",
    );
  }
  const data = toJson(parts.data, "A message's data");
  const files = toFiles(parts.files, 'A message');
  const message: { -readonly [Field in keyof Message]: Message[Field] } = { id, from, cause, content };
  if (to) message.to = to;
  if (data !== undefined) message.data = data;
  if (files) message.files = files;
  if (isText(replyId)) message.replyId = replyId;
  if (interrupted === true) message.interrupted = interrupted;
  if (capped === 'rounds' || capped === 'tokens') message.capped = capped;
  return Object.freeze(message);
}

/** A role may be named as the caller is, but its messages come from a turn. */
export const isFromCaller = ({ from, replyId }: Message): boolean => from === CALLER && replyId === undefined;

export const hasOwnId = (input: MessageInput): boolean => typeof input === 'object' && input?.id !== undefined;

/** What an action, a chart or a hook gave as its reply. Anything else is a fault in that code, and so a crash. */
export function toReply(result: unknown): Reply | undefined {
  if (result === undefined || result === null) return undefined;
  if (typeof result === 'string') return { content: result };
  const reply = result as Reply;
  if (typeof reply.content !== 'string') {
    throw new TypeError('a reply is a string, an object whose `content` is a string, or nothing.');
  }
  return reply.files === undefined ? reply : { ...reply, files: toFiles(reply.files, 'A reply') };
}

/** What a chart gave as its failure: an error as it is, or else an expected failure with that code and message. */
export function toFailure(given: unknown, fallback = 'It failed, and gave no reason.'): Error {
  if (given instanceof Error) return given;
  const { code, message }: Partial<Failure> = typeof given === 'string' ? { message: given } : Object(given);
  return new (code === 'invalid_output' ? OutputError : RolechartError)(
    typeof code === 'string' ? code : 'failed',
    typeof message === 'string' ? message : fallback,
  );
}

/** The message as a hook passes it on. */
export const revised = (message: Message, given: MessageInput): Message =>
  toMessage({ ...message, ...(typeof given === 'string' ? { content: given } : given) }, () => message.id);
