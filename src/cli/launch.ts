import { randomBytes } from 'node:crypto';
import { sep } from 'node:path';
import type { EventObject } from 'xstate';
import type { Run } from '../runtime/api/runs.ts';
import { describeWaits, withAdvice } from './advice.ts';
import { drive } from './drive.ts';
import { wrongUsage } from './exit.ts';
import type { RunFlags } from './flags.ts';
import type { Narrator } from './progress.ts';
import { isAtTerminal } from './questions.ts';
import { prepare, type Recipe } from './recipe.ts';
import { AT_REST, atRest } from './resume.ts';
import { metaOf } from './saved.ts';
import { commandFor, storeFile, storeOf } from './store.ts';
import { budgetOf, systemOf } from './system.ts';
import { print, printJson } from './terminal.ts';

/** Starts a command's workflow in the store, shows it to its end, and prints the result. */
export async function launch(recipe: Recipe, input: unknown, flags: RunFlags): Promise<void> {
  const { dir } = Object(input);
  if (dir && storeFile(flags)?.startsWith(dir + sep)) {
    throw wrongUsage(`The store would be inside ${dir}, and be committed with it. Give --store a file elsewhere.`);
  }
  const { workflow, model, narrate, ask, describeWait, remains, report } = await prepare(recipe);
  // The demo costs nothing, so it leaves nothing in the home folder.
  const store = recipe.name === 'demo' && flags.store === undefined ? undefined : await storeOf(flags);
  const system = await systemOf(flags, { model, store });
  const id = randomBytes(5).toString('hex');
  let turns = 0;
  // Said at the first turn, since a killed process cannot print it later.
  const announce: Narrator = (event) =>
    store && event.type === 'turn.started' && ++turns === 1
      ? { notice: `If this run is interrupted, continue with: ${commandFor('resume', id, flags)}` }
      : narrate?.(event);
  const polling = new AbortController();
  let run!: Run<unknown, EventObject>;
  const begin = () => {
    run = system.start(workflow, input, { id, budget: budgetOf(flags), meta: metaOf(recipe, flags) });
    const attendance = ask && isAtTerminal(flags) ? { run, ask } : undefined;
    // With nobody to ask, a run that waits stays in the store for `rolechart answer`.
    const rest = store && ask && !attendance ? [run.ready.then(() => atRest(system, run, polling.signal))] : [];
    const result = Promise.race([run.result, ...rest]).finally(() => polling.abort());
    return { events: () => run.events(), usage: () => run.usage(), result, attendance };
  };
  const { output, usage } = await drive(system, begin, flags, announce).catch((error) =>
    withAdvice(error, { store, id, flags, remains: remains?.(input) }),
  );
  if (output === AT_REST) {
    const waits = await run.waiting();
    return flags.json
      ? printJson({ id, waits, usage })
      : print(describeWaits(id, waits, flags, describeWait).join('\n'));
  }
  const { json, text } = report(output, input, store && commandFor('undo', id, flags));
  if (flags.json) printJson({ ...(store && { id }), ...json, usage });
  else print(text);
}
