// One measurement for ../durable.ts, printed as JSON.
import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { agent, createSystem } from '../../src/index.ts';
import { sqlite } from '../../src/sqlite/index.ts';
import { scripted } from '../../src/testing/scripted.ts';

const [path, what, count, sync = 'normal'] = process.argv.slice(2) as [string, string, string, 'normal' | 'full'];

/** A turn is a question and a reply of this, 1 KB together. It is random, so deflating it saves only a quarter. */
const text = (): string => randomBytes(384).toString('base64');

const eve = agent({ name: 'Eve', instructions: 'Talk.', model: scripted(text) });

interface Talker {
  say(conversation: string): Promise<unknown>;
  close(): unknown;
}

async function rolechart(): Promise<Talker> {
  const system = createSystem({ store: sqlite(path, { sync }) });
  return { say: (id) => system.open(eve, id).ask(text()), close: () => system.stop() };
}

/** One node that calls no model, with the delta channel. Like ours, each step is stored before the next begins. */
async function langgraph(): Promise<Talker> {
  const { MessagesDeltaValue, START, StateGraph, StateSchema } = await import('@langchain/langgraph');
  const { SqliteSaver } = await import('@langchain/langgraph-checkpoint-sqlite');
  const { AIMessage, HumanMessage } = await import('@langchain/core/messages');
  const checkpointer = SqliteSaver.fromConnString(path);
  checkpointer.db.pragma('journal_mode = WAL');
  checkpointer.db.pragma(`synchronous = ${sync}`);
  const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
    .addNode('reply', () => ({ messages: [new AIMessage(text())] }))
    .addEdge(START, 'reply')
    .compile({ checkpointer });
  return {
    say: (thread_id) =>
      graph.invoke({ messages: [new HumanMessage(text())] }, { configurable: { thread_id }, durability: 'sync' }),
    close: () => checkpointer.db.close(),
  };
}

async function timed(work: () => Promise<unknown>): Promise<{ ms: number; cpuMs: number }> {
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  await work();
  const { user, system } = process.cpuUsage(cpu);
  return { ms: performance.now() - began, cpuMs: (user + system) / 1000 };
}

async function talk({ say, close }: Talker): Promise<object> {
  const [length, turns] = [Number(count), Number(count) < 100 ? 1000 : Number(count)];
  if (length < 1000) for (let turn = 0; turn < 500; turn++) await say(`warm ${Math.floor(turn / 5)}`);
  const { ms, cpuMs } = await timed(async () => {
    for (let turn = 0; turn < turns; turn++) await say(`talk ${Math.floor(turn / length)}`);
  });
  await close();
  return { perSecond: (turns / ms) * 1000, cpuMs, bytes: statSync(path).size };
}

/** The window keeps the making of so long a conversation quick. Its memory and journal have every turn. */
const windowed = agent({ name: 'Eve', instructions: 'Talk.', model: scripted(text), window: { tokens: 8000 } });

async function grow(): Promise<object> {
  await using system = createSystem({ store: sqlite(path, { sync }) });
  const conversation = system.open(windowed, 'long');
  for (let turn = 0; turn < Number(count); turn++) await conversation.ask(text());
  return {};
}

/** From a new process's first call to the reply of the next turn. */
async function open(): Promise<object> {
  await using system = createSystem({ store: sqlite(path) });
  const time = await timed(() => system.open(windowed, 'long').ask(text()));
  const memory = await system.open(windowed, 'long').memory();
  return { ...time, messages: 2 * memory.filter(({ cause }) => cause === 'Request').length };
}

/** One process makes every conversation, talks in one of twenty, and goes on looking for runs that are due. */
async function idle(): Promise<object> {
  await using system = createSystem({ store: sqlite(path, { sync }) });
  await system.recover([eve]);
  let active = 0;
  system.events$.subscribe(({ type }) => {
    active += Number(type === 'run.started') - Number(type === 'run.suspended');
  });
  const heap: Record<number, number> = {};
  for (let made = 1; made <= Number(count); made++) {
    const conversation = system.open(eve, `talk ${made}`);
    await (made % 20 === 1 ? conversation.ask('Hello') : conversation.ready);
    if (made < 1000 || !Number.isInteger(Math.log10(made))) continue;
    while (active > 0) await setTimeout(100);
    await setTimeout(1000);
    globalThis.gc?.();
    heap[made] = process.memoryUsage().heapUsed;
  }
  return heap;
}

const MEASURES = { grow, open, idle, rolechart: () => rolechart().then(talk), langgraph: () => langgraph().then(talk) };
console.log(JSON.stringify(await MEASURES[what as keyof typeof MEASURES]()));
