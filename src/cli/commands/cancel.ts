import type { Command } from 'commander';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { counted, print, printJson } from '../terminal.ts';

export function cancel(program: Command): void {
  const command = program
    .command('cancel')
    .description('end a run for good, whichever process drives it')
    .argument('<run>', 'its id')
    .option('--json', 'print the result as JSON');
  storeFlag(command).action((given: string, flags: StoreFlags & { json?: boolean }) =>
    withStore(flags, async (store) => {
      const { cancelRun, cancelTurns } = await import('../../runtime/runs/offline.ts');
      const record = await findRun(store, given);
      const { id } = record;
      if (record.kind === 'role') {
        const turns = await cancelTurns(store, record);
        return flags.json ? printJson({ id, turns }) : print(`Called off ${counted(turns, 'turn')} of ${id}.`);
      }
      const status = await cancelRun(store, record);
      if (flags.json) printJson({ id, status });
      else print(status === 'cancelled' ? `${id} is cancelled.` : `${id} had ended already: ${status}.`);
    }),
  );
}
