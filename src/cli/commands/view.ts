import type { Command } from 'commander';
import type { Role } from '../../runtime/api/roles.ts';
import type { AnyWorkflow, RunRecord } from '../../runtime/api/runs.ts';
import { wrongUsage } from '../exit.ts';
import { portNumber } from '../flags.ts';
import { loadModule, withUserModule } from '../load-module.ts';
import { prepare } from '../recipe.ts';
import { recipeOf } from '../saved.ts';
import { onInterrupt } from '../signals.ts';
import { findRun, type StoreFlags, storeFlag, withStore } from '../store.ts';
import { print } from '../terminal.ts';

interface ViewFlags extends StoreFlags {
  module?: string;
  port?: number;
}

async function definitionOf(record: RunRecord, module: string | undefined): Promise<Role | AnyWorkflow | undefined> {
  const recipe = recipeOf(record);
  if (module === undefined) return recipe && (await prepare(recipe)).workflow;
  const { roles, workflows } = await loadModule(module);
  const found = [...roles, ...workflows].find(({ kind, name }) => kind === record.kind && name === record.name);
  if (found) return found;
  throw wrongUsage(`${module} exports no ${record.kind} named ${record.name}, which is what this run is of.`);
}

const show = (id: string, flags: ViewFlags): Promise<void> =>
  withStore(flags, async (store) => {
    const { viewRun } = await import('../../inspect/viewer/viewer.ts');
    const record = await findRun(store, id);
    const page = await viewRun(store, record.id, {
      port: flags.port,
      definition: await definitionOf(record, flags.module),
    });
    await new Promise<void>((resolve) => {
      onInterrupt(resolve);
      print(`Viewer: ${page.url}\nOpen until Ctrl-C.`);
    });
    await page.close();
  });

export function view(program: Command): void {
  const command = program
    .command('view')
    .description('step through a stored run in the local viewer')
    .argument('<run>', 'its id, or the beginning of that')
    .option('--module <file>', 'the module that exports your workflow or role, for its charts')
    .option('--port <port>', 'the port on loopback (default: any that is free)', portNumber);
  storeFlag(command).action(withUserModule(show));
}
