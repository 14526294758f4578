import type { Command } from 'commander';
import { deleteRun, workIdOf } from '../../runtime/store/companion.ts';
import type { Store } from '../../runtime/store/store.ts';
import { amount } from '../flags.ts';
import { listAll, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { counted, print, printJson } from '../terminal.ts';

interface PruneFlags extends StoreFlags {
  olderThan: number;
  all?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

const DAY_MS = 86_400_000;

/** It may have resumed since it was listed. The record of a task that has begun goes only with its work. */
async function isOld(store: Store, id: string, updatedBefore: number): Promise<boolean> {
  const record = await store.get(id);
  const workId = record && workIdOf(record);
  return record !== undefined && record.updatedAt < updatedBefore && !(workId && (await store.get(workId)));
}

export function prune(program: Command): void {
  const command = program
    .command('prune')
    .description('delete old runs that have ended')
    .option('--older-than <days>', 'only runs with no event for this long', amount, 30)
    .option('--all', 'also unfinished runs and conversations of that age')
    .option('--dry-run', 'only say what would be deleted')
    .option('--json', 'print the ids as JSON');
  storeFlag(command).action((flags: PruneFlags) =>
    withStore(flags, async (store) => {
      const updatedBefore = Math.floor(Date.now() - flags.olderThan * DAY_MS);
      const ids: string[] = [];
      for (const status of flags.all ? [undefined] : (['done', 'failed', 'cancelled'] as const)) {
        for (const { id } of await listAll(store, { status, updatedBefore })) {
          if (!(await isOld(store, id, updatedBefore))) continue;
          if (flags.dryRun || (await deleteRun(store, id))) ids.push(id);
        }
      }
      if (flags.json) printJson({ ids, deleted: !flags.dryRun });
      else if (flags.dryRun) print([...ids, `Would delete ${counted(ids.length, 'run')}.`].join('\n'));
      else print(`Deleted ${counted(ids.length, 'run')}.`);
    }),
  );
}
