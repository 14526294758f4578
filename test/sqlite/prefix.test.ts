import { sqlite } from 'rolechart/sqlite';
import { expect, test } from 'vitest';
import { findRun } from '../../src/cli/store.ts';
import { tempPath } from './files.ts';

test("the command line takes an id's beginning only if no other run has it, however old", async () => {
  const store = sqlite(tempPath(), { sync: 'normal' });
  for (const id of ['old-1', 'order-1', ...Array.from({ length: 1100 }, (_, n) => `run-${n}`), 'order-2']) {
    await store.create({ id, kind: 'workflow', name: 'flow', createdAt: 0 });
  }
  expect((await findRun(store, 'ol')).id).toBe('old-1');
  await expect(findRun(store, 'order')).rejects.toThrow('Both order-1 and order-2');
  for (const id of ['', 'other']) await expect(findRun(store, id)).rejects.toMatchObject({ code: 'not_found' });
  await store.close();
});
