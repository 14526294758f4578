import { type Command, InvalidArgumentError, Option } from 'commander';
import { wrongUsage } from '../exit.ts';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { print, printJson } from '../terminal.ts';

interface SettleFlags extends StoreFlags {
  /** In a box, since commander takes `null` for no value. */
  result?: { value: unknown };
  again?: boolean;
  step?: string;
  json?: boolean;
}

function jsonValue(text: string): { value: unknown } {
  try {
    return { value: JSON.parse(text) };
  } catch {
    throw new InvalidArgumentError(`Expected JSON. A text needs quotes of its own, as in '"sent"'.`);
  }
}

export function settle(program: Command): void {
  const command = program
    .command('settle')
    .description('record the outcome of a step or tool that is in doubt, so that its run can continue')
    .argument('<run>', "the run's id, or a unique prefix")
    .addOption(new Option('--result <json>', 'it happened, and returned this').argParser(jsonValue).conflicts('again'))
    .option('--again', 'it did not happen: run it again')
    .option('--step <name|key>', 'which one, if several are in doubt; "rolechart show" lists them')
    .option('--json', 'print the result as JSON');
  storeFlag(command).action((given: string, flags: SettleFlags) => {
    const { result, again, step } = flags;
    if (!result && !again) throw wrongUsage('Give --result <json> if it happened, or --again if it did not.');
    return withStore(flags, async (store) => {
      const { createSystem } = await import('../../runtime/system.ts');
      const { resumeCommand } = await import('../advice.ts');
      const { id } = await findRun(store, given);
      const system = createSystem({ store });
      await system
        .settle(id, result ? { result: result.value, step } : { again: true, step })
        .finally(() => system.stop());
      const resume = await resumeCommand(store, await findRun(store, id), flags);
      if (flags.json) printJson({ id, resume });
      else print(`It is settled. The run's program or a worker will continue it, or you can run:\n  ${resume}`);
    });
  });
}
