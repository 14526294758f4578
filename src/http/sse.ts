import { onAbort } from '../runtime/base/async.ts';
import type { Visit } from './thread.ts';

/** Proxies and load balancers close a connection that is silent for 30 to 60 s. */
const HEARTBEAT_MS = 15_000;
const RETRY_MS = 1000;

const HEADERS = {
  'Content-Type': 'text/event-stream',
  'Cache-Control': 'no-store, no-transform',
  'X-Accel-Buffering': 'no',
};

/** JSON has no line break, so nothing in the value can pass for a field. */
export const frame = (value: unknown, id?: number): string =>
  `${id === undefined ? '' : `id: ${id}\n`}data: ${JSON.stringify(value)}\n\n`;

/** Takes from `frames` only as the client reads. Nothing starts before the first read, which a HEAD never makes. */
export function eventStream(
  frames: (signal: AbortSignal) => AsyncGenerator<string>,
  { service, caller, stops }: Visit,
  headers?: Record<string, string>,
): Response {
  const encoder = new TextEncoder();
  const over = new AbortController();
  let source: AsyncGenerator<string> | undefined;
  let cancelled = false;
  const end = (): void => over.abort();

  const begin = (controller: ReadableStreamDefaultController): AsyncGenerator<string> => {
    const started = frames(over.signal);
    const release = service.streams.take(caller.owner);
    const beat = (): unknown => controller.desiredSize === 0 && controller.enqueue(encoder.encode(':\n\n'));
    const heartbeat = setInterval(beat, HEARTBEAT_MS);
    const forgets = stops.map((signal) => onAbort(signal, end));
    onAbort(over.signal, () => {
      release();
      clearInterval(heartbeat);
      for (const forget of forgets) forget();
      started.return(undefined).catch(() => {});
    });
    if (stops.some((signal) => signal?.aborted)) end();
    controller.enqueue(encoder.encode(`retry: ${RETRY_MS}\n\n`));
    return started;
  };

  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        if (!source) {
          source = begin(controller);
          return;
        }
        let next = await source.next();
        while (next.value === '') next = await source.next();
        if (next.done) end();
        if (cancelled) return;
        if (next.done) controller.close();
        else controller.enqueue(encoder.encode(next.value));
      },
      cancel() {
        cancelled = true;
        end();
      },
    },
    { highWaterMark: 0 },
  );
  return new Response(body, { headers: { ...HEADERS, ...headers } });
}
