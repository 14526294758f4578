import { equal } from 'node:assert/strict';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { ANSWER, after, type Contender, QUESTION, type Talker } from './contender.ts';
import { heapKb, median, msOf, usEach } from './gauge.ts';

export interface Workload {
  readonly title: string;
  readonly unit: 'µs' | 'ms' | 'KB' | '×';
  /** Resolves with nothing if the library cannot do this. */
  measure(contender: Contender): Promise<number | undefined>;
}

const CROWD = 1000;
const SLOW_TOOL_MS = 50;

async function turn(talker: Talker): Promise<void> {
  equal(await talker.ask(QUESTION), ANSWER);
}

async function talk(spawn: () => Talker, turns = 1): Promise<void> {
  const talker = spawn();
  for (let taken = 0; taken < turns; taken++) await turn(talker);
  await talker.stop();
}

async function repeat(times: number, work: () => Promise<unknown>): Promise<void> {
  for (let done = 0; done < times; done++) await work();
}

export const workloads: Record<string, Workload> = {
  turn: {
    title: 'Spawn an agent, one turn, stop',
    unit: 'µs',
    measure(contender) {
      const spawn = contender({});
      return usEach(() => talk(spawn));
    },
  },

  tool: {
    title: 'The same, with one tool call',
    unit: 'µs',
    measure(contender) {
      let calls = 0;
      const spawn = contender({ tool: async ({ city }) => `Rain in ${city}, call ${++calls}` });
      return usEach(async () => {
        const before = calls;
        await talk(spawn);
        equal(calls, before + 1);
      });
    },
  },

  growth: {
    title: 'A turn in a talk of 1,000 turns, over one of 100',
    unit: '×',
    async measure(contender) {
      const spawn = contender({});
      await usEach(() => talk(spawn, 10));
      const ratios = [];
      // A quick library takes so little time for one pair that a single pause would decide it.
      for (const start = performance.now(); performance.now() - start < 2000; ) {
        const short = await msOf(() => repeat(10, () => talk(spawn, 100)));
        ratios.push((await msOf(() => talk(spawn, 1000))) / short);
      }
      return median(ratios);
    },
  },

  crowd: {
    title: '1,000 concurrent turns, 50 ms model',
    unit: 'ms',
    async measure(contender) {
      const spawn = contender({ think: after(50) });
      const crowd = async (): Promise<number> => {
        let talkers: Talker[] = [];
        const ms = await msOf(() => {
          talkers = Array.from({ length: CROWD }, spawn);
          return Promise.all(talkers.map(turn));
        });
        for (const talker of talkers) await talker.stop();
        return ms;
      };
      await crowd();
      return median([await crowd(), await crowd(), await crowd()]);
    },
  },

  busyHeap: {
    title: 'Heap of each of those turns in flight',
    unit: 'KB',
    async measure(contender) {
      let held: Promise<void> | undefined;
      let calls = 0;
      const spawn = contender({
        async think() {
          calls++;
          await held;
        },
      });
      await repeat(200, () => talk(spawn));
      const before = await heapKb();
      const gate = Promise.withResolvers<void>();
      [held, calls] = [gate.promise, 0];
      const turns = Promise.all(Array.from({ length: CROWD }, () => turn(spawn())));
      while (calls < CROWD) await setImmediate();
      const during = await heapKb();
      gate.resolve();
      await turns;
      return (during - before) / CROWD;
    },
  },

  idleHeap: {
    title: 'Heap of an idle agent, after one turn',
    unit: 'KB',
    async measure(contender) {
      const spawn = contender({});
      await repeat(500, () => talk(spawn));
      const before = await heapKb();
      const talkers = Array.from({ length: CROWD }, spawn);
      for (const talker of talkers) await turn(talker);
      return ((await heapKb()) - before) / talkers.length;
    },
  },

  interrupt: {
    title: `From an interrupt to the answer, in a tool that goes on for ${SLOW_TOOL_MS} ms`,
    unit: 'ms',
    async measure(contender) {
      let started = Promise.withResolvers<void>();
      const spawn = contender({
        tool() {
          started.resolve();
          return sleep(SLOW_TOOL_MS, 'Rain');
        },
      });
      const times = [];
      while (times.length < 21) {
        started = Promise.withResolvers();
        const talker = spawn();
        const asked = talker.askInterruptibly?.(QUESTION);
        if (!asked) return undefined;
        const answered = Promise.allSettled([asked.answer]);
        await started.promise;
        await setImmediate();
        times.push(await msOf(() => Promise.all([asked.interrupt(), answered])));
        await talker.stop();
      }
      return median(times);
    },
  },
};
