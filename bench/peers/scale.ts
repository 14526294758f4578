import { equal } from 'node:assert/strict';
import { agent, createSystem, type System } from '../../dist/src/index.js';
import { INSTRUCTIONS, QUESTION } from './contender.ts';
import { modelFor } from './contenders/rolechart.ts';
import { heapKb, median, msOf } from './gauge.ts';

// With no window, each prompt would hold all that came before it, and that would be measured instead.
const assistant = agent({ name: 'Assistant', instructions: INSTRUCTIONS, window: { tokens: 2000 } });
const BROADCASTS = 1000;

export const scales: Record<
  string,
  { title: string; size: number; work(system: System, size: number): Promise<void> }
> = {
  roles: {
    title: 'Spawn 100,000 agents, then stop them',
    size: 100_000,
    async work(system, size) {
      for (const handle of Array.from({ length: size }, () => system.spawn(assistant))) await handle.stop();
    },
  },
  queue: {
    title: 'Queue 100,000 messages for one agent, and answer them all',
    size: 100_000,
    async work(system, size) {
      const handle = system.spawn(assistant);
      for (let queued = 1; queued < size; queued++) void handle.tell(QUESTION);
      await handle.ask(QUESTION);
      equal((await handle.usage()).turns, size);
    },
  },
  hub: {
    title: 'A hub of 1,000 agents hears 1,000 messages',
    size: 1000,
    async work(system, size) {
      const participants = Array.from({ length: size }, (_, at) => system.spawn(assistant, { name: `Agent ${at}` }));
      const hub = system.hub({ participants });
      for (let sent = 0; sent < BROADCASTS; sent++) hub.broadcast(QUESTION);
      equal((await participants.at(-1)?.memory())?.length, BROADCASTS);
    },
  },
};

/** Milliseconds at a tenth of the size, and at the whole. */
export async function scaling(name: string): Promise<{ tenth: number; whole: number }> {
  const { size, work } = scales[name] as (typeof scales)[string];
  const time = async (at: number): Promise<number> => {
    await heapKb();
    const system = createSystem({ model: modelFor({}) });
    return msOf(() => work(system, at).then(() => system.stop()));
  };
  await time(size / 10);
  const tenth = median([await time(size / 10), await time(size / 10), await time(size / 10)]);
  return { tenth, whole: await time(size) };
}
