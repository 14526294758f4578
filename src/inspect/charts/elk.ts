import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { ElkNode } from 'elkjs';
import pLimit from 'p-limit';

const IDLE_MS = 5000;

const inTurn = pLimit(1);
let thread: Worker | undefined;
let idle: NodeJS.Timeout | undefined;

/** In a thread: a layout can take seconds, and the viewer asks for it in the process that does the work. */
export const arrange = (graph: ElkNode): Promise<ElkNode> =>
  inTurn(async () => {
    clearTimeout(idle);
    const worker = thread ?? new Worker(new URL('elk-thread.js', import.meta.url), { execArgv: [] });
    // A fault ends the thread, so it is kept only once it has answered.
    thread = undefined;
    worker.ref();
    worker.postMessage(graph);
    const [arranged] = await once(worker, 'message');
    worker.unref();
    thread = worker;
    idle = setTimeout(() => {
      thread = undefined;
      void worker.terminate();
    }, IDLE_MS).unref();
    return arranged;
  });
