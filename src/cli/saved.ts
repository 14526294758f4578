import type { Command } from 'commander';
import type { RunRecord } from '../runtime/api/runs.ts';
import { wrongUsage } from './exit.ts';
import { baseUrlFor, type ModelFlags, providerOf, type WatchFlags } from './flags.ts';
import type { Recipe } from './recipe.ts';

/** What a command keeps in a run's `meta.cli`, so that `resume` needs only the id. */
interface Saved {
  readonly recipe: Recipe;
  readonly flags: ModelFlags;
  /** Its server's URL may hold a secret, and was left out. */
  readonly needsBaseUrl: boolean;
  readonly needsBody?: boolean;
}

/** No user, query or long part of a path, which are where keys go. */
const PLAIN_URL = /^https?:\/\/[^@/?#]+(\/[\w.-]{0,12})*$/;

const MAY_BE_SECRET = /(?:key|token|secret|password|authorization)":/i;

const SAVED_FLAGS = [
  'model',
  'api',
  'reasoningEffort',
  'stream',
  'requestsPerMinute',
  'tokensPerMinute',
  'maxTokens',
  'temperature',
  'retries',
  'idleTimeout',
  'inputPrice',
  'cachedInputPrice',
  'outputPrice',
  'keepPrompts',
] as const;

const PROVIDER_FLAG = /^(?:model|baseUrl|api|body|reasoningEffort)$|Price$/;

const savedIn = ({ meta }: RunRecord): Saved | undefined => Object(meta).cli;

export const recipeOf = (record: RunRecord): Recipe | undefined => savedIn(record)?.recipe;

export function metaOf(recipe: Recipe, given: ModelFlags & WatchFlags): { cli: Saved } {
  const url = given.baseUrl;
  const baseUrl = url && PLAIN_URL.test(url) ? url : undefined;
  const flags = { ...Object.fromEntries(SAVED_FLAGS.map((name) => [name, given[name]])), baseUrl };
  const isSecret = MAY_BE_SECRET.test(JSON.stringify(given.body ?? {}));
  const needs = { needsBaseUrl: Boolean(url) && !baseUrl, ...(isSecret && { needsBody: true }) };
  return { cli: { recipe, flags: isSecret ? flags : { ...flags, body: given.body }, ...needs } };
}

/** The command's flags. Those that were typed win over the run's, and the run's over the environment. */
export function flagsFor<Flags extends ModelFlags>(record: RunRecord, command: Command): Flags {
  const given = command.opts<Flags>();
  const typed: ModelFlags = Object.fromEntries(
    Object.entries(given).filter(([name]) => command.getOptionValueSource(name) === 'cli'),
  );
  const stored = savedIn(record);
  const model = typed.model ?? stored?.flags.model ?? given.model;
  // Another provider's key must not go to the run's server, and the run's options and prices are not that provider's.
  const isSame = providerOf(stored?.flags.model) === providerOf(model);
  const saved: Omit<Partial<Saved>, 'recipe'> | undefined = isSame
    ? stored
    : { flags: Object.fromEntries(Object.entries(stored?.flags ?? {}).filter(([name]) => !PROVIDER_FLAG.test(name))) };
  const flags: Flags = { ...given, baseUrl: baseUrlFor(model, command), ...saved?.flags, ...typed };
  if (saved?.needsBody && !flags.body) {
    throw wrongUsage("This run's --body was not stored, since it may hold a key. Give it again.");
  }
  if (!saved?.needsBaseUrl || flags.baseUrl) return flags;
  throw wrongUsage("The URL of this run's server was not stored, since it may hold a key. Give --base-url again.");
}
