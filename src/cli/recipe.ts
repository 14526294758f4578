import type { Wait } from '../runtime/api/events.ts';
import type { Model } from '../runtime/api/model.ts';
import type { AnyWorkflow } from '../runtime/api/runs.ts';
import type { SoftwareTeamOptions } from '../software/options.ts';
import type { DebateRecipe } from './debate.ts';
import type { Narrator } from './progress.ts';
import type { Questioner } from './questions.ts';

/** Plain JSON from which a command's workflow can be made again, so that a stored run can resume. */
export type Recipe =
  | { readonly name: 'software'; readonly options: Omit<SoftwareTeamOptions, 'models'> }
  | { readonly name: 'debate'; readonly options: DebateRecipe }
  | { readonly name: 'demo' };

/** A workflow, and how a command shows it. */
export interface Prepared {
  readonly workflow: AnyWorkflow;
  /** In place of the one that the flags name. */
  readonly model?: Model;
  readonly narrate?: Narrator;
  /** Puts the run's waits to the person at the terminal. */
  readonly ask?: Questioner;
  /** A wait in words that are safe for a terminal, where nobody can be asked. */
  describeWait?(wait: Wait): string | undefined;
  /** What a run leaves behind if it stops once the model has answered. */
  remains?(input: unknown): string;
  /** The result for `--json`, and in words that are safe for a terminal. `undo` is the command that reverts it. */
  report(output: unknown, input: unknown, undo?: string): { json: object; text: string };
}

export async function prepare(recipe: Recipe): Promise<Prepared> {
  if (recipe.name === 'debate') return (await import('./debate.ts')).prepareDebate(recipe.options);
  const { prepareDemo, prepareSoftware } = await import('./software.ts');
  return recipe.name === 'demo' ? prepareDemo() : prepareSoftware(recipe.options);
}
