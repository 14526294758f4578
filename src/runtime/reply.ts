import type { Failure, Reply } from '../../machines/protocol.ts';
import { OutputError, RolechartError } from './errors.ts';

/** What an action, a chart or a hook gave as its reply. Anything else is a fault in that code, and so a crash. */
export function toReply(result: unknown): Reply | undefined {
  if (result === undefined || result === null) return undefined;
  if (typeof result === 'string') return { content: result };
  if (typeof (result as Partial<Reply>).content === 'string') return result as Reply;
  throw new TypeError('a reply is a string, an object whose `content` is a string, or nothing.');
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
