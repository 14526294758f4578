import { CancelledError } from '../../runtime/api/errors.ts';
import type { Wait } from '../../runtime/api/events.ts';
import { refuseDepth, refuseLarge, withinLimits } from '../body.ts';
import { ServedConversation, type Told } from '../conversation.ts';
import type { Exchange, History } from '../history.ts';
import { isServersFault, notFound, problemOf, Refusal } from '../problems.ts';
import { eventStream, frame } from '../sse.ts';
import type { Failure } from './reply.ts';

/** The conversation behind a chat, with what both protocols do to it. */
export class Chat extends ServedConversation {
  /** With `anew`, a message that it has had is answered again, and that turn and all later ones are discarded. */
  say(told: Told, anew: boolean): Promise<string> {
    const takeBack = anew ? (earlier: Exchange) => this.#takeBack(earlier) : undefined;
    return this.tell(withinLimits(told, this.service.settings.limits), takeBack);
  }

  /** Resolves with the turn that asked. An answer that comes too late is no error: the turn shows what became of it. */
  async give(waitId: string, value: unknown): Promise<string> {
    refuseDepth(value, this.service.settings.limits.depth, ['answer']);
    refuseLarge({ data: value }, this.service.settings.limits);
    const { replyId, isOpen, answered } = await this.findWait(waitId);
    if (!isOpen && !answered) return replyId;
    await this.answer(waitId, value).catch((error) => {
      // It has closed since.
      if (error?.code !== 'not_found') throw error;
    });
    return replyId;
  }

  async findWait(waitId: string): Promise<{ wait: Wait; replyId: string; isOpen: boolean; answered: boolean }> {
    const { history } = await this.tail(({ asked }) => asked.get(waitId)?.replyId !== undefined);
    const { wait, replyId = '' } = history.asked.get(waitId) ?? {};
    if (!wait || !history.exchanges.has(replyId)) throw notFound('wait', waitId);
    const isOpen = history.waits.some(({ id }) => id === waitId) && this.isInTime(wait);
    return { wait, replyId, isOpen, answered: history.answers.some((answer) => answer.waitId === waitId) };
  }

  /**
   * `write` gives what to send, and ends when the response is whole. Both clients take a stream that just stops for a
   * success, so one that is cut short ends with `fail`.
   */
  respond(
    history: History,
    write: (signal: AbortSignal) => AsyncGenerator<readonly object[], boolean>,
    { fail, last = '', headers }: { fail(failure: Failure): object; last?: string; headers?: Record<string, string> },
  ): Response {
    const { service } = this;
    const newest = history.open.at(-1);
    // The process that was running it may be gone.
    if (newest) void this.wake();
    if (newest) this.visit.waitUntil?.(this.#outlast(newest.replyId));
    async function* frames(signal: AbortSignal): AsyncGenerator<string> {
      const source = write(signal);
      try {
        let next = await source.next();
        for (; !next.done; next = await source.next()) yield next.value.map((value) => frame(value)).join('');
        if (!next.value)
          throw new CancelledError('stopped', 'The server is closing. The reply will continue: rejoin it.');
      } catch (error) {
        const { status, body } = problemOf(error);
        if (isServersFault({ status, body }) && !(error instanceof CancelledError))
          service.warn('A chat stream failed.', error);
        yield frame(fail(body));
      } finally {
        await source.return(false);
      }
      yield last;
    }
    return eventStream(frames, this.visit, headers);
  }

  async #takeBack({ replyId, cursor }: Exchange): Promise<void> {
    if (!this.service.runs.durable) {
      throw new Refusal('invalid_argument', 'To regenerate a reply or edit a message, the system needs a `store`.');
    }
    const { history } = await this.tailFrom(replyId);
    if (history.open.some((open) => open.cursor < cursor)) {
      throw new Refusal('conflict', 'An earlier message has not been answered yet.');
    }
    // Or a customer could make the role forget what staff had refused.
    for (const { wait, replyId: of = '' } of history.asked.values()) {
      if ((history.exchanges.get(of)?.cursor ?? 0) < cursor || this.mayAnswer(wait)) continue;
      throw new Refusal(
        'forbidden',
        `That turn cannot be replaced, because "${wait.name}" was for someone else to answer.`,
      );
    }
    // The last first, so that none of them starts.
    for (const open of history.open.reverse()) await this.cancel(open.replyId);
    await this.service.runs.rewind(this, cursor);
  }

  /** Whether or not the client stays. It never rejects. */
  async #outlast(replyId: string): Promise<void> {
    const staying = new ServedConversation({ ...this.visit, stops: [] }, this.definition, this.name);
    await this.wake()
      .then(() => staying.rested(replyId))
      .catch(() => {});
  }
}
