import { type Command, Option } from 'commander';
import type { RunFilter } from '../../runtime/api/runs.ts';
import { wholeNumber } from '../flags.ts';
import { type StoreFlags, storeFlag, withStore } from '../store.ts';
import { print, printJson } from '../terminal.ts';

type RunsFlags = StoreFlags & Pick<RunFilter, 'status' | 'name' | 'owner' | 'limit'> & { json?: boolean };

export function runs(program: Command): void {
  const command = program
    .command('runs')
    .description('list the stored runs and conversations, the newest first')
    .addOption(
      new Option('--status <status>', 'only those with this status').choices(['active', 'done', 'failed', 'cancelled']),
    )
    .option('--name <name>', 'only those of this workflow or role')
    .option('--owner <owner>', 'only those of this owner')
    .option('--limit <n>', 'how many to list', wholeNumber(1), 20)
    .option('--json', 'print them as JSON');
  storeFlag(command).action((flags: RunsFlags) =>
    withStore(flags, async (store) => {
      const { status, name, owner, limit } = flags;
      const { listing, summaryOf } = await import('../run-text.ts');
      const page = await store.list({ status, name, owner, limit });
      if (flags.json) printJson({ runs: page.runs.map(summaryOf), total: page.total });
      else print(await listing(store, page));
    }),
  );
}
