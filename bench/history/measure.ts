// One measurement for ../history.ts, printed as JSON.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { filter, lastValueFrom, take } from 'rxjs';
import { postgres } from '../../src/cluster/index.ts';
import { createHandler } from '../../src/http/index.ts';
import { agent, createSystem, type Model } from '../../src/index.ts';
import { sqlite } from '../../src/sqlite/index.ts';

const [place, what, count] = process.argv.slice(2) as [string, 'grow' | 'turn', string];

/** Taken up first, so that the measured turn does not pay for compiling code and connecting. */
const OTHERS = Array.from({ length: 10 }, (_, at) => `other${at}`);

/** A turn is a question and a reply of this, 1 KB together. */
const text = (): string => randomBytes(384).toString('base64');

let shown = 0;
const model: Model = {
  name: 'talker',
  async call({ messages }) {
    shown = messages.length;
    return { text: text(), toolCalls: [], finish: 'stop' };
  },
};
const eve = agent({ name: 'Eve', instructions: 'Talk.', model, window: { tokens: 8000 } });
const system = createSystem({ store: place.endsWith('.db') ? sqlite(place, { sync: 'normal' }) : postgres(place) });
const handler = createHandler({ system, serve: [eve] });

async function say(conversation: string): Promise<void> {
  const url = `http://localhost/roles/Eve/conversations/${conversation}/messages?wait=true`;
  const post = { method: 'POST', headers: { 'content-type': 'application/json' } };
  const response = await handler(new Request(url, { ...post, body: JSON.stringify({ content: text() }) }));
  assert.equal((await response.json()).status, 'replied');
}

async function grow(): Promise<object> {
  for (const other of OTHERS) await say(other);
  await say('long');
  // The same turns, made more quickly.
  const { id, owner } = (await system.list({ limit: 1 })).runs[0];
  const long = system.open(eve, id, { owner });
  for (let turn = 1; turn < Number(count); turn++) await long.ask(text());
  return {};
}

function heapMb(): number {
  globalThis.gc?.();
  return process.memoryUsage().heapUsed / 1e6;
}

async function turn(): Promise<object> {
  const othersGone = lastValueFrom(
    system.events$.pipe(
      filter(({ type }) => type === 'run.suspended'),
      take(OTHERS.length),
    ),
  );
  for (const other of OTHERS) await say(other);
  await othersGone;
  const [heap, began, cpu] = [heapMb(), performance.now(), process.cpuUsage()];
  await say('long');
  const [ms, used] = [performance.now() - began, process.cpuUsage(cpu)];
  assert(shown > 20, 'the model was not shown the conversation');
  return {
    ms,
    cpuMs: (used.user + used.system) / 1000,
    heapMb: heapMb() - heap,
    peakMb: process.resourceUsage().maxRSS / 1000,
  };
}

console.log(JSON.stringify(await { grow, turn }[what]()));
await system.stop();
