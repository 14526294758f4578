// Plain JavaScript, since a worker thread gets no loader for TypeScript.
import { parentPort } from 'node:worker_threads';
import ELK from 'elkjs/lib/elk.bundled.js';

const elk = new ELK();

parentPort.on('message', async (graph) => parentPort.postMessage(await elk.layout(graph)));
