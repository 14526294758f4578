import type { Command } from 'commander';
import type { Work } from '../../../machines/software/types.ts';
import { wrongUsage } from '../exit.ts';
import { commandFor, findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { counted, print, printJson, safeLine } from '../terminal.ts';

export function undo(program: Command): void {
  const command = program
    .command('undo')
    .description("revert a software job's commit and changes, unless that would lose later edits")
    .argument('<run>', "the run's id, or a unique prefix")
    .option('--json', 'print the result as JSON');
  storeFlag(command).action((given: string, flags: StoreFlags & { json?: boolean }) =>
    withStore(flags, async (store) => {
      const [{ eventsOf }, { undoRun }] = await Promise.all([
        import('../run-text.ts'),
        import('../../software/project/undo.ts'),
      ]);
      const record = await findRun(store, given);
      const { id, name, status } = record;
      if (name !== 'softwareTeam') throw wrongUsage(`${id} is not a job of the software team.`);
      if (status === 'active') throw wrongUsage(`${id} has not ended. First: ${commandFor('cancel', id, flags)}`);

      const events = await eventsOf(store, record);
      const work = events.map((event): Work | undefined => Object(event).message?.data).find((data) => data?.project);
      const commit: string | null = Object(events.findLast(({ type }) => type === 'run.ended')).output?.commit ?? null;
      const undone = work ? await undoRun(work.project, commit) : { restored: [], commit: null };
      if (flags.json) return printJson({ id, ...undone });
      if (undone.commit) print(`Reverted the commit ${undone.commit.slice(0, 7)}.`);
      print(
        undone.restored.length > 0
          ? `Restored ${counted(undone.restored.length, 'file')}:`
          : 'No file needed restoring.',
      );
      for (const path of undone.restored) print(`  ${safeLine(path)}`);
    }),
  );
}
