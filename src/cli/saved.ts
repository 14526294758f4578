import type { Command } from 'commander';
import type { RunRecord } from '../runtime/api/runs.ts';
import { wrongUsage } from './exit.ts';
import type { ModelFlags } from './flags.ts';
import type { Recipe } from './recipe.ts';

/** What a command keeps in a run's `meta.cli`, so that `resume` needs only the id. */
interface Saved {
  readonly recipe: Recipe;
  readonly flags: ModelFlags;
  /** Its server's URL may hold a secret, and was left out. */
  readonly needsBaseUrl: boolean;
}

/** No user, query or long part of a path, which are where keys go. */
const PLAIN_URL = /^https?:\/\/[^@/?#]+(\/[\w.-]{0,12})*$/;

const savedIn = ({ meta }: RunRecord): Saved | undefined => Object(meta).cli;

export const recipeOf = (record: RunRecord): Recipe | undefined => savedIn(record)?.recipe;

export function metaOf(recipe: Recipe, given: ModelFlags): { cli: Saved } {
  const { model, maxTokens, temperature, retries, idleTimeout, inputPrice, outputPrice } = given;
  const baseUrl = given.baseUrl && PLAIN_URL.test(given.baseUrl) ? given.baseUrl : undefined;
  const flags = { model, baseUrl, maxTokens, temperature, retries, idleTimeout, inputPrice, outputPrice };
  return { cli: { recipe, flags, needsBaseUrl: Boolean(given.baseUrl) && !baseUrl } };
}

/** The command's flags. Those that were typed win over the run's, and the run's over the environment. */
export function flagsFor<Flags extends ModelFlags>(record: RunRecord, command: Command): Flags {
  const given = command.opts<Flags>();
  const saved = savedIn(record);
  const typed = Object.entries(given).filter(([name]) => command.getOptionValueSource(name) === 'cli');
  const flags: Flags = { ...given, ...saved?.flags, ...Object.fromEntries(typed) };
  if (!saved?.needsBaseUrl || flags.baseUrl) return flags;
  throw wrongUsage("The URL of this run's server was not stored, since it may hold a key. Give --base-url again.");
}
