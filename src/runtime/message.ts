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
  if (![id, from, cause, ...(to ?? [])].every(isText)) {
    throw new UsageError(
      'invalid_argument',
      "A message's `id`, `from`, `cause` and `to` are strings that are not empty.",
    );
  }
  const data = toJson(parts.data, "A message's data");
  return Object.freeze({
    id,
    from,
    ...(to && { to }),
    cause,
    content,
    ...(data !== undefined && { data }),
    ...(isText(replyId) && { replyId }),
    ...(interrupted === true && { interrupted }),
    ...((capped === 'rounds' || capped === 'tokens') && { capped }),
  });
}

/** A role may be named as the caller is, but its messages come from a turn. */
export const isFromCaller = ({ from, replyId }: Message): boolean => from === CALLER && replyId === undefined;

export const hasOwnId = (input: MessageInput): boolean => typeof input === 'object' && input?.id !== undefined;
