import { setImmediate } from 'node:timers/promises';
import type { StoreFile } from './file.ts';

/**
 * Runs all the work that one round of the event loop brings in one transaction, so that many runs wait for the disk
 * once. If any of it throws, none of it is stored.
 */
export function groupCommit(file: StoreFile): <Result>(work: () => Result) => Promise<Result> {
  let group: { works: (() => unknown)[]; results: Promise<unknown[]> } | undefined;
  const commit = (works: (() => unknown)[]): unknown[] => {
    group = undefined;
    return file.writing(() => works.map((work) => work()));
  };
  return async <Result>(work: () => Result): Promise<Result> => {
    if (!group) {
      const works: (() => unknown)[] = [];
      group = { works, results: setImmediate().then(() => commit(works)) };
    }
    const position = group.works.push(work) - 1;
    return (await group.results)[position] as Result;
  };
}
