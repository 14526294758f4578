import type { Command } from 'commander';
import type { Store } from '../../runtime/store.ts';
import { runFlags } from '../flags.ts';
import type { GoOnFlags } from '../go-on.ts';
import { withGuest } from '../guest.ts';
import { findRun, withStore } from '../store.ts';

export const moduleFlag = (command: Command): Command =>
  command.option('--module <file>', 'for a run that a program started: the module that exports its workflow or role');

/** Like `withStore`, and a timer or a pool of the module does not keep the process alive. An open page does. */
export function withStoreAndModule(flags: GoOnFlags, use: (store: Store) => Promise<void>): Promise<void> {
  const action = (): Promise<void> => withStore(flags, use);
  return flags.module === undefined || flags.view || flags.inspect ? action() : withGuest(action)();
}

export function resume(program: Command): void {
  const command = program
    .command('resume')
    .description('go on with a run that was stopped, or whose budget or quota was spent')
    .argument('<run>', 'its id');
  runFlags(moduleFlag(command)).action((id: string, flags: GoOnFlags) =>
    withStoreAndModule(flags, async (store) => {
      const { goOn } = await import('../go-on.ts');
      await goOn(store, await findRun(store, id), command);
    }),
  );
}
