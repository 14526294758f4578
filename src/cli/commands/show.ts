import type { Command } from 'commander';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { print, printJson } from '../terminal.ts';

export function show(program: Command): void {
  const command = program
    .command('show')
    .description('show a stored run: its turns, what it has spent, and what it waits for')
    .argument('<run>', "the run's id, or a unique prefix")
    .option('--json', 'print it as JSON, with the whole text of each turn')
    .option('--events', 'print all its events as JSON');
  storeFlag(command).action((id: string, flags: StoreFlags & { json?: boolean; events?: boolean }) =>
    withStore(flags, async (store) => {
      const { describe, detailsOf, eventsOf } = await import('../run-text.ts');
      const record = await findRun(store, id);
      if (flags.events) return printJson(await eventsOf(store, record));
      const details = await detailsOf(store, record, flags);
      if (flags.json) printJson(details);
      else print(describe(details, flags));
    }),
  );
}
