import type { Command } from 'commander';
import { type RunFlags, runFlags } from '../flags.ts';
import { findRun, withStore } from '../store.ts';

export const moduleFlag = (command: Command): Command =>
  command.option('--module <file>', 'for a run that a program started: the module that exports its workflow or role');

export function resume(program: Command): void {
  const command = program
    .command('resume')
    .description('go on with a run that was stopped, or whose budget or quota was spent')
    .argument('<run>', 'its id');
  runFlags(moduleFlag(command)).action((id: string, flags: RunFlags) =>
    withStore(flags, async (store) => {
      const { goOn } = await import('../go-on.ts');
      await goOn(store, await findRun(store, id), command);
    }),
  );
}
