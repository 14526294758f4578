import type { Command } from 'commander';
import type { Definition, RunRecord } from '../../runtime/api/runs.ts';
import { wrongUsage } from '../exit.ts';
import { portNumber } from '../flags.ts';
import { loadModule, withUserModule } from '../load-module.ts';
import { prepare } from '../recipe.ts';
import { recipeOf } from '../saved.ts';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { showUntilInterrupted } from '../watch.ts';

interface ViewFlags extends StoreFlags {
  module?: string;
  port?: number;
}

const show = (id: string | undefined, flags: ViewFlags): Promise<void> =>
  withStore(flags, async (store) => {
    const { module, port } = flags;
    const { viewRun, viewStore } = await import('../../inspect/viewer/viewer.ts');
    const { roles = [], workflows = [] } = module === undefined ? {} : await loadModule(module);
    const definitionOf = async (record: RunRecord): Promise<Definition | undefined> => {
      const recipe = recipeOf(record);
      const exported = [...roles, ...workflows].find(({ kind, name }) => kind === record.kind && name === record.name);
      return exported ?? (recipe && (await prepare(recipe)).workflow);
    };
    if (id === undefined) return showUntilInterrupted(await viewStore(store, definitionOf, { port }));
    const record = await findRun(store, id);
    const definition = await definitionOf(record);
    if (module !== undefined && !definition) {
      throw wrongUsage(`${module} exports no ${record.kind} named ${record.name}, which this run needs.`);
    }
    await showUntilInterrupted(await viewRun(store, record.id, { port, definition }));
  });

export function view(program: Command): void {
  const command = program
    .command('view')
    .description('list the stored runs in the local viewer, or step through one')
    .argument('[run]', "the run's id, or a unique prefix (default: list all runs)")
    .option('--module <file>', 'the module that exports your workflow or role, for its charts')
    .option('--port <port>', 'the port on loopback (default: any that is free)', portNumber);
  storeFlag(command).action(withUserModule(show));
}
