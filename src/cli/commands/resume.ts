import type { Command } from 'commander';
import type { Store } from '../../runtime/store/store.ts';
import { runFlags } from '../flags.ts';
import { withUserModule } from '../load-module.ts';
import type { GoOnFlags } from '../resume.ts';
import { findRun, withStore } from '../store.ts';

export const moduleFlag = (command: Command): Command =>
  command.option('--module <file>', 'for a run started from code: the module that exports its workflow or role');

/** Like `withStore`, and a timer or a pool of the module does not keep the process alive. An open page does. */
export function withStoreAndModule(flags: GoOnFlags, use: (store: Store) => Promise<void>): Promise<void> {
  const action = (): Promise<void> => withStore(flags, use);
  return flags.module === undefined ? action() : withUserModule(action)();
}

export function resume(program: Command): void {
  const command = program
    .command('resume')
    .description('continue a run that was stopped, or that ran out of budget or quota')
    .argument('<run>', "the run's id, or a unique prefix")
    .option('--force', 'continue even if the code no longer matches the run; effects that no longer match run again')
    .option('--accept-failing', 'for a software job: commit even if tests that were already failing still fail');
  runFlags(moduleFlag(command)).action((id: string, flags: GoOnFlags) =>
    withStoreAndModule(flags, async (store) => {
      const { goOn } = await import('../resume.ts');
      await goOn(store, await findRun(store, id), command);
    }),
  );
}
