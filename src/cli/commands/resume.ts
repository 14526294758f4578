import type { Command } from 'commander';
import type { Store } from '../../runtime/store/store.ts';
import { runFlags } from '../flags.ts';
import { withUserModule } from '../load-module.ts';
import type { GoOnFlags } from '../resume.ts';
import { findRun, withStore } from '../store.ts';

export const moduleFlag = (command: Command): Command =>
  command.option('--module <file>', 'for a run that a program started: the module that exports its workflow or role');

/** Like `withStore`, and a timer or a pool of the module does not keep the process alive. An open page does. */
export function withStoreAndModule(flags: GoOnFlags, use: (store: Store) => Promise<void>): Promise<void> {
  const action = (): Promise<void> => withStore(flags, use);
  return flags.module === undefined ? action() : withUserModule(action)();
}

export function resume(program: Command): void {
  const command = program
    .command('resume')
    .description('go on with a run that was stopped, or whose budget or quota was spent')
    .argument('<run>', 'its id')
    .option('--force', 'go on though the code no longer fits the run; effects that it does not find are done again')
    .option('--accept-failing', 'for a software job: commit though tests fail that failed before');
  runFlags(moduleFlag(command)).action((id: string, flags: GoOnFlags) =>
    withStoreAndModule(flags, async (store) => {
      const { goOn } = await import('../resume.ts');
      await goOn(store, await findRun(store, id), command);
    }),
  );
}
