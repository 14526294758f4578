import { z } from 'zod';
import { CancelledError } from '../../runtime/api/errors.ts';
import type { RunRecord } from '../../runtime/api/runs.ts';
import type { History } from '../history.ts';
import { badField, checked } from '../problems.ts';
import { type Call, type Route, route } from '../route.ts';
import { eventStream, frame } from '../sse.ts';
import type { Thread } from '../thread.ts';
import { answerRoute } from './answer.ts';
import { wholeNumber } from './schemas.ts';

export function stateOf({ shown }: Thread, { cursor, messages, waits, ledger }: History) {
  const { byLabel: _, ...usage } = ledger.usage();
  return { cursor, messages: messages.map((message) => shown.message(message)), waits, usage };
}

async function* frames({ service }: Call, thread: Thread, after: number, signal: AbortSignal): AsyncGenerator<string> {
  try {
    for await (const { events } of thread.follow(after, signal)) {
      const shown = events.filter((event) => thread.shown.shows(event));
      yield shown.map((event) => frame(thread.shown.event(event), event.cursor)).join('');
    }
  } catch (error) {
    // The stream just ends, and the client comes back with its cursor.
    if (!(error instanceof CancelledError)) service.warn('A stream of events failed.', error);
  }
}

interface Kind {
  /** Such as `Run`. */
  readonly name: string;
  readonly path: string;
  find(call: Call): Thread | Promise<Thread>;
  record(call: Call): Promise<[Thread, RunRecord]>;
}

/** The routes that runs and conversations both have. */
export const threadRoutes = ({ name, path, find, record }: Kind): Route[] => [
  route({
    id: `follow${name}`,
    method: 'GET',
    path: `${path}/events`,
    summary: 'Stream its events. The header Last-Event-ID overrides `after`. A run with no more gives 204.',
    query: z.object({ after: wholeNumber(0).default(0) }),
    result: 'text/event-stream',
    async handle(call) {
      const header = call.request.headers.get('last-event-id');
      const after = header ? checked(wholeNumber(0), header, 'Last-Event-ID') : call.query.after;
      const [thread, { status, cursor }] = await record(call);
      if (after > cursor) throw badField(header ? 'Last-Event-ID' : 'after', `is past the last event, ${cursor}`);
      // This is how a browser learns not to connect again.
      if (status !== 'active' && after === cursor) return new Response(null, { status: 204 });
      call.holdOpen();
      return eventStream((signal) => frames(call, thread, after, signal), call);
    },
  }),
  answerRoute({ id: `answer${name}Wait`, path: `${path}/waits/{waitId}`, find }),
  route({
    id: `delete${name}`,
    method: 'DELETE',
    path,
    summary: 'Delete it with its journal, and stop it if it is under way.',
    handle: async (call) => (await find(call)).delete(),
  }),
];
