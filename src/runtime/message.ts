import { type Message, type MessageInput, REQUEST } from '../../machines/message.ts';
import { UsageError } from './errors.ts';
import { toJson } from './json.ts';

const CALLER = 'user';

const isText = (value: unknown): value is string => typeof value === 'string' && value !== '';

/** The message as frozen JSON. What it leaves out is filled in as for a caller's request. */
export function toMessage(input: MessageInput, newId: () => string): Message {
  const parts = typeof input === 'string' ? { content: input } : input;
  if (typeof parts?.content !== 'string') {
    throw new UsageError('invalid_argument', 'A message is a string, or an object whose `content` is a string.');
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
  const message: { -readonly [Field in keyof Message]: Message[Field] } = { id, from, cause, content };
  if (to) message.to = to;
  if (data !== undefined) message.data = data;
  if (isText(replyId)) message.replyId = replyId;
  if (interrupted === true) message.interrupted = interrupted;
  if (capped === 'rounds' || capped === 'tokens') message.capped = capped;
  return Object.freeze(message);
}

/** A role may be named as the caller is, but its messages come from a turn. */
export const isFromCaller = ({ from, replyId }: Message): boolean => from === CALLER && replyId === undefined;

export const hasOwnId = (input: MessageInput): boolean => typeof input === 'object' && input?.id !== undefined;
