import { workIdOf } from '../runtime/store/companion.ts';
import { differenceIn } from './advice.ts';
import { EXIT, wrongUsage } from './exit.ts';
import { loadModule } from './load-module.ts';
import { rehearseAll } from './rehearse.ts';
import { recipeOf } from './saved.ts';
import { listAll, withStore } from './store.ts';
import { counted, print, printJson, safeLine } from './terminal.ts';

interface CheckStoreFlags {
  /** `true` is the store that the other commands use by default. */
  readonly store: string | true;
  readonly workflow?: string;
  readonly json?: boolean;
}

/** `rolechart check --store`: says which unfinished runs the module's code would stop. */
export async function checkStore(
  given: string,
  { store: named, workflow: only, json }: CheckStoreFlags,
): Promise<void> {
  const { workflows, roles } = await loadModule(given);
  const definitions = [...workflows, ...roles];
  const names = definitions.map(({ name }) => name);
  if (names.length === 0) throw wrongUsage(`${given} exports no workflow, team or role.`);
  if (only !== undefined && !names.includes(only)) {
    throw wrongUsage(`--workflow names "${only}", but ${given} exports: ${names.join(', ')}.`);
  }
  const runs = await withStore({ store: named === true ? process.env.ROLECHART_STORE : named }, async (store) => {
    const unfinished = await listAll(store, { status: 'active', name: only });
    // The commands bring the code of their own runs, and the record of a protocol's task has none.
    const ofModule = unfinished.filter((record) => !recipeOf(record) && !workIdOf(record));
    return rehearseAll(store, definitions, ofModule);
  });
  const stopping = runs.filter(({ stops }) => stops !== undefined);
  const notable = runs.filter(({ stops, warnings }) => stops !== undefined || warnings.length > 0);
  process.exitCode = stopping.length > 0 ? EXIT.failed : EXIT.done;
  if (json) return printJson({ passed: stopping.length === 0, checked: runs.length, runs: notable });
  for (const { id, name, stops, warnings } of notable) {
    const what =
      stops === undefined
        ? `would continue with a warning: ${warnings.join(' ')}`
        : `would stop: ${differenceIn(stops)}`;
    print(safeLine(`${id} (${name}) ${what}`));
  }
  print(`${counted(runs.length, 'unfinished run')} checked: ${stopping.length || 'none'} would stop.`);
  if (stopping.length > 0) print('Keep the code that stored them in `previous`, and raise `version`.');
}
