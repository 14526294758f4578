import type { Command } from 'commander';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { counted, print, printJson } from '../terminal.ts';

export function cancel(program: Command): void {
  const command = program
    .command('cancel')
    .description('cancel a run, even one that another process is running')
    .argument('<run>', "the run's id, or a unique prefix")
    .option('--json', 'print the result as JSON');
  storeFlag(command).action((given: string, flags: StoreFlags & { json?: boolean }) =>
    withStore(flags, async (store) => {
      const { cancelRun, cancelTurns } = await import('../../runtime/runs/offline.ts');
      const record = await findRun(store, given);
      const { id } = record;
      if (record.kind === 'role') {
        const turns = await cancelTurns(store, record);
        return flags.json ? printJson({ id, turns }) : print(`Cancelled ${counted(turns, 'turn')} of ${id}.`);
      }
      const status = await cancelRun(store, record);
      if (flags.json) printJson({ id, status });
      else print(status === 'cancelled' ? `${id} is cancelled.` : `${id} had ended already: ${status}.`);
    }),
  );
}
