import { setImmediate } from 'node:timers/promises';

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

export async function msOf(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Microseconds for one go: the median of 9 batches of 100 ms, after three seconds to warm up. */
export async function usEach(go: () => Promise<unknown>): Promise<number> {
  const batch = async (ms: number): Promise<number> => {
    const start = performance.now();
    let goes = 0;
    for (; performance.now() - start < ms; goes++) await go();
    await setImmediate();
    return ((performance.now() - start) * 1000) / goes;
  };
  await batch(3000);
  const batches = [];
  while (batches.length < 9) batches.push(await batch(100));
  return median(batches);
}

/** Of what is still reachable. */
export async function heapKb(): Promise<number> {
  for (let pass = 0; pass < 3; pass++) {
    await setImmediate();
    (gc as NodeJS.GCFunction)();
  }
  return process.memoryUsage().heapUsed / 1024;
}
