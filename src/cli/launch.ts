import { drive } from './drive.ts';
import type { RunFlags } from './flags.ts';
import { prepare, type Recipe } from './recipe.ts';
import { budgetOf, systemOf } from './system.ts';
import { print, printJson } from './terminal.ts';

/** Starts a command's workflow, shows it to its end, and prints the result. */
export async function launch(recipe: Recipe, input: unknown, flags: RunFlags): Promise<void> {
  const { workflow, model, narrate, report } = await prepare(recipe);
  const system = await systemOf(flags, { model });
  const begin = () => system.start(workflow, input, { budget: budgetOf(flags) });
  const { output, usage } = await drive(system, begin, flags, narrate);
  const { json, text } = report(output, input);
  if (flags.json) printJson({ ...json, usage });
  else print(text);
}
