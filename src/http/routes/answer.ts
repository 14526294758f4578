import { z } from 'zod';
import { answer } from '../dispatch.ts';
import { type Call, type Route, route } from '../route.ts';
import type { Thread } from '../thread.ts';
import { Failure } from './schemas.ts';

const Outcome = z.object({
  status: z
    .enum(['answered', 'done', 'failed', 'waiting'])
    .describe('Of the tool call that asked. `answered` if the wait was not part of one.'),
  error: Failure.optional(),
});

interface Answerable {
  readonly id: string;
  readonly path: string;
  readonly query?: z.ZodRawShape;
  find(call: Call): Thread | Promise<Thread>;
}

/** Resolves when the tool call that an answered wait was part of has ended, or waits again. */
async function outcomeOf(thread: Thread, waitId: string): Promise<z.output<typeof Outcome>> {
  const { history } = await thread.tail(({ asked }) => asked.get(waitId)?.replyId !== undefined);
  const call = history.asked.get(waitId)?.call;
  if (!call) return { status: 'answered' };
  const waitsAgain = (): boolean => history.waits.some(({ id }) => history.asked.get(id)?.call === call);
  await thread.until(() => call.ended !== undefined || waitsAgain(), history);
  if (!call.ended && !history.ended) return { status: 'waiting' };
  const { error } = Object(call.ended ?? history.ended);
  return error ? { status: 'failed', error: thread.shown.error(error) } : { status: 'done' };
}

export const answerRoute = ({ id, path, query, find }: Answerable): Route =>
  route({
    id,
    method: 'POST',
    path,
    summary: 'Answer a wait. Giving the same answer again changes nothing.',
    query: z.object({
      ...query,
      wait: z.stringbool().default(false).describe('Answer only once the tool call that asked has ended, with how.'),
    }),
    body: z.strictObject({ value: z.unknown().optional() }),
    waited: Outcome,
    async handle(call) {
      const thread = await find(call);
      if (call.query.wait) call.holdOpen();
      await thread.answer(call.param('waitId'), call.body.value);
      if (call.query.wait) return answer(await outcomeOf(thread, call.param('waitId')));
    },
  });
